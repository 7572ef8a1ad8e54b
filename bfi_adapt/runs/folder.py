"""The files of a run, and the lock that gives them to one process at a time."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.csv_file import ratings_csv, read_ratings
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.manifest import FORMAT, Manifest
from bfi_adapt.runs.provenance import Provenance

Stored = TypeVar("Stored", bound=BaseModel)


class Reflection(BaseModel):
    persona: str
    event: str
    condition: str
    repeat: int
    text: str
    truncated: bool

    @property
    def key(self) -> SheetKey:
        return SheetKey(self.persona, self.event, self.condition, self.repeat)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls = path / "calls"
        self._manifest = path / "manifest.json"
        self._ratings = path / "ratings.csv"
        self._reflections = path / "reflections.jsonl"
        self._provenance = path / "provenance.json"

    def holds_a_run(self) -> bool:
        return self._manifest.exists() or self._ratings.exists()

    def owns(self, ratings_file: Path) -> bool:
        return ratings_file == self._ratings and self._manifest.exists()

    def read_manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self._manifest.name}")
        return _parse(self._manifest.read_bytes(), Manifest, str(self._manifest))

    def read_sheets(self) -> dict[SheetKey, Sheet]:
        return read_ratings(self._ratings) if self._ratings.exists() else {}

    def read_reflections(self) -> dict[SheetKey, Reflection]:
        lines = self._reflections.read_bytes().split(b"\n") if self._reflections.exists() else []
        reflections = (
            _parse(line, Reflection, f"{self._reflections}, line {number}")
            for number, line in enumerate(lines, 1)
            if line.strip()
        )
        return {reflection.key: reflection for reflection in reflections}

    def read_provenance(self) -> Provenance:
        if not self._provenance.exists():
            return Provenance()
        return _parse(self._provenance.read_bytes(), Provenance, str(self._provenance))

    def write_manifest(self, manifest: Manifest) -> None:
        _replace(self._manifest, manifest.model_dump_json(indent=1) + "\n")

    def write_provenance(self, provenance: Provenance) -> None:
        _replace(self._provenance, provenance.model_dump_json(indent=1) + "\n")

    def write_results(
        self, sheets: Mapping[SheetKey, Sheet], reflections: Mapping[SheetKey, Reflection]
    ) -> None:
        # Reflections go first: a sheet that is stored is never asked again.
        lines = (json.dumps(reflections[key].model_dump()) + "\n" for key in sorted(reflections))
        _replace(self._reflections, "".join(lines))
        _replace(self._ratings, ratings_csv(sheets.values()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder if need be, and takes it away again if nothing was put in it."""
        created = [path for path in (self.calls, *self.calls.parents) if not path.exists()]
        lock = FileLock(self.calls / "run.lock", thread_local=False)
        try:
            self.calls.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"another process is running in {self.path}") from None
        except OSError as error:
            raise InputError(f"--out: cannot write to {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            with suppress(OSError):
                if created and not any(self.calls.glob("*.jsonl")):
                    Path(lock.lock_file).unlink()
                    for path in created:
                        path.rmdir()
            lock.release()


def _parse(content: bytes, model: type[Stored], place: str) -> Stored:
    try:
        data = json.loads(content)
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise InputError(f"{place}: format {data['format']} needs a newer bfi-adapt")
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()[0]
        where = ".".join(map(str, details["loc"]))
        raise InputError(f"{place} is damaged: {where}: {details['msg']}") from None
    except ValueError as error:
        raise InputError(f"{place} is damaged: {error}") from None


def _replace(path: Path, text: str) -> None:
    """Writes by rename, so that a crash leaves the old file or the new one."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
