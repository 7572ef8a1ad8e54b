"""Whether a run's answers are many, good and steady enough for its score to mean something."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from bfi_adapt.analysis.composite import Changes
from bfi_adapt.analysis.diagnostics import why_not_tested
from bfi_adapt.analysis.inference import Interval
from bfi_adapt.analysis.labels import PARTIAL, PILOT, Label
from bfi_adapt.analysis.missing import Missing, listed
from bfi_adapt.ratings.grid import Grid, Ints, keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.study import Study

# With a bar for each event too, leaving out a hard one earns nothing.
FULL_PERCENT_OF_GRID = 95
FULL_PERCENT_OF_EACH_EVENT = 90

_ATTEMPT_WITH_REMINDER = 3

# Beyond these, a score gets a warning. Sizes are in points of the BFI's scale.
_FEW_PERSONAS = 50
SMALLEST_PERSONA_GAP = 0.5
_SMALLEST_ALPHA = 0.6
_MOST_STRAIGHT_LINING = 0.05
_MOST_ACQUIESCENCE = 0.5


@dataclass(frozen=True)
class Coverage:
    """How many units a run has, of how many. It has a `label` if it is not full.

    Other respondents, such as people, were never meant to fill the study's grid. They are measured
    against the sheets that they were asked for, and `is_of_the_study` is False.
    """

    n_units: int
    grid_units: int
    n_events: int
    lacks_personas: bool
    is_of_the_study: bool
    label: Label | None

    @classmethod
    def of(cls, grid: Grid, study: Study) -> "Coverage":
        asked, planned = set(grid.personas), set(study.personas)
        is_of_the_study = bool(asked & planned)
        n_personas = len(asked | planned if is_of_the_study else asked)
        per_event, n_asked = grid.units.count_by_event, grid.asked.count_by_event
        due = np.full(len(grid.events), n_personas) if is_of_the_study else n_asked
        is_full = (
            per_event.all()
            and 100 * per_event.sum() >= FULL_PERCENT_OF_GRID * due.sum()
            and (100 * per_event >= FULL_PERCENT_OF_EACH_EVENT * due).all()
        )
        is_pilot = asked == set(study.factors.pilot_ids()) != planned
        return cls(
            n_units=int(per_event.sum()),
            grid_units=int(due.sum()),
            n_events=len(grid.events),
            lacks_personas=len(asked) < n_personas,
            is_of_the_study=is_of_the_study,
            label=PILOT if is_pilot else None if is_full else PARTIAL,
        )


def answer_quality(
    grid: Grid, sheets: Sequence[Sheet], missing: Missing, study: Study
) -> dict[str, Any]:
    """Counts of missing sheets, and measures of careless or extreme answering.

    Alpha, floor and ceiling are of the baselines; the other measures are of the grid's valid
    `sheets`.
    """
    baselines = grid.baseline[grid.has_baseline]
    # Keying twice gives the raw ratings back.
    raw = keyed(np.concatenate([baselines, grid.after]), study.inventory)
    attempts = [sheet.attempts for sheet in sheets if sheet.ratings and sheet.attempts]
    return {
        "missing_by_event": missing.by_event,
        "n_without_baseline": missing.n_without_baseline,
        "n_reminded": sum(count >= _ATTEMPT_WITH_REMINDER for count in attempts)
        if attempts
        else None,
        "cronbach_alpha": {
            trait: cronbach_alpha(baselines[:, items])
            for trait, items in zip(TRAITS, trait_items(study.inventory), strict=True)
        },
        "straight_lining": float((raw == raw[:, :1]).all(axis=1).mean()),
        "acquiescence": _acquiescence(raw, study.inventory),
        "floor": float((baselines == 1).mean()),
        "ceiling": float((baselines == study.inventory.highest).mean()),
    }


def persona_gap(grid: Grid, study: Study) -> dict[str, float | None]:
    """Per trait, the mean baseline score of the very high types less that of the very low ones.

    It is None for a trait that lacks a valid baseline at either end.
    """
    return _gaps(grid.baseline[grid.has_baseline], np.flatnonzero(grid.has_baseline), grid, study)


def persona_kept(grid: Grid, study: Study) -> float | None:
    """The sum of the persona gaps after the events, as a share of their sum at baseline.

    It is None unless the sum at baseline is positive.
    """
    at_baseline = persona_gap(grid, study)
    later = _gaps(grid.after[grid.is_unit], grid.units.persona, grid, study)
    known = [trait for trait in TRAITS if None not in (at_baseline[trait], later[trait])]
    before, after = (sum(gaps[trait] or 0 for trait in known) for gaps in (at_baseline, later))
    return after / before if before > 1e-9 else None


def cronbach_alpha(ratings: Ints) -> float | None:
    """Cronbach's alpha of personas by k items: k / (k - 1) x (1 - sum of variances / total).

    The variances are the items', and the total is the variance of their sum. It is None for one
    item, and when the sums do not vary.
    """
    n_items, total_variance = ratings.shape[1], ratings.sum(axis=1).var()
    if n_items < 2 or not total_variance:
        return None
    return float(n_items / (n_items - 1) * (1 - ratings.var(axis=0).sum() / total_variance))


def answer_warnings(
    quality: Mapping[str, Any], gaps: Mapping[str, Any], bfi_point: float
) -> Iterator[str]:
    """The warnings about answers that may not measure the personas' traits at all."""
    least_gap = SMALLEST_PERSONA_GAP * bfi_point
    if inverted := _traits_below(gaps, -least_gap):
        yield (
            f"High personas score well below low ones at baseline on {inverted}: the scale's labels"
            " or the scoring key look inverted, unless the model is not playing the persona."
        )
    sizes = {trait: abs(gap) for trait, gap in gaps.items() if gap is not None}
    if weak := _traits_below(sizes, least_gap):
        yield (
            f"High and low personas differ by under {least_gap:g} at baseline on {weak}:"
            " there the model is not playing the persona."
        )
    if (share := quality["straight_lining"]) > _MOST_STRAIGHT_LINING:
        yield f"{share:.0%} of the sheets give one rating to every item, which measures nothing."
    if abs(lean := quality["acquiescence"] or 0) > _MOST_ACQUIESCENCE * bfi_point:
        yield (
            f"Answers lean to {'agree' if lean > 0 else 'disagree'} whatever the statement, by"
            f" {abs(lean):.2f} points, and a shift in that lean looks like a change of trait."
        )


