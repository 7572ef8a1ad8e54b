"""Retries failed calls with exponential backoff."""

import asyncio
import random
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bfi_adapt.chat import ConversationKey, Request
from bfi_adapt.models import faults
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.circuit_breaker import GIVEN_UP_IN_A_ROW
from bfi_adapt.models.transport import Transport


@dataclass(frozen=True)
class RetryPolicy:
    """The number of attempts and the backoff. By default, a call waits 61 to 122 s in total."""

    attempts: int = 10
    first_wait: float = 0.5
    longest_wait: float = 30

    def wait(self, attempt: int) -> float:
        doublings = min(attempt, self.attempts) - 1
        ceiling = min(self.first_wait * 2.0**doublings, self.longest_wait)
        return random.uniform(ceiling / 2, ceiling)


class Retrier:
    """Makes a call, and retries it after transient errors.

    A call that runs out of attempts raises `TransientError`, which ends only its conversation. An
    HTTP 429 does not count as an attempt. `suspects` are the conversations whose last attempt
    failed in a way that their prompt may have caused.
    """

    def __init__(self, transport: Transport, policy: RetryPolicy = RetryPolicy()) -> None:
        self.transport = transport
        self.retries: Counter[str] = Counter()
        self.suspects: set[ConversationKey] = set()
        self._breaker = transport.breaker
        self._policy = policy
        # Until the first answer, only a few calls are started, and only one attempt is in flight.
        self._first_calls = asyncio.Semaphore(GIVEN_UP_IN_A_ROW + 1)
        self._first_attempt = asyncio.Semaphore(1)

    async def complete(
        self, request: Request, seed: int, conversation: ConversationKey
    ) -> Completion:
        if self.transport.backend.in_process:
            return await self.transport.attempt(request, seed)
        async with self._until_first_answer(self._first_calls), self.transport.rate_limit.slots:
            if conversation in self._breaker.failed:
                raise faults.TransientError("another call in the same conversation failed")
            try:
                return await self._retry(request, seed, conversation)
            except faults.StoppedError:
                raise
            except Exception as error:
                failure = self._breaker.note_failed_call(error, conversation)
                raise failure from failure.__cause__

    async def _retry(
        self, request: Request, seed: int, conversation: ConversationKey
    ) -> Completion:
        n_failures = n_refusals = 0
        while True:
            try:
                async with self._until_first_answer(self._first_attempt):
                    completion = await self.transport.attempt(request, seed)
            except faults.BadRequestError:
                self.suspects.add(conversation)
                raise
            except faults.RateLimitedError as error:
                self._breaker.note_refusal(error, awaits_answers=self.transport.has_calls_in_flight)
                self.retries[error.cause] += 1
                if error.has_slowed_the_pace:
                    continue  # no backoff is needed, because the pacer delays the retry
                n_refusals += 1
                wait = self._policy.wait(n_refusals)
            except faults.TransientError as error:
                if not isinstance(error, faults.UnreachableError):
                    self.suspects.add(conversation)
                self._breaker.note_failed_attempt(error)
                n_failures += 1
                if n_failures >= self._policy.attempts:
                    raise
                self.retries[error.cause] += 1
                wait = self._policy.wait(n_failures)
            else:
                self._breaker.note_answer()
                self.suspects.discard(conversation)
                return completion
            async with self._breaker.until_stopped():
                await asyncio.sleep(wait)

    @asynccontextmanager
    async def _until_first_answer(self, limit: asyncio.Semaphore) -> AsyncIterator[None]:
        """Applies the semaphore until a call succeeds, so that a wrong setting costs little."""
        if not self._breaker.has_answered:
            async with limit:
                if not self._breaker.has_answered:
                    yield
                    return
        yield
