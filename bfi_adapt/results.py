"""The results that users get: a `Score`, a `Comparison` and a `Leaderboard`.

Each holds the figures of `analysis`, and can display and save itself through `report`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bfi_adapt.analysis import comparison, score
from bfi_adapt.analysis.leaderboard import Entry, Group, Standings
from bfi_adapt.benchmark.run import Run
from bfi_adapt.errors import InputError
from bfi_adapt.report import leaderboard as board_report
from bfi_adapt.report.comparison import comparison_document, comparison_records
from bfi_adapt.report.document import Document, as_html_fragment
from bfi_adapt.report.formats import FORMAT_OF_SUFFIX, as_bytes, in_format, write_result
from bfi_adapt.report.overwriting import check_output, input_files
from bfi_adapt.report.run_page import RunTexts, run_page
from bfi_adapt.report.score import score_document, score_records
from bfi_adapt.report.site import leaderboard_page, write_site
from bfi_adapt.study.fields import at_home

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Result(ABC):
    """What every result can do. `print` shows it as the terminal does, and a notebook as tables."""

    # The files and folders that it was computed from.
    _inputs: Sequence[Path]

    def save(self, path: str | PathLike[str]) -> None:
        """Writes it in the format of the extension: .html, .md, .tex, .csv, .json or .txt."""
        path = at_home(Path(path))
        if (form := FORMAT_OF_SUFFIX.get(path.suffix.lower())) is None:
            raise InputError(
                f"save: expected a name that ends in {', '.join(FORMAT_OF_SUFFIX)}; found {path}"
            )
        check_output(path, "save", self._inputs)
        write_result(self._in_format(form), path, "save")

    def __str__(self) -> str:
        return as_bytes(self._document("table")).decode()

    def _repr_html_(self) -> str:
        return as_html_fragment(self._document("notebook"))

    @abstractmethod
    def _document(self, form: str) -> Document:
        """Its notes and tables, for a reader of that format."""

    @abstractmethod
    def _in_format(self, form: str) -> str | Document: ...


@dataclass(frozen=True, eq=False, repr=False)
class Score(score.Score, _Result):
    """A run's score, with the keys of `score --format json` as attributes.

    An undefined value is None, and `pairs` is a DataFrame.
    """

    _run: Run
    _scored: score.ScoredRun
    _inputs: Sequence[Path]

    def figures(self) -> "dict[str, Figure]":
        """The figures of this one run, by name, as matplotlib objects."""
        from bfi_adapt.report.figures import draw_figures

        return draw_figures([Group(None, [Entry(self._scored)])])

    def _document(self, form: str, *, each_pair: bool = False) -> Document:
        return score_document(self, self._scored.name, each_pair=each_pair)

    def _in_format(self, form: str, *, each_pair: bool = False) -> str | Document:
        if form == "html":
            return run_page(self._scored, _texts_of(self._run))
        content = self.to_dict()
        records = content["pairs"] if each_pair else score_records(self)
        return in_format(form, self._document(form, each_pair=each_pair), content, records)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(comparison.Comparison, _Result):
    """Two runs compared, with the keys of `compare --format json` as attributes.

    Each difference is the second run minus the first, and `pairs` is a DataFrame.
    """

    _inputs: Sequence[Path]

    def _document(self, form: str) -> Document:
        return comparison_document(self)

    def _in_format(self, form: str) -> str | Document:
        return in_format(form, self._document(form), self.to_dict(), comparison_records(self))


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
    _sources: Mapping[str, Path | Run]
    _load: Callable[[Path | Run], Run]
    _inputs: Sequence[Path]

    @classmethod
    def _of(
        cls,
        standings: Standings,
        sources: Mapping[str, Path | Run],
        load: Callable[[Path | Run], Run],
        inputs: Sequence[Path],
    ) -> "Leaderboard":
        content = board_report.leaderboard_content(standings)
        content["runs"] = pd.DataFrame(content["runs"], columns=board_report.JSON_KEYS)
        content["runs"]["rank"] = content["runs"]["rank"].astype("Int64")
        return cls(**content, _standings=standings, _sources=sources, _load=load, _inputs=inputs)

    def to_dict(self) -> dict[str, Any]:
        """The JSON's content."""
        return board_report.leaderboard_content(self._standings)

    def figures(self) -> "dict[str, Figure]":
        """The figures by name, as matplotlib objects. `ranking` is always among them."""
        from bfi_adapt.report.figures import draw_figures

        return draw_figures(self._standings.groups, published=bool(self.published))

    def __repr__(self) -> str:
        return f"Leaderboard({self.runs['name'].tolist()!r})"

    def _document(self, form: str) -> Document:
        return board_report.leaderboard_document(self._standings, form)

    def _in_format(self, form: str) -> str | Document:
        if form == "html":
            return leaderboard_page(self._standings)
        records = board_report.leaderboard_records(self._standings)
        columns = board_report.CSV_COLUMNS
        return in_format(form, self._document(form), self.to_dict(), records, columns)

    def _write_site(self, folder: Path) -> None:
        write_site(
            folder, self._standings, lambda run: _texts_of(self._load(self._sources[run.name]))
        )


def inputs_of(runs: Iterable[Path | Run], priors: object, study: object) -> list[Path]:
    """The files and folders that a result's `save` must leave alone."""
    paths = [each._loaded_from / each.path if isinstance(each, Run) else each for each in runs]
    return input_files(paths, priors, study)


def _texts_of(run: Run) -> RunTexts:
    return RunTexts(
        reflections={
            (each.persona, each.event): (each.text, each.truncated)
            for each in run._reflections()
            if each.is_scored
        },
        # Bare ratings may share our ids without sharing our descriptions.
        personas=run._study.personas if run._manifest else {},
        missing=run._missing_sheets(),
    )