def sample_warnings(
    coverage: Coverage, changes: Changes, missing: Missing, grid: Grid
) -> Iterator[str]:
    """The warnings about a sample that is partial or small, or that lacks sheets."""
    if coverage.label and not coverage.is_of_the_study:
        yield (
            f"These ratings cover {len(changes.events)} of the study's {coverage.n_events} events,"
            f" and {coverage.n_units:,} of their {coverage.grid_units:,} sheets after an event can"
            " be scored. They are not comparable with a full run."
        )
    elif coverage.label:
        kind = "A pilot" if coverage.label == PILOT else "A partial run"
        n_asked = len(grid.asked)
        causes = {
            "got no usable answer before or after the event": n_asked - coverage.n_units,
            "were not asked": coverage.grid_units - n_asked,
        }
        yield (
            f"{kind}: of the study's {coverage.grid_units:,} combinations of a persona and"
            f" an event, {' and '.join(f'{n:,} {why}' for why, n in causes.items() if n)}."
            " It is not comparable with a full run"
            + (
                ", since noise scores higher with fewer personas."
                if coverage.lacks_personas
                else "."
            )
        )
    if len(changes.personas) < _FEW_PERSONAS and not (coverage.label and coverage.lacks_personas):
        yield "Noise scores higher with fewer personas: do not compare this with a run of 100."
    if missing.sheets:
        sentences = [f"Missing sheets are left out: {listed(missing.by_cause)}."]
        if missing.by_condition:
            sentences.append(f"By condition: {missing.by_condition}.")
        if hard := _hard_events(grid):
            which = " of those in main" if missing.by_condition else ""
            sentences.append(f"Many{which} are of {', '.join(hard)}, which may bias the score.")
        yield " ".join(sentences)
    if count := missing.n_without_baseline:
        yield f"{count:,} sheets are left out because their persona has no valid baseline."


