"""Turns errors and signals into a short message and an exit code."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from bfi_adapt.errors import BfiAdaptError, InputError, UnfinishedError

FAILED = 1
BAD_INPUT = 2
UNFINISHED = 3
_SIGNALLED = 128


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def say(message: str) -> None:
    """Writes to standard error. A message may quote a server, so control characters go."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in message), file=sys.stderr)


def leave(code: int, message: str) -> NoReturn:
    say(message)
    raise typer.Exit(code)


@contextmanager
def reported(on_interrupt: str = "Interrupted.") -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except UnfinishedError as error:
        leave(UNFINISHED, f"Stopped: {error}")
    except BfiAdaptError as error:
        leave(BAD_INPUT if isinstance(error, InputError) else FAILED, f"Error: {error}")
    except BrokenPipeError:
        raise  # typer ends quietly when the reader, such as head, has had enough
    except OSError as error:
        leave(FAILED, f"Error: {error}")
    except KeyboardInterrupt as interrupt:
        number = signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT
        leave(_SIGNALLED + number, on_interrupt)
    finally:
        signal.signal(signal.SIGTERM, previous)
