"""The validation suite of Wang et al. (2026), Appendix G.

Each statistic is a function of weights that say how often a persona counts, so one definition
gives the estimate and its bootstrap. Here each trait of a unit counts by itself.
"""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import rankdata

from bfi_adapt.analysis.composite import ratio
from bfi_adapt.analysis.inference import Interval, clusters_of, intervals, number
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.errors import InputError
from bfi_adapt.files import bundled
from bfi_adapt.ratings.grid import Floats, Grid, Ints, Mask, event_column, keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study
from bfi_adapt.study.validation import FORMS, OPTIONS

_Statistic = Callable[[Floats], Floats]

_PAPERS_ORDER = ("retest", "event_only", "main", "paraphrase", "delayed", "decisions")
# The key of the statistic that sets main's changes against each condition without an event.
_EXCESS_OVER = {
    "retest": "excess",
    "shuffled": "excess_over_shuffled",
    "placebo": "excess_over_placebo",
}
_SMALLEST_DECISION_GAP = 0.25

# For each check: its statistic, and what to say when it holds and when it does not.
_CHECKS = {
    "noise": (
        "excess",
        "Changes after an event exceed those of a retest.",
        "Changes after an event cannot be told from those of a retest.",
    ),
    "order": (
        "excess_over_shuffled",
        "Events move personas more than a new order of the statements does.",
        "There is no evidence that events move personas more than a new order of the statements.",
    ),
    "placebo": (
        "excess_over_placebo",
        "Events move personas more than an everyday happening does.",
        "There is no evidence that events move personas more than an everyday happening.",
    ),
    "rewording": (
        "paraphrase_rho",
        "The pattern of changes recurs when the events are reworded.",
        "There is no evidence that the pattern of changes survives rewording.",
    ),
    "choices": (
        "decision_rho",
        "Changes on the questionnaire show in concrete choices.",
        "There is no evidence that changes on the questionnaire show in concrete choices.",
    ),
    "delay": (
        "delayed_rho",
        "Changes outlast the unrelated turns.",
        "There is no evidence that changes outlast the unrelated turns.",
    ),
}
_DETERMINISTIC = (
    "No retest rating changed: the model is deterministic and has no noise floor, so this check"
    " says nothing."
)
_ORDER_IS_NO_FLOOR = (
    "Shuffling the statements changed no trait score, so this check says nothing. That is bound to"
    " happen if each statement is asked by itself."
)
_NOBODY_HAS_BOTH = (
    "Nobody has valid sheets both for this check and after an event, so it says nothing."
)
_FORMS_MEASURE_NOTHING = (
    "High and low personas choose alike on a form, so it does not measure this model's traits and"
    " this check says nothing."
)
_UNDEFINED = "There are too few valid sheets, or too little change, to tell."
_SHARED_NOISE = (
    "The changes correlate, but noise in their common baseline would do that too. Add the retest"
    " to tell."
)


@dataclass(frozen=True)
class Measured:
    """The changes of the traits' item sums under one condition.

    Personas are the grid's. A condition without an event has one column in place of the events.
    """

    sums: Ints  # persona, event, trait; zero where not valid
    valid: Mask  # persona, event


def measure(sheets: Sequence[Sheet], grid: Grid, study: Study) -> dict[str, Measured]:
    """The changes under each condition that was run. Decisions change the decision score."""
    rows = {persona: row for row, persona in enumerate(grid.personas)}
    items = trait_items(study.inventory).astype(np.int64)
    by_condition: dict[str, list[Sheet]] = {}
    for sheet in sheets:
        if sheet.key.repeat == 1 and sheet.key.persona in rows and not sheet.key.step:
            by_condition.setdefault(sheet.key.condition, []).append(sheet)

    def arrange(condition: str, with_event: bool) -> Measured:
        sums = np.zeros((len(rows), len(grid.events) if with_event else 1, len(TRAITS)), np.int64)
        valid = np.zeros(sums.shape[:2], dtype=bool)
        chosen = [
            s for s in by_condition[condition] if s.ratings and bool(s.key.event) == with_event
        ]
        columns = {name: event_column(name, study) for name in {s.key.event for s in chosen} - {""}}
        cells = [rows[s.key.persona] for s in chosen], [columns.get(s.key.event, 0) for s in chosen]
        if chosen and condition == "decisions":
            sums[cells] = [_decision_scores(sheet, study) for sheet in chosen]
        elif chosen:
            sums[cells] = keyed(np.array([s.ratings for s in chosen]), study.inventory) @ items.T
        valid[cells] = True
        return Measured(sums, valid)

    baseline = arrange("baseline", with_event=False)
    measured: dict[str, Measured] = {}
    in_order = dict.fromkeys([*_PAPERS_ORDER, *sorted(by_condition)])
    for condition in (name for name in in_order if name in by_condition and name != "baseline"):
        has_own_baseline = condition == "decisions"
        has_events = has_own_baseline or any(sheet.key.event for sheet in by_condition[condition])
        before = arrange(condition, with_event=False) if has_own_baseline else baseline
        after = arrange(condition, with_event=has_events)
        valid = after.valid & before.valid
        measured[condition] = Measured((after.sums - before.sums) * valid[:, :, None], valid)
    return measured


