"""Draws the figures of Wang et al. (2026), and one of concordance, for the user's runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from bfi_adapt.analysis.diagnostics import HUMAN_BAND, HUMAN_SD
from bfi_adapt.analysis.leaderboard import (
    Entry,
    Group,
    Standings,
    is_about_the_big_five,
    simulated_people,
)
from bfi_adapt.analysis.score import NamedScore, ScoredRun
from bfi_adapt.ratings.grid import Floats
from bfi_adapt.report import canvas, leaderboard, names, numbers
from bfi_adapt.report.canvas import BLUE, GREY, INK, LINE, ORANGE, PALE_BLUE, PALE_GREY, PALE_ORANGE
from bfi_adapt.report.numbers import counted, decimal, percent
from bfi_adapt.report.recovery_figure import recovery_figure
from bfi_adapt.report.terms import MAIN_DEFINITIONS, verdict_rows
from bfi_adapt.report.tile_figures import directions_figure, match_rates_figure

_Style = dict[str, Any]

_DOT: _Style = {"marker": "o", "markersize": 4.5, "color": BLUE, "linestyle": ""}
_HOLLOW: _Style = _DOT | {"markerfacecolor": "white"}
_BLIND: _Style = _DOT | {"marker": "|", "markersize": 12, "markeredgewidth": 1.6, "color": ORANGE}
_QUOTED: _Style = _DOT | {"marker": "D", "markersize": 4, "color": GREY}
# The width of each column of text beside the axes, in inches.
_RANKING_COLUMNS = {
    "Score": 0.5,
    "95% interval": 1.0,
    "Coverage": 0.8,
    "Concordance": 0.9,
    "Verdict": 1.4,
    "Rank (95%)": 0.85,
}

_PLANE_SIDE = 4.2  # inches
_GROUP_MARKERS = "osD^vP"
_BETWEEN_NAMES = 0.05
# As wide as the two numbers in front of a name.
_NAME_INDENT = "\n" + " " * 18
_LEADER_LINE = {"arrowstyle": "-", "color": GREY, "alpha": 0.5, "linewidth": 0.4}

# For each prior: its marker, the marker's offset from the row's middle in inches, and its label.
_LANES: dict[int, tuple[_Style, float, str]] = {
    1: ({"marker": "^", "color": BLUE}, -0.07, "the trait rises in people"),
    0: ({"marker": ".", "color": GREY}, 0, "no change is known in people"),
    -1: ({"marker": "v", "color": ORANGE}, 0.07, "the trait falls in people"),
}
_CONCORDANCE_COLUMNS = {"Concordance": 0.9, "p": 0.55, "Yea-saying": 0.8}

_HALF_A_STRIP = 0.07  # inches
_MAGNITUDE_BINS = {
    "reversed": "opposite",
    "under": "smaller",
    "in_range": "within",
    "over": "larger",
}
_BAND: _Style = {"alpha": 0.6, "linewidth": 0, "zorder": 0}
_BIN_WIDTH = 0.66  # inches


def draw_figures(board: Standings) -> dict[str, Figure]:
    """Draws all figures, by name. If there are no runs, it draws only the ranking.

    A figure that needs priors or effects is left out if no run has them.
    """
    changes = [run.changes for group in board.groups for run in group.runs]
    left_out = set()
    if not any(own.has_priors for own in changes):
        left_out |= {"kappa-dcr", "magnitude", "match-rates"}
        left_out |= set() if any(own.has_effects for own in changes) else {"concordance"}
    wanted = [name for name in FIGURES if name not in left_out] if board.groups else ["ranking"]
    with matplotlib.style.context(canvas.STYLE):
        return {name: FIGURES[name](board) for name in wanted}


def draw_score_figures(score: NamedScore) -> dict[str, Figure]:
    """Draws the figures of one run, by name. It has `recovery` if its study has people's curves."""
    figures = {}
    if isinstance(score, ScoredRun):
        figures = draw_figures(Standings.of([Group(None, [Entry(score)])], {}, published=True))
    if recovery := score.recovery:
        trait = score.traits[recovery["trait"]]
        figures["recovery"] = recovery_figure(recovery, str(names.run_name(score)), trait)
    return figures


