"""Draws the two figures that are tables of coloured tiles: match rates and directions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.typing import ColorType

from bfi_adapt.analysis.diagnostics import SHARE_MOVED_IN_DRIFT
from bfi_adapt.analysis.leaderboard import (
    Group,
    Standings,
    direction_table,
)
from bfi_adapt.analysis.score import ScoredRun
from bfi_adapt.report import canvas, names, numbers
from bfi_adapt.report.canvas import GREY, LINE, PALE_BLUE, PALE_GREY, PALE_ORANGE
from bfi_adapt.report.mark_counts import TICK_NOTE, percent_moved, percent_rose_and_fell
from bfi_adapt.report.names import Pair
from bfi_adapt.report.numbers import counted

# All of these colours are light enough for dark text.
_RATE_COLOURS = LinearSegmentedColormap.from_list("rates", ["#e8862e", "#f7f6f2", "#4a9fda"])
_DIRECTION_TILES = {
    "match": (PALE_BLUE, "✓ same direction as people"),
    "reversal": (PALE_ORANGE, "✗ not the same direction as people"),
    "drift": (
        "#cfccc4",
        f"drift: no known change, over {SHARE_MOVED_IN_DRIFT:.0%} moved",
    ),
    "stable": ("#f7f6f2", f"stable: no known change, at most {SHARE_MOVED_IN_DRIFT:.0%} moved"),
    "depends": ("white", "in people it depends on the context"),
}
_TILE_HEIGHT = 0.22  # inches
_IN_PEOPLE_END = 1.25  # inches to the right of the axes
_CHARACTER_WIDTH = 0.08  # inches
_MOST_DIRECTION_ROWS = 150
_TRAITS_SIDE_BY_SIDE = 6
_WIDTH_OF_A_TRAITS_NAME = 18  # characters


def match_rates_figure(board: Standings) -> Figure:
    """A tile with the match rate of each run and event."""
    rows = canvas.rows_of(board.groups)
    runs = [run for group in board.groups for run in group.runs]
    events = dict.fromkeys(event for run in runs for event in run.pairs.query("prior != 0").event)
    columns = [canvas.wrapped(names.in_words(event)) for event in events]
    axes, middles = _tiled_axes(rows, columns, tile_width=0.42)
    for label in axes.get_xticklabels():
        label.set(rotation=45, ha="left", rotation_mode="anchor")
    for y, entry in canvas.placed_entries(rows, middles):
        for x, event in enumerate(events):
            rate = entry.run.match_rate_by_event.get(event)
            if rate is None:
                _tile(axes, x, y, "white", numbers.NO_VALUE)
            else:
                _tile(axes, x, y, _RATE_COLOURS(rate), f"{100 * rate:.0f}")
    axes.set_title("The % of clear trait changes that go in people's direction")
    steps = {0.0: "0", 0.25: "25", 0.5: "50: chance", 0.75: "75", 1.0: "100"}
    handles = [_swatch(_RATE_COLOURS(rate), label) for rate, label in steps.items()]
    canvas.add_legend(axes, handles, n_columns=len(handles), below=0.05)
    return canvas.figure_of(axes)


def directions_figure(board: Standings) -> Figure:
    """A direction table for each ranked group, and one for each unranked run."""
    tables = [table for group in board.groups for table in _direction_tables(group)]
    rows: list[canvas.Row] = []
    pairs_of_row, names_of_row = {}, {}
    n_left_out = n_traits_left_out = 0
    for title, runs in tables:
        if len(rows) > _MOST_DIRECTION_ROWS:
            n_left_out += len(runs)
            continue
        traits, events = runs[0].changes.traits, names.by_event(direction_table(runs))
        for start in range(0, len(traits), _TRAITS_SIDE_BY_SIDE):
            if len(rows) > _MOST_DIRECTION_ROWS:
                n_traits_left_out = len(traits) - start
                break
            group = slice(start, start + _TRAITS_SIDE_BY_SIDE)
            names_of_row[len(rows)] = tuple(map(_trait_heading, list(traits.items())[group]))
            rows.append(canvas.Row(title, is_heading=True))
            for event, pairs in events.items():
                pairs_of_row[len(rows)] = pairs[group]
                rows.append(canvas.Row(canvas.wrapped(names.in_words(event))))

    axes, middles = _direction_axes(rows, names_of_row)
    in_people = {
        row: canvas.drawable(names.peoples_changes(pairs)) for row, pairs in pairs_of_row.items()
    }
    end = max(_IN_PEOPLE_END, _CHARACTER_WIDTH * (max(map(len, in_people.values())) - 3))
    for row, pairs in pairs_of_row.items():
        for x, pair in enumerate(pairs):
            colour, _ = _DIRECTION_TILES[pair["direction"]]
            _tile(axes, x, middles[row], colour, _direction_text(pair))
        canvas.write_right(axes, middles[row], in_people[row], end)
    canvas.write_right(axes, -LINE / 2, "In people", end, GREY)
    axes.set_title("The % of personas whose trait rose/fell", pad=22)
    handles = [_swatch(colour, label) for colour, label in _DIRECTION_TILES.values()]
    canvas.add_legend(axes, handles, n_columns=2, below=0.05)
    thresholds = sorted({f"{runs[0].changes.threshold:g}" for _, runs in tables})
    footnote = (
        f"Rose and fell count changes of any size. {TICK_NOTE} Moved counts only changes of more"
        f" than {' or '.join(thresholds)}."
    )
    if n_left_out:
        footnote += f" Left out for lack of space: {counted(n_left_out, 'run')}."
    if n_traits_left_out:
        footnote += f" The last table lacks {counted(n_traits_left_out, 'trait')}."
    canvas.write_footnote(axes, footnote)
    return canvas.figure_of(axes)


def _trait_heading(id_and_name: tuple[str, str]) -> str:
    """A trait's name on at most two lines, or its id if the font cannot draw the name."""
    trait, name = id_and_name
    text = name if canvas.drawable(name) == name else trait
    lines = canvas.wrapped(text, _WIDTH_OF_A_TRAITS_NAME).splitlines()
    return "\n".join(lines[:2]) + ("..." if len(lines) > 2 else "")


