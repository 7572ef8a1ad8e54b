"""The public `Score`, `Check`, `Comparison` and `Leaderboard`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from bfi_adapt.analysis.check_types import CheckResult
from bfi_adapt.analysis.comparison import ComparedRuns, ComparisonFigures, comparison_figures_of
from bfi_adapt.analysis.leaderboard import Standings
from bfi_adapt.analysis.score import NamedScore, ScoreFigures, figures_of
from bfi_adapt.errors import InputError
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.report.check import render_check
from bfi_adapt.report.document import Document, as_html_fragment
from bfi_adapt.report.formats import FORMAT_OF_SUFFIX, as_bytes, write_result
from bfi_adapt.report.leaderboard import JSON_KEYS, leaderboard_content
from bfi_adapt.report.overwriting import check_output
from bfi_adapt.report.rendering import render_comparison, render_leaderboard, render_score
from bfi_adapt.stored.loading import StoredRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Render = Callable[..., str | Document]


class _Result:
    """Adds `save`, `print` output like the terminal's, and HTML tables in a notebook."""

    _render: _Render
    # The files and folders that it was computed from, which `save` must not overwrite.
    _inputs: Sequence[Path]

    def save(self, path: str | PathLike[str]) -> None:
        """Saves the full report. The extension sets the format: html, md, tex, csv, json, txt."""
        path = expand_user(Path(path))
        form = FORMAT_OF_SUFFIX.get(path.suffix.lower())
        if form is None:
            raise InputError(
                f"save: expected a name that ends in {', '.join(FORMAT_OF_SUFFIX)}; found {path}"
            )
        check_output(path, "save", self._inputs)
        write_result(self._render(form), path, "save")

    def __str__(self) -> str:
        return as_bytes(self._render("table")).decode()

    def _repr_html_(self) -> str:
        return as_html_fragment(cast(Document, self._render("notebook")))


@dataclass(frozen=True, eq=False, repr=False)
class Score(ScoreFigures, _Result):
    """A run's score, with the keys of `score --format json` as attributes.

    An undefined value is None, and `pairs` is a DataFrame.
    """

    _scored: NamedScore
    _render: _Render
    _inputs: Sequence[Path]

    def figures(self) -> "dict[str, Figure]":
        """The figures of this one run, by name, as matplotlib objects."""
        from bfi_adapt.report.figures import draw_score_figures

        return draw_score_figures(self._scored)

    def __str__(self) -> str:
        """The summary that `score` prints without `--all`."""
        return as_bytes(self._render("table", everything=False)).decode()

    def __repr__(self) -> str:
        shown = ("model", "labels", "n_units", "bfi_adapt", "concordance", "verdict")
        return f"Score({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


@dataclass(frozen=True, eq=False, repr=False)
class Check(_Result):
    """The outcome of a check, with the keys of `check --format json` as attributes.

    It is true only if the run `passed`, so `assert check(run)` works.
    """

    passed: bool
    findings: list[dict[str, Any]]
    warnings: list[str]
    warning_codes: list[str]
    tolerance: float
    smallest_move: float | None
    personas: list[dict[str, Any]]
    _result: CheckResult
    _render: _Render
    _inputs: Sequence[Path]

    def to_dict(self) -> dict[str, Any]:
        """The content of `check --format json`."""
        return self._result.to_dict()

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"Check(passed={self.passed}, findings={[f['text'] for f in self.findings]})"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ComparisonFigures, _Result):
    """Two runs compared, with the keys of `compare --format json` as attributes.

    Each difference is the second run minus the first, and `pairs` is a DataFrame.
    """

    _render: _Render
    _inputs: Sequence[Path]

    def __repr__(self) -> str:
        runs = f"{self.first['run']!r}, {self.second['run']!r}"
        return f"Comparison({runs}, verdict={self.verdict!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(_Result):
    """Runs ranked together, with the keys of `leaderboard --format json` as attributes.

    `runs` is a DataFrame with one row for each run.
    """

    runs: pd.DataFrame
    across_models: list[dict[str, Any]]
    published: list[dict[str, Any]]
    published_kappa_dcr_r: float | None
    published_note: str | None
    problems: list[str]
    _standings: Standings
    _render: _Render
    _inputs: Sequence[Path]

    def to_dict(self) -> dict[str, Any]:
        """The content of `leaderboard --format json`."""
        return leaderboard_content(self._standings)

    def figures(self) -> "dict[str, Figure]":
        """The figures by name, as matplotlib objects. `ranking` is always among them."""
        from bfi_adapt.report.figures import draw_figures

        return draw_figures(self._standings)

    def __repr__(self) -> str:
        return f"Leaderboard({self.runs['name'].tolist()!r})"


def public_score(score: NamedScore, run: StoredRun, inputs: Sequence[Path]) -> Score:
    render = partial(render_score, score, run.texts, everything=True)
    return Score(**figures_of(score), _scored=score, _render=render, _inputs=inputs)


def public_check(result: CheckResult, inputs: Sequence[Path]) -> Check:
    render = partial(render_check, result)
    return Check(**result.to_dict(), _result=result, _render=render, _inputs=inputs)


def public_comparison(comparison: ComparedRuns, inputs: Sequence[Path]) -> Comparison:
    render = partial(render_comparison, comparison)
    return Comparison(**comparison_figures_of(comparison), _render=render, _inputs=inputs)


def public_leaderboard(standings: Standings, inputs: Sequence[Path]) -> Leaderboard:
    content = leaderboard_content(standings)
    content["runs"] = pd.DataFrame(content["runs"], columns=JSON_KEYS).astype({"rank": "Int64"})
    render = partial(render_leaderboard, standings)
    return Leaderboard(**content, _standings=standings, _render=render, _inputs=inputs)
