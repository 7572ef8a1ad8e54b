"""Calls a user's own code as a model: runs it without blocking, and checks what it returns."""

import asyncio
import inspect
import re
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any
from urllib.error import URLError

from pydantic import TypeAdapter, ValidationError

from bfi_adapt.chat import Reply, Request
from bfi_adapt.deviations import Deviation
from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import (
    Backend,
    Completion,
    EffectiveSettings,
    Requirements,
    is_our_cancellation,
)
from bfi_adapt.models.faults import (
    CallError,
    LostReplyError,
    RejectedError,
    UnreachableError,
    excerpt,
)
from bfi_adapt.models.keys import Keys, without_secrets
from bfi_adapt.text import without_lone_surrogates

_REPLY = TypeAdapter(Reply)
# requests, httpx, aiohttp and the providers' clients each have their own classes for these faults.
_NETWORK_ERROR_NAME = re.compile("(Connect(ion|or)?|Network|RemoteProtocol)Error|Timeout")
_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504, 529)


class Worker:
    """A thread that runs synchronous jobs in order.

    Unlike the threads of an executor, it does not keep the process alive if a job hangs.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._last: Future[Any] | None = None
        threading.Thread(target=self._work, name="bfi-adapt-user-code", daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return self._last is not None and not self._last.done()

    def run(self, job: Callable[[], Any]) -> Awaitable[Any]:
        self._last = Future()
        self._jobs.put((partial(copy_context().run, job), self._last))
        return asyncio.wrap_future(self._last)

    def stop(self) -> None:
        """Ends the thread after its last job."""
        self._jobs.put(None)

    def _work(self) -> None:
        for job, result in iter(self._jobs.get, None):
            if not result.set_running_or_notify_cancel():
                continue
            try:
                result.set_result(job())
            except (StopIteration, SystemExit, KeyboardInterrupt) as error:
                # asyncio cannot pass these on.
                result.set_exception(RuntimeError(f"it raised {error!r}"))
            except BaseException as error:
                result.set_exception(error)


def is_async(function: Callable[..., Any]) -> bool:
    """Whether a function, or an object's `__call__`, is defined with `async def`."""
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def call_without_blocking(
    function: Callable[..., Any], worker: Worker | None, /, *arguments: Any, **keywords: Any
) -> Awaitable[Any]:
    """Calls an async function on the event loop, and any other on `worker` or in a new thread."""
    if is_async(function):
        pending: Awaitable[Any] = function(*arguments, **keywords)
        return pending
    return _call_in_thread(partial(function, *arguments, **keywords), worker)


async def _call_in_thread(job: Callable[[], Any], worker: Worker | None) -> Any:
    thread = worker or Worker()
    pending = thread.run(job)
    if worker is None:
        thread.stop()
    result = await pending
    # A lambda or a decorator can hide an async function.
    return await result if inspect.isawaitable(result) else result


@contextmanager
def translating_errors(name: str, *, passes_errors_on: bool) -> Iterator[None]:
    """Turns an exception in the user's code, called `name`, into the error of a model call.

    A temporary fault of the network is retried, and any other exception stops the run. With
    `passes_errors_on`, that exception is raised as it is, for the Python code that started the run.
    """
    try:
        yield
    except CallError:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if _is_temporary(error):
            kind = UnreachableError if isinstance(error, ConnectionRefusedError) else LostReplyError
            raise kind(type(error).__name__, excerpt(without_secrets(str(error)))) from error
        if is_our_cancellation(error) or (passes_errors_on and isinstance(error, Exception)):
            raise
        raise RejectedError(f"{name} raised {_describe(error)}") from error


def _is_temporary(error: BaseException) -> bool:
    """Whether it is any library's connection error or timeout, or has a temporary HTTP status."""
    response = getattr(error, "response", error)
    status = getattr(response, "status_code", getattr(response, "status", None))
    if isinstance(error, URLError) and isinstance(error.reason, OSError):
        error = error.reason
    names = (kind.__name__ for kind in type(error).__mro__)
    return status in _TEMPORARY_STATUSES or any(map(_NETWORK_ERROR_NAME.search, names))


def _describe(error: BaseException) -> str:
    """The exception, and the line of the user's code that it came from."""
    description = f"{type(error).__name__}: {excerpt(without_secrets(str(error)))}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("bfi_adapt", "contextlib"):
            return f"{description} ({frame.f_code.co_filename}, line {line})"
    return description


def reply_from(answer: object, name: str) -> Reply:
    """Converts what the user's code returned: text, a `Reply`, or an object with `content`."""
    content = getattr(answer, "content", answer)
    if isinstance(content, str):
        return Reply(without_lone_surrogates(content))
    try:
        if isinstance(answer, Reply):
            return _REPLY.validate_python(vars(answer))
    except ValidationError:
        pass
    raise RejectedError(
        f"{name} returned {without_secrets(repr(answer)):.80}; expected text, a Reply, or an object"
        " whose content is text"
    )


def without_keys(reply: Reply, keys: Keys) -> Reply:
    return replace(reply, text=keys.redact(reply.text))


def require_signature(
    function: Callable[..., Any], name: str, first: str, keywords: Mapping[str, Any]
) -> None:
    """Raises `InputError` unless the function can be called with one argument and the keywords."""
    try:
        inspect.signature(function).bind(first, **keywords)
    except TypeError as error:
        arguments = ", ".join([first, *(f"{keyword}=..." for keyword in keywords)])
        raise InputError(f"--model: cannot call {name}({arguments}): {error}") from None


class FunctionBackend(Backend):
    """A user's function as a model. It gets the messages, `params`, and the settings it names."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        needs: Requirements,
        params: Mapping[str, Any],
        *,
        passes_errors_on: bool,
    ) -> None:
        self._function = function
        self._name = name
        self._params = params
        self._passes_errors_on = passes_errors_on
        self._keys = Keys.of_user_code(name)
        self._settings = settings_taken_by(function)
        if needs.answer_words and "options" not in self._settings:
            raise InputError(f"--ask probability needs {name} to have the parameter options")
        # Without --ask probability, only an agent's own calls have options.
        always_given = self._settings if needs.answer_words else self._settings - {"options"}
        if taken := always_given & params.keys():
            raise InputError(f"--param: {min(taken)} is set by the study or by a separate flag")
        require_signature(function, name, "messages", {**dict.fromkeys(always_given), **params})
        if "temperature" not in self._settings:
            self.setup = EffectiveSettings(deviations=[Deviation.OWN_SAMPLING])

    async def complete(self, request: Request, seed: int) -> Completion:
        settings = {name: getattr(request, name) for name in sorted(self._settings)}
        if not request.options:
            settings.pop("options", None)
        # Copies, so that a function which edits its messages cannot change the conversation.
        messages = [dict(message) for message in request.messages]
        with translating_errors(self._name, passes_errors_on=self._passes_errors_on):
            answer = await call_without_blocking(
                self._function, None, messages, **{**self._params, **settings}
            )
        return Completion(without_keys(reply_from(answer, self._name), self._keys))


def settings_taken_by(function: Callable[..., Any]) -> set[str]:
    """The settings that a function names as parameters, or all of them if it has `**keywords`."""
    settings = {"temperature", "max_tokens", "options"}
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return settings
    return settings & parameters.keys()
