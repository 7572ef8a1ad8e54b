"""The backend for a product that keeps its own memory, given as a session class.

A request has the whole conversation, but a session takes only the newest message. So the backend
keeps each session under the messages that it has had, and continues it only for a request with
exactly that history. A questionnaire is never part of a later request's history, so no message ever
follows one in the same session.

If no session has the history, the backend opens a new one and sends the earlier turns again. The
product may then reply differently, and `Completion.resent_replies` has what it really said.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from bfi_adapt.chat import Message, Reply, Request
from bfi_adapt.deviations import Deviation
from bfi_adapt.errors import InputError, warn
from bfi_adapt.models.backend import (
    Backend,
    Completion,
    EffectiveSettings,
    PartialCompletion,
    Requirements,
)
from bfi_adapt.models.faults import CallError, RejectedError, TransientError
from bfi_adapt.models.keys import Keys
from bfi_adapt.models.user_code import (
    Worker,
    call_without_blocking,
    is_async,
    reply_from,
    require_signature,
    translating_errors,
    without_keys,
)
from bfi_adapt.replies.asking import UnusableReplyError
from bfi_adapt.replies.refusals import read_free_text
from bfi_adapt.replies.thinking import split_thinking

_SECONDS_TO_CLOSE = 10

_Kept = TypeVar("_Kept")


class History(NamedTuple):
    """A system prompt, and the turns after it, each as a user's message and the reply."""

    system_prompt: str
    turns: tuple[tuple[str, str], ...]

    @classmethod
    def before_last(cls, messages: Sequence[Message]) -> "History":
        """The history of a request: all its messages but the last."""
        system_prompt = ""
        if messages[0]["role"] == "system":
            system_prompt, messages = messages[0]["content"], messages[1:]
        roles = [message["role"] for message in messages]
        if roles != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
            raise RejectedError(
                "a session takes a system prompt and then user and assistant messages in turn, but"
                f" the agent sent {', '.join(roles)}"
            )
        texts = [message["content"] for message in messages]
        return cls(system_prompt, tuple(zip(texts[:-1:2], map(_answer, texts[1::2]), strict=True)))

    def first(self, n_turns: int) -> "History":
        return History(self.system_prompt, self.turns[:n_turns])

    def followed_by(self, text: str, reply: str) -> "History":
        return History(self.system_prompt, (*self.turns, (text, _answer(reply))))


def _answer(reply: str) -> str:
    """A reply as later requests repeat it: without its thinking."""
    return split_thinking(reply)[1].strip()


class IdleSessions(Generic[_Kept]):
    """The sessions of one conversation that are waiting for a message, each with its history.

    A dry run uses it too, to count the turns that would be sent again.
    """

    def __init__(self, *, can_fork: bool) -> None:
        self.can_fork = can_fork
        self._idle: list[tuple[History, _Kept]] = []

    def add(self, history: History, session: _Kept) -> None:
        self._idle.append((history, session))

    def remove(self, is_unwanted: Callable[[History, _Kept], bool]) -> list[_Kept]:
        removed = [session for history, session in self._idle if is_unwanted(history, session)]
        self._idle = [entry for entry in self._idle if not is_unwanted(*entry)]
        return removed

    def remove_dead_ends(self, wanted: History) -> list[_Kept]:
        """Removes the sessions that have had a turn which is not in the `wanted` history."""
        return self.remove(lambda history, _: history != wanted.first(len(history.turns)))

    def nearest(self) -> tuple[_Kept | None, int]:
        """The session with the most turns, and their number. Unless it can fork, it is removed."""
        if not self._idle:
            return None, 0
        position = max(range(len(self._idle)), key=lambda n: len(self._idle[n][0].turns))
        history, session = self._idle[position] if self.can_fork else self._idle.pop(position)
        return session, len(history.turns)


def is_session_class(model: object) -> bool:
    return isinstance(model, type) and callable(getattr(model, "send", None))


def can_fork(session_class: object) -> bool:
    return callable(getattr(session_class, "fork", None))


class _Session:
    """One instance of the user's class, with what it has said.

    All its synchronous methods run on one thread, because libraries such as sqlite3 require that.
    A copy is made on its parent's thread, and then has its own, so that copies work in parallel.
    """

    def __init__(self, worker: Worker | None) -> None:
        self.worker = worker
        self.instance: Any = None
        self.starting: asyncio.Task[None] | None = None
        self.replies: list[str] = []
        self.has_resent = False

    async def call(self, method: str, *arguments: Any) -> Any:
        """Calls one of the instance's methods, if it has it."""
        function = getattr(self.instance, method, None)
        if function is None:
            return None
        return await call_without_blocking(function, self.worker, *arguments)

    async def close(self) -> None:
        if self.starting:
            await asyncio.wait([self.starting], timeout=_SECONDS_TO_CLOSE / 2)
            self.starting.cancel()
        if self.worker and self.worker.is_busy:  # a method hangs, so its thread is lost
            self.worker.stop()
            self.worker = None
        try:
            await self.call("close")
        finally:
            if self.worker:
                self.worker.stop()


@dataclass
class _Conversation:
    """The sessions of a conversation and of those that continue it."""

    idle: IdleSessions[_Session]
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    closing: set[asyncio.Task[None]] = field(default_factory=set)
    n_unreported_calls: int = 0  # turns that were sent again since the last completion


_conversation: ContextVar[_Conversation] = ContextVar("conversation")


