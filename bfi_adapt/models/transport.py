"""Makes one attempt at a call, applying the rate limit, the cost limit and the timeout."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from bfi_adapt.chat import Reply, Request
from bfi_adapt.models import faults
from bfi_adapt.models.backend import Backend, Completion, PartialCompletion
from bfi_adapt.models.circuit_breaker import CircuitBreaker
from bfi_adapt.models.cost import Budget, Price
from bfi_adapt.models.pacing import RateLimit, now

_LONGEST_PAUSE = 300


@dataclass
class Meter:
    """Reserves an attempt's maximum cost at `price`, and then records its actual cost.

    If that is unknown, the maximum is charged and reported to `on_unconfirmed`. A cost stated by
    the provider always applies. Otherwise, with `is_users_price`, `price` replaces the backend's
    figure. `overrun` is the highest cost that exceeded its reservation, as reasoning can cause.
    """

    price: Price
    budgets: Sequence[Budget]
    on_unconfirmed: Callable[[float], None]
    is_users_price: bool = False
    overrun: float = 0

    async def charge(
        self, request: Request, send: Callable[[], Awaitable[Completion]]
    ) -> Completion:
        at_most = max(self.price.at_most(request), self.overrun)
        cost: float | None = 0
        reserved_in = []
        try:
            for budget in self.budgets:
                await budget.reserve(at_most)
                reserved_in.append(budget)
            try:
                completion = await send()
            except (faults.LostReplyError, faults.UnusableAnswerError, asyncio.CancelledError):
                cost = None
                raise
            cost = self._cost_of(completion)
            return completion if cost == completion.cost else replace(completion, cost=cost)
        finally:
            if cost and cost > at_most:
                self.overrun = max(self.overrun, cost)
            for budget in reserved_in:
                budget.settle(at_most, at_most if cost is None else cost)
            if cost is None and at_most:
                self.on_unconfirmed(at_most)

    def _cost_of(self, completion: Completion) -> float | None:
        if completion.cost_is_stated or not completion.input_tokens:
            return completion.cost
        reply = completion.reply
        if not completion.output_tokens and (reply.text or reply.finish_reason == "length"):
            return None  # the counts are incomplete, or litellm made them up for a rejected request
        if self.is_users_price:
            return self.price.of(completion.input_tokens, completion.output_tokens)
        return completion.cost


class _LimitRaisedError(Exception):
    """The token limit rose while an attempt waited, so its cost must be reserved again."""


@dataclass
class Transport:
    """Sends requests to a backend. Every attempt goes through it, so none can bypass the `meter`.

    `gives_probabilities` is true if the model returned probabilities in an earlier command.
    """

    backend: Backend
    rate_limit: RateLimit
    breaker: CircuitBreaker
    timeout: float
    meter: Meter | None = None
    gives_probabilities: bool = False
    _sent_at: list[float] = field(default_factory=list)

    @property
    def has_calls_in_flight(self) -> bool:
        return bool(self._sent_at)

    @property
    def longest_in_flight(self) -> float:
        """The age in seconds of the oldest call that is waiting for its answer."""
        return now() - self._sent_at[0] if self._sent_at else 0

    async def attempt(self, request: Request, seed: int) -> Completion:
        self.breaker.raise_if_stopped()
        async with nullcontext() if self.backend.in_process else self.rate_limit.permit():
            while True:
                limit = self.backend.token_limit(request)
                sending = partial(self._send, request, seed, limit)
                with suppress(_LimitRaisedError):
                    if self.meter:
                        sized = replace(request, max_tokens=limit)
                        completion = await self.meter.charge(sized, sending)
                    else:
                        completion = await sending()
                    if not isinstance(completion, PartialCompletion):
                        return completion

    async def _send(self, request: Request, seed: int, reserved: int) -> Completion:
        """Waits for the pacer and sends. `reserved` is the token limit whose cost was reserved."""
        if self.backend.in_process:
            return await self.backend.complete(request, seed)
        pacer = self.rate_limit.pacer
        if not pacer.is_free():
            async with self.breaker.until_stopped():
                await pacer.wait_turn()
        self.breaker.raise_if_stopped()
        if self.backend.token_limit(request) > reserved:
            raise _LimitRaisedError
        attempt = pacer.note_sent()
        try:
            async with self._deadline():
                completion = await self.backend.complete(request, seed)
        except faults.DeclinedError:
            return Completion(Reply("", "content_filter"), cost=0)
        except faults.TransientError as error:
            pause = min(_LONGEST_PAUSE, error.retry_after or 0)
            pacer.pause(pause)
            if isinstance(error, faults.RateLimitedError):
                error.has_slowed_the_pace = pacer.note_refused(attempt, pause)
            raise
        finally:
            pacer.note_ended()
        self._require_probabilities(request, completion)
        return completion

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[None]:
        """Applies the timeout to the `async with` block, and tells the rate limit the outcome."""
        sent_at = now()
        n_answered = self.rate_limit.n_answered
        self._sent_at.append(sent_at)
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            self.rate_limit.note_timeout(self.rate_limit.n_answered - n_answered)
            raise faults.LostReplyError(
                "timeout",
                f"no answer within --timeout {self.timeout:g}; raise it, or lower --concurrency if"
                " the server handles only a few calls at once",
            ) from None
        finally:
            self._sent_at.remove(sent_at)
        self.rate_limit.note_answer(was_quick=now() - sent_at < self.timeout / 4)

    def _require_probabilities(self, request: Request, completion: Completion) -> None:
        self.gives_probabilities |= completion.reply.probabilities is not None
        is_refusal = completion.reply.finish_reason == "content_filter"
        if request.options and not (self.gives_probabilities or is_refusal):
            raise faults.UnusableAnswerError(
                "this model gives no probabilities, which --ask probability needs"
            )
