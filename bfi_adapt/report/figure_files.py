"""Saves figures into a folder, as PDF and PNG."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bfi_adapt.files import replacing_whole
from bfi_adapt.report.formats import writing
from bfi_adapt.report.overwriting import FIGURE_CREATOR, check_generated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without a date, the same figure gives the same bytes.
_METADATA = {
    "pdf": {"Creator": FIGURE_CREATOR, "CreationDate": None},
    "png": {"Software": FIGURE_CREATOR},
}


def figure_paths(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / f"{name}.{form}" for name in names for form in _METADATA]


def save_figures(folder: Path, figures: "Mapping[str, Figure]", flag: str) -> None:
    """Saves the figures. If any would overwrite a user's file, it raises and saves none."""
    check_generated(figure_paths(folder, figures), flag)
    with writing(flag, folder):
        for name, figure in figures.items():
            for path in figure_paths(folder, [name]):
                save_figure(figure, path)


def save_figure(figure: "Figure", path: Path) -> None:
    """Writes a PDF or PNG atomically, and marks it as ours so that we may replace it later."""
    form = path.suffix.removeprefix(".")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing_whole(path) as draft:
        figure.savefig(draft, format=form, metadata=_METADATA[form])