class SessionBackend(Backend):
    """Sends each request's newest message to a session that has had the earlier ones."""

    def __init__(
        self,
        session_class: Callable[..., Any],
        name: str,
        needs: Requirements,
        params: Mapping[str, Any],
        *,
        passes_errors_on: bool = False,
        keys: Keys | None = None,
    ) -> None:
        if needs.answer_words:
            raise InputError(f"{name} gives no probabilities, which --ask probability needs")
        require_signature(session_class, name, "system_prompt", params)
        self.setup = EffectiveSettings(deviations=[Deviation.OWN_SAMPLING])
        self._class: Any = session_class
        self._name = name
        self._params = params
        self._passes_errors_on = passes_errors_on
        self._keys = keys or Keys.of_user_code(name)
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def conversation(self) -> AsyncIterator[None]:
        conversation = _Conversation(IdleSessions(can_fork=can_fork(self._class)))
        token = _conversation.set(conversation)
        try:
            yield
        finally:
            for session in conversation.idle.remove(lambda *_: True):
                self._close_soon(session)
            _conversation.reset(token)
            if conversation.closing:
                await asyncio.wait(conversation.closing)

    async def complete(self, request: Request, seed: int) -> Completion:
        """Sends one message: the request's newest, or an earlier one that the session lacks."""
        history, conversation = History.before_last(request.messages), _conversation.get()
        async with conversation.lock:
            for dead_end in conversation.idle.remove_dead_ends(history):
                self._close_soon(dead_end)
            session, n_turns = conversation.idle.nearest()
            is_behind = n_turns < len(history.turns)
            if session and conversation.idle.can_fork:
                session = await self._fork(session)
            if is_behind and conversation.idle.can_fork:
                # The lock is kept, so that other requests fork this session and build no other.
                return await self._resend(session, history.first(n_turns + 1))
        if is_behind:
            return await self._resend(session, history.first(n_turns + 1))

        session = session or await self._open(history)
        resent_replies = tuple(session.replies) if session.has_resent else ()
        text = request.messages[-1]["content"]
        reply = await self._send(session, text)
        conversation.idle.add(history.followed_by(text, reply.text), session)
        n_resent, conversation.n_unreported_calls = conversation.n_unreported_calls, 0
        return Completion(reply, resent_replies=resent_replies, n_resent=n_resent)

    async def close(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing)

    async def _resend(self, session: _Session | None, history: History) -> Completion:
        """Sends the last turn of `history` to a session that lacks it, or to a new one."""
        conversation = _conversation.get()
        session = session or await self._open(history)
        reply = await self._send(session, history.turns[-1][0])
        conversation.n_unreported_calls += 1
        try:
            read_free_text(reply)
        except UnusableReplyError as error:  # no sheet may follow a refusal or an empty reply
            self._close_soon(session)
            raise TransientError("an earlier turn failed in a new session", error.reason) from None
        session.has_resent = True
        conversation.idle.add(history, session)
        return PartialCompletion(reply)

    async def _send(self, session: _Session, text: str) -> Reply:
        try:
            with self._calling("send"):
                reply = reply_from(await session.call("send", text), f"{self._name}.send")
        except BaseException:
            self._close_soon(session)  # nobody knows whether it has kept the message
            raise
        reply = without_keys(reply, self._keys)
        session.replies.append(split_thinking(reply.text)[1])
        return reply

    async def _open(self, history: History) -> _Session:
        session = self._new_session()

        async def start() -> None:
            with self._calling("__init__"):
                if session.worker is None:  # an async client must be created on the event loop
                    session.instance = self._class(history.system_prompt, **self._params)
                else:
                    session.instance = await call_without_blocking(
                        self._class, session.worker, history.system_prompt, **self._params
                    )
            with self._calling("open"):
                await session.call("open")

        return await self._started(session, start)

    async def _fork(self, parent: _Session) -> _Session:
        session = self._new_session()
        session.replies, session.has_resent = list(parent.replies), parent.has_resent

        async def start() -> None:
            with self._calling("fork"):
                copy = await parent.call("fork")
            if copy is parent.instance or not hasattr(copy, "send"):
                raise RejectedError(f"{self._name}.fork must return a new, independent session")
            session.instance = copy

        try:
            return await self._started(session, start)
        except BaseException:
            _conversation.get().idle.remove(lambda _, idle: idle is parent)
            self._close_soon(parent)
            raise

    def _new_session(self) -> _Session:
        return _Session(None if is_async(self._class.send) else Worker())

    async def _started(self, session: _Session, start: Callable[[], Any]) -> _Session:
        """Runs `start`. A timeout does not interrupt it, so that what it creates can be closed."""
        session.starting = asyncio.create_task(start())
        try:
            await asyncio.shield(session.starting)
        except BaseException:
            self._close_soon(session)
            raise
        return session

    def _close_soon(self, session: _Session) -> None:
        """Closes a session in the background, where no timeout of a call can interrupt that."""
        task = asyncio.create_task(self._close(session))
        for closing in (self._closing, _conversation.get().closing):
            closing.add(task)
            task.add_done_callback(closing.discard)

    async def _close(self, session: _Session) -> None:
        try:
            with translating_errors("it", passes_errors_on=False):
                async with asyncio.timeout(_SECONDS_TO_CLOSE):
                    await session.close()
        except CallError as error:
            warn(f"{self._name}.close failed, so a session may still be open: {error}")

    def _calling(self, method: str) -> AbstractContextManager[None]:
        name = f"{self._name}.{method}"
        return translating_errors(name, passes_errors_on=self._passes_errors_on)
