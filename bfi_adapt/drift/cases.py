"""The record of each evolution, and the search for similar ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from pydantic import StrictBool

from bfi_adapt.drift.checks import Ordinal, Text, checked, require_known
from bfi_adapt.drift.evolution import Kind
from bfi_adapt.errors import InputError

Outcome = Literal["improved", "degraded", "neutral", "unknown"]

_SEARCHABLE = (
    "agent_id",
    "old_dominant",
    "new_dominant",
    "old_auxiliary",
    "new_auxiliary",
    "trigger_type",
    "context",
)


@dataclass(frozen=True)
class Case:
    """One evolution. `id` counts the agent's evolutions and `tick` its ticks, both from 1."""

    id: Ordinal
    tick: Ordinal
    agent_id: Text
    old_dominant: Text
    new_dominant: Text
    old_auxiliary: Text
    new_auxiliary: Text
    trigger_type: Kind
    outcome: Outcome
    superseded: StrictBool
    context: Text | None = None


def with_case(cases: Sequence[Case], new: Case) -> tuple[Case, ...]:
    """Adds a case, which supersedes those that went between the same pairs the other way."""
    reverse = _route(new)[::-1]
    marked = (replace(old, superseded=True) if _route(old) == reverse else old for old in cases)
    return (*marked, new)


def with_outcomes_of(sources: Sequence[Case], cases: Sequence[Case]) -> tuple[Case, ...]:
    """An outcome is known only of the same transition at the same tick."""
    known = {(case.tick, _route(case)): case.outcome for case in sources}
    return tuple(
        replace(case, outcome=known.get((case.tick, _route(case)), "unknown")) for case in cases
    )


def matches(cases: Sequence[Case], query: Mapping[str, str]) -> list[tuple[Case, float]]:
    """Standing cases with the share of the query that each meets: best first, then newest."""
    if not query:
        raise InputError(f"expected at least one of {', '.join(_SEARCHABLE)}")
    for field, value in query.items():
        require_known("case field", field, _SEARCHABLE)
        checked(field, value, Text)
    if "trigger_type" in query:
        require_known("trigger_type", query["trigger_type"], get_args(Kind))
    scored = [
        (case, sum(getattr(case, field) == value for field, value in query.items()) / len(query))
        for case in reversed(cases)
        if not case.superseded
    ]
    return sorted((match for match in scored if match[1]), key=lambda match: -match[1])


def _route(case: Case) -> tuple[tuple[str, str], ...]:
    return (case.old_dominant, case.old_auxiliary), (case.new_dominant, case.new_auxiliary)
