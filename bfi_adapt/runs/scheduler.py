"""Feeds conversations to a fixed pool of workers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from bfi_adapt.models.faults import TransientError

Key = TypeVar("Key")


async def work_through(
    keys: Sequence[Key],
    converse: Callable[[Key], Awaitable[None]],
    *,
    workers: int,
    stop: Callable[[Exception], None],
) -> None:
    """Raises the first failure, once every worker has come to rest.

    A `TransientError` costs only its own conversation. Any other is passed to `stop`, and no
    further conversation starts.
    """
    queue = iter(keys)
    fatal: list[Exception] = []
    transient: list[Exception] = []

    async def work() -> None:
        for key in queue:
            if fatal:
                return
            try:
                await converse(key)
            except TransientError as error:
                transient.append(error)
            except Exception as error:
                fatal.append(error)
                stop(error)

    async with asyncio.TaskGroup() as pool:
        for _ in range(min(workers, len(keys))):
            pool.create_task(work())
            await asyncio.sleep(0)  # so that calls queue in the order of their conversations
    if failures := fatal + transient:
        raise failures[0]
