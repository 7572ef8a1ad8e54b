"""Each run's composite against its event-blind line, above the paper's (its Figure 2)."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bfi_adapt.analysis.leaderboard.board import Entry, Group
from bfi_adapt.analysis.leaderboard.published import published_rows
from bfi_adapt.analysis.score import Score
from bfi_adapt.analysis.significance import ALPHA
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import BLUE, GREY, ORANGE, Row
from bfi_adapt.report.leaderboard_notes import PUBLISHED_NOTE, PUBLISHED_TITLE, absence_note
from bfi_adapt.report.marks import beats_blind
from bfi_adapt.report.numbers import decimal, interval, probability, rank_range

_Style = dict[str, Any]
_DOT: _Style = {"marker": "o", "markersize": 4.5, "color": BLUE, "linestyle": ""}
_HOLLOW: _Style = _DOT | {"markerfacecolor": "white"}
_BLIND: _Style = _DOT | {"marker": "|", "markersize": 12, "markeredgewidth": 1.6, "color": ORANGE}
_QUOTED: _Style = _DOT | {"marker": "D", "markersize": 4, "color": GREY}
# Where each column of figures ends, in inches beyond the axes.
_COLUMNS = {"Score": 0.5, "95% interval": 1.5, "Specificity": 2.25, "p": 2.8, "Rank (95%)": 3.65}


def ranking(groups: Sequence[Group]) -> Figure:
    published = published_rows()
    rows = [*canvas.rows_of(groups), Row(PUBLISHED_TITLE, is_heading=True)]
    rows += [Row(row["model"]) for row in published]
    axes, middles = canvas.row_axes(rows, width=3.8)
    rivals = [entry for group in groups if group.across_models for entry in group.entries]
    cells = {}
    for y, entry in canvas.placed_entries(rows, middles):
        _draw_run(axes, y, entry.run.score)
        cells[y] = _cells(entry, has_rivals=any(entry is rival for rival in rivals))
    for y, row in zip(middles[-len(published) :], published, strict=True):
        axes.plot(row["bfi_adapt"], y, **_QUOTED)
        cells[y] = {"Score": decimal(row["bfi_adapt"])}
    _write_columns(axes, cells)

    handles = [Line2D([], [], **_QUOTED, label="quoted from the paper, which gives no interval")]
    if groups:
        axes.axhline(middles[-len(published) - 1] - canvas.LINE, color=GREY, linewidth=0.6)
        handles[:0] = [
            Line2D([], [], **_DOT, label=f"beats its event-blind line (p < {ALPHA})"),
            Line2D([], [], **_HOLLOW, label="no evidence that it does"),
            Line2D([], [], **_BLIND, label="event-blind line: its answers, dealt to random events"),
        ]
    axes.set_xlim(left=0)
    axes.set_xlabel("BFI-Adapt")
    axes.set_title("Do personas change the way people do?")
    canvas.add_legend(axes, handles, n_columns=2)
    _write_footnote(axes, groups)
    return canvas.figure_of(axes)


def _draw_run(axes: Axes, y: float, score: Score) -> None:
    if score.bfi_adapt is None or score.blind is None:
        return
    axes.hlines(y, score.blind, score.bfi_adapt, canvas.PALE_BLUE, linewidth=6, alpha=0.5)
    if ends := score.intervals["bfi_adapt"]:
        axes.plot(ends, [y, y], color=BLUE, marker="|", markersize=6, linewidth=1.2)
    axes.plot(score.blind, y, clip_on=False, **_BLIND)
    axes.plot(score.bfi_adapt, y, clip_on=False, **(_DOT if beats_blind(score) else _HOLLOW))


def _cells(entry: Entry, *, has_rivals: bool) -> dict[str, str]:
    score = entry.run.score
    cells = {
        "Score": decimal(score.bfi_adapt),
        "95% interval": interval(score.intervals["bfi_adapt"]),
        "Specificity": decimal(score.specificity, sign="+"),
        "p": probability(score.specificity_p),
    }
    if has_rivals:
        cells["Rank (95%)"] = f"{entry.rank} ({rank_range(entry.rank_interval)})"
    return cells


def _write_columns(axes: Axes, cells: Mapping[float, Mapping[str, str]]) -> None:
    for heading, end in _COLUMNS.items():
        if column := {y: row[heading] for y, row in cells.items() if heading in row}:
            canvas.write_right(axes, 0, heading, end, GREY)
            for y, text in column.items():
                canvas.write_right(axes, y, text, end)


def _write_footnote(axes: Axes, groups: Sequence[Group]) -> None:
    """The picture travels without its page, so it carries its own caveats."""
    apart = "Rows under different headings are not comparable." if groups else absence_note(groups)
    axes.annotate(
        canvas.wrapped(f"{apart} {PUBLISHED_NOTE}", 120),
        (0, 0),
        (0, -6),
        xycoords=axes.get_legend() or "axes fraction",
        textcoords="offset points",
        va="top",
        color=GREY,
        fontsize=7.5,
        linespacing=1.4,
    )