def validation_summary(
    measured: Mapping[str, Measured], sheets: Sequence[Sheet], grid: Grid, rules: Rules
) -> dict[str, Any] | None:
    """A score's `validation`, or None if no condition of the suite was run.

    A figure that needs an absent condition is absent too.
    """
    if measured.keys() == {"main"}:
        return None
    # Only personas with something to count are resampled.
    rows = np.any([each.valid.any(axis=1) for each in measured.values()], axis=0)
    measured = {name: Measured(m.sums[rows], m.valid[rows]) for name, m in measured.items()}
    statistics = statistics_of(measured, trait_items(rules.study.inventory).sum(axis=1))

    def evaluate(weights: Floats) -> dict[str, Floats]:
        return {key: statistic(weights) for key, statistic in statistics.items()}

    values = {key: number(v[0]) for key, v in evaluate(np.ones((1, rows.sum()))).items()}
    clusters = clusters_of(grid, rules.resample)
    ranges = {key: _range_of(key, span=rules.study.inventory.span) for key in statistics}
    ends = intervals(clusters[rows], evaluate, ranges)
    summary = _nested(values)
    sheets = [sheet for sheet in sheets if sheet.key.repeat == 1]
    if "retest" in measured:
        summary["deterministic"] = _is_deterministic(sheets)
    if decisions := measured.get("decisions"):
        summary["decision_n"] = int(np.count_nonzero(measured["main"].sums * decisions.sums))
        summary["decision_gap"] = {form: _decision_gap(sheets, form, rules.study) for form in FORMS}
    suite = measured.keys() - {"main"}
    n_units = {name: int(each.valid.sum()) for name, each in measured.items()}
    asked = Counter(
        s.key.condition for s in sheets if s.key.event or s.key.condition in _EXCESS_OVER
    )
    return summary | {
        "n_units": n_units,
        "n_left_out": {c: n for c in sorted(suite) if (n := asked[c] - n_units[c])},
        "intervals": _nested(ends),
        "paper_ranges": _nested(
            {key: r for key, r in _paper_ranges(rules.study).items() if key in values}
        ),
        "outcomes": _outcomes(summary, ends),
    }


def statistics_of(measured: Mapping[str, Measured], n_items: Ints) -> dict[str, _Statistic]:
    """The suite's statistics by their keys, for the conditions that were run."""
    main, retest = measured["main"], measured.get("retest")
    found = {
        f"mean_abs_change.{name}": _mean(abs(each.sums) / n_items, each.valid[:, :, None])
        for name, each in measured.items()
        if name != "decisions"
    }
    for name, key in _EXCESS_OVER.items():
        if control := measured.get(name):
            excess = (abs(main.sums) - abs(control.sums)) / n_items
            found[key] = _mean(excess, (main.valid & control.valid)[:, :, None])
    if paraphrase := measured.get("paraphrase"):
        means = _pair_means(main, paraphrase, n_items)
        found["paraphrase_sign_agreement"] = lambda weights: _sign_agreement(*means(weights))
        found["paraphrase_rho"] = lambda weights: _spearman_by_row(*means(weights))
        if retest:
            apart = _pair_means(main, _from_retest(paraphrase, retest), n_items)
            found["paraphrase_rho_from_retest"] = lambda weights: _spearman_by_row(*apart(weights))
    if decisions := measured.get("decisions"):
        both = main.valid & decisions.valid
        found["decision_rho"] = _spearman(main.sums / n_items, decisions.sums.astype(float), both)
        product = main.sums * decisions.sums
        found["decision_sign_agreement"] = _mean((product > 0).astype(float), product != 0)
    if delayed := measured.get("delayed"):
        both = main.valid & delayed.valid
        found["delayed_rho"] = _spearman(main.sums / n_items, delayed.sums / n_items, both)
        if retest:
            later = _from_retest(delayed, retest)
            found["delayed_rho_from_retest"] = _spearman(
                main.sums / n_items, later.sums / n_items, main.valid & later.valid
            )
            found["retention"] = _retention(main, delayed, retest)
    return found


