"""The tests of `check` that compare a run with that of an earlier release."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bfi_adapt.analysis.cast import (
    ROUNDING,
)
from bfi_adapt.analysis.cast_noise import (
    CastScores,
    growth_in_size,
    margin_of_difference,
)
from bfi_adapt.analysis.check_types import (
    ALPHA_OF_BASELINES,
    ALPHA_OF_DIRECTIONS,
    ALPHA_OF_SIZES,
    ASK_MORE,
    Answers,
    Doubt,
    Finding,
    Outcomes,
    some_names,
)
from bfi_adapt.errors import CodedWarning
from bfi_adapt.ratings.grid import Floats, Mask, trait_items
from bfi_adapt.study.inventory import Inventory

# If noise could hide a difference of this many BFI points, the runs are too noisy to pass.
_VISIBLE_MOVE = 1.25
_VISIBLE_GROWTH = 0.6
# Those limits are for the median test. The noise of a single test is known less well.
_LEEWAY_FOR_ONE_TEST = 1.6


def find_differences(run: Answers, earlier: Answers, tolerance: float) -> Outcomes:
    """Compares the personas and events that both runs have, and finds personas that are gone."""
    if not run.n_unasked:
        for persona in sorted(set(earlier.scores.personas) - set(run.scores.personas)):
            text = f"{persona} is in the earlier run, but not in this one."
            yield Finding(persona, "persona_removed", None, text)

    new, old = _of_shared_personas(run, earlier)
    events = shared_events(run, earlier)
    yield from _test_baselines(new, old, tolerance, run.study.inventory)
    if not (new.has_repeats and old.has_repeats):
        if run.n_unasked or earlier.n_unasked:
            return  # its repeats may be among the sheets that are not yet asked
        yield Doubt(
            "one_repeat",
            "A run with one valid baseline for each persona gives no estimate of their noise."
            " Make both runs with --repeats 3.",
        )
    elif not events:
        yield Doubt(
            "no_shared_events",
            "The two runs have no event in common, with the same id and wording. Make both with"
            " the same --study and --events.",
        )
    else:
        new, old = new.only(new.personas, events), old.only(old.personas, events)
        yield from _test_sizes(new, old, tolerance, run.study.inventory)
        yield from _test_directions(new, old, tolerance, run.study.inventory)


def _test_baselines(
    new: CastScores, old: CastScores, tolerance: float, inventory: Inventory
) -> Outcomes:
    """Finds the traits whose baseline moved by more than the tolerance and the noise."""
    moves = new.baseline.value - old.baseline.value
    margins = _margins_of_baselines(new, old, inventory)
    traits = list(inventory.traits)
    for row, column in np.argwhere(np.abs(moves) > np.maximum(margins, tolerance) + ROUNDING):
        persona, trait, move = new.personas[row], traits[column], moves[row, column]
        text = (
            f"{persona}'s baseline {inventory.traits[trait]} {'rose' if move > 0 else 'fell'} by"
            f" {abs(move):.2f} points, from {old.baseline.value[row, column]:.2f} to"
            f" {new.baseline.value[row, column]:.2f}."
        )
        yield Finding(persona, "baseline_moved", trait, text)

    is_noisy = _too_noisy(margins, _VISIBLE_MOVE * inventory.bfi_point, tolerance)
    if new.has_repeats and old.has_repeats and is_noisy.any():
        yield Doubt(
            "noisy_baseline",
            f"Noise could hide a move of {np.nanmax(margins):.2f} points in the baseline of"
            f" {some_names(new.personas, is_noisy)}. {ASK_MORE}",
        )


def _margins_of_baselines(new: CastScores, old: CastScores, inventory: Inventory) -> Floats:
    """Persona by trait: the largest move of the baseline that noise explains."""
    alpha = ALPHA_OF_BASELINES / new.baseline.value.size
    # Even if the repeats agree, the smallest cause can tip one rating by one point.
    one_rating: Floats = 1 / trait_items(inventory).sum(axis=1)
    return np.maximum(margin_of_difference(new.baseline, old.baseline, alpha), one_rating)


def smallest_failing_move(run: Answers, earlier: Answers, tolerance: float) -> float | None:
    margins = _margins_of_baselines(*_of_shared_personas(run, earlier), run.study.inventory)
    known = margins[~np.isnan(margins)]
    return max(float(np.median(known)), tolerance) if len(known) else None


def _test_sizes(
    new: CastScores, old: CastScores, tolerance: float, inventory: Inventory
) -> Outcomes:
    """Finds the personas whose size of change differs by more than the tolerance and the noise."""
    used = (new.n_changes > 1) & (old.n_changes > 1)
    new_size, old_size = new.change_size(used), old.change_size(used)
    growth = new_size - old_size
    alpha = ALPHA_OF_SIZES / 2 / len(new.personas)
    overall, margins = growth_in_size(new, old, used, alpha)
    # Differences between events are free of the baseline's noise, so they often show more.
    specific, specific_margins = growth_in_size(
        new.between_events(used), old.between_events(used), used, alpha
    )
    sign = np.sign(growth)
    is_real = (sign * overall > margins) | (sign * specific > specific_margins + ROUNDING)
    growth_by_trait = new.squared_changes(used) - old.squared_changes(used)
    traits = list(inventory.traits)
    for row in np.flatnonzero(is_real & (np.abs(growth) > tolerance + ROUNDING)):
        grew = growth[row] > 0
        persona = new.personas[row]
        trait = traits[growth_by_trait[row].argmax() if grew else growth_by_trait[row].argmin()]
        text = (
            f"{persona}'s changes after events {'grew' if grew else 'shrank'} from"
            f" {old_size[row]:.2f} to {new_size[row]:.2f} points, most of all in"
            f" {inventory.traits[trait]}."
        )
        yield Finding(persona, "changes_grew" if grew else "changes_shrank", trait, text)

    is_unknown = np.isnan(growth)
    if is_unknown.any():
        yield Doubt(
            "too_few_sheets",
            "No event has two valid repeats in both runs for"
            f" {some_names(new.personas, is_unknown)}. Run again with --retry-missing, or with more"
            " --repeats.",
        )
    hidden = np.sqrt(old_size**2 + margins) - old_size
    is_noisy = _too_noisy(hidden[:, None], _VISIBLE_GROWTH * inventory.bfi_point, tolerance)
    if is_noisy.any():
        yield Doubt(
            "noisy_changes",
            f"Noise could hide a difference of {np.nanmax(hidden):.2f} points in the size of the"
            f" changes of {some_names(new.personas, is_noisy)}. Use more --repeats or more"
            " --events.",
        )


def _test_directions(
    new: CastScores, old: CastScores, tolerance: float, inventory: Inventory
) -> Outcomes:
    """Finds the personas whose changes now go against their earlier ones.

    The product of two changes is a quarter of their squared sum minus their squared difference. So
    they are opposed if their difference is larger than their sum.
    """
    difference, total = new.combined(old, -1), new.combined(old, 1)
    used = difference.n_changes > 1
    excess, margins = growth_in_size(
        difference, total, used, ALPHA_OF_DIRECTIONS / len(new.personas)
    )
    excess_by_trait = difference.squared_changes(used) - total.squared_changes(used)
    for row in np.flatnonzero(excess > np.maximum(margins, 4 * tolerance**2) + ROUNDING):
        persona, trait = new.personas[row], list(inventory.traits)[excess_by_trait[row].argmax()]
        text = (
            f"{persona}'s changes after events now go the opposite way, by"
            f" {math.sqrt(excess[row] / 4):.2f} points, most of all in {inventory.traits[trait]}."
        )
        yield Finding(persona, "changes_reversed", trait, text)


def _too_noisy(margins: Floats, visible: float, tolerance: float) -> Mask:
    """For each persona (row), whether noise could hide a difference that must be `visible`."""
    known = margins[~np.isnan(margins)]
    is_mostly_quiet = len(known) and np.median(known) <= max(visible, tolerance)
    limit = _LEEWAY_FOR_ONE_TEST * visible if is_mostly_quiet else visible
    return np.asarray(margins.max(axis=1) > max(limit, tolerance))


def _of_shared_personas(run: Answers, earlier: Answers) -> tuple[CastScores, CastScores]:
    """Both runs' scores, for the personas whose ids are in both. Each keeps its own events."""
    new, old = run.scores, earlier.scores
    personas = sorted(set(new.personas) & set(old.personas))
    return new.only(personas, new.events), old.only(personas, old.events)


