"""The price of calls, and the limit on spending."""

import asyncio
from typing import NamedTuple

from bfi_adapt.chat import Request
from bfi_adapt.models.faults import CallError

_TEMPLATE_TOKENS_PER_MESSAGE = 16


class Price(NamedTuple):
    """USD per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def at_most(self, request: Request) -> float:
        """An upper bound on the request's cost, assuming that each token is at least one byte."""
        input_tokens = sum(
            len(message["content"].encode()) + _TEMPLATE_TOKENS_PER_MESSAGE
            for message in request.messages
        )
        return self.of(input_tokens, request.max_tokens)


FREE = Price(0, 0)


class Budget:
    """Tracks how much of a cost limit is left.

    Each call reserves its maximum cost first, and the run stops if that would exceed the limit.
    """

    def __init__(self, allowance: float, name: str) -> None:
        self.left = allowance
        self.has_refused = False
        self._name = name
        self._n_reservations = 0
        self._settled = asyncio.Event()
        self._queue = asyncio.Lock()

    def warnings(self, expected: float) -> list[str]:
        return [f"{self._name} may stop the run before it ends."] if expected > self.left else []

    async def reserve(self, amount: float) -> None:
        async with self._queue:
            while amount and amount > self.left:
                if not self._n_reservations:
                    self.has_refused = True
                    raise CallError(f"the next call could exceed {self._name}, so raise it first")
                self._settled.clear()
                await self._settled.wait()
            self.left -= amount
            self._n_reservations += 1

    def settle(self, reserved: float, spent: float) -> None:
        self.left += reserved - spent
        self._n_reservations -= 1
        self._settled.set()