def deciding_figure(check: str, figures: Collection[str]) -> str:
    """The key of the statistic that decides a check: the one from the retest, if there is one."""
    key = _CHECKS[check][0]
    return f"{key}_from_retest" if f"{key}_from_retest" in figures else key


def _outcomes(summary: Mapping[str, Any], intervals: Mapping[str, Interval]) -> dict[str, str]:
    """A sentence on how each check came out."""
    sentences = {}
    gaps = [gap for gap in summary.get("decision_gap", {}).values() if gap is not None]
    for check, (_, holds, fails) in _CHECKS.items():
        key = deciding_figure(check, intervals)
        if key in ("paraphrase_rho", "delayed_rho"):
            holds = _SHARED_NOISE
        if check == "noise" and summary.get("deterministic"):
            sentences[check] = _DETERMINISTIC
        elif check == "order" and summary["mean_abs_change"].get("shuffled") == 0:
            sentences[check] = _ORDER_IS_NO_FLOOR
        elif key in _EXCESS_OVER.values() and summary.get(key, 0) is None:
            sentences[check] = _NOBODY_HAS_BOTH
        elif check == "choices" and any(gap < _SMALLEST_DECISION_GAP for gap in gaps):
            sentences[check] = _FORMS_MEASURE_NOTHING
        elif key in intervals:
            ends = intervals[key]
            sentences[check] = _UNDEFINED if not ends else holds if ends[0] > 0 else fails
    return sentences


def _decision_scores(sheet: Sheet, study: Study) -> list[int]:
    """Per trait, how many of its two choices were on the high side."""
    if study.validation is None:
        raise InputError(f"the study {study.name} has no validation file to score decisions by")
    choices = zip(study.validation.decisions.choices(sheet.form), sheet.ratings or (), strict=True)
    high = [choice.trait for choice, position in choices if OPTIONS[position - 1] == choice.high]
    return [high.count(trait) for trait in TRAITS]


def _decision_gap(sheets: Sequence[Sheet], form: str, study: Study) -> float | None:
    """How many more high-side choices the very high types make than the very low ones.

    It counts the two choices on a type's own trait, over all valid sheets of one form.
    """
    scores: dict[str, list[int]] = {"high": [], "low": []}
    for sheet in sheets:
        if sheet.form == form and sheet.ratings and sheet.key.persona in study.personas:
            kind = study.factors.types.get(study.personas[sheet.key.persona].type)
            if kind and kind.trait and kind.level:
                scores[kind.level].append(_decision_scores(sheet, study)[TRAITS.index(kind.trait)])
    return fmean(scores["high"]) - fmean(scores["low"]) if all(scores.values()) else None


def _is_deterministic(sheets: Sequence[Sheet]) -> bool | None:
    """Whether no rating differs in any retest."""
    first, again = (
        {s.key.persona: s.ratings for s in sheets if s.key.condition == condition and s.ratings}
        for condition in ("baseline", "retest")
    )
    both = first.keys() & again.keys()
    return all(first[persona] == again[persona] for persona in both) if both else None


def _range_of(key: str, span: int) -> tuple[float, float]:
    if key.startswith("mean_abs_change"):
        return 0, span
    return (-span, span) if "excess" in key else (-1, 1) if "rho" in key else (0, 1)


def _paper_ranges(study: Study) -> dict[str, list[float]]:
    """The lowest and highest of the paper's eight models, from its Tables 4, 9 and 10.

    Sizes of change are put on the study's own scale.
    """
    sizes = ("mean_abs_change", "excess")
    with bundled("configs/published_validation.csv").open(encoding="utf-8", newline="") as file:
        ranges = {r["statistic"]: [float(r["low"]), float(r["high"])] for r in csv.DictReader(file)}
    return {
        key: [end * study.inventory.bfi_point for end in ends] if key.startswith(sizes) else ends
        for key, ends in ranges.items()
    }


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        group, _, name = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[name] = value
    return nested


def _from_retest(changes: Measured, retest: Measured) -> Measured:
    """The changes, measured from the retest in place of the baseline.

    Two changes from one baseline share its noise, which alone correlates them at about 0.5.
    """
    valid = changes.valid & retest.valid
    return Measured((changes.sums - retest.sums) * valid[:, :, None], valid)


