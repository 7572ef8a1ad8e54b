"""Each run's composite against its event-blind line, above the paper's (its Figure 2)."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bfi_adapt.analysis.leaderboard.board import Entry, Group
from bfi_adapt.analysis.leaderboard.published import published_rows
from bfi_adapt.analysis.significance import ALPHA
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import BLUE, GREY, ORANGE, Row
from bfi_adapt.report.leaderboard import PUBLISHED_TITLE, beats_blind
from bfi_adapt.report.numbers import decimal, interval, rank_range

_Style = dict[str, Any]
_DOT: _Style = {"marker": "o", "markersize": 4.5, "color": BLUE, "linestyle": ""}
_HOLLOW: _Style = _DOT | {"markerfacecolor": "white"}
_BLIND: _Style = _DOT | {"marker": "|", "markersize": 12, "markeredgewidth": 1.6, "color": ORANGE}
_QUOTED: _Style = _DOT | {"marker": "D", "markersize": 4, "color": GREY}
# Where each column of figures ends, in inches beyond the axes.
_SCORE_ENDS, _INTERVAL_ENDS, _RANK_ENDS = 0.55, 1.6, 2.5


def ranking(groups: Sequence[Group]) -> Figure:
    published = published_rows()
    rows = [*canvas.rows_of(groups), Row(PUBLISHED_TITLE, is_heading=True)]
    rows += [Row(row["model"]) for row in published]
    axes, middles = canvas.row_axes(rows, width=3.8)
    for y, entry in canvas.placed_entries(rows, middles):
        _draw_run(axes, y, entry)
    for y, row in zip(middles[-len(published) :], published, strict=True):
        axes.plot(row["bfi_adapt"], y, **_QUOTED)
        canvas.write_right(axes, y, decimal(row["bfi_adapt"]), _SCORE_ENDS, GREY)

    handles = [
        Line2D([], [], **_QUOTED, label="quoted from the paper: other personas, no interval")
    ]
    if groups:
        axes.axhline(middles[-len(published) - 1] - canvas.LINE, color=GREY, linewidth=0.6)
        canvas.write_right(axes, 0, "95% interval", _INTERVAL_ENDS, GREY)
        handles[:0] = [
            Line2D([], [], **_BLIND, label="event-blind line: the same answers, dealt at random"),
            Line2D([], [], **_DOT, label=f"beats its event-blind line (p < {ALPHA})"),
            Line2D([], [], **_HOLLOW, label="no evidence that it does"),
        ]
    if any(group.name for group in groups):
        canvas.write_right(axes, 0, "Rank (95%)", _RANK_ENDS, GREY)
    axes.set_xlim(left=0)
    axes.set_xlabel("BFI-Adapt")
    axes.set_title("Do personas change the way people do?")
    canvas.add_legend(axes, handles, n_columns=1)
    return canvas.figure_of(axes)


def _draw_run(axes: Axes, y: float, entry: Entry) -> None:
    score = entry.run.score
    canvas.write_right(axes, y, decimal(score.bfi_adapt), _SCORE_ENDS)
    if score.bfi_adapt is None or score.blind is None:
        return
    axes.hlines(y, score.blind, score.bfi_adapt, canvas.PALE_BLUE, linewidth=6, alpha=0.5)
    if ends := score.intervals["bfi_adapt"]:
        axes.plot(ends, [y, y], color=BLUE, marker="|", markersize=6, linewidth=1.2)
        canvas.write_right(axes, y, interval(ends), _INTERVAL_ENDS, GREY)
    axes.plot(score.bfi_adapt, y, clip_on=False, **(_DOT if beats_blind(score) else _HOLLOW))
    axes.plot(score.blind, y, clip_on=False, **_BLIND)
    if entry.rank:
        rank = f"{entry.rank} ({rank_range(entry.rank_interval)})"
        canvas.write_right(axes, y, rank, _RANK_ENDS)
