"""Sends a run's calls: the first alone, then many at once, each with a deadline and retries."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import Request
from bfi_adapt.models.faults import CallError, RejectedError, TransientError, UnreachableError


@dataclass(frozen=True)
class Patience:
    """The waits between attempts add up to between 61 and 122 seconds."""

    attempts: int = 10
    first_wait: float = 0.5
    longest_wait: float = 30
    longest_pause: float = 300
    # A server that has never been reached is more likely mistyped than down.
    attempts_to_connect: int = 3

    def wait(self, attempt: int) -> float:
        ceiling = min(self.first_wait * 2.0 ** (attempt - 1), self.longest_wait)
        return random.uniform(ceiling / 2, ceiling)


class Dispatcher:
    """A call that runs out of attempts raises `TransientError`, and the others go on.

    Any other failure stops the dispatcher: calls in flight finish, because they are paid for,
    and every later call raises the same error.
    """

    def __init__(
        self,
        backend: Backend,
        *,
        concurrency: int,
        timeout: float,
        patience: Patience = Patience(),
    ) -> None:
        self.retries: Counter[str] = Counter()
        self._backend = backend
        self._timeout = timeout
        self._patience = patience
        self._slots = asyncio.Semaphore(concurrency)
        self._first_call = asyncio.Lock()
        self._answered = 0
        self._gives_probabilities = False
        self._paused_until = 0.0
        self._stopped = asyncio.Event()
        self._reason_to_stop: BaseException | None = None

    def stop(self, reason: BaseException) -> None:
        self._reason_to_stop = self._reason_to_stop or reason
        self._stopped.set()

    async def complete(self, request: Request, seed: int) -> Completion:
        if self._backend.in_process:
            await self._wait_until(0)
            return await self._backend.complete(request, seed)
        if not self._answered:
            # A wrong setting then costs one call.
            async with self._first_call:
                if not self._answered:
                    return await self._complete_or_stop(request, seed)
        async with self._slots:
            return await self._complete_or_stop(request, seed)

    async def _complete_or_stop(self, request: Request, seed: int) -> Completion:
        answered_before = self._answered
        try:
            return await self._retry(request, seed)
        except TransientError as error:
            if self._answered > answered_before:
                raise
            outage = CallError(f"the model does not answer ({error})")
            self.stop(outage)
            raise outage from None
        except Exception as error:
            self.stop(error)
            raise

    async def _retry(self, request: Request, seed: int) -> Completion:
        attempt, not_before = 0, 0.0
        while True:
            await self._wait_until(not_before)
            attempt += 1
            try:
                return await self._attempt(request, seed)
            except TransientError as error:
                if attempt >= self._attempts_after(error):
                    raise
                self.retries[str(error)] += 1
                not_before = monotonic() + self._patience.wait(attempt)
                if error.retry_after:
                    pause = min(self._patience.longest_pause, error.retry_after)
                    self._paused_until = max(self._paused_until, monotonic() + pause)

    async def _attempt(self, request: Request, seed: int) -> Completion:
        try:
            async with asyncio.timeout(self._timeout):
                completion = await self._backend.complete(request, seed)
        except TimeoutError:
            raise TransientError("timeout") from None
        self._gives_probabilities |= completion.reply.probabilities is not None
        if request.options and not self._gives_probabilities:
            raise RejectedError("this model gives no probabilities; use --ask joint or --ask item")
        self._answered += 1
        return completion

    def _attempts_after(self, error: TransientError) -> int:
        if isinstance(error, UnreachableError) and not self._answered:
            return self._patience.attempts_to_connect
        return self._patience.attempts

    async def _wait_until(self, moment: float) -> None:
        while not self._reason_to_stop:
            seconds = max(moment, self._paused_until) - monotonic()
            if seconds <= 0:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
        raise self._reason_to_stop