def _direction_axes(
    rows: Sequence[canvas.Row], names_of_row: Mapping[int, tuple[str, ...]]
) -> tuple[Axes, list[float]]:
    """Axes with the traits' names on top, or beside each heading if the tables differ in them."""
    widest = max(names_of_row.values(), key=len)
    if len(set(names_of_row.values())) == 1 and "\n" not in "".join(widest):
        return _tiled_axes(rows, widest, tile_width=1.4)
    rows = [  # a name may need two lines
        replace(row, label=f"{row.label}\n") if row.is_heading and "\n" not in row.label else row
        for row in rows
    ]
    axes, middles = _tiled_axes(rows, [""] * len(widest), tile_width=1.4)
    for row, headings in names_of_row.items():
        for x, heading in enumerate(headings):
            axes.text(x, middles[row], heading, ha="center", va="center", in_layout=False)
    return axes, middles


def _direction_tables(group: Group) -> list[tuple[str, list[ScoredRun]]]:
    """The title and runs of each table. Only ranked runs are comparable enough to pool."""
    if group.across_models:
        return [(canvas.wrapped(f"The median of {len(group.runs)} runs: {group.name}"), group.runs)]
    named = names.named_entries(group, in_full=True)
    return [(canvas.wrapped_name(name), [entry.run]) for name, entry in named]


def _direction_text(pair: Pair) -> str:
    shares = percent_rose_and_fell(pair)
    if pair["direction"] in ("drift", "stable"):
        return f"{shares}, {percent_moved(pair)} moved"
    return f"{shares} {names.marks(pair)}".strip()


def _tiled_axes(
    rows: Sequence[canvas.Row], columns: Sequence[str], tile_width: float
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
