"""Says in plain words whether personas react to events, and then recover, as people do."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bfi_adapt.analysis.inference import Interval
from bfi_adapt.errors import all_of

# The first changes must correlate with people's at least this much.
_LEAST_FIRST_R = 0.5
# With fewer personas, a reaction that is not found may only be hidden by noise.
_FEWEST_TO_FIND_NO_REACTION = 10
# A share of the first change differs from people's only by more than the first of these. It is like
# people's only if it is within the second.
_SMALLEST_DIFFERENCE = 0.1
_LARGEST_LIKENESS = 0.3
_NEARLY_ALL = 0.9


class Reaction(NamedTuple):
    """The evidence on the personas' first changes.

    `size` is the interval of `first_change`. `alignment` is above 0 if they go people's way. If
    people's own changes are too few, or all in one direction, `needs_correlation` is false.
    `opposite` names the courses in which personas and people clearly go different ways.
    """

    size: Interval
    alignment: Interval
    r: float | None
    r_interval: Interval
    needs_correlation: bool
    opposite: Sequence[str]


class Share(NamedTuple):
    """A later change as a share of the first change, in personas and in people."""

    share: float | None
    interval: Interval
    people: float | None
    people_interval: Interval = None


class RecoveryVerdict(NamedTuple):
    """`code` is about the recovery, and `reaction` is the code for the first changes."""

    reaction: str
    code: str
    text: str


class _Comparison(NamedTuple):
    """One share. `side` is 1 if the personas clearly keep more than people, and -1 if less."""

    share: float
    low: float
    high: float
    people: float
    side: int


def recovery_verdict(
    reaction: Reaction, retained: Sequence[Share], distance: Share, n_personas: int
) -> RecoveryVerdict:
    """The verdict, from the `retained` share at each later step and the last step's `distance`."""
    has_reaction = reaction.size is not None and reaction.size[0] > 0
    if reaction.size is None or (not has_reaction and n_personas < _FEWEST_TO_FIND_NO_REACTION):
        text = "There are too few personas to tell whether they react and recover as people do."
        return RecoveryVerdict("too_few", "too_few", text)
    if not has_reaction:
        text = (
            "The personas do not react to the events by more than noise, so there is no recovery to"
            " measure."
        )
        return RecoveryVerdict("none", "no_reaction", text)
    reaction_code, first = _judge_reaction(reaction)
    code, second = _judge_recovery(retained, distance)
    return RecoveryVerdict(reaction_code, code, f"{first} {second}")


def _judge_reaction(reaction: Reaction) -> tuple[str, str]:
    low, high = reaction.alignment or (-math.inf, math.inf)
    is_alike, is_unlike = low > 0, high < 0
    alike, evidence = "in the same direction as people", ""
    if reaction.needs_correlation:
        alike = "as people do"
        if reaction.r is None:  # every event has the same effect
            is_alike, is_unlike = False, True
        else:
            evidence = f" (r = {reaction.r:z.2f})"
            is_alike &= reaction.r >= _LEAST_FIRST_R
            is_unlike |= bool(reaction.r_interval and reaction.r_interval[1] < _LEAST_FIRST_R)
    if is_alike and reaction.opposite:
        return "partly_like_people", (
            f"The personas react to some events {alike}{evidence}, but they go the opposite way"
            f" after {all_of(reaction.opposite)}."
        )  # fmt: skip
    if is_alike:
        return "like_people", f"The personas react to the events {alike}{evidence}."
    if is_unlike:
        return "unlike_people", f"The personas react to the events, but not as people do{evidence}."
    return "unclear", f"The personas react, but not clearly as people do{evidence}."


def _judge_recovery(retained: Sequence[Share], distance: Share) -> tuple[str, str]:
    """The code and the sentence about recovery, from the steps that clearly differ from people."""
    if not retained or retained[0].people is None:
        return "no_reference", "People's curves show no recovery to compare with."
    too_few = "too_few", "There are too few of them to tell whether they recover as people do."
    steps = [step for step in map(_compare, retained) if step]
    away = _compare(distance)
    if len(steps) < len(retained) or not away:
        return too_few

    def figures(index: int) -> str:
        when = "the last step" if index == len(steps) - 1 else f"step {index + 2}"
        return (
            f"at {when}, {steps[index].share:z.0%} of their first change is left, against"
            f" {steps[index].people:z.0%} in people."
        )

    last = steps[-1]
    is_overshoot = [step.side < 0 and step.high < 0 for step in steps]
    # In `retained`, courses that end above the control cancel those that end below it.
    is_away = away.share - away.people > _LARGEST_LIKENESS
    if is_away and away.side > 0 and last.side <= 0 and not is_overshoot[-1]:
        return "no_return", (
            f"They do not return to the control: at the last step, they are {away.share:.0%} as far"
            f" from it as after the event, against {away.people:.0%} in people."
        )  # fmt: skip
    if differing := [index for index, step in enumerate(steps) if step.side]:
        earliest, deciding = steps[differing[0]], steps[differing[-1]]
        evidence = figures(differing[-1])
        if earliest.side != deciding.side and not any(is_overshoot):
            first, then = "faster", "more slowly"
            if earliest.side > 0:
                first, then = then, first
            pace = f"{first} than people at first, and then {then}"
            return "mixed", f"They recover {pace}: {evidence}"
        if deciding.side > 0:
            never = ", or not at all" if last.high >= _NEARLY_ALL else ""
            return "slower", f"They recover more slowly than people{never}: {evidence}"
        if is_overshoot[differing[-1]]:
            return "overshoots", f"They overshoot to the other side: {evidence}"
        return "faster", f"They recover faster than people: {evidence}"
    widest = max(max(step.high - step.people, step.people - step.low) for step in steps)
    if widest <= _LARGEST_LIKENESS and not is_away:
        return "like_people", f"They recover as people do: {figures(len(steps) - 1)}"
    return too_few


def _compare(step: Share) -> _Comparison | None:
    share, interval, people, people_interval = step
    if share is None or interval is None or people is None:
        return None
    low, high = interval
    people_margin = (people_interval[1] - people_interval[0]) / 2 if people_interval else 0
    margin = math.hypot(share - low if share > people else high - share, people_margin)
    is_clear = abs(share - people) > max(margin, _SMALLEST_DIFFERENCE)
    side = (1 if share > people else -1) if is_clear else 0
    return _Comparison(share, low, high, people, side)
