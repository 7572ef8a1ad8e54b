"""Tables in colour: match rates (the paper's Figure 7) and directions (its Table 3)."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.typing import ColorType

from bfi_adapt.analysis.leaderboard.across_models import direction_table
from bfi_adapt.analysis.leaderboard.board import Group
from bfi_adapt.report.figures import canvas
from bfi_adapt.report.figures.canvas import PALE_BLUE, PALE_GREY, PALE_ORANGE, Row
from bfi_adapt.report.marks import by_event, marks, up_and_down
from bfi_adapt.report.names import TRAIT_NAMES, run_name
from bfi_adapt.report.numbers import NO_VALUE

# Light enough throughout for dark figures.
_RATE_COLOURS = LinearSegmentedColormap.from_list("rates", ["#e8862e", "#f7f6f2", "#4a9fda"])
_DIRECTIONS = {
    "match": (PALE_BLUE, "✓ match"),
    "reversal": (PALE_ORANGE, "✗ reversal"),
    "drift": ("#cfccc4", "~ drift, without a prior"),
    "stable": ("#f7f6f2", "stable, without a prior"),
    "depends": ("white", "? depends on the context"),
}
_TILE_HEIGHT = 0.22  # inches


def match_rates(groups: Sequence[Group]) -> Figure:
    rows = canvas.rows_of(groups)
    changes = (run.changes for group in groups for run in group.runs)
    events = dict.fromkeys(
        event
        for each in changes
        for event, priors in zip(each.events, each.priors, strict=True)
        if priors.any()
    )
    axes, middles = _tiled_axes(rows, [_in_words(event) for event in events], tile_width=0.42)
    for label in axes.get_xticklabels():
        label.set(rotation=45, ha="left", rotation_mode="anchor")
    for y, entry in canvas.placed_entries(rows, middles):
        for x, event in enumerate(events):
            if (rate := entry.run.score.match_rate_by_event.get(event)) is None:
                _tile(axes, x, y, "white", NO_VALUE)
            else:
                _tile(axes, x, y, _RATE_COLOURS(rate), f"{100 * rate:.0f}")
    axes.set_title("Of the personas that moved, the % that went people's way")
    steps = {0.0: "0", 0.25: "25", 0.5: "50: chance", 0.75: "75", 1.0: "100"}
    handles = [_swatch(_RATE_COLOURS(rate), label) for rate, label in steps.items()]
    canvas.add_legend(axes, handles, n_columns=len(handles), below=0.05)
    return canvas.figure_of(axes)


def directions(groups: Sequence[Group]) -> Figure:
    """Of the first ranked group. Unranked runs cannot be pooled, so of those only the first."""
    group = groups[0]
    runs = group.runs if group.name else group.runs[:1]
    events = by_event(direction_table(runs))
    rows = [Row(_in_words(event)) for event in events]
    axes, middles = _tiled_axes(rows, list(TRAIT_NAMES.values()), tile_width=1.15)
    for y, pairs in zip(middles, events.values(), strict=True):
        for x, pair in enumerate(pairs):
            colour, _ = _DIRECTIONS[pair["direction"]]
            _tile(axes, x, y, colour, f"{up_and_down(pair)} {marks(pair)}".strip())
    source = (
        f"The median of {len(runs)} runs: {group.name}"
        if len(runs) > 1
        else str(run_name(runs[0].score, runs[0].name))
    )
    axes.set_title("The % of personas whose trait rose/fell", pad=22)
    handles = [_swatch(colour, label) for colour, label in _DIRECTIONS.values()]
    handles.append(Patch(color="none", label="↑↓ the way people move"))
    canvas.add_legend(axes, handles, n_columns=3, below=0.05, title=canvas.wrapped(source, 90))
    return canvas.figure_of(axes)


def _tiled_axes(
    rows: Sequence[Row], columns: Sequence[str], tile_width: float
) -> tuple[Axes, list[float]]:
    n_columns = max(len(columns), 1)
    axes, middles = canvas.row_axes(rows, tile_width * n_columns)
    axes.set_xlim(-0.5, n_columns - 0.5)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(axis="x", length=0, pad=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    return axes, middles


def _tile(axes: Axes, x: int, y: float, colour: ColorType, text: str) -> None:
    corner = (x - 0.48, y - _TILE_HEIGHT / 2)
    axes.add_artist(Rectangle(corner, 0.96, _TILE_HEIGHT, facecolor=colour, linewidth=0))
    axes.text(x, y, text, ha="center", va="center_baseline", in_layout=False)


def _swatch(colour: ColorType, label: str) -> Patch:
    return Patch(facecolor=colour, edgecolor=PALE_GREY, label=label)


def _in_words(event: str) -> str:
    return canvas.wrapped(event.replace("_", " "))
