"""One run's page, with each persona's reflections beside its changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bfi_adapt.analysis.changes import Changes
from bfi_adapt.analysis.scored_run import ScoredRun
from bfi_adapt.report.names import TRAIT_NAMES, run_name
from bfi_adapt.report.numbers import decimal
from bfi_adapt.report.page.drawing import Axis, Cell, cell
from bfi_adapt.report.page.profile import Profile
from bfi_adapt.report.page.rendering import render
from bfi_adapt.report.score import pairs_table
from bfi_adapt.study.inventory import RATINGS
from bfi_adapt.study.personas import Persona

Reflections = Mapping[tuple[str, str], tuple[str, bool]]

# One persona's changes are larger than a mean's.
_DEEPEST_CHANGE = 0.6
_VERDICTS = {1: "match", -1: "reversal", 0: "stable"}


@dataclass(frozen=True)
class _Story:
    event: str
    changes: list[Cell]
    reflection: str | None = None
    is_cut_off: bool = False


@dataclass(frozen=True)
class _Life:
    name: str
    factors: str
    description: str | None
    baseline: list[str]
    stories: list[_Story]


def run_page(run: ScoredRun, reflections: Reflections, personas: Mapping[str, Persona]) -> str:
    name = run_name(run.score, run.name)
    return render(
        "run.html",
        title=str(name),
        name=name,
        score=run.score,
        axis=Axis.holding([run.score]),
        profile=Profile.of(run),
        pairs=pairs_table(run.score.to_dict()["pairs"]),
        traits=TRAIT_NAMES,
        events=run.changes.events,
        personas=list(_lives(run.changes, reflections, personas)),
    )


def _lives(
    changes: Changes, reflections: Reflections, personas: Mapping[str, Persona]
) -> Iterator[_Life]:
    # Every unit's table of counts holds its persona's baseline, as the sums of its rows.
    baselines = (changes.tables.sum(axis=-1) @ np.array(RATINGS)).max(axis=1) / changes.n_items
    for row, name in enumerate(changes.personas):
        stories = [
            _Story(event, _cells(changes, row, column), *reflections.get((name, event), ()))
            for column, event in enumerate(changes.events)
            if changes.is_unit[row, column]
        ]
        factors = ", ".join(filter(None, (levels[row] for levels in changes.factors.values())))
        description = personas[name].description if name in personas else None
        yield _Life(name, factors, description, [decimal(x, 2) for x in baselines[row]], stories)


def _cells(changes: Changes, row: int, column: int) -> list[Cell]:
    sizes = changes.sums[row, column] / changes.n_items
    return [
        cell(
            {"prior": prior, "direction": _VERDICTS[prior * move]},
            decimal(size, 2, "+"),
            size / _DEEPEST_CHANGE,
        )
        for size, move, prior in zip(
            sizes, changes.moves[row, column], changes.priors[column], strict=True
        )
    ]
