"""The input and the results of `check`, and the constants that all its tests share."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Literal

from bfi_adapt.analysis.cast_noise import (
    CastScores,
)
from bfi_adapt.errors import CodedWarning, InputError, some_of
from bfi_adapt.ratings.grid import Grid, Mask, check_spelling, is_scored
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study

# The false alarm rates add up to 5%. Each is divided among its personas and traits (Bonferroni).
ALPHA_OF_BASELINES = 0.025
ALPHA_OF_SIZES = 0.02
ALPHA_OF_SPREAD = 0.004
ALPHA_OF_DIRECTIONS = 0.001

_MOST_NAMED = 5
ASK_MORE = "Use more --repeats, a longer inventory, or a lower temperature."

Kind = Literal[
    "missing_sheets",
    "personas_alike",
    "personas_converge",
    "persona_removed",
    "baseline_moved",
    "changes_grew",
    "changes_shrank",
    "changes_reversed",
]


@dataclass(frozen=True)
class Answers:
    """A run's sheets and study. `n_unasked` counts the sheets that an unfinished run lacks."""

    sheets: Sequence[Sheet]
    study: Study
    n_unasked: int = 0

    @cached_property
    def grids(self) -> list[Grid]:
        """One grid for each repeat."""
        check_spelling(self.sheets, self.study)
        by_repeat: dict[int, list[Sheet]] = {}
        for sheet in self.sheets:
            if is_scored(sheet.key, sheet.key.repeat):
                by_repeat.setdefault(sheet.key.repeat, []).append(sheet)
        return [Grid.of(by_repeat[repeat], self.study, repeat) for repeat in sorted(by_repeat)]

    @cached_property
    def scores(self) -> CastScores:
        return CastScores.of(self.grids, self.study)

    @property
    def events(self) -> list[str]:
        """The events that have a change for at least one persona."""
        counts = zip(self.scores.events, self.scores.n_changes.sum(axis=0), strict=True)
        return [event for event, count in counts if count]


@dataclass(frozen=True)
class Finding:
    """One reason to fail a run. `persona` is None if it concerns the whole cast."""

    persona: str | None
    kind: Kind
    trait: str | None
    text: str


@dataclass(frozen=True)
class Figures:
    """One persona's figures in one run, in points of its scale. An unknown figure is None.

    `mean_abs_change` includes noise. `change_size`, which the check compares, does not.
    """

    baseline: dict[str, float | None]
    mean_abs_change: float | None
    change_size: float | None


@dataclass(frozen=True)
class PersonaRow:
    """One persona's figures in both runs, with None for a run that lacks the persona."""

    persona: str
    current: Figures | None
    earlier: Figures | None


@dataclass(frozen=True)
class CheckResult:
    """The outcome of a check. `warnings` say what was left out, or could not be decided.

    `smallest_move` is the size over which a baseline's move fails the run, as a median over the
    personas and traits. Noise can put it well above the tolerance. It is None with one run.
    """

    passed: bool
    findings: list[Finding]
    warnings: list[CodedWarning]
    tolerance: float
    smallest_move: float | None
    personas: list[PersonaRow]
    traits: dict[str, str]  # their names by id, for reports

    def to_dict(self) -> dict[str, Any]:
        """The content of `check --format json`."""
        content = {key: value for key, value in asdict(self).items() if key != "traits"}
        return content | {
            "warnings": [warning.text for warning in self.warnings],
            "warning_codes": [warning.code for warning in self.warnings],
        }


class CannotTellError(InputError):
    """The check can neither pass nor fail the run. `codes` has a stable code for each reason."""

    def __init__(self, message: str, codes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.codes = list(codes)


@dataclass(frozen=True)
class Doubt:
    """Why a test cannot tell, and what to do about it."""

    code: str
    text: str


Outcomes = Iterator[Finding | Doubt]


def some_names(names: Sequence[str], chosen: Mask | None = None) -> str:
    """The first few names, or the first few `chosen` ones, as text."""
    if chosen is not None:
        names = list(compress(names, chosen))
    return some_of(names, _MOST_NAMED)
