"""The interface that every kind of model implements."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from bfi_adapt.chat import Reply, Request
from bfi_adapt.models.cost import Price
from bfi_adapt.replies.thinking import split_thinking

LONGEST_REPLY = 200_000


@dataclass(frozen=True)
class Completion:
    """A reply with its token counts and cost. `cost` is in USD, or None if it is unknown.

    `reasoning` is thinking text that the provider sent separately. `prompt_was_cut` is true if the
    token count shows that the server truncated the prompt. `ended_early` is true if the server cut
    the reply off before the token limit. `cost_is_stated` is true if the provider gave the cost.

    A session that had to be sent the earlier turns again may have replied differently.
    `resent_replies` then has its reply to each earlier turn, and `n_resent` counts the extra calls.
    """

    reply: Reply
    model_id: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    reasoning_reported: bool = False
    reasoning: str = ""
    prompt_was_cut: bool = False
    ended_early: bool = False
    cost_is_stated: bool = False
    resent_replies: tuple[str, ...] = ()
    n_resent: int = 0

    @property
    def reasoned(self) -> bool:
        return self.reasoning_reported or bool(split_thinking(self.reply.text)[0])


class PartialCompletion(Completion):
    """The reply to an earlier turn that a session was sent again. The request is still open."""


@dataclass(frozen=True)
class Requirements:
    """What a run needs from its model, so that a backend can check it before the first call.

    `questions_at_once` is how many probability requests with a common prefix arrive together. For a
    resumed run, `sent_before` has its original parameters and `model_id` the model that answered.
    `may_add_room` is false if such a run began without extra tokens for reasoning.
    """

    temperatures: Sequence[float]
    answer_words: tuple[str, ...] = ()
    questions_at_once: int = 48
    may_deviate: bool = False
    sent_before: Mapping[str, Any] | None = None
    model_id: str | None = None
    may_add_room: bool = True


@dataclass(frozen=True)
class EffectiveSettings:
    """The settings that a backend actually uses. They may change after a rejected request."""

    effective: Mapping[str, Any] = field(default_factory=dict)
    libraries: Sequence[str] = ()
    deviations: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Backend(ABC):
    """Sends one request to a model, once. The caller handles retries and rate limits.

    A subclass sets `setup`, `endpoint` (its address without any key) and, if known, `price`.
    """

    setup = EffectiveSettings()
    endpoint = ""
    price: Price | None = None
    default_concurrency = 16
    # A model in this process needs no retries, timeouts or rate limits.
    in_process = False

    @property
    def tokens_written(self) -> int:
        """The tokens generated so far, including unfinished replies. 0 if that is unknown."""
        return 0

    @property
    def n_unfinished(self) -> int:
        """How many unfinished replies `tokens_written` includes."""
        return 0

    def token_limit(self, request: Request) -> int:
        """The most output tokens that the next attempt at this request can be billed for."""
        return request.max_tokens

    def check_access(self) -> None:  # noqa: B027 - most backends need no key
        """Raises `InputError` if a key is missing. It makes no call."""

    def conversation(self) -> AbstractAsyncContextManager[None]:
        """Encloses the calls of one conversation, for a backend that keeps state between them."""
        return nullcontext()

    @abstractmethod
    async def complete(self, request: Request, seed: int) -> Completion:
        """Makes one attempt. `seed` is only for local sampling, and is never sent to a provider."""

    async def close(self) -> None:  # noqa: B027 - most backends have nothing to close
        """Releases the backend's connections or memory."""


def is_our_cancellation(error: BaseException) -> bool:
    """Whether the current task was cancelled, as opposed to user code raising CancelledError."""
    if not isinstance(error, asyncio.CancelledError):
        return False
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
