"""The runs on the kappa-DCR plane (the paper's Figures 3 and 4)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from bfi_adapt.analysis.leaderboard.board import Group
from bfi_adapt.analysis.leaderboard.published import published_rows
from bfi_adapt.analysis.score import Score
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import BLUE, GREY, INK, LINE, ORANGE
from bfi_adapt.report.leaderboard_notes import PUBLISHED_TITLE
from bfi_adapt.report.names import group_title, named_entries
from bfi_adapt.report.numbers import decimal, with_interval

_SIDE = 4.2  # inches
_MARKERS = "osD^vP"
_BETWEEN_NAMES = 0.05
# As wide as the two figures before a name.
_INDENT = "\n" + " " * 18
_LEADER = {"arrowstyle": "-", "color": GREY, "alpha": 0.5, "linewidth": 0.4}


def kappa_dcr(groups: Sequence[Group]) -> Figure:
    named = [
        (canvas.wrapped_name(name), entry.run.score)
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
        handles = axes.plot(pairs.kappa, pairs.dcr, ".", color=BLUE, alpha=0.35, zorder=1.8)
        handles[0].set_label("Its pairs with a prior")
    handles.append(_draw_published(axes))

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
    colour = INK if not group.name else ORANGE if group.labels else BLUE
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


def _draw_published(axes: Axes) -> Line2D:
    """They give the plane a scale: by themselves, two near runs would fill it."""
    kappas, dcrs = ([row[key] for row in published_rows()] for key in ("kappa", "dcr"))
    label = f"{PUBLISHED_TITLE}, with other personas"
    return axes.plot(kappas, dcrs, "x", color=GREY, markersize=4, alpha=0.55, label=label)[0]


def _apart(wanted: Sequence[float], heights: Sequence[float], room: float) -> list[float]:
    """Middles for names of these heights, in order, as near to the `wanted` as they fit.

    Less the room that the names below take, the places have only to rise: an isotonic regression.
    """
    packed = np.cumsum(heights) - np.array(heights) / 2
    slack = isotonic_regression(np.array(wanted) - packed).x
    return list(packed + np.clip(slack, 0, room - sum(heights)))


def _point_out(axes: Axes, score: Score, name: str, share_of_height: float) -> None:
    """Names stand in a column beside the axes, where near points cannot pile them up."""
    axes.annotate(
        f"{decimal(score.kappa, 2)}, {decimal(score.dcr, 2)}   {name}".replace("\n", _INDENT),
        (score.kappa or 0, score.dcr or 0),
        (1.04, share_of_height),
        textcoords="axes fraction",
        va="center",
        arrowprops=_LEADER | {"relpos": (0, 0.5), "patchA": None, "shrinkB": 0},
        annotation_clip=False,
    )