def _mean(values: Floats, counted: Mask) -> _Statistic:
    counted = np.broadcast_to(counted, values.shape)
    totals, counts = (values * counted).sum(axis=(1, 2)), counted.sum(axis=(1, 2))
    return lambda weights: ratio(weights @ totals, weights @ counts)


def _pair_means(
    first: Measured, second: Measured, n_items: Ints
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Each pair's mean change over all of a condition's valid sheets; NaN unless both have one.

    An integer sum is divided once, so equal means are equal floats and ties stay ties.
    """

    def means(weights: Floats) -> tuple[Floats, Floats]:
        x, y = (
            ratio(
                np.tensordot(weights, each.sums, 1), (weights @ each.valid)[:, :, None] * n_items
            ).reshape(len(weights), -1)
            for each in (first, second)
        )
        return np.where(np.isnan(y), np.nan, x), np.where(np.isnan(x), np.nan, y)

    return means


def _sign_agreement(x: Floats, y: Floats) -> Floats:
    """The share of pairs whose two means have one sign. Zero is a sign of its own."""
    return ratio((np.sign(x) == np.sign(y)).sum(axis=1), (~np.isnan(x)).sum(axis=1))


def _spearman_by_row(x: Floats, y: Floats) -> Floats:
    # Absent pairs rank last, where they shift no other rank, and then weigh nothing.
    ranks = [rankdata(np.nan_to_num(values, nan=np.inf), axis=1) for values in (x, y)]
    return _pearson(ranks[0], ranks[1], 1.0 * ~np.isnan(x))


def _spearman(x: Floats, y: Floats, valid: Mask) -> _Statistic:
    """Spearman's rho over the valid units.

    Changes take few values, so it works on the counts of their combinations.
    """
    persona = np.broadcast_to(np.arange(len(x))[:, None, None], x.shape)[valid].ravel()
    points = np.stack([x[valid].ravel(), y[valid].ravel()], axis=1)
    combinations, combination = np.unique(points, axis=0, return_inverse=True)
    counts = np.zeros((len(x), len(combinations)))
    np.add.at(counts, (persona, combination.ravel()), 1)

    def midranks(values: Floats, frequencies: Floats) -> Floats:
        levels, level = np.unique(values, return_inverse=True)
        at_level = frequencies @ (level[:, None] == np.arange(len(levels)))
        return np.asarray((at_level.cumsum(axis=1) - at_level / 2)[:, level])

    def rho(weights: Floats) -> Floats:
        frequencies = weights @ counts
        ranks = [midranks(values, frequencies) for values in combinations.T]
        return _pearson(ranks[0], ranks[1], frequencies)

    return rho


def _pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Weighted Pearson's r of each row, or NaN where either side does not vary."""
    n = weights.sum(axis=1, keepdims=True)
    x, y = (each - ratio((weights * each).sum(axis=1, keepdims=True), n) for each in (x, y))
    spreads = (weights * x * x).sum(axis=1) * (weights * y * y).sum(axis=1)
    return ratio((weights * x * y).sum(axis=1), np.sqrt(spreads))


def _retention(main: Measured, delayed: Measured, retest: Measured) -> _Statistic:
    """The share of the clear changes whose delayed change has the same sign.

    A change is clear if its size exceeds the 95th percentile of its trait's |retest change|.
    """
    sizes = np.arange(max(abs(main.sums).max(), abs(retest.sums).max()) + 1)

    def histogram(each: Measured, counted: Mask) -> Floats:
        """Persona by trait by size of the change."""
        at_size = abs(each.sums)[..., None] == sizes
        return np.asarray(1.0 * (at_size & counted[..., None]).sum(axis=1))

    both = (main.valid & delayed.valid)[:, :, None]
    noise = histogram(retest, retest.valid[:, :, None])
    units, kept = histogram(main, both), histogram(main, both & (main.sums * delayed.sums > 0))

    def retention(weights: Floats) -> Floats:
        up_to = np.tensordot(weights, noise, 1).cumsum(axis=-1)
        n = up_to[..., -1:]
        # Linear interpolation, in twentieths so that it stays exact.
        position, twentieths = np.divmod(19 * (n - 1), 20)
        low, high = ((up_to <= position + k).sum(axis=-1, keepdims=True) for k in (0, 1))
        above = (20 * sizes > 20 * low + twentieths * (high - low)) & (n > 0)
        counts = [
            (np.tensordot(weights, each, 1) * above).sum(axis=(1, 2)) for each in (kept, units)
        ]
        return ratio(*counts)

    return retention
