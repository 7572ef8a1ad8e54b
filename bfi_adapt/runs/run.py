"""A stored run, opened for reading."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.csv_file import read_ratings
from bfi_adapt.ratings.sheet import COLUMNS, ITEM_COLUMNS, Sheet
from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Run:
    """A run folder or a ratings file, as it was when it was loaded."""

    path: Path
    _sheets: list[Sheet] = field(repr=False)
    _manifest: Manifest | None = field(repr=False)

    @property
    def model(self) -> str | None:
        """The `--model` name. A bare ratings file does not say."""
        return self._manifest.model.name if self._manifest else None

    @cached_property
    def ratings(self) -> "pd.DataFrame":
        """One row per sheet, with the columns of `ratings.csv`."""
        import pandas as pd

        table = pd.DataFrame([sheet.row() for sheet in self._sheets], columns=list(COLUMNS))
        return table.astype(dict.fromkeys([*ITEM_COLUMNS, "attempts"], "Int64"))


def load_run(path: Path) -> Run:
    if not path.exists():
        raise InputError(f"{path}: no such run folder or ratings file")
    if path.is_dir():
        folder = RunFolder(path)
        manifest: Manifest | None = folder.read_manifest()
        sheets = folder.read_sheets()
    else:
        # A run's own ratings.csv keeps its study and its labels.
        folder = RunFolder(path.parent)
        manifest = folder.read_manifest() if folder.owns(path) else None
        sheets = read_ratings(path)
    return Run(path, [sheets[key] for key in sorted(sheets)], manifest)
