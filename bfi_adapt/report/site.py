"""The leaderboard's page, and the site that adds a page for each run and the figures."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from bfi_adapt.analysis.leaderboard import (
    Group,
    Standings,
    is_about_the_big_five,
    simulated_people,
)
from bfi_adapt.analysis.score import ScoredRun
from bfi_adapt.report import leaderboard
from bfi_adapt.report.figure_files import figure_paths, save_figures
from bfi_adapt.report.formats import write_result
from bfi_adapt.report.names import named_entries
from bfi_adapt.report.overwriting import check_generated, is_replaceable
from bfi_adapt.report.page_parts import Axis, RunDetails, direction_map
from bfi_adapt.report.pages import render
from bfi_adapt.report.run_page import run_page
from bfi_adapt.report.run_texts import RunTexts
from bfi_adapt.report.terms import verdict_rows

_LONGEST_FILE_STEM = 60


def leaderboard_page(
    board: Standings,
    run_files: Mapping[str, str] | None = None,
    figure_titles: Mapping[str, str] | None = None,
) -> str:
    """The HTML of the leaderboard. In a site, it links to the given run pages and figures."""
    runs = [run for group in board.groups for run in group.runs]
    published = [row["bfi_adapt"] for row in board.published]
    return render(
        "leaderboard.html",
        title=leaderboard.TITLE,
        conclusion=leaderboard.conclusion(board.groups),
        absence=leaderboard.absence_note(board.groups),
        left_out=leaderboard.left_out_note(board),
        leaderboard=leaderboard,  # for its titles and notes
        verdicts=verdict_rows(runs),
        people=simulated_people() if is_about_the_big_five(board.groups) else None,
        board=board,
        run_files=run_files,
        figure_titles=figure_titles,
        sections=list(_sections(board.groups)),
        axis=Axis.covering(runs, published),
        last_date=max((run.history.date for run in runs if run.history.date), default=None),
    )


def write_site(folder: Path, board: Standings, texts_of: Callable[[ScoredRun], RunTexts]) -> None:
    """Writes `index.html`, a page for each run and `figures/` into the folder.

    It overwrites only files that it wrote before, and deletes its pages of runs that are gone. If
    any other file is in the way, it raises and writes nothing.
    """
    from bfi_adapt.report.figures import draw_figures

    runs = [run for group in board.groups for run in group.runs]
    files = {run.name: _file_of(run.name) for run in runs}
    figures = draw_figures(board)
    pages = [folder / name for name in ("index.html", *files.values())]
    check_generated([*pages, *figure_paths(folder / "figures", figures)], "--site")
    folder.mkdir(parents=True, exist_ok=True)
    for run in runs:
        page = run_page(run, texts_of(run), files[run.name], quote_published=bool(board.published))
        write_result(page, folder / files[run.name], "--site")
    save_figures(folder / "figures", figures, "--site")
    titles = {name: figure.axes[0].get_title("left") for name, figure in figures.items()}
    write_result(leaderboard_page(board, files, titles), folder / "index.html", "--site")
    for path in folder.glob("run-*.html"):
        if path.name not in files.values() and path.is_file() and is_replaceable(path):
            path.unlink()


def _file_of(run: str) -> str:
    """The file name of a run's page. It is valid on any system, and depends only on `run`."""
    stem = "-".join(re.findall(r"[a-z0-9_.]+", run.lower()))[:_LONGEST_FILE_STEM]
    if stem != run:
        # An unchanged name never has two dashes in a row, so this cannot collide with one.
        stem += f"--{hashlib.sha256(run.encode(errors='backslashreplace')).hexdigest()[:10]}"
    return f"run-{stem}.html"


def _sections(groups: Sequence[Group]) -> Iterator[dict[str, object]]:
    times_used: Counter[str] = Counter()
    for group in groups:
        heading = _heading(group)
        across = group.across_models
        times_used[heading] += 1
        number = times_used[heading]
        yield {
            "heading": heading if number == 1 else f"{heading} ({number})",
            "note": leaderboard.group_note(group),
            "settings": group.name if group.labels or number > 1 else None,
            "is_ranked": bool(group.name),
            "rows": [(name, row, RunDetails.of(row.run)) for name, row in named_entries(group)],
            "directions": direction_map(across.directions) if across else None,
            "traits": group.runs[0].changes.traits,
            "findings": leaderboard.across_models_table(across) if across else None,
        }


def _heading(group: Group) -> str:
    if not group.name:
        return "Under the paper's protocol, not ranked" if group.follows_the_paper else "Not ranked"
    return "Ranked under another protocol" if group.labels else "Ranked under the paper's protocol"
