"""The limits of one endpoint, which all models behind it share."""

import asyncio
from time import monotonic


class Gate:
    def __init__(self, concurrency: int, rpm: float | None = None) -> None:
        self.slots = asyncio.Semaphore(concurrency)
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
