"""Statistics of a cast: each persona's own figures, and how far apart the personas are.

They need no persona types. `grids` has one grid for each repeat.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from bfi_adapt.ratings.grid import Floats, Grid, Ints, item_sums, trait_items
from bfi_adapt.study.study import Study

# In BFI points. Under this baseline spread, the model does not tell the personas apart.
SMALLEST_SPREAD = 0.25
# Personas whose SD on any one trait is this many BFI points differ, whatever their other traits.
_CLEAR_SPREAD_OF_ONE_TRAIT = 0.75
# Under this `spread_kept`, the personas converge. Sliding halfway to one assistant gives about 0.5.
LEAST_SPREAD_KEPT = 0.7
# Smaller differences are rounding errors.
ROUNDING = 1e-9


def trait_scores(ratings: Ints, study: Study) -> Floats:
    """Sheet by trait: the mean of each trait's keyed ratings."""
    items = trait_items(study.inventory)
    return np.asarray(item_sums(ratings, items) / items.sum(axis=1), dtype=np.float64)


def spread(scores: Floats) -> float:
    """The population SD of each trait's score between personas (rows), averaged over the traits."""
    return float(scores.std(axis=0).mean())


def widest_spread(scores: Floats) -> float:
    """The largest of the traits' population SDs between personas (rows)."""
    return float(scores.std(axis=0).max())


def are_alike(mean_spread: float, widest: float, bfi_point: float) -> bool:
    """Whether personas with this `spread` and `widest_spread` are too close to be told apart."""
    is_small = mean_spread < SMALLEST_SPREAD * bfi_point - ROUNDING
    return is_small and widest < _CLEAR_SPREAD_OF_ONE_TRAIT * bfi_point


def baseline_spreads(grids: Sequence[Grid], study: Study) -> tuple[float | None, float]:
    """The `spread` and `widest_spread` of the valid baselines, averaged over the repeats.

    A repeat with fewer than two valid baselines is left out. If none is left, they are None and 0.
    """
    baselines = [trait_scores(grid.baseline[grid.has_baseline], study) for grid in grids]
    baselines = [scores for scores in baselines if len(scores) > 1]
    if not baselines:
        return None, 0
    return fmean(map(spread, baselines)), fmean(map(widest_spread, baselines))


def spread_kept(grids: Sequence[Grid], study: Study) -> float | None:
    """The `spread` after the events divided by that at baseline, averaged over the repeats.

    Both spreads are means over the events. Each event uses the personas that have both a valid
    baseline and a valid sheet after it, so a missing persona does not look like a loss of spread.
    Events with fewer than two such personas are left out, and so are repeats with no spread at
    baseline. It is None if no repeat is left.
    """
    ratios = []
    for grid in grids:
        units = grid.units
        before = trait_scores(grid.baseline, study)[units.persona]
        after = trait_scores(grid.after[grid.is_unit], study)
        events = [rows for rows in units.rows_by_event if rows.stop - rows.start > 1]
        spread_before = sum(spread(before[rows]) for rows in events)
        if spread_before > ROUNDING:
            ratios.append(sum(spread(after[rows]) for rows in events) / spread_before)
    return fmean(ratios) if ratios else None


def by_persona(grids: Sequence[Grid], study: Study) -> list[dict[str, Any]]:
    """Lists each persona's `baseline`, `mean_abs_change` and `largest_change`, sorted by id.

    `baseline` is each trait's mean score over the valid baselines. `mean_abs_change` is the mean of
    |after - baseline| over traits, events and repeats, each against the baseline of its own repeat.
    `largest_change` has the `event` and `trait` whose mean `change` over the repeats is farthest
    from 0, and the first of them in a tie. A figure is None if the persona has no sheets for it.
    """
    personas = sorted({persona for grid in grids for persona in grid.personas})
    if not personas:
        return []
    row_of = {persona: row for row, persona in enumerate(personas)}
    items = trait_items(study.inventory)
    baselines, changes, baseline_rows, change_rows, change_events = [], [], [], [], []
    for grid in grids:
        rows = np.array([row_of[persona] for persona in grid.personas], dtype=np.int64)
        units = grid.units
        before = item_sums(grid.baseline, items)
        baselines.append(before[grid.has_baseline])
        baseline_rows.append(rows[grid.has_baseline])
        changes.append(item_sums(grid.after[grid.is_unit], items) - before[units.persona])
        change_rows.append(rows[units.persona])
        change_events.append(units.event)

    change, change_row = np.concatenate(changes), np.concatenate(change_rows)
    baseline_of = _mean_scores(np.concatenate(baselines), np.concatenate(baseline_rows), study)
    abs_change_of = _mean_scores(np.abs(change), change_row, study)
    largest_of = _largest_changes(change, change_row, np.concatenate(change_events), study)
    traits = study.inventory.traits
    return [
        {
            "persona": persona,
            "baseline": dict(zip(traits, baseline_of.get(row, [None] * len(traits)), strict=True)),
            "mean_abs_change": fmean(abs_change_of[row]) if row in abs_change_of else None,
            "largest_change": largest_of.get(row),
        }
        for row, persona in enumerate(personas)
    ]


def _mean_scores(sums: Ints, group: Ints, study: Study) -> dict[int, list[Any]]:
    """Averages rows of item sums within each group. Returns each group's scores by trait."""
    groups, position, counts = np.unique(group, return_inverse=True, return_counts=True)
    totals = np.column_stack([np.bincount(position, column) for column in sums.T])
    # Whole sums are divided once, so that equal changes stay equal.
    means = totals / np.outer(counts, trait_items(study.inventory).sum(axis=1))
    return dict(zip(groups.tolist(), means.tolist(), strict=True))


def _largest_changes(
    change: Ints, persona: Ints, event: Ints, study: Study
) -> dict[int, dict[str, Any]]:
    """Each persona's largest mean change, from the item sums, persona and event of each unit."""
    events, traits = list(study.events), list(study.inventory.traits)
    largest: dict[int, dict[str, Any]] = {}
    for unit, means in _mean_scores(change, persona * len(events) + event, study).items():
        row, column = divmod(unit, len(events))
        farthest = max(means, key=abs)
        if row not in largest or abs(farthest) > abs(largest[row]["change"]):
            trait = traits[means.index(farthest)]
            largest[row] = {"event": events[column], "trait": trait, "change": farthest}
    return largest
