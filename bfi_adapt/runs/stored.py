"""Reads and writes the files of a run folder safely."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from bfi_adapt.errors import BfiAdaptError, InputError

FORMAT = 1
# Room for a request and a reply that are each as long as a reply may be.
LONGEST_RECORD = 16_000_000

Stored = TypeVar("Stored", bound=BaseModel)


class DiskError(BfiAdaptError):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(f"cannot write {path} ({error.strerror}); make room on the disk")


def parse(content: bytes, model: type[Stored], place: str) -> Stored:
    try:
        data = json.loads(content)
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise InputError(f"{place}: format {data['format']} needs a newer bfi-adapt")
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()[0]
        where = ".".join(map(str, details["loc"]))
        raise InputError(f"{place} is damaged: {where}: {details['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is damaged: {error}") from None


def read_record(path: Path, model: type[Stored]) -> Stored:
    if path.stat().st_size > LONGEST_RECORD:
        raise InputError(f"{path} is over the limit of {LONGEST_RECORD:,} bytes")
    return parse(path.read_bytes(), model, str(path))


def numbered_lines(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each line of a JSONL file with its place. Only the newline byte ends a line."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_RECORD + 1), b""), 1):
            place = f"{path}, line {number}"
            if len(line) > LONGEST_RECORD:
                raise InputError(f"{place} is over the limit of {LONGEST_RECORD:,} bytes")
            if line.strip():
                yield place, line


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Writes by rename, so that a crash or a full disk leaves the old file whole."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise DiskError(path, error) from None
    finally:
        draft.unlink(missing_ok=True)