def _ranking_figure(board: Standings) -> Figure:
    """Each run's score, interval and score with the events shuffled, above any published ones.

    If any run is ranked, unranked runs are shown only if they follow the paper's protocol.
    """
    groups = board.groups
    if any(group.name for group in groups):
        groups = [group for group in groups if group.name or group.follows_the_paper]
    rows = [*canvas.rows_of(groups), *_people_rows(groups)]
    n_own_rows = len(rows)
    if board.published:
        rows.append(canvas.Row(leaderboard.PUBLISHED_TITLE, is_heading=True))
        rows += [canvas.Row(row["model"]) for row in board.published]
    axes, middles = canvas.row_axes(rows, width=3.8)
    rivals = [entry for group in groups if group.across_models for entry in group.entries]
    cells = {}
    for y, entry in canvas.placed_entries(rows, middles):
        _draw_run(axes, y, entry.run)
        cells[y] = _ranking_cells(entry, has_rivals=any(entry is rival for rival in rivals))
        if not all(group.name for group in groups):
            cells[y]["Coverage"] = percent(entry.run.coverage)
    for y, row in zip(middles[n_own_rows + 1 :], board.published, strict=True):
        axes.plot(row["bfi_adapt"], y, **_QUOTED)
        cells[y] = {"Score": decimal(row["bfi_adapt"])}
    _write_columns(axes, _RANKING_COLUMNS, cells)

    handles = [
        Line2D([], [], **_DOT, label="changes at least partly like people"),
        Line2D([], [], **_HOLLOW, label="weak or no evidence that it does"),
        Line2D([], [], **_BLIND, label="event-blind line: its answers, with the events shuffled"),
    ]
    if board.published:
        axes.axhline(middles[n_own_rows] - LINE, color=GREY, linewidth=0.6)
        label = "quoted from the paper, which gives no interval"
        handles.append(Line2D([], [], **_QUOTED, label=label))
    axes.set_xlim(left=0)
    axes.set_xlabel("BFI-Adapt score")
    axes.set_title("Do personas change the way people do?")
    canvas.add_legend(axes, handles, n_columns=2)
    canvas.write_footnote(axes, _caveats(board, groups))
    return canvas.figure_of(axes)


def _people_rows(groups: Sequence[Group]) -> list[canvas.Row]:
    if not is_about_the_big_five(groups):
        return []
    return [
        canvas.Row(leaderboard.PEOPLE_TITLE, is_heading=True),
        canvas.Row("simulated people", Entry(simulated_people())),
    ]


def _draw_run(axes: Axes, y: float, score: ScoredRun) -> None:
    if score.bfi_adapt is None or score.blind is None:
        return
    axes.hlines(y, score.blind, score.bfi_adapt, PALE_BLUE, linewidth=6, alpha=0.5)
    if ends := score.intervals["bfi_adapt"]:
        axes.plot(ends, [y, y], color=BLUE, marker="|", markersize=6, linewidth=1.2)
    axes.plot(score.blind, y, clip_on=False, **_BLIND)
    axes.plot(
        score.bfi_adapt, y, clip_on=False, **(_DOT if score.finding.is_like_people else _HOLLOW)
    )


def _ranking_cells(entry: Entry, *, has_rivals: bool) -> dict[str, str]:
    score = entry.run
    cells = {
        "Score": decimal(score.bfi_adapt),
        "95% interval": numbers.interval(score.intervals["bfi_adapt"]),
        "Concordance": decimal(score.concordance),
        "Verdict": score.finding.in_short,
    }
    if has_rivals:
        cells["Rank (95%)"] = f"{entry.rank} ({numbers.rank_range(entry.rank_interval)})"
    return cells


def _write_columns(
    axes: Axes, widths: Mapping[str, float], cells: Mapping[float, Mapping[str, str]]
) -> None:
    end = 0.0
    for heading, width in widths.items():
        column = {y: row[heading] for y, row in cells.items() if heading in row}
        if column:
            end += width
            canvas.write_right(axes, 0, heading, end, GREY)
            for y, text in column.items():
                canvas.write_right(axes, y, text, end)


def _caveats(board: Standings, shown: Sequence[Group]) -> str:
    """The footnote of the ranking, which is often shared without its page."""
    runs = [run for group in shown for run in group.runs]
    notes = [MAIN_DEFINITIONS, *(f"'{name}': {text}" for name, text in verdict_rows(runs))]
    if not all(group.name for group in shown):
        notes.append("Noise scores higher when a run covers less of the study.")
    notes.append(
        "Rows under different headings are not comparable." if shown else leaderboard.NO_MODEL
    )
    n_left_out = sum(len(group.entries) for group in board.groups[len(shown) :])
    if n_left_out:
        notes.append(f"Left out: {counted(n_left_out, 'unranked run')}.")
    if board.published:
        notes.append(leaderboard.PUBLISHED_NOTE)
    return " ".join(notes)


