"""Sends a run's calls within an endpoint's limits, each with a deadline and retries."""

import asyncio
import random
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import ConversationKey, Reply, Request
from bfi_adapt.models.cost import Charge, Meter, Price
from bfi_adapt.models.faults import (
    BadRequestError,
    BrokenReplyError,
    CallError,
    DeclinedError,
    DeviationError,
    LostReplyError,
    RateLimitedError,
    RejectedError,
    StoppedError,
    TransientError,
    UnreachableError,
)


class RateLimit:
    """An endpoint's limits on the number and rate of calls, which all its models share.

    A call holds one of the `slots` through its retries.
    """

    def __init__(self, concurrency: int, rpm: float | None = None) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.n_answered = 0
        self._concurrency = concurrency
        self._allowed = concurrency
        self._places = asyncio.Semaphore(concurrency)
        self._n_places = concurrency
        self._spacing = 60 / rpm if rpm else 0
        self._opens_at = 0.0
        self._queue = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        self._opens_at = max(self._opens_at, monotonic() + seconds)

    def is_free(self) -> bool:
        """Whether calls may pass without waiting their turn."""
        return not self._spacing and monotonic() >= self._opens_at

    async def wait_turn(self) -> None:
        """Calls pass evenly spaced and in order, so there is no burst, even after a pause."""
        async with self._queue:
            while (seconds := self._opens_at - monotonic()) > 0:  # noqa: ASYNC110 - a timer
                await asyncio.sleep(seconds)
            self._opens_at = monotonic() + self._spacing

    @asynccontextmanager
    async def in_flight(self) -> AsyncIterator[None]:
        """Holds a place for one attempt. There are fewer places after timeouts."""
        await self._places.acquire()
        try:
            yield
        finally:
            self._n_places -= 1
            for _ in range(self._allowed - self._n_places):
                self._n_places += 1
                self._places.release()

    def note_answer(self, *, was_quick: bool) -> None:
        self.n_answered += 1
        if was_quick:
            self._allowed = min(self._allowed + 1, self._concurrency)

    def note_timeout(self, n_answered_meanwhile: int) -> None:
        """A server that answers n calls within the timeout can have no more than n waiting."""
        if n_answered_meanwhile:
            self._allowed = min(self._allowed, max(1, n_answered_meanwhile // 2))


@dataclass(frozen=True)
class RetryPolicy:
    """How often and how long to try. One call's waits add up to between 61 and 122 seconds."""

    attempts: int = 10
    first_wait: float = 0.5
    longest_wait: float = 30
    longest_pause: float = 300
    # A server that has never answered is more likely mistyped than down.
    attempts_to_connect: int = 3
    # So many conversations in a row, given up or rejected, are not the fault of their prompts.
    given_up_in_a_row: int = 2
    rejected_in_a_row: int = 25

    def wait(self, attempt: int) -> float:
        ceiling = min(self.first_wait * 2.0 ** (attempt - 1), self.longest_wait)
        return random.uniform(ceiling / 2, ceiling)


class Retrier:
    """Makes each call, with as many attempts as it takes.

    A call that runs out of attempts raises `TransientError`, which ends its conversation only.
    Any other failure becomes the `reason_to_stop`: calls in flight finish, because they are paid
    for, and the others raise `StoppedError`. `price` overrides the backend's own costs, and
    `proven` says that these settings have been answered before. `suspects` are the conversations
    whose last attempt failed in a way that their prompt may have caused.
    """

    def __init__(
        self,
        backend: Backend,
        rate_limit: RateLimit,
        *,
        timeout: float,
        price: Price | None = None,
        meter: Meter | None = None,
        proven: bool = False,
        gives_probabilities: bool = False,
        policy: RetryPolicy = RetryPolicy(),
    ) -> None:
        self.retries: Counter[str] = Counter()
        self.reason_to_stop: Exception | None = None
        self.suspects: set[ConversationKey] = set()
        self._backend = backend
        self._rate_limit = rate_limit
        self._timeout = timeout
        self._price = price
        self._meter = meter
        self._policy = policy
        # At the start, one more call is tried than it takes to give up, and one attempt at a time.
        self._first_calls = asyncio.Semaphore(policy.given_up_in_a_row + 1)
        self._first_attempt = asyncio.Semaphore(1)
        self._has_answered = False
        self._gives_probabilities = gives_probabilities
        self._proven = proven
        self._n_unreached = 0
        self._n_given_up = self._n_rejected = 0  # conversations, since the last answer
        self._failed: set[ConversationKey] = set()
        self._sent_at: list[float] = []
        self._waits: set[asyncio.Task[None]] = set()

    @property
    def longest_in_flight(self) -> float:
        """The age in seconds of the oldest call that is waiting for its answer."""
        return monotonic() - self._sent_at[0] if self._sent_at else 0

    @property
    def tokens_written(self) -> int:
        return self._backend.tokens_written

    def stop(self, reason: Exception) -> None:
        self.reason_to_stop = self.reason_to_stop or reason
        for wait in self._waits:
            wait.cancel()

    async def complete(
        self, request: Request, seed: int, conversation: ConversationKey
    ) -> Completion:
        if self._backend.in_process:
            self._raise_if_stopped()
            return await self._backend.complete(request, seed)
        async with self._until_first_answer(self._first_calls), self._rate_limit.slots:
            if conversation in self._failed:
                raise TransientError("another call of its conversation failed")
            try:
                return await self._retry(request, seed, conversation)
            except StoppedError:
                raise
            except Exception as error:
                verdict = self._judge(error, conversation)
                if not isinstance(verdict, TransientError):
                    self.stop(verdict)
                raise verdict from verdict.__cause__

    def _judge(self, error: Exception, conversation: ConversationKey) -> Exception:
        """Tells a fault of one prompt, which must not hold up the rest, from a fault of all."""
        policy = self._policy
        is_new = conversation not in self._failed
        self._failed.add(conversation)
        if isinstance(error, BrokenReplyError) and not self._has_answered:
            return RejectedError(
                f"{self._backend.endpoint} does not answer as a chat endpoint does; check"
                f" --api-base, which usually ends in /v1 ({error})"
            )
        if isinstance(error, TransientError):
            self._n_given_up += is_new
            if self._n_given_up >= policy.given_up_in_a_row or self._never_reached(error):
                return CallError(f"the model does not answer ({error})")
        if isinstance(error, DeviationError):
            return error
        if isinstance(error, BadRequestError) and self._proven:
            self._n_rejected += is_new
            if self._n_rejected < policy.rejected_in_a_row:
                return TransientError(str(error))
            return CallError(f"{self._n_rejected} prompts in a row failed: {error}")
        return error

    async def _retry(
        self, request: Request, seed: int, conversation: ConversationKey
    ) -> Completion:
        policy, attempt = self._policy, 0
        while True:
            attempt += 1
            try:
                async with self._until_first_answer(self._first_attempt):
                    completion = await self._attempt(request, seed)
            except BadRequestError:
                self.suspects.add(conversation)
                raise
            except TransientError as error:
                if not isinstance(error, UnreachableError | RateLimitedError):
                    self.suspects.add(conversation)
                if error.retry_after:
                    self._rate_limit.pause(min(policy.longest_pause, error.retry_after))
                if self._never_reached(error):
                    self._n_unreached += 1
                    if self._n_unreached >= policy.attempts_to_connect:
                        raise
                if attempt >= policy.attempts:
                    raise
                self.retries[error.cause] += 1
            else:
                self.suspects.discard(conversation)
                return completion
            await self._unless_stopped(asyncio.sleep(policy.wait(attempt)))

    @asynccontextmanager
    async def _until_first_answer(self, limit: asyncio.Semaphore) -> AsyncIterator[None]:
        """Keeps to the `limit` as long as no call is answered, so a wrong setting costs little."""
        if not self._has_answered:
            async with limit:
                if not self._has_answered:
                    yield
                    return
        yield

    async def _attempt(self, request: Request, seed: int) -> Completion:
        self._raise_if_stopped()
        longest = replace(request, max_tokens=self._backend.token_limit(request))
        metered = self._meter.charge(longest) if self._meter else nullcontext(Charge())
        async with self._rate_limit.in_flight(), metered as charge:
            if not self._rate_limit.is_free():
                await self._unless_stopped(self._rate_limit.wait_turn())
            self._raise_if_stopped()
            try:
                completion = await self._send(request, seed)
            except (LostReplyError, asyncio.CancelledError):
                charge.cost = None
                raise
            if self._price and completion.input_tokens:
                cost = self._price.of(completion.input_tokens, completion.output_tokens)
                completion = replace(completion, cost=cost)
            charge.cost = completion.cost
        return self._accepted(request, completion)

    async def _send(self, request: Request, seed: int) -> Completion:
        self._sent_at.append(sent_at := monotonic())
        n_answered = self._rate_limit.n_answered
        try:
            async with asyncio.timeout(self._timeout):
                completion = await self._backend.complete(request, seed)
        except TimeoutError:
            self._rate_limit.note_timeout(self._rate_limit.n_answered - n_answered)
            raise LostReplyError(
                "timeout",
                f"no answer within --timeout {self._timeout:g}; raise it or, if the server takes"
                " few calls at once, lower --concurrency",
            ) from None
        except DeclinedError:
            return Completion(Reply("", "content_filter"), cost=0)
        finally:
            self._sent_at.remove(sent_at)
        self._rate_limit.note_answer(was_quick=monotonic() - sent_at < self._timeout / 4)
        return completion

    def _accepted(self, request: Request, completion: Completion) -> Completion:
        self._gives_probabilities |= completion.reply.probabilities is not None
        is_refusal = completion.reply.finish_reason == "content_filter"
        if request.options and not (self._gives_probabilities or is_refusal):
            raise RejectedError("this model gives no probabilities, which --ask probability needs")
        self._has_answered = self._proven = True
        self._n_given_up = self._n_rejected = 0
        return completion

    def _never_reached(self, error: TransientError) -> bool:
        return isinstance(error, UnreachableError | BrokenReplyError) and not self._has_answered

    def _raise_if_stopped(self) -> None:
        # A new error each time: one that is raised again and again gathers a huge traceback.
        if self.reason_to_stop:
            raise StoppedError(str(self.reason_to_stop))

    async def _unless_stopped(self, waiting: Coroutine[Any, Any, None]) -> None:
        """Waits, but no longer than until the run stops."""
        wait = asyncio.create_task(waiting)
        self._waits.add(wait)
        try:
            if not self.reason_to_stop:
                await asyncio.wait([wait])
        finally:
            self._waits.remove(wait)
            wait.cancel()
