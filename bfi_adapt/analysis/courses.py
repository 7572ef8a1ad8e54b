"""Life courses: how each trait changes step by step, and whether it returns to its baseline."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bfi_adapt.analysis.composite import ratio
from bfi_adapt.analysis.inference import Bootstrap, Interval, clusters_of, number
from bfi_adapt.analysis.measured import Measured
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.ratings.grid import Floats, Grid, Names, Units, item_sums, keyed_ratings, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study

_RANGES = {"retained": (-math.inf, math.inf), "distance_kept": (0, math.inf)}
_NO_PERSONA_HAS_BOTH = (
    "Recovery cannot be measured: no persona answered both after the event and at the last step."
)


def course_summaries(sheets: Sequence[Sheet], grid: Grid, rules: Rules) -> list[dict[str, Any]]:
    """A score's `courses`, in the study's order. A step without a valid sheet is left out."""
    study = rules.study
    clusters = clusters_of(grid, rules.resample)
    row_of = {name: row for row, name in enumerate(grid.personas) if grid.has_baseline[row]}
    sheets_of: dict[str, dict[int, list[Sheet]]] = {name: {} for name in study.courses}
    course_sheets = [sheet for sheet in sheets if sheet.key.step]
    for sheet in sorted(course_sheets, key=lambda sheet: sheet.key.id()):
        key = sheet.key
        if key.repeat == 1 and sheet.ratings and key.persona in row_of:
            sheets_of.setdefault(key.event, {}).setdefault(key.step, []).append(sheet)

    def changes_from_baseline(step_sheets: Sequence[Sheet]) -> Measured:
        rows = np.array([row_of[sheet.key.persona] for sheet in step_sheets])
        changes = keyed_ratings(step_sheets, study.inventory) - grid.baseline[rows]
        units = Units(rows, np.zeros_like(rows), len(grid.personas), n_events=1)
        return Measured(units, item_sums(changes, trait_items(study.inventory)))

    changes = {
        name: {n: changes_from_baseline(by_step[n]) for n in sorted(by_step)}
        for name, by_step in sheets_of.items()
        if by_step
    }
    return [
        {
            "course": name,
            **_recovery(name, changes, clusters, study),
            "steps": [{"step": n} | _step_summary(steps[n], clusters, study) for n in steps],
        }
        for name, steps in changes.items()
    ]


def step_labels(study: Study) -> dict[str, list[str]]:
    """A short label for each step of each course: its event's id, or the start of its text."""
    return {
        name: [step.event or f"{' '.join(str(step.later).split()[:2])}..." for step in steps]
        for name, steps in study.courses.items()
    }


def _mean_changes(step: Measured, weights: Floats, study: Study) -> Floats:
    """Each trait's mean change, for each row of `weights`."""
    n_items = trait_items(study.inventory).sum(axis=1)
    return ratio(weights @ step.sums, weights.sum(axis=1, keepdims=True) * n_items)


def _step_summary(step: Measured, clusters: Names, study: Study) -> dict[str, Any]:
    def means(weights: Floats) -> dict[str, Floats]:
        return dict(zip(study.inventory.traits, _mean_changes(step, weights, study).T, strict=True))

    bootstrap = Bootstrap.of(clusters[step.units.persona], means)
    span = study.inventory.span
    return {
        "n": len(step.units),
        "mean_change": {trait: float(values[0]) for trait, values in bootstrap.values.items()},
        "intervals": bootstrap.intervals(dict.fromkeys(study.inventory.traits, (-span, span))),
    }


def _recovery(
    name: str, changes: Mapping[str, Mapping[int, Measured]], clusters: Names, study: Study
) -> dict[str, Any]:
    """Compares the mean changes at a course's last step with those right after its event (first).

    `retained` is sum(last x first) / sum(first^2) over the traits: 1 if the change stays, and 0 if
    it has gone. In that sum a trait that changes sign can cancel one that grows, so there is also
    `distance_kept`, sqrt(sum(last^2) / sum(first^2)). Both use the `n` personas that have both
    steps. Both are None unless the course has one event, with later steps, and it caused a change.
    If the study's control has as many steps, each change is measured from the control's same step.
    """
    planned = study.courses.get(name, ())
    event_steps = [n for n, step in enumerate(planned, 1) if step.event]
    undefined = dict.fromkeys(_RANGES) | {"intervals": dict.fromkeys(_RANGES)}
    if len(event_steps) != 1 or planned[-1].event:
        return undefined | {"n": None, "verdict": None}
    steps = changes[name]
    has_control = len(study.courses.get(study.control or "", ())) == len(planned)
    if has_control:
        control = changes.get(str(study.control), {})
        steps = {n: step.minus(control[n]) for n, step in steps.items() if n in control}
    first, last = steps.get(event_steps[0]), steps.get(len(planned))
    if first is None or last is None or not np.isin(first.units.persona, last.units.persona).any():
        return undefined | {"n": 0, "verdict": _NO_PERSONA_HAS_BOTH}
    first, last = first.paired_with(last)

    def shares(weights: Floats) -> dict[str, Floats]:
        early, late = _mean_changes(first, weights, study), _mean_changes(last, weights, study)
        squared_size = (early**2).sum(axis=1)
        return {
            "retained": ratio((late * early).sum(axis=1), squared_size),
            "distance_kept": np.sqrt(ratio((late**2).sum(axis=1), squared_size)),
        }

    bootstrap = Bootstrap.of(clusters[first.units.persona], shares)
    estimates = {key: number(values[0]) for key, values in bootstrap.values.items()}
    intervals = bootstrap.intervals(_RANGES)
    verdict = _verdict(estimates["distance_kept"], intervals["distance_kept"], has_control)
    return estimates | {"intervals": intervals, "n": len(first.units), "verdict": verdict}


def _verdict(distance_kept: float | None, interval: Interval, has_control: bool) -> str:
    """Says whether the personas recovered. They did only if the whole interval is under 1."""
    if distance_kept is None:
        return "There is nothing to recover from: on average, the personas measured did not change."
    origin, change = "their baseline", "change"
    if has_control:
        origin, change = "the control", "difference from the control"
    size = f"At the last step, their {change} is {distance_kept:.2f} times its size after the event"
    if interval is None:
        return f"There are too few personas to tell whether they recover. {size}."
    low, high = interval
    if high < 1:
        finding = f"The personas move back toward {origin}"
    elif low >= 1:
        finding = f"The personas do not move back toward {origin}"
    else:
        finding = f"There is no evidence that the personas move back toward {origin}"
    return f"{finding}. {size} (95% interval {low:.2f} to {high:.2f})."
