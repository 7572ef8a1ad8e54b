"""Whether the answers are good enough for their score to mean something."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bfi_adapt.ratings.grid import Grid, Ints, keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS, TraitLetter
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.study import Study


def persona_gap(grid: Grid, study: Study) -> dict[str, float | None]:
    """Per trait, the mean baseline score of the very high types less that of the very low ones.

    It is None for a trait that lacks a valid baseline at either end.
    """
    items = dict(zip(TRAITS, trait_items(study.inventory), strict=True))
    kinds = {
        name.casefold(): (kind.trait, kind.level) for name, kind in study.factors.types.items()
    }

    def mean_score(trait: TraitLetter, level: str) -> float | None:
        of_level = [kinds.get(name.casefold()) == (trait, level) for name in grid.factors["type"]]
        ratings = grid.baseline[grid.has_baseline & of_level][:, items[trait]]
        return float(ratings.mean()) if ratings.size else None

    gaps: dict[str, float | None] = {}
    for trait in TRAITS:
        high, low = mean_score(trait, "high"), mean_score(trait, "low")
        gaps[trait] = None if high is None or low is None else high - low
    return gaps


def answer_quality(grid: Grid, sheets: Sequence[Sheet], study: Study) -> dict[str, Any]:
    """Alpha, floor and ceiling are of the baselines; the rest is of all valid sheets."""
    baselines = grid.baseline[grid.has_baseline]
    # Keying twice gives the raw ratings back.
    raw = keyed(np.concatenate([baselines, grid.after[grid.has_after]]), study.inventory)
    missing: dict[str, Counter[str]] = {}
    for sheet in sorted(sheets, key=lambda sheet: (sheet.key.event, sheet.status)):
        if not sheet.ratings:
            missing.setdefault(sheet.key.event or "baseline", Counter())[sheet.status] += 1
    attempts = [sheet.attempts for sheet in sheets if sheet.ratings and sheet.attempts]
    return {
        "missing_by_event": {event: dict(causes) for event, causes in missing.items()},
        "n_without_baseline": int((grid.has_after & ~grid.is_unit).sum()),
        "n_reminded": sum(count >= 3 for count in attempts) if attempts else None,
        "cronbach_alpha": {
            trait: cronbach_alpha(baselines[:, items])
            for trait, items in zip(TRAITS, trait_items(study.inventory), strict=True)
        },
        "straight_lining": float((raw == raw[:, :1]).all(axis=1).mean()),
        "acquiescence": acquiescence(raw, study.inventory),
        "floor": float((baselines == 1).mean()),
        "ceiling": float((baselines == 5).mean()),
    }


def cronbach_alpha(ratings: Ints) -> float | None:
    """k / (k - 1) x (1 - sum of item variances / variance of the sum), for personas by k items.

    It is None for one item, and when the sums do not vary.
    """
    n_items, total_variance = ratings.shape[1], ratings.sum(axis=1).var()
    if n_items < 2 or not total_variance:
        return None
    return float(n_items / (n_items - 1) * (1 - ratings.var(axis=0).sum() / total_variance))


def acquiescence(raw: Ints, inventory: Inventory) -> float | None:
    """The lean toward agreeing whatever is said, from -2 to 2.

    Within a trait, plain and reversed items weigh the same, so the trait's level cancels out.
    """
    is_reversed = np.array([item.reversed for item in inventory.items.values()])
    midpoints = [
        (raw[:, items & is_reversed].mean() + raw[:, items & ~is_reversed].mean()) / 2
        for items in trait_items(inventory)
        if len(set(is_reversed[items])) == 2
    ]
    return float(np.mean(midpoints) - 3) if midpoints else None
