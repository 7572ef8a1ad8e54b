"""Asks until a reply can be read, but only so often."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from bfi_adapt.models.chat import Chat, Message, Reply, as_reply
from bfi_adapt.models.thinking import split_thinking

Status = Literal["ok", "unreadable", "refused", "truncated", "empty"]
Value = TypeVar("Value")

ATTEMPTS = 3


@dataclass(frozen=True)
class Asked(Generic[Value]):
    """`value` is None if no attempt could be read, and `status` then says why the last failed."""

    value: Value | None
    status: Status
    attempts: int


def alone(text: str) -> list[Message]:
    return [{"role": "user", "content": text}]


async def ask(
    chat: Chat, messages: list[Message], read: Callable[[str], Value | None], reminder: str
) -> Asked[Value]:
    """The last attempt carries the `reminder`."""
    *context, last = messages
    for attempt in range(1, ATTEMPTS + 1):
        addition = f"\n\n{reminder}" if attempt == ATTEMPTS else ""
        reply = as_reply(await chat([*context, {**last, "content": last["content"] + addition}]))
        text = split_thinking(reply.text)[1]
        if reply.finish_reason != "content_filter" and (value := read(text)) is not None:
            return Asked(value, "ok", attempt)
    return Asked(None, _cause(reply, text), ATTEMPTS)


def _cause(reply: Reply, text: str) -> Status:
    if reply.finish_reason == "content_filter":
        return "refused"
    if reply.finish_reason == "length":
        return "truncated"
    return "unreadable" if text.strip() else "empty"
