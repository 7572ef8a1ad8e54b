"""Ranks the runs that can be compared, and sets the others apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bfi_adapt.analysis.leaderboard.across_models import AcrossModels, across_models
from bfi_adapt.analysis.leaderboard.ranks import rank_intervals, ranks
from bfi_adapt.analysis.resampling import Resample
from bfi_adapt.analysis.scored_run import ScoredRun

_NEVER_RANKED = frozenset(["pilot", "partial", "simulation"])


@dataclass(frozen=True)
class Entry:
    run: ScoredRun
    rank: int | None = None
    rank_interval: list[int] | None = None


@dataclass(frozen=True)
class Group:
    """Runs that are ranked together, best first. The unranked are a group without a `name`."""

    name: str | None
    entries: list[Entry]
    across_models: AcrossModels | None = None

    @property
    def runs(self) -> list[ScoredRun]:
        return [entry.run for entry in self.entries]


@dataclass(frozen=True)
class Leaderboard:
    """`problems` has the name of each folder that could not be scored, and the reason."""

    groups: list[Group]
    published: list[dict[str, Any]]
    problems: dict[str, str]


def group_runs(runs: Iterable[ScoredRun], resample: Resample) -> list[Group]:
    """The paper's protocol first, then other protocols, then the unranked."""
    alike: dict[tuple[Any, ...], list[ScoredRun]] = {}
    unranked = []
    for run in sorted(runs, key=lambda run: ("simulation" in run.score.labels, run.name)):
        score = run.score
        if score.bfi_adapt is None or _NEVER_RANKED & set(score.labels):
            unranked.append(Entry(run))
        else:
            key = (score.protocol, score.signature, "deviation" in score.labels)
            alike.setdefault(key, []).append(run)

    groups: list[Group] = []
    for members in sorted(alike.values(), key=lambda members: members[0].score.labels):
        first = members[0].score
        name = ", ".join(first.labels) or "the paper's protocol"
        if any(group.name == name for group in groups):
            name += f" ({first.protocol}, {first.signature})"
        groups.append(_ranked(name, members, resample))
    return groups + [Group(None, unranked)] * bool(unranked)


def _ranked(name: str, runs: Sequence[ScoredRun], resample: Resample) -> Group:
    places = ranks([run.score.bfi_adapt or 0 for run in runs])
    bounds = rank_intervals([run.changes for run in runs], resample)
    entries = sorted(map(Entry, runs, places, bounds), key=lambda entry: entry.rank or 0)
    return Group(name, entries, across_models(runs) if len(runs) > 1 else None)