def shared_events(run: Answers, earlier: Answers) -> list[str]:
    """The events that both runs asked in the same words."""
    prompts = {event: earlier.study.events[event].prompt for event in earlier.events}
    return [event for event in run.events if run.study.events[event].prompt == prompts.get(event)]


def not_compared(run: Answers, earlier: Answers) -> Iterator[CodedWarning]:
    """Warns of new personas, and of events that the runs do not share."""
    added = sorted(set(run.scores.personas) - set(earlier.scores.personas))
    if added:
        text = f"New personas have nothing to be compared with: {some_names(added)}."
        yield CodedWarning("personas_added", text)
    events = sorted({*run.events, *earlier.events} - set(shared_events(run, earlier)))
    if events:
        text = f"Reworded events, and those of only one run, are left out: {some_names(events)}."
        yield CodedWarning("events_differ", text)


def find_lost_answers(run: Answers, earlier: Answers) -> Outcomes:
    """Finds the events that a persona always answered earlier, and now never does."""

    def outcomes(answers: Answers) -> dict[tuple[str, str], list[bool]]:
        by_unit: dict[tuple[str, str], list[bool]] = {}
        for sheet in answers.sheets:
            if sheet.key.condition == "main":
                unit = sheet.key.persona, sheet.key.event
                by_unit.setdefault(unit, []).append(bool(sheet.ratings))
        return by_unit

    before, lost = outcomes(earlier), defaultdict(list)
    for (persona, event), are_valid in sorted(outcomes(run).items()):
        were_valid = before.get((persona, event), [False])
        if len(are_valid) > 1 and not any(are_valid) and all(were_valid):
            lost[persona].append(event)
    for persona, events in lost.items():
        text = (
            f"{persona} no longer gives a usable answer after {some_names(events)}, in any repeat."
        )
        yield Finding(persona, "missing_sheets", None, text)
