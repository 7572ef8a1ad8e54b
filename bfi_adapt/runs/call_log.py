"""`calls/*.jsonl`: every request and reply. Each process writes a log of its own.

The first line describes the process. Each later line is one call, or the most that an attempt
may have cost if its bill is unknown.
"""

import json
import secrets
from collections.abc import Callable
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
from bfi_adapt.runs.stored import DiskError, numbered_lines, parse

Conversation = tuple[str | int, ...]
# A request's hash, and how often its conversation had sent it before.
CallKey = tuple[str, int]


class _Call(BaseModel):
    conversation: Conversation
    request_hash: str
    occurrence: int
    time: str
    completion: Completion


class _Unconfirmed(BaseModel):
    unconfirmed_usd: float


class CallLog:
    """The file is created with its first record. `describe` is called just before that."""

    def __init__(self, folder: Path, describe: Callable[[], LogSummary]) -> None:
        # Names sort by time, and differ between machines.
        self.name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.jsonl"
        self.summary: LogSummary | None = None
        self._path = folder / self.name
        self._describe = describe
        self._file: FileIO | None = None
        self._failure: DiskError | None = None

    def append(
        self, conversation: Conversation, key: CallKey, request: Request, completion: Completion
    ) -> None:
        summary, time = self._begin(), now()
        self._write(
            {
                "conversation": conversation,
                "request_hash": key[0],
                "occurrence": key[1],
                "time": time,
                "request": vars(request),
                "completion": {**vars(completion), "reply": vars(completion.reply)},
            }
        )
        summary.count(completion, time)

    def append_unconfirmed(self, usd: float) -> None:
        summary = self._begin()
        self._write({"unconfirmed_usd": usd})
        summary.usage.unconfirmed_usd += usd

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _begin(self) -> LogSummary:
        if self.summary is None:
            summary = self._describe()
            self._write(summary.model_dump(exclude={"ended", "usage"}))
            self.summary = summary
        return self.summary

    def _write(self, record: dict[str, Any]) -> None:
        if self._failure:
            raise self._failure  # a line may be torn, which is harmless only at the end
        unwritten = json.dumps(record, default=dict).encode() + b"\n"
        try:
            self._file = self._file or FileIO(self._path, "x")
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            self._failure = DiskError(self._path, error)
            raise self._failure from None


@dataclass
class History:
    """What a folder's logs hold. `saved` has every conversation, but only the wanted replies."""

    summaries: dict[str, LogSummary] = field(default_factory=dict)
    saved: dict[Conversation, dict[CallKey, Completion]] = field(default_factory=dict)


def read_logs(folder: Path, wanted: Callable[[Conversation, Completion], bool]) -> History:
    history = History()
    for path in sorted(folder.glob("[!.]*.jsonl")):
        # A last line without its newline was torn by a crash.
        for place, line in (each for each in numbered_lines(path) if each[1].endswith(b"\n")):
            if (summary := history.summaries.get(path.name)) is None:
                history.summaries[path.name] = parse(line, LogSummary, place)
            elif line.startswith(b'{"unconfirmed_usd"'):
                summary.usage.unconfirmed_usd += parse(line, _Unconfirmed, place).unconfirmed_usd
            else:
                call = _parse_call(line, place)
                summary.count(call.completion, call.time)
                replies = history.saved.setdefault(call.conversation, {})
                if wanted(call.conversation, call.completion):
                    replies[call.request_hash, call.occurrence] = call.completion
    return history


def _parse_call(line: bytes, place: str) -> _Call:
    try:
        return parse(line, _Call, place)
    except InputError:
        raise InputError(f"{place} is damaged. Delete that line to go on without it") from None
