"""Ranks the runs that can be compared, and sets the others apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bfi_adapt.analysis.leaderboard.across_models import AcrossModels, across_models
from bfi_adapt.analysis.leaderboard.ranks import rank_intervals, ranks
from bfi_adapt.analysis.resampling import Resample
from bfi_adapt.analysis.score import Score
from bfi_adapt.analysis.scored_run import ScoredRun

_NEVER_RANKED = frozenset(["pilot", "partial", "simulation"])
# Any other label, such as a precision, tells of the competitor and not of the contest.
_OF_THE_PROTOCOL = ("study ", "other scoring", "ask ", "max-tokens ", "turns ", "deviation")


@dataclass(frozen=True)
class Entry:
    run: ScoredRun
    rank: int | None = None
    rank_interval: list[int] | None = None


@dataclass(frozen=True)
class Group:
    """Runs that are ranked together, best first. The unranked are a group without a `name`.

    `labels` say how its protocol departs from the paper's.
    """

    name: str | None
    entries: list[Entry]
    labels: Sequence[str] = ()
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
            key = (_protocol_labels(score), score.protocol, score.signature)
            alike.setdefault(key, []).append(run)

    groups: list[Group] = []
    for (labels, protocol, signature), members in sorted(alike.items()):
        name = ", ".join(labels) or "the paper's protocol"
        if any(group.name == name for group in groups):
            name += f" ({protocol}, {signature})"
        across = across_models(members) if len(members) > 1 else None
        groups.append(Group(name, _ranked(members, resample), labels, across))
    return groups + [Group(None, unranked)] * bool(unranked)


def _protocol_labels(score: Score) -> tuple[str, ...]:
    labels = [*score.labels, f"turns {score.turns}"] if score.turns else score.labels
    return tuple(label for label in dict.fromkeys(labels) if label.startswith(_OF_THE_PROTOCOL))


def _ranked(runs: Sequence[ScoredRun], resample: Resample) -> list[Entry]:
    places = ranks([run.score.bfi_adapt or 0 for run in runs])
    bounds = rank_intervals([run.changes for run in runs], resample)
    return sorted(map(Entry, runs, places, bounds), key=lambda entry: entry.rank or 0)
