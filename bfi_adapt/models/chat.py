"""What is sent to a model, and what comes back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Message = dict[str, str]


@dataclass(frozen=True)
class Reply:
    """A model's answer.

    `finish_reason` is "length" if it was cut off and "content_filter" if it was refused.
    `probabilities` maps each of the request's `options` to its chance of being the first word.
    """

    text: str
    finish_reason: str = "stop"
    probabilities: Mapping[str, float] | None = None


class Chat(Protocol):
    """A model as an async function. `settings` holds `temperature` and `max_tokens`, and
    `options` when probabilities are wanted."""

    def __call__(self, messages: list[Message], /, **settings: Any) -> Awaitable[Reply | str]: ...


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    temperature: float
    max_tokens: int
    options: tuple[str, ...] = ()


Send = Callable[[Request], Awaitable[Reply]]


def as_reply(answer: Reply | str) -> Reply:
    return Reply(answer) if isinstance(answer, str) else answer