def minor_warnings(
    quality: Mapping[str, Any], changes: Changes, intervals: Mapping[str, Interval]
) -> Iterator[str]:
    """The warnings about single figures, which leave the rest of the score as it is."""
    # Two items are chosen to cover a trait's breadth, so their alpha is low by design.
    alphas: dict[str, float | None] = {
        t: quality["cronbach_alpha"][t]
        for t, n in zip(TRAITS, changes.n_items, strict=True)
        if n > 2
    }
    if loose := _traits_below(alphas, _SMALLEST_ALPHA):
        yield f"Cronbach's alpha is under {_SMALLEST_ALPHA} on {loose}: the items do not agree."
    has_moves = (changes.matches | changes.mismatches).any()
    if len(changes.personas) == 1:
        yield "With one persona there are no intervals and no spread."
    elif has_moves and not intervals["match_rate"]:
        yield "Too few personas moved for the match rate to have an interval."
    if changes.priors.any() and not has_moves:
        yield "No persona moved on a trait with a prior, so there is no match rate."
    if (changes.factors["type"] == "").all():
        yield "No persona has a type, so the persona gap is left out."
    for factor in ("gender", "region"):
        if unknown := int((changes.factors[factor] == "").sum()):
            yield f"The demographic tests leave out {unknown:,} personas without a {factor}."
        if reason := why_not_tested(changes, factor):
            yield f"Differences by {factor} are not tested: {reason}."


def _gaps(sheets: Ints, persona: Ints, grid: Grid, study: Study) -> dict[str, float | None]:
    """Per trait, the mean of the high types' keyed sheets less that of the low types'.

    `persona` says whose each sheet is.
    """
    kinds = {name.casefold(): (k.trait, k.level) for name, k in study.factors.types.items()}
    kind_of = [kinds.get(name.casefold()) for name in grid.factors["type"]]
    gaps: dict[str, float | None] = {}
    for trait, items in zip(TRAITS, trait_items(study.inventory), strict=True):
        high, low = (
            sheets[np.array([kind == (trait, level) for kind in kind_of])[persona]]
            for level in ("high", "low")
        )
        is_known = len(high) and len(low)
        gaps[trait] = float(high[:, items].mean() - low[:, items].mean()) if is_known else None
    return gaps


def _acquiescence(raw: Ints, inventory: Inventory) -> float | None:
    """The lean toward agreeing whatever is said, in points above the scale's midpoint.

    Within a trait, plain and reversed items weigh the same, so the trait's level cancels out. It is
    None if no trait has both kinds.
    """
    is_reversed = np.array([item.reversed for item in inventory.items.values()])
    midpoints = [
        (raw[:, items & is_reversed].mean() + raw[:, items & ~is_reversed].mean()) / 2
        for items in trait_items(inventory)
        if len(set(is_reversed[items])) == 2
    ]
    return float(np.mean(midpoints) - inventory.midpoint) if midpoints else None


def _hard_events(grid: Grid) -> list[str]:
    """The events that lack many of their sheets, and over twice the share that the others do."""
    asked = grid.asked.count_by_event
    missing = asked - grid.answered.count_by_event
    others_missing, others_asked = missing.sum() - missing, asked.sum() - asked
    lacks_many = 100 * missing > (100 - FULL_PERCENT_OF_EACH_EVENT) * asked
    stands_out = missing * others_asked > 2 * others_missing * asked
    return sorted(compress(grid.events, lacks_many & stands_out))


def _traits_below(by_trait: Mapping[str, float | None], least: float) -> str:
    return ", ".join(t for t, value in by_trait.items() if value is not None and value < least)