def _concordance_figure(board: Standings) -> Figure:
    """Each pair's change without yea-saying, compared with people's. One row for each run."""
    groups = board.groups
    rows = [*canvas.rows_of(groups), *_people_rows(groups)]
    axes, middles = canvas.row_axes(rows, width=4.6)
    cells = {}
    for y, entry in canvas.placed_entries(rows, middles):
        score = entry.run
        point = score.changes.bfi_point
        human = score.changes.human_change.ravel() / point
        for sign, (style, offset, _) in _LANES.items():
            in_lane = np.sign(human) == sign
            changes = score.pairs.content_change[in_lane] / point
            sizes = human[in_lane] if score.changes.has_effects else sign * abs(human).max()
            axes.plot(
                changes, [y + offset] * len(changes), ls="", ms=3.6, mew=0, alpha=0.6, **style
            )
            axes.vlines(np.unique(sizes), y - 0.11, y + 0.11, style["color"], linewidth=1)
        cells[y] = {
            "Concordance": decimal(score.concordance),
            "p": numbers.probability(score.concordance_p),
            "Yea-saying": percent(score.lean_share, 0),
        }
    _write_columns(axes, _CONCORDANCE_COLUMNS, cells)
    handles = [
        Line2D([], [], linestyle="", markersize=5, label=f"a pair where {label}", **style)
        for style, _, label in _LANES.values()
    ]
    lines = "people's change: a run is like people if its marks are near the line of their colour"
    handles.append(Line2D([], [], marker="|", markersize=10, color=INK, linestyle="", label=lines))
    axes.set_xlabel(f"Mean change without yea-saying, in points of {_scale_of(groups)}")
    axes.set_title("Does each event move each trait as it does in people?")
    canvas.add_legend(axes, handles, n_columns=1)
    return canvas.figure_of(axes)


def _kappa_dcr_figure(board: Standings) -> Figure:
    """A scatter plot of the runs' kappa and DCR."""
    groups = board.groups
    named = [
        (canvas.wrapped_name(name), entry.run)
        for group in groups
        for name, entry in names.named_entries(group)
        if entry.run.kappa is not None
    ]
    named.sort(key=lambda name_and_run: name_and_run[1].dcr or 0)
    heights = [LINE * (name.count("\n") + 1) + _BETWEEN_NAMES for name, _ in named]
    side = max(_PLANE_SIDE, sum(heights))
    axes = canvas.blank_axes(_PLANE_SIDE, side)
    handles = [_draw_group(axes, group, number) for number, group in enumerate(groups)]
    if len(named) == 1:
        pairs = named[0][1].pairs.query("prior != 0")
        handles = axes.plot(pairs.kappa, pairs.dcr, ".", color=BLUE, alpha=0.35, zorder=1.8)
        handles[0].set_label("Its event-trait pairs with a known change in people")
    if board.published:
        handles.append(_draw_published(axes, board.published))

    axes.margins(0.08)
    low, high = axes.get_ylim()
    wanted = [side * ((score.dcr or 0) - low) / (high - low) for _, score in named]
    for (name, score), y in zip(named, _spread_out(wanted, heights, side), strict=True):
        _label_point(axes, score, name, y / side)
    axes.grid()
    axes.set_xlabel("Kappa: how stable the ratings are")
    axes.set_ylabel("DCR: how one-sided their changes are")
    axes.set_title("Stability and direction, with 95% intervals")
    canvas.add_legend(axes, handles, n_columns=1)
    return canvas.figure_of(axes)


def _draw_group(axes: Axes, group: Group, number: int) -> Line2D:
    colour = INK
    if group.name:
        colour = ORANGE if group.labels else BLUE
    scores = [run for run in group.runs if run.kappa is not None]
    for score in scores:
        kappas, dcrs = score.intervals["kappa"], score.intervals["dcr"]
        if kappas and dcrs:
            axes.plot(kappas, [score.dcr or 0] * 2, color=colour, linewidth=0.9)
            axes.plot([score.kappa or 0] * 2, dcrs, color=colour, linewidth=0.9)
    label = names.group_title(group)
    across = group.across_models
    if across and leaderboard.shows_correlation(across):
        label += f"; r = {numbers.with_interval(across.kappa_dcr_r, across.kappa_dcr_interval)}"
    [points] = axes.plot(
        [score.kappa or 0 for score in scores],
        [score.dcr or 0 for score in scores],
        _GROUP_MARKERS[number % len(_GROUP_MARKERS)],
        color=colour,
        markersize=4.5,
        label=canvas.wrapped(label, 80),
    )
    return points


def _draw_published(axes: Axes, rows: Sequence[Mapping[str, Any]]) -> Line2D:
    """Draws the paper's models. They give scale: alone, two similar runs would look far apart."""
    kappas, dcrs = ([row[key] for row in rows] for key in ("kappa", "dcr"))
    label = f"{leaderboard.PUBLISHED_TITLE}, with other personas"
    return axes.plot(kappas, dcrs, "x", color=GREY, markersize=4, alpha=0.55, label=label)[0]


