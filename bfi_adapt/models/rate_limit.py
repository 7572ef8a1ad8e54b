"""An endpoint's limits on the number and rate of calls, which all its models share."""

import asyncio

from bfi_adapt.models.pacing import Pacer


class RateLimit:
    """The limits of one endpoint.

    A call holds one of the `slots` through its retries. Each of its attempts takes a place, of
    which there are fewer after timeouts, and gets its turn from the `pacer`.
    """

    def __init__(self, concurrency: int, rpm: float | None = None) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.pacer = Pacer(rpm)
        self.n_answered = 0
        self._concurrency = concurrency
        self._allowed = concurrency
        self._places = asyncio.Semaphore(concurrency)
        self._n_places = concurrency

    async def take_place(self) -> None:
        await self._places.acquire()

    def leave_place(self) -> None:
        self._n_places -= 1
        for _ in range(self._allowed - self._n_places):
            self._n_places += 1
            self._places.release()

    def note_answer(self, *, was_quick: bool) -> None:
        self.n_answered += 1
        if was_quick:
            self._allowed = min(self._allowed + 1, self._concurrency)

    def note_timeout(self, n_answered_meanwhile: int) -> None:
        """Allows fewer places: a server that answered n calls in that time can queue at most n."""
        if n_answered_meanwhile:
            self._allowed = min(self._allowed, max(1, n_answered_meanwhile // 2))
