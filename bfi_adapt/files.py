"""File helpers: bundled data, atomic writes, and reading stored JSON with size limits."""

import errno
import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from bfi_adapt.errors import BfiAdaptError, InputError, describe_invalid_value
from bfi_adapt.upgrades import NewerFormatError


def check_size(path: Path, most_bytes: int) -> None:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes:,} bytes")


def quoted_for_a_shell(path: Path, *, on_windows: bool = os.name == "nt") -> str:
    """Quotes a path for a shell command. cmd.exe accepts only double quotes."""
    if not on_windows:
        return shlex.quote(str(path))
    return str(path) if re.fullmatch(r"[\w.:/\\-]+", str(path)) else f'"{path}"'


def bundled(relative_path: str) -> Path:
    """The path of a data file of the project, such as one in `configs/`, in a wheel or a clone."""
    package = Path(__file__).parent
    in_wheel = package / "_data"
    return (in_wheel if in_wheel.is_dir() else package.parent) / relative_path


def write_new_files(folder: Path, texts: Mapping[str, str]) -> None:
    """Writes each text under its file name, or nothing if one of the files exists."""
    for name in texts:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")


@contextmanager
def replacing_whole(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which atomically replaces `path` on success."""
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe, such as /dev/stdout, cannot be replaced
        return
    path = path.resolve()  # replace a symlink's target, not the link
    draft = path.with_name(f".{path.name}.part")
    try:
        yield draft
        with suppress(OSError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


# In bytes. Enough for a request and a reply that both have the maximum reply length.
LONGEST_RECORD = 16_000_000
# In bytes. Enough for the largest personas file, even with JSON's escapes.
LARGEST_JSON_FILE = 100_000_000

Upgrade = Callable[[dict[str, Any]], None]
Stored = TypeVar("Stored", bound=BaseModel)


class DiskError(BfiAdaptError):
    """A file could not be written."""

    def __init__(self, path: Path, error: OSError) -> None:
        self.is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "close it if another program has it open, or check its permissions"
        if self.is_full:
            remedy = "free some disk space"
        self.path, self.reason = path, error
        super().__init__(f"cannot write {path} ({error.strerror}); {remedy}")

    def __reduce__(self) -> tuple[type, tuple[Path, OSError]]:
        return DiskError, (self.path, self.reason)  # so that a cluster worker can pickle it


class NeedsNewerVersionError(InputError):
    """A stored file is not damaged, but was written by a newer version of bfi-adapt."""


def parse(
    content: bytes, model: type[Stored], place: str, upgrade: Upgrade | None = None
) -> Stored:
    """Parses stored JSON as `model`, after upgrading an older format. Errors name `place`."""
    try:
        data = json.loads(content)
        if upgrade:
            upgrade(data)
        return model.model_validate(data)
    except NewerFormatError as error:
        raise NeedsNewerVersionError(f"{place}: format {error} needs a newer bfi-adapt") from None
    except ValidationError as error:
        problem = describe_invalid_value(error.errors()[0])
        raise InputError(f"{place} is damaged: {problem}") from None
    except KeyError as error:
        raise InputError(f"{place} is damaged: it lacks the key {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{place} is damaged: {error}") from None


def read_record(path: Path, model: type[Stored], upgrade: Upgrade) -> Stored:
    check_size(path, LARGEST_JSON_FILE)
    return parse(path.read_bytes(), model, str(path), upgrade)


def numbered_lines(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yields ("FILE, line N", line) for each non-blank line. Only LF ends a line."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_RECORD + 1), b""), 1):
            place = f"{path}, line {number}"
            if len(line) > LONGEST_RECORD:
                raise InputError(f"{place} is over the limit of {LONGEST_RECORD:,} bytes")
            if line.strip():
                yield place, line


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Opens a temporary text file, which is synced and atomically replaces `path` on success."""
    try:
        with replacing_whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise DiskError(path, error) from None