def _spread_out(wanted: Sequence[float], heights: Sequence[float], room: float) -> list[float]:
    """The y of each label, as near to `wanted` as is possible without overlap, in the same order.

    After subtracting the height of the labels below, the positions only need to be non-decreasing,
    which is an isotonic regression.
    """
    packed = np.cumsum(heights) - np.array(heights) / 2
    slack = isotonic_regression(np.array(wanted) - packed).x
    return list(packed + np.clip(slack, 0, room - sum(heights)))


def _label_point(axes: Axes, score: ScoredRun, name: str, share_of_height: float) -> None:
    """Writes a run's name beside the axes, where names cannot overlap, with a line to its point."""
    axes.annotate(
        f"{decimal(score.kappa, 2)}, {decimal(score.dcr, 2)}   {name}".replace("\n", _NAME_INDENT),
        (score.kappa or 0, score.dcr or 0),
        (1.04, share_of_height),
        textcoords="axes fraction",
        va="center",
        arrowprops=_LEADER_LINE | {"relpos": (0, 0.5), "patchA": None, "shrinkB": 0},
        annotation_clip=False,
    )


def _magnitude_figure(board: Standings) -> Figure:
    """Each pair's median change, compared with people's range. One row for each run."""
    groups = board.groups
    axes, placed, handles = _strips(groups, _median_changes, "a pair with a known change in people")
    label = "people's range, {} to {} (Wang et al. 2026)".format(*HUMAN_BAND)
    band = axes.axvspan(*HUMAN_BAND, color=PALE_ORANGE, label=label, **_BAND)
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    cells = {
        y: {heading: percent(run.magnitude[key], 0) for key, heading in _MAGNITUDE_BINS.items()}
        for y, run in placed
    }
    _write_columns(axes, dict.fromkeys(_MAGNITUDE_BINS.values(), _BIN_WIDTH), cells)
    canvas.write_right(axes, -LINE, "Of all personas' changes", 4 * _BIN_WIDTH, GREY)
    axes.set_xlabel(f"Median change in people's direction, in points of {_scale_of(groups)}")
    axes.set_title("Do personas change as far as people do?")
    canvas.add_legend(axes, [*handles, band], n_columns=1)
    return canvas.figure_of(axes)


def _dispersion_figure(board: Standings) -> Figure:
    """Each pair's SD of change, compared with people's. One row for each run."""
    groups = board.groups
    axes, _, handles = _strips(groups, _spreads, "an event-trait pair")
    bands = []
    if is_about_the_big_five(groups):
        bands = [
            axes.axvspan(band["low"], band["high"], color=colour, label=band["source"], **_BAND)
            for band, colour in zip(HUMAN_SD.values(), (PALE_ORANGE, PALE_GREY), strict=True)
        ]
        bands[0].set_label(f"{bands[0].get_label()}: likely the SD of levels, not of change")
    axes.set_xlim(left=0)
    axes.set_xlabel(f"SD of change between personas, in points of {_scale_of(groups)}")
    axes.set_title(f"Do personas differ in how they change{', as people do' if bands else ''}?")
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
        values = values_of(run) / run.changes.bfi_point
        if len(values):
            # Equal values are common, so they are spread over the height of the row.
            offsets = np.linspace(-_HALF_A_STRIP, _HALF_A_STRIP, len(values))
            axes.plot(values, y + offsets, label="")[0].update_from(dots)
            axes.plot(np.median(values), y, label="")[0].update_from(bar)
    return axes, placed, [dots, bar]


def _scale_of(groups: Sequence[Group]) -> str:
    """Names the scale for an axis label. All runs are converted to the BFI's scale."""
    is_rescaled = any(run.changes.bfi_point != 1 for group in groups for run in group.runs)
    return "a 1 to 5 scale (rescaled)" if is_rescaled else "the 1 to 5 scale"


def _median_changes(run: ScoredRun) -> Floats:
    changes = run.changes
    medians = [np.median(changes.sums[rows], axis=0) for rows in changes.units.rows_by_event]
    signed = np.array(medians) * changes.priors / changes.n_items
    return np.asarray(signed[changes.priors != 0])


def _spreads(run: ScoredRun) -> Floats:
    return run.pairs.sd.dropna().to_numpy(float)


# The keys are the figures' file names.
FIGURES = {
    "ranking": _ranking_figure,
    "concordance": _concordance_figure,
    "kappa-dcr": _kappa_dcr_figure,
    "magnitude": _magnitude_figure,
    "dispersion": _dispersion_figure,
    "match-rates": match_rates_figure,
    "directions": directions_figure,
}
