"""Waits for a coroutine from ordinary code, even where an event loop runs, as in a notebook."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any


@cache
def _loop_of_process(pid: int) -> asyncio.AbstractEventLoop:
    """litellm ties its clients to the first loop that it meets, so all runs share one."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="bfi-adapt", daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, None]) -> None:
    """If the wait is interrupted, `work` is cancelled and given the time to save."""
    loop = _loop_of_process(os.getpid())
    started: Future[asyncio.Task[None]] = Future()
    ended = threading.Event()

    def start() -> None:
        task = loop.create_task(work)
        task.add_done_callback(lambda _: ended.set())
        started.set_result(task)

    loop.call_soon_threadsafe(start)
    try:
        while not ended.wait(0.2):  # an endless wait would not see Ctrl-C on Windows
            pass
    except BaseException:
        loop.call_soon_threadsafe(started.result().cancel)
        ended.wait()
        raise
    started.result().result()
