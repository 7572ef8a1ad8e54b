"""`calls/*.jsonl`: every request and reply. Each process writes a log of its own.

The first line describes the process, and each later line is one call.
"""

import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Request
from bfi_adapt.runs.provenance import LogSummary, now

Conversation = tuple[str | int, ...]
# A request's hash, and how often its conversation had sent it before.
CallKey = tuple[str, int]


class _Call(BaseModel):
    conversation: Conversation
    request_hash: str
    occurrence: int
    time: str
    completion: Completion


class CallLog:
    """The file is created with the first call. `before_first` runs just before that."""

    def __init__(self, folder: Path, summary: LogSummary, before_first: Callable[[], None]) -> None:
        # Names sort by time, and differ between machines.
        self.name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.jsonl"
        self.summary = summary
        self._path = folder / self.name
        self._before_first = before_first
        self._file: FileIO | None = None
        self._failure: OSError | None = None

    def append(
        self, conversation: Conversation, key: CallKey, request: Request, completion: Completion
    ) -> None:
        if self._file is None:
            self._before_first()
            self._file = FileIO(self._path, "x")
            self._write(self._file, self.summary.model_dump(exclude={"ended", "usage"}))
        time = now()
        record = {
            "conversation": conversation,
            "request_hash": key[0],
            "occurrence": key[1],
            "time": time,
            "request": vars(request),
            "completion": {**vars(completion), "reply": vars(completion.reply)},
        }
        self._write(self._file, record)
        self.summary.count(completion, time)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, file: FileIO, record: dict[str, Any]) -> None:
        if self._failure:
            raise self._failure  # a line may be torn, which is harmless only at the end
        unwritten = json.dumps(record, default=dict).encode() + b"\n"
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
        except OSError as error:
            self._failure = error
            raise


@dataclass
class History:
    """What a folder's logs hold. `saved` has every conversation, but only the wanted replies."""

    summaries: dict[str, LogSummary] = field(default_factory=dict)
    saved: dict[Conversation, dict[CallKey, Completion]] = field(default_factory=dict)


def read_logs(folder: Path, wanted: Callable[[Conversation, Completion], bool]) -> History:
    history = History()
    for path in sorted(folder.glob("[!.]*.jsonl")):
        for number, line in enumerate(_whole_lines(path), 1):
            try:
                if number == 1:
                    history.summaries[path.name] = LogSummary.model_validate(json.loads(line))
                    continue
                call = _Call.model_validate(json.loads(line))
            except ValueError:
                raise InputError(
                    f"{path}, line {number} is damaged. Delete that line to have its call made"
                    " again, or the file to have all its unfinished work done again"
                ) from None
            history.summaries[path.name].count(call.completion, call.time)
            replies = history.saved.setdefault(call.conversation, {})
            if wanted(call.conversation, call.completion):
                replies[call.request_hash, call.occurrence] = call.completion
    return history


def _whole_lines(path: Path) -> Iterator[bytes]:
    """A last line without its newline was torn by a crash."""
    with path.open("rb") as file:
        yield from (line for line in file if line.endswith(b"\n"))
