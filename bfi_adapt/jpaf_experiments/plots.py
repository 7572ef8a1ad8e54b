"""Plots one type's weights turn by turn, with a panel for each scenario set."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bfi_adapt.jpaf.functions import FUNCTIONS, is_outward
from bfi_adapt.jpaf_experiments.records import EvolutionCase
from bfi_adapt.jpaf_experiments.scores import CaseScore
from bfi_adapt.report.canvas import BLUE, GREY, INK, ORANGE, STYLE, wrapped
from bfi_adapt.report.figure_files import save_figure

# A colour for each letter; inward functions are solid and outward ones dashed.
_COLOURS = {"T": BLUE, "F": ORANGE, "S": "#009e73", "N": "#cc79a7"}
_MARKS = {"approved": "v", "rejected": "x", "failed": "s"}
_MARK_STYLE = {"color": INK, "linestyle": "none", "markersize": 4}
_PANEL_WIDTH, _PANEL_HEIGHT = 2.7, 2.2  # inches
_MAX_COLUMNS = 4


def write_weights(cases: Sequence[EvolutionCase], title: str, paths: Iterable[Path]) -> None:
    """Plots the cases of one start type, and saves to each path. The files are reproducible."""
    with matplotlib.style.context(STYLE):
        figure = _weights_figure(cases, title)
        for path in paths:
            save_figure(figure, path)


def _weights_figure(cases: Sequence[EvolutionCase], title: str) -> Figure:
    cases = sorted(cases, key=lambda case: FUNCTIONS.index(case.scenario))
    n_rows = math.ceil(len(cases) / _MAX_COLUMNS)
    n_columns = math.ceil(len(cases) / n_rows)
    figure = Figure(figsize=(_PANEL_WIDTH * n_columns, _PANEL_HEIGHT * n_rows))
    grid = figure.add_gridspec(
        n_rows, n_columns, left=0, right=1, bottom=0, top=1, wspace=0.2, hspace=0.6
    )
    lines = [_weights_by_turn(case) for case in cases]
    # Leaves room at the top for the markers of reflections.
    y_max = max(max(weights) for panel in lines for weights in panel.values()) + 0.14
    for position, case in enumerate(cases):
        axes = figure.add_subplot(grid[position])
        _draw_case(axes, case, lines[position], y_max)
        axes.set_ylabel("Weight (base + boost)" if position % n_columns == 0 else "")

    heading = f"{cases[0].start_type}'s weights, turn by turn\n{wrapped(title, 40 * n_columns)}"
    figure.text(0, 1 + 0.55 / figure.get_figheight(), heading, fontsize=11, va="bottom")
    handles = [_line(name, [], label=name) for name in sorted(FUNCTIONS)]
    handles.append(
        Line2D([], [], color=GREY, linewidth=2.2, label="function that the scenes require")
    )
    handles += [
        Line2D([], [], marker=mark, label=f"reflection {outcome}", **_MARK_STYLE)  # type: ignore[arg-type]
        for outcome, mark in _MARKS.items()
        if any(turn.reflection == outcome for case in cases for turn in case.turns)
    ]
    figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), handlelength=2.6)
    return figure


def _weights_by_turn(case: EvolutionCase) -> dict[str, list[float]]:
    return {
        name: [case.start_weights[name], *(t.base[name] + t.boost[name] for t in case.turns)]
        for name in FUNCTIONS
    }


def _line(function: str, weights: list[float], label: str = "", is_bold: bool = False) -> Line2D:
    return Line2D(
        range(len(weights)),
        weights,
        color=_COLOURS[function[0]],
        linestyle=(0, (3, 1.2)) if is_outward(function) else "solid",
        linewidth=2.2 if is_bold else 1.1,
        zorder=3 if is_bold else 2,
        label=label,
    )


def _draw_case(
    axes: Axes, case: EvolutionCase, lines: dict[str, list[float]], y_max: float
) -> None:
    for name, weights in lines.items():
        axes.add_line(_line(name, weights, is_bold=name == case.scenario))
    for number, turn in enumerate(case.turns, 1):
        if turn.reflection:
            axes.plot(number, y_max - 0.08, marker=_MARKS[turn.reflection], **_MARK_STYLE)  # type: ignore[arg-type]
        if turn.reflection == "approved":
            axes.text(number, y_max - 0.05, turn.type, ha="center", fontsize=7, color=GREY)
    score = CaseScore.of(case)
    outcome = f"ends as {score.end_type}" + ("" if score.valid else ", not valid")
    title = f"{case.scenario} scenes: {case.scenario} in {score.taa:.0f}% of turns\n{outcome}"
    axes.set_title(title, fontsize=9, pad=4)
    axes.set(xlim=(0, len(case.turns) + 0.3), ylim=(0, y_max), xlabel="Turn")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 3, 5, 10]))
    axes.grid(axis="y")
