"""Keeps spending under a cap, however many calls are in flight."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bfi_adapt.models.chat import Request
from bfi_adapt.models.faults import CallError
from bfi_adapt.models.price import Price


class Budget:
    """A call starts only if the cap would hold with it, and all others in flight, at their
    dearest."""

    def __init__(self, allowance: float, name: str) -> None:
        self.left = allowance
        self._name = name
        self._holds = 0
        self._settled = asyncio.Event()
        self._queue = asyncio.Lock()

    async def hold(self, amount: float) -> None:
        async with self._queue:
            while amount and amount > self.left:
                if not self._holds:
                    raise CallError(f"the next call could pass {self._name}; raise it to go on")
                self._settled.clear()
                await self._settled.wait()
            self.left -= amount
            self._holds += 1

    def settle(self, held: float, spent: float) -> None:
        self.left += held - spent
        self._holds -= 1
        self._settled.set()


@dataclass
class Charge:
    """One attempt's bill. `cost` is None while it is unknown, and then counts in full."""

    cost: float | None = 0


@dataclass(frozen=True)
class Meter:
    """Charges attempts to a run's budgets, and reports what one may have cost if it is unknown."""

    price: Price
    budgets: Sequence[Budget]
    on_unconfirmed: Callable[[float], None]

    @asynccontextmanager
    async def charge(self, request: Request) -> AsyncIterator[Charge]:
        dearest, charge, holding = self.price.at_most(request), Charge(), []
        try:
            for budget in self.budgets:
                await budget.hold(dearest)
                holding.append(budget)
            yield charge
        finally:
            for budget in holding:
                budget.settle(dearest, dearest if charge.cost is None else charge.cost)
            if charge.cost is None and dearest:
                self.on_unconfirmed(dearest)
