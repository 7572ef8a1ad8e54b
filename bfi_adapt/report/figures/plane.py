"""The runs on the kappa-DCR plane (the paper's Figures 3 and 4)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from bfi_adapt.analysis.leaderboard.board import Group
from bfi_adapt.analysis.score import Score
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import BLUE, GREY, LINE, ORANGE
from bfi_adapt.report.names import group_title, named_entries
from bfi_adapt.report.numbers import with_interval

_SIDE = 4.2  # inches
_MARKERS = "osD^vP"
_BETWEEN_NAMES = 0.05


def kappa_dcr(groups: Sequence[Group]) -> Figure:
    named = [
        (canvas.wrapped(str(name)), entry.run.score)
        for group in groups
        for name, entry in named_entries(group)
        if entry.run.score.kappa is not None
    ]
    named.sort(key=lambda each: each[1].dcr or 0)
    heights = [LINE * (name.count("\n") + 1) + _BETWEEN_NAMES for name, _ in named]
    side = max(_SIDE, sum(heights))
    axes = canvas.blank_axes(_SIDE, side)
    handles = [_draw_group(axes, group, number) for number, group in enumerate(groups)]
    if len(named) == 1:
        pairs = named[0][1].pairs.query("prior != 0")
        handles = axes.plot(pairs.kappa, pairs.dcr, ".", color=GREY, alpha=0.6, zorder=1.8)
        handles[0].set_label("its pairs with a prior")

    axes.margins(0.08)
    low, high = axes.get_ylim()
    wanted = [side * ((score.dcr or 0) - low) / (high - low) for _, score in named]
    for (name, score), y in zip(named, _apart(wanted, heights, side), strict=True):
        _point_out(axes, score, name, y / side)
    axes.grid()
    axes.set_xlabel("Kappa: how stable the ratings are")
    axes.set_ylabel("DCR: how one-sided their changes are")
    axes.set_title("Stability and direction, with 95% intervals")
    canvas.add_legend(axes, handles, n_columns=1)
    return canvas.figure_of(axes)


def _draw_group(axes: Axes, group: Group, number: int) -> Line2D:
    colour = GREY if not group.name else ORANGE if number else BLUE
    scores = [run.score for run in group.runs if run.score.kappa is not None]
    for score in scores:
        if (kappas := score.intervals["kappa"]) and (dcrs := score.intervals["dcr"]):
            axes.plot(kappas, [score.dcr or 0] * 2, color=colour, linewidth=0.9)
            axes.plot([score.kappa or 0] * 2, dcrs, color=colour, linewidth=0.9)
    label = group_title(group)
    if (across := group.across_models) and across.kappa_dcr_r is not None:
        label += f"; r = {with_interval(across.kappa_dcr_r, across.kappa_dcr_interval)}"
    [points] = axes.plot(
        [score.kappa or 0 for score in scores],
        [score.dcr or 0 for score in scores],
        _MARKERS[number % len(_MARKERS)],
        color=colour,
        markersize=4.5,
        label=canvas.wrapped(label, 80),
    )
    return points


def _apart(wanted: Sequence[float], heights: Sequence[float], room: float) -> list[float]:
    """Middles for names of these heights, in order, as near to the `wanted` as they fit.

    Less the room that the names below take, the places have only to rise: an isotonic regression.
    """
    packed = np.cumsum(heights) - np.array(heights) / 2
    slack = isotonic_regression(np.array(wanted) - packed).x
    return list(packed + np.clip(slack, 0, room - sum(heights)))


def _point_out(axes: Axes, score: Score, name: str, share_of_height: float) -> None:
    """Names stand in a column beside the axes, where near points cannot pile them up."""
    point = (score.kappa or 0, score.dcr or 0)
    leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "linestyle": ":", "shrinkB": 0}
    edge = ("axes fraction", "data")
    axes.annotate("", point, (1, point[1]), textcoords=edge, arrowprops=leader | {"shrinkA": 0})
    axes.annotate(
        name,
        (1, point[1]),
        (1.1, share_of_height),
        xycoords=edge,
        textcoords="axes fraction",
        va="center",
        arrowprops=leader | {"relpos": (0, 0.5), "patchA": None},
        annotation_clip=False,
    )
