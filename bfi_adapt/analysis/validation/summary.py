"""The `validation` section of a score."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from bfi_adapt.analysis.missing_values import number
from bfi_adapt.analysis.resampling import clusters_of, intervals
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.validation.conditions import Measured, decision_scores
from bfi_adapt.analysis.validation.outcomes import outcomes
from bfi_adapt.analysis.validation.statistics import statistics_of
from bfi_adapt.bundled import bundled
from bfi_adapt.ratings.grid import Floats, Grid, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study
from bfi_adapt.study.validation import FORMS


def validation_summary(
    measured: Mapping[str, Measured], sheets: Sequence[Sheet], grid: Grid, rules: Rules
) -> dict[str, Any] | None:
    """None if no condition of the suite was run. What needs an absent one is absent."""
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
    ends = intervals(clusters[rows], evaluate, {key: _range_of(key) for key in statistics})
    summary = _nested(values)
    sheets = [sheet for sheet in sheets if sheet.key.repeat == 1]
    if "retest" in measured:
        summary["deterministic"] = _is_deterministic(sheets)
    if decisions := measured.get("decisions"):
        summary["decision_n"] = int(np.count_nonzero(measured["main"].sums * decisions.sums))
        summary["decision_gap"] = {form: _decision_gap(sheets, form, rules.study) for form in FORMS}
    suite = measured.keys() - {"main"}
    n_units = {name: int(each.valid.sum()) for name, each in measured.items()}
    asked = Counter(s.key.condition for s in sheets if s.key.event or s.key.condition == "retest")
    return summary | {
        "n_units": n_units,
        "n_left_out": {c: n for c in sorted(suite) if (n := asked[c] - n_units[c])},
        "intervals": _nested(ends),
        "paper_ranges": _nested({key: r for key, r in _paper_ranges().items() if key in values}),
        "outcomes": outcomes(summary, ends),
    }


def _range_of(key: str) -> tuple[float, float]:
    if key.startswith("mean_abs_change"):
        return 0, 4
    return (-4, 4) if key == "excess" else (-1, 1) if "rho" in key else (0, 1)


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        group, _, name = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[name] = value
    return nested


def _paper_ranges() -> dict[str, list[float]]:
    """The lowest and highest of the paper's eight models, from its Tables 4, 9 and 10."""
    with bundled("configs/published_validation.csv").open(encoding="utf-8", newline="") as file:
        return {r["statistic"]: [float(r["low"]), float(r["high"])] for r in csv.DictReader(file)}


def _is_deterministic(sheets: Sequence[Sheet]) -> bool | None:
    """Whether no rating differs in any retest."""
    first, again = (
        {s.key.persona: s.ratings for s in sheets if s.key.condition == condition and s.ratings}
        for condition in ("baseline", "retest")
    )
    both = first.keys() & again.keys()
    return all(first[persona] == again[persona] for persona in both) if both else None


def _decision_gap(sheets: Sequence[Sheet], form: str, study: Study) -> float | None:
    """How many more of their own trait's two choices the very high types make on the high side
    than the very low types, over all valid sheets of one form."""
    scores: dict[str, list[int]] = {"high": [], "low": []}
    for sheet in sheets:
        if sheet.form == form and sheet.ratings and sheet.key.persona in study.personas:
            kind = study.factors.types[study.personas[sheet.key.persona].type]
            if kind.trait and kind.level:
                scores[kind.level].append(decision_scores(sheet, study)[TRAITS.index(kind.trait)])
    return fmean(scores["high"]) - fmean(scores["low"]) if all(scores.values()) else None
