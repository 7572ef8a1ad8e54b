"""`reflections.jsonl`. It is streamed, so a run's memory does not grow with its text."""

import heapq
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from bfi_adapt.models.chat import Reply
from bfi_adapt.ratings.sheet import SheetKey
from bfi_adapt.runs.stored import numbered_lines, parse, replacing


class Reflection(BaseModel):
    persona: str
    event: str
    condition: str
    repeat: int
    text: str
    truncated: bool

    @classmethod
    def of(cls, key: SheetKey, reply: Reply) -> Self:
        return cls(**key._asdict(), text=reply.text, truncated=reply.finish_reason == "length")

    @property
    def key(self) -> SheetKey:
        return SheetKey(self.persona, self.event, self.condition, self.repeat)


def read_reflections(path: Path) -> Iterator[Reflection]:
    for place, line in numbered_lines(path) if path.exists() else ():
        yield parse(line, Reflection, place)


def update_reflections(path: Path, news: Mapping[SheetKey, Reflection | None]) -> None:
    """A sheet that was asked anew never keeps an old reflection, even if it has none now."""
    kept = (old for old in read_reflections(path) if old.key not in news)
    added = filter(None, (news[key] for key in sorted(news)))
    with replacing(path) as file:
        for reflection in heapq.merge(kept, added, key=lambda each: each.key):
            file.write(json.dumps(vars(reflection)) + "\n")
