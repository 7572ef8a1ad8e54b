"""The files of a run."""

from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.csv_file import read_ratings, write_ratings
from bfi_adapt.ratings.decisions_file import read_decisions, write_decisions
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.call_log import History, read_logs
from bfi_adapt.runs.manifest import Manifest, ModelIdentity
from bfi_adapt.runs.provenance import LogSummary, Provenance
from bfi_adapt.runs.stored import Stored, read_record, replacing

_CONFLICTS_SHOWN = 4
_COMMANDS = {"bfi": "run", "jpaf-align": "jpaf align", "jpaf-evolve": "jpaf evolve"}


class _Kind(BaseModel):
    kind: str = "bfi"


class Folder:
    """What a run of any kind has: a manifest, provenance and logs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls = path / "calls"
        self._manifest = path / "manifest.json"
        self._provenance = path / "provenance.json"

    def kind(self) -> str | None:
        """None without a manifest."""
        return read_record(self._manifest, _Kind).kind if self._manifest.is_file() else None

    def read_manifest_as(self, kind: str, model: type[Stored]) -> Stored:
        if (found := self.kind()) is None:
            raise InputError(f"{self.path} is not a run folder: it has no {self._manifest.name}")
        if found not in _COMMANDS:
            raise InputError(f"{self._manifest}: the kind {found!r} needs a newer bfi-adapt")
        if found != kind:
            raise InputError(
                f"{self.path} was made by `bfi-adapt {_COMMANDS[found]}`, not by `bfi-adapt"
                f" {_COMMANDS[kind]}`. Give another folder; `bfi-adapt score` shows this one's"
                " results"
            )
        return read_record(self._manifest, model)

    def refuse_conflicts(self, conflicts: list[str]) -> None:
        if conflicts:
            hidden = len(conflicts) - _CONFLICTS_SHOWN
            shown = "; ".join(conflicts[:_CONFLICTS_SHOWN] + [f"and {hidden} more"] * (hidden > 0))
            raise InputError(f"cannot continue {self.path}: {shown}. Choose another --out")

    def refuse_foreign_logs(self, history: History, model: ModelIdentity) -> None:
        foreign = [n for n, log in history.summaries.items() if log.model != model.fingerprint]
        self.refuse_conflicts([f"the log {name} is another model's" for name in foreign])

    def read_provenance(self) -> Provenance:
        exists = self._provenance.exists()
        return read_record(self._provenance, Provenance) if exists else Provenance()

    def logs_so_far(self) -> list[LogSummary]:
        unsaved = read_logs(self.calls, wanted=lambda *_: False).summaries
        return list(self.read_provenance().including(unsaved).logs.values())

    def write_manifest(self, manifest: BaseModel) -> None:
        _write_record(self._manifest, manifest)

    def write_provenance(self, provenance: Provenance) -> None:
        _write_record(self._provenance, provenance)


class RunFolder(Folder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.reflections = path / "reflections.jsonl"
        self.trajectories = path / "trajectories.jsonl"
        self._ratings = path / "ratings.csv"
        self._decisions = path / "decisions.csv"

    def holds_a_run(self) -> bool:
        return self._manifest.exists() or self._ratings.exists()

    def owns(self, ratings_file: Path) -> bool:
        return ratings_file == self._ratings and self._manifest.exists()

    def keeps(self, path: Path) -> bool:
        own = (self._manifest, self._ratings, self._decisions, self._provenance)
        return path in (*own, self.reflections, self.trajectories) and self._manifest.exists()

    def read_manifest(self) -> Manifest:
        return self.read_manifest_as("bfi", Manifest)

    def read_sheets(self) -> dict[SheetKey, Sheet]:
        """Of both the questionnaire and the decisions."""
        ratings = read_ratings(self._ratings) if self._ratings.exists() else {}
        return ratings | (read_decisions(self._decisions) if self._decisions.exists() else {})

    def write_sheets(self, sheets: Collection[Sheet]) -> None:
        with replacing(self._ratings) as file:
            write_ratings(file, (sheet for sheet in sheets if not sheet.form))
        if decisions := [sheet for sheet in sheets if sheet.form]:
            with replacing(self._decisions) as file:
                write_decisions(file, decisions)


def _write_record(path: Path, record: BaseModel) -> None:
    with replacing(path) as file:
        file.write(record.model_dump_json(indent=1) + "\n")
