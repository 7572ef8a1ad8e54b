"""Passes or fails a run of a fixed cast, by itself or against the run of an earlier release.

Each test finds a fault, finds none, or cannot tell. A run passes only if every test finds none.
The tests against an earlier run are in check_against.py. `benchmarks/check.py` measures how often
the limits give the right answer.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri, stdtrit

from bfi_adapt.analysis.cast import (
    LEAST_SPREAD_KEPT,
    ROUNDING,
    SMALLEST_SPREAD,
    are_alike,
    spread,
    spread_kept,
    widest_spread,
)
from bfi_adapt.analysis.cast_noise import (
    CastScores,
)
from bfi_adapt.analysis.check_against import (
    find_differences,
    find_lost_answers,
    not_compared,
    shared_events,
    smallest_failing_move,
)
from bfi_adapt.analysis.check_types import (
    ALPHA_OF_SPREAD,
    ASK_MORE,
    Answers,
    CannotTellError,
    CheckResult,
    Doubt,
    Figures,
    Finding,
    Outcomes,
    PersonaRow,
    some_names,
)
from bfi_adapt.analysis.composite import mean_of_known
from bfi_adapt.analysis.inference import number
from bfi_adapt.analysis.missing import listed
from bfi_adapt.errors import CodedWarning, InputError
from bfi_adapt.ratings.grid import Mask
from bfi_adapt.study.inventory import Inventory

# In BFI points.
DEFAULT_TOLERANCE = 0.2
_VISIBLE_LOSS_OF_SPREAD = 0.5
_MOST_MISSING = 0.1
_MOST_MISSING_OF_ONE_PERSONA = 0.5
_MOST_MISSING_OF_ONE_EVENT = 0.5


def check_run(
    run: Answers, earlier: Answers | None = None, tolerance: float | None = None
) -> CheckResult:
    """Checks a run by itself, and against an `earlier` one if that is given.

    `tolerance` is in points of the run's own scale. Raises `CannotTellError` if the runs cannot be
    compared, or if no test finds a fault and at least one has too little data.
    """
    tolerance = _valid_tolerance(tolerance, run.study.inventory)
    _require_comparable(run, earlier)
    missing = list(_test_missing(run))
    if earlier is not None and not missing:
        missing += find_lost_answers(run, earlier)
    outcomes = [*_test_finished(run, "The run"), *missing]
    # The first personas of an unfinished run may be more alike than the whole cast.
    if not run.n_unasked and (earlier is None or len(run.scores.personas) > 1):
        outcomes += _test_spread(run)
    warnings: list[CodedWarning] = []
    smallest_move = None
    if earlier is not None:
        outcomes += _test_finished(earlier, "The earlier run")
        outcomes += find_differences(run, earlier, tolerance)
        warnings += not_compared(run, earlier)
        smallest_move = smallest_failing_move(run, earlier, tolerance)

    findings = [outcome for outcome in outcomes if isinstance(outcome, Finding)]
    doubts = [outcome for outcome in outcomes if isinstance(outcome, Doubt)]
    if doubts and not findings:
        reasons = " ".join(doubt.text for doubt in doubts)
        codes = [doubt.code for doubt in doubts]
        raise CannotTellError(f"cannot tell whether the run passes. {reasons}", codes)
    warnings += [CodedWarning(doubt.code, doubt.text) for doubt in doubts]
    personas, traits = _table(run, earlier), run.study.inventory.traits
    return CheckResult(not findings, findings, warnings, tolerance, smallest_move, personas, traits)


def _valid_tolerance(tolerance: float | None, inventory: Inventory) -> float:
    if tolerance is None:
        return round(DEFAULT_TOLERANCE * inventory.bfi_point, 10)
    if not 0 <= tolerance < inventory.span:
        raise InputError(
            f"--tolerance: expected at least 0 and less than {inventory.span}; found {tolerance:g}"
        )
    return float(tolerance)


def _require_comparable(run: Answers, earlier: Answers | None) -> None:
    for name, answers in (("the run", run), ("the earlier run", earlier)):
        if answers is not None and not answers.grids:
            message = f"{name} has no baseline or main sheets yet; finish it first"
            raise CannotTellError(message, ["no_sheets"])
    if earlier is None:
        return
    ours, theirs = run.study.inventory, earlier.study.inventory
    if ours != theirs or list(ours.traits) != list(theirs.traits):
        raise CannotTellError(
            "the two runs used different inventories; run both with the same --study",
            ["other_inventory"],
        )
    if set(run.scores.personas).isdisjoint(earlier.scores.personas):
        raise CannotTellError(
            "the two runs have no persona id in common: the run has"
            f" {some_names(run.scores.personas)}, and the earlier run has"
            f" {some_names(earlier.scores.personas)}. Keep each persona's id between releases",
            ["no_shared_personas"],
        )


def _test_finished(run: Answers, name: str) -> Outcomes:
    if run.n_unasked:
        yield Doubt(
            "unfinished",
            f"{name} is unfinished (sheets not yet asked: {run.n_unasked:,}). Run its command"
            " again to resume it.",
        )


def _test_missing(run: Answers) -> Outcomes:
    """Finds too many sheets without a usable answer, in the cast, one persona or one event."""
    missing = [sheet for sheet in run.sheets if not sheet.ratings]
    # Unasked sheets count as valid, so that finishing the run cannot undo a finding.
    n_sheets = len(run.sheets) + run.n_unasked
    if len(missing) / n_sheets > _MOST_MISSING:
        causes = listed(Counter(sheet.status for sheet in missing))
        text = (
            f"{len(missing):,} of {n_sheets:,} sheets have no usable answer ({causes}), which is"
            f" over the limit of {_MOST_MISSING:.0%}."
        )
        yield Finding(None, "missing_sheets", None, text)
    n_asked = Counter(sheet.key.persona for sheet in run.sheets)
    for persona, count in sorted(Counter(sheet.key.persona for sheet in missing).items()):
        if count / (n_asked[persona] + run.n_unasked) > _MOST_MISSING_OF_ONE_PERSONA:
            text = f"{persona} gave no usable answer on {count:,} of {n_asked[persona]:,} sheets."
            yield Finding(persona, "missing_sheets", None, text)
    if len(missing) / n_sheets > _MOST_MISSING or len(n_asked) == 1:
        return  # the findings above cover it, and one persona's events have too few sheets
    n_asked = Counter(sheet.key.event for sheet in run.sheets)
    for event, count in sorted(Counter(sheet.key.event for sheet in missing).items()):
        if event and count / (n_asked[event] + run.n_unasked) > _MOST_MISSING_OF_ONE_EVENT:
            text = (
                f"{count:,} of the {n_asked[event]:,} sheets after {event} have no usable answer."
            )
            yield Finding(None, "missing_sheets", None, text)


def _test_spread(run: Answers) -> Outcomes:
    """Finds personas that answer alike at baseline, or else that converge after the events."""
    scores = run.scores
    if len(scores.personas) == 1:
        yield Doubt(
            "one_persona",
            "One persona cannot be checked by itself. Give an earlier run with --against, or add"
            " personas.",
        )
        return
    has_baseline = scores.n_baselines > 0
    if not has_baseline.all():
        yield Doubt(
            "no_baseline",
            f"There is no valid baseline for {some_names(scores.personas, ~has_baseline)}. Run"
            " again with --retry-missing.",
        )
    if has_baseline.sum() < 2:
        return

    baselines = scores.baseline.value[has_baseline]
    bfi_point = run.study.inventory.bfi_point
    found, limit = spread(baselines), SMALLEST_SPREAD * bfi_point
    # Noise only adds to the spread, so it cannot explain a small one.
    if are_alike(found, widest_spread(baselines), bfi_point):
        text = (
            f"The personas answer alike: their baselines have a spread of {found:.2f} points, and"
            f" at least {limit:.2f} is expected."
        )
        yield Finding(None, "personas_alike", None, text)
    elif run.events and not _differ_beyond_noise(scores, has_baseline):
        yield Doubt("noisy_spread", f"Noise could explain how much the personas differ. {ASK_MORE}")
    else:
        yield from _test_convergence(run, found)


def _differ_beyond_noise(scores: CastScores, has_baseline: Mask) -> bool:
    """Whether the baselines vary more between personas than their noise explains, by an F-test."""
    between = scores.baseline.value[has_baseline].var(axis=0, ddof=1).mean()
    noise = scores.baseline.variance[has_baseline].mean()
    degrees = scores.n_traits * (has_baseline.sum() - 1)
    noise_degrees = scores.baseline.degrees[has_baseline].sum()
    return bool(between > noise * fdtri(degrees, noise_degrees, 1 - ALPHA_OF_SPREAD))


def _test_convergence(run: Answers, spread_at_baseline: float) -> Outcomes:
    kept = spread_kept(run.grids, run.study)
    if kept is None:
        yield Doubt(
            "no_changes",
            "No event has valid sheets from two personas that differ. Give the personas the same"
            " --events, in the condition main.",
        )
        return
    margin = _margin_of_spread(run.scores) / spread_at_baseline
    is_low = kept < LEAST_SPREAD_KEPT - ROUNDING
    if is_low and 1 - kept > margin:
        text = (
            f"The personas converge after events: they keep {kept:.0%} of the spread between"
            f" them, and at least {LEAST_SPREAD_KEPT:.0%} is expected."
        )
        yield Finding(None, "personas_converge", None, text)
    elif is_low or margin > _VISIBLE_LOSS_OF_SPREAD:
        yield Doubt(
            "noisy_convergence",
            f"Noise could hide whether the personas converge after events. {ASK_MORE}",
        )


def _margin_of_spread(scores: CastScores) -> float:
    """The largest loss of spread that noise explains, in points, by a one-sided t-test.

    An SD of n scores has about the standard error of their mean.
    """
    before, after = scores.baseline_noise, scores.event_noise
    variance = before.variance.mean() / scores.n_baselines.sum()
    variance += after.variance.mean() / scores.n_changes.sum()
    n_errors = stdtrit(before.degrees.sum(), 1 - ALPHA_OF_SPREAD)
    return float(n_errors * math.sqrt(variance / scores.n_traits))


def _table(run: Answers, earlier: Answers | None) -> list[PersonaRow]:
    """Each persona's figures. With two runs, the changes are those of their shared events."""
    events = shared_events(run, earlier) if earlier else run.events
    current = _figures(run, events)
    previous = _figures(earlier, events) if earlier else {}
    return [
        PersonaRow(persona, current.get(persona), previous.get(persona))
        for persona in sorted(current.keys() | previous.keys())
    ]


def _figures(run: Answers, events: Sequence[str]) -> dict[str, Figures]:
    scores, traits = run.scores.only(run.scores.personas, events), run.study.inventory.traits
    mean_abs_change = mean_of_known(np.abs(scores.changes), axis=(1, 2, 3))
    size = scores.change_size(scores.n_changes > 1)
    return {
        persona: Figures(
            baseline=dict(zip(traits, map(number, scores.baseline.value[row]), strict=True)),
            mean_abs_change=number(mean_abs_change[row]),
            change_size=number(size[row]),
        )
        for row, persona in enumerate(scores.personas)
    }
