"""The size and the spread of change, against people's (the paper's Figures 5 and 6)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bfi_adapt.analysis.diagnostics.direction import HUMAN_BAND
from bfi_adapt.analysis.diagnostics.individual import HUMAN_SD
from bfi_adapt.analysis.leaderboard.board import Group
from bfi_adapt.analysis.scored_run import ScoredRun
from bfi_adapt.ratings.grid import Floats
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import BLUE, GREY, INK, PALE_GREY, PALE_ORANGE
from bfi_adapt.report.numbers import percent

_HALF_A_STRIP = 0.07  # inches
_BINS = {"reversed": "reversed", "under": "none", "in_range": "within", "over": "over"}
_BAND: dict[str, Any] = {"alpha": 0.6, "linewidth": 0, "zorder": 0}
_COLUMN = 0.62  # inches


def magnitude(groups: Sequence[Group]) -> Figure:
    axes, placed, handles = _strips(groups, _median_changes, "a pair with a prior")
    label = "people's range, {} to {} (Wang et al. 2026)".format(*HUMAN_BAND)
    band = axes.axvspan(*HUMAN_BAND, color=PALE_ORANGE, label=label, **_BAND)
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    for position, (key, heading) in enumerate(_BINS.items(), 1):
        canvas.write_right(axes, 0, heading, position * _COLUMN + 0.1, GREY)
        for y, run in placed:
            share = percent(run.score.magnitude[key], 0)
            canvas.write_right(axes, y, share, position * _COLUMN + 0.1)
    canvas.write_right(axes, -canvas.LINE, "Of all personas' changes", 4 * _COLUMN + 0.1, GREY)
    axes.set_xlabel("Median change in people's direction, in points of the 1 to 5 scale")
    axes.set_title("Do personas change as far as people do?")
    canvas.add_legend(axes, [*handles, band], n_columns=1)
    return canvas.figure_of(axes)


def dispersion(groups: Sequence[Group]) -> Figure:
    axes, _, handles = _strips(groups, _spreads, "an event-trait pair")
    bands = [
        axes.axvspan(band["low"], band["high"], color=colour, label=band["source"], **_BAND)
        for band, colour in zip(HUMAN_SD.values(), (PALE_ORANGE, PALE_GREY), strict=True)
    ]
    bands[0].set_label(f"{bands[0].get_label()}: likely the SD of levels, not of change")
    axes.set_xlim(left=0)
    axes.set_xlabel("SD of change between personas, in points of the 1 to 5 scale")
    axes.set_title("Do personas differ in how they change, as people do?")
    canvas.add_legend(axes, [*handles, *bands], n_columns=1)
    return canvas.figure_of(axes)


def _strips(
    groups: Sequence[Group], values_of: Callable[[ScoredRun], Floats], meaning: str
) -> tuple[Axes, list[tuple[float, ScoredRun]], list[Line2D]]:
    rows = canvas.rows_of(groups)
    axes, middles = canvas.row_axes(rows, width=4.4)
    placed = [(y, entry.run) for y, entry in canvas.placed_entries(rows, middles)]
    [dots] = axes.plot([], [], "o", color=BLUE, markersize=3, alpha=0.55, mew=0, label=meaning)
    [bar] = axes.plot([], [], "|", color=INK, markersize=13, mew=1.4, label="their median")
    for y, run in placed:
        if len(values := values_of(run)):
            # Equal values are common, so they are spread over the height of the row.
            offsets = np.linspace(-_HALF_A_STRIP, _HALF_A_STRIP, len(values))
            axes.plot(values, y + offsets, label="")[0].update_from(dots)
            axes.plot(np.median(values), y, label="")[0].update_from(bar)
    return axes, placed, [dots, bar]


def _median_changes(run: ScoredRun) -> Floats:
    changes = run.changes
    signed = changes.sums * changes.priors / changes.n_items
    medians = np.nanmedian(np.where(changes.is_unit[:, :, None], signed, np.nan), axis=0)
    return np.asarray(medians[changes.priors != 0])


def _spreads(run: ScoredRun) -> Floats:
    return run.score.pairs.sd.dropna().to_numpy(float)
