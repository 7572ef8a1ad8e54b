"""`checksums.json`: a checksum of each valid sheet that a run has stored, to show later edits.

A checksum covers which sheet it is, and its ratings. So the order of the rows, added columns and
the way in which a spreadsheet saves the file do not count. It catches mistakes, and not forgery.
"""

from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from bfi_adapt.errors import InputError
from bfi_adapt.files import NeedsNewerVersionError, read_record, replacing
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.upgrades import FORMAT, refuse_newer

_KEY_BYTES, _RATINGS_BYTES = 6, 3
_ENTRY_BYTES = _KEY_BYTES + _RATINGS_BYTES

# The hash of each sheet's ratings, by the hash of its key.
_Hashes = dict[bytes, bytes]


def _whole_entries(text: str) -> str:
    if len(b64decode(text, validate=True)) % _ENTRY_BYTES:
        raise ValueError("it is cut short")
    return text


class _File(BaseModel):
    format: int
    saved: Annotated[str, AfterValidator(_whole_entries)]
    being_saved: Annotated[str, AfterValidator(_whole_entries)]


@dataclass(frozen=True)
class Checksums:
    """The sheets that are known to be in the files, and those that a stop may have kept out."""

    saved: _Hashes
    being_saved: _Hashes


@dataclass(frozen=True)
class Edits:
    """How a run's sheets differ from what it stored. It is false if they do not."""

    foreign: list[SheetKey] = field(default_factory=list)
    n_deleted: int = 0

    def __bool__(self) -> bool:
        return bool(self.foreign or self.n_deleted)

    def __str__(self) -> str:
        if self.foreign:
            return (
                f"{len(self.foreign):,} of its sheets are not as the run stored them"
                f" (the first is {min(self.foreign)})"
            )
        return f"{self.n_deleted:,} of the sheets that the run stored have been removed"


def read_checksums(path: Path) -> Checksums | None:
    """The stored checksums. A run in format 1 has none."""
    if not path.exists():
        return None
    try:
        file = read_record(path, _File, refuse_newer)
    except NeedsNewerVersionError:
        raise
    except InputError as error:
        raise InputError(f"{error}. Restore it, or delete it to go on without it") from None
    return Checksums(_decoded(file.saved), _decoded(file.being_saved))


def find_edits(
    sheets: Iterable[Sheet], earlier: Checksums | None, later: Checksums | None
) -> Edits:
    """Compares sheets with the checksums that were read just before them, and just after."""
    if later is None:
        return Edits()
    foreign, present = [], set()
    for sheet in sheets:
        if sheet.ratings:
            key = _key_hash(sheet.key)
            present.add(key)
            if _ratings_hash(sheet) not in (later.saved.get(key), later.being_saved.get(key)):
                foreign.append(sheet.key)
    return Edits(foreign, len(earlier.saved.keys() - present) if earlier else 0)


@contextmanager
def recording(path: Path, sheets: Collection[Sheet], new: Collection[SheetKey]) -> Iterator[None]:
    """Records the `new` among the `sheets` that are written inside, so that a stop is no edit."""
    stored = read_checksums(path)
    if stored is None:
        stored, new = Checksums({}, {}), {sheet.key for sheet in sheets}
    replaced = set(map(_key_hash, new))
    kept = Checksums(
        {key: each for key, each in stored.saved.items() if key not in replaced},
        {key: each for key, each in stored.being_saved.items() if key not in replaced},
    )
    added = {
        _key_hash(sheet.key): _ratings_hash(sheet)
        for sheet in sheets
        if sheet.ratings and sheet.key in new
    }
    _write(path, Checksums(kept.saved, kept.being_saved | added))
    yield
    _write(path, Checksums(kept.saved | added, kept.being_saved))


def _key_hash(key: SheetKey) -> bytes:
    text = "\n".join(map(str, key))
    return blake2b(text.encode(errors="replace"), digest_size=_KEY_BYTES).digest()


def _ratings_hash(sheet: Sheet) -> bytes:
    return blake2b(bytes(sheet.ratings or ()), digest_size=_RATINGS_BYTES).digest()


def _write(path: Path, checksums: Checksums) -> None:
    saved, being_saved = _encoded(checksums.saved), _encoded(checksums.being_saved)
    content = _File(format=FORMAT, saved=saved, being_saved=being_saved)
    with replacing(path) as file:
        file.write(content.model_dump_json(indent=1) + "\n")


def _encoded(hashes: _Hashes) -> str:
    return b64encode(b"".join(key + hashes[key] for key in sorted(hashes))).decode()


def _decoded(text: str) -> _Hashes:
    content = b64decode(text)
    entries = (content[at : at + _ENTRY_BYTES] for at in range(0, len(content), _ENTRY_BYTES))
    return {entry[:_KEY_BYTES]: entry[_KEY_BYTES:] for entry in entries}
