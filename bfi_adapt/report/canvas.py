"""Helpers that all figures use: colours, axes of a fixed size, and a row for each run.

The axes fill their figure, and all text is outside them. Saving enlarges the image to include the
text, so no label is cut off and a long name never shrinks the plot.
"""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from bfi_adapt.analysis.leaderboard import Entry, Group
from bfi_adapt.report.document import spelled_out
from bfi_adapt.report.names import RunName, group_title, named_entries

# "default" resets any settings from the user's own matplotlibrc.
STYLE = ["default", str(Path(__file__).with_name("figures.mplstyle"))]

# Blue and orange can be told apart with any kind of colour blindness.
BLUE, PALE_BLUE = "#0b66a8", "#a9d2ef"
ORANGE, PALE_ORANGE = "#c25400", "#f7c594"
INK, GREY, PALE_GREY = "#1b1f24", "#5d646d", "#e4e2dc"

LINE = 0.15  # inches
_LONGEST_LINE = 46
_BETWEEN_ROWS = 0.09
_NOTEBOOK_DPI = 110


class StyledFigure(Figure):
    """A figure that always uses our style, and displays in a notebook without pyplot.

    Matplotlib reads many settings only when it draws or saves, including the one that enlarges the
    image to include the text.
    """

    def draw(self, renderer: RendererBase) -> None:
        with matplotlib.style.context(STYLE):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.style.context(STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=_NOTEBOOK_DPI)
        return picture.getvalue()


@dataclass(frozen=True)
class Row:
    """One row of a figure: a run, a heading or a published result. `label` is already wrapped."""

    label: str
    entry: Entry | None = None
    is_heading: bool = False


def drawable(text: str) -> str:
    """The text, with the characters that the font lacks replaced by code points."""
    font = get_font(findfont("DejaVu Sans"))
    return spelled_out(text, lambda c: bool(font.get_char_index(ord(c))))


def wrapped(text: str, width: int = _LONGEST_LINE) -> str:
    """The `drawable` text, wrapped at `width`."""
    return textwrap.fill(drawable(text), width)


def wrapped_name(name: RunName) -> str:
    """A run's name, wrapped. If it needs more than one line, the qualifiers start a new one."""
    if not name.qualifiers or len(str(name)) <= _LONGEST_LINE:
        return wrapped(str(name))
    return f"{wrapped(name.model)}\n{wrapped(name.in_brackets)}"


def rows_of(groups: Sequence[Group]) -> list[Row]:
    """A row for each run, under its group's heading. A single unranked run gets no heading."""
    rows = []
    for group in groups:
        if len(groups) > 1 or group.name or len(group.entries) > 1:
            rows.append(Row(wrapped(group_title(group)), is_heading=True))
        rows += [Row(wrapped_name(name), entry) for name, entry in named_entries(group)]
    return rows


def blank_axes(width: float, height: float) -> Axes:
    return StyledFigure(figsize=(width, height)).add_axes((0, 0, 1, 1))


def figure_of(axes: Axes) -> Figure:
    return cast(Figure, axes.figure)


def row_axes(rows: Sequence[Row], width: float) -> tuple[Axes, list[float]]:
    """Creates axes whose y is in inches from the top. Also returns the y of each row's middle."""
    middles: list[float] = []
    bottom = _BETWEEN_ROWS
    for row in rows:
        if row.is_heading and middles:
            bottom += _BETWEEN_ROWS
        height = LINE * (row.label.count("\n") + 1) + _BETWEEN_ROWS
        middles.append(bottom + height / 2)
        bottom += height
    bottom += _BETWEEN_ROWS
    axes = blank_axes(width, bottom)
    axes.set_ylim(bottom, 0)
    axes.set_yticks(middles, [row.label for row in rows])
    axes.tick_params(axis="y", length=0, pad=6)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    for row, text in zip(rows, axes.get_yticklabels(), strict=True):
        text.set_fontweight("bold" if row.is_heading else "normal")
    return axes, middles


def placed_entries(rows: Sequence[Row], middles: Sequence[float]) -> list[tuple[float, Entry]]:
    """The y and the entry of each row that has a run."""
    return [(y, row.entry) for y, row in zip(middles, rows, strict=True) if row.entry]


def write_right(axes: Axes, y: float, text: str, inches: float, colour: str = INK) -> None:
    """Writes right-aligned text that ends `inches` to the right of the axes."""
    axes.annotate(
        text,
        (1, y),
        (72 * inches, 0),
        xycoords=("axes fraction", "data"),
        textcoords="offset points",
        ha="right",
        va="center_baseline",
        color=colour,
        annotation_clip=False,
    )


def add_legend(axes: Axes, handles: Sequence[Artist], n_columns: int, below: float = 0.5) -> None:
    """Adds a legend that starts `below` inches under the axes."""
    corner = (0, -below / figure_of(axes).get_figheight())
    axes.legend(handles=handles, ncols=n_columns, loc="upper left", bbox_to_anchor=corner)


def write_footnote(axes: Axes, text: str) -> None:
    axes.annotate(
        wrapped(text, 120),
        (0, 0),
        (0, -6),
        xycoords=axes.get_legend() or "axes fraction",
        textcoords="offset points",
        va="top",
        color=GREY,
        fontsize=7.5,
        linespacing=1.4,
    )
