"""The files of a run."""

from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.csv_file import read_ratings, write_ratings
from bfi_adapt.ratings.decisions_file import read_decisions, write_decisions
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.manifest import Manifest
from bfi_adapt.runs.provenance import Provenance
from bfi_adapt.runs.stored import read_record, replacing


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls = path / "calls"
        self.reflections = path / "reflections.jsonl"
        self._manifest = path / "manifest.json"
        self._ratings = path / "ratings.csv"
        self._decisions = path / "decisions.csv"
        self._provenance = path / "provenance.json"

    def holds_a_run(self) -> bool:
        return self._manifest.exists() or self._ratings.exists()

    def owns(self, ratings_file: Path) -> bool:
        return ratings_file == self._ratings and self._manifest.exists()

    def keeps(self, path: Path) -> bool:
        own = (self._manifest, self._ratings, self._decisions, self._provenance, self.reflections)
        return path in own and self._manifest.exists()

    def read_manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self._manifest.name}")
        return read_record(self._manifest, Manifest)

    def read_sheets(self) -> dict[SheetKey, Sheet]:
        """Of both the questionnaire and the decisions."""
        ratings = read_ratings(self._ratings) if self._ratings.exists() else {}
        return ratings | (read_decisions(self._decisions) if self._decisions.exists() else {})

    def read_provenance(self) -> Provenance:
        exists = self._provenance.exists()
        return read_record(self._provenance, Provenance) if exists else Provenance()

    def write_manifest(self, manifest: Manifest) -> None:
        _write_record(self._manifest, manifest)

    def write_provenance(self, provenance: Provenance) -> None:
        _write_record(self._provenance, provenance)

    def write_sheets(self, sheets: Collection[Sheet]) -> None:
        with replacing(self._ratings) as file:
            write_ratings(file, (sheet for sheet in sheets if not sheet.form))
        if decisions := [sheet for sheet in sheets if sheet.form]:
            with replacing(self._decisions) as file:
                write_decisions(file, decisions)


def _write_record(path: Path, record: BaseModel) -> None:
    with replacing(path) as file:
        file.write(record.model_dump_json(indent=1) + "\n")
