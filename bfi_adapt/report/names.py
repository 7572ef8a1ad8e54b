"""What runs and traits are called in a report."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from bfi_adapt.analysis.leaderboard.board import Entry, Group
from bfi_adapt.analysis.score import Score

TRAIT_NAMES = {
    "E": "Extraversion",
    "A": "Agreeableness",
    "C": "Conscientiousness",
    "N": "Neuroticism",
    "O": "Openness",
}


@dataclass(frozen=True)
class RunName:
    """A model as `--model` gave it, and whatever else tells its run from others."""

    model: str
    qualifiers: list[str]

    def __str__(self) -> str:
        return self.model + f" ({', '.join(self.qualifiers)})" * bool(self.qualifiers)


def run_name(score: Score, source: str, *, leaving_out: Collection[str] = ()) -> RunName:
    qualifiers = []
    if score.agent not in (None, "prompted") or score.agent_options:
        qualifiers.append(" ".join([f"agent {score.agent}", *settings(score.agent_options)]))
    if score.turns:
        qualifiers.append(f"turns {score.turns}")
    qualifiers += [label for label in score.labels if not label.startswith(("agent ", "turns "))]
    return RunName(score.model or source, [each for each in qualifiers if each not in leaving_out])


def named_entries(group: Group) -> list[tuple[RunName, Entry]]:
    """A ranked group's labels are in its title. Runs that would read alike get their folders."""
    names = [run_name(run.score, run.name, leaving_out=group.labels) for run in group.runs]
    times_listed = Counter(map(str, names))
    for name, run in zip(names, group.runs, strict=True):
        if times_listed[str(name)] > 1:
            name.qualifiers.append(f"in {run.name}")
    return list(zip(names, group.entries, strict=True))


def group_title(group: Group) -> str:
    return f"Ranked: {group.name}" if group.name else "Not ranked"


def settings(values: Mapping[str, Any]) -> list[str]:
    """Each as it is typed on the command line."""
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in sorted(values.items())
    ]
