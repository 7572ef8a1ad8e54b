"""A user's own `Chat` as a backend."""

import asyncio
import inspect
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import Chat, Reply, Request, as_reply
from bfi_adapt.models.faults import RejectedError

_REPLY = TypeAdapter(Reply)


def is_our_cancellation(error: BaseException) -> bool:
    """Users' code may raise a CancelledError of its own, which would end a worker unnoticed."""
    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    return bool(task and task.cancelling())


class FunctionBackend(Backend):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    async def complete(self, request: Request, seed: int) -> Completion:
        settings: dict[str, Any] = {
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
        }
        if request.options:
            settings["options"] = request.options
        # Copies, so that a function which edits its messages cannot change the conversation.
        pending = self._chat([dict(message) for message in request.messages], **settings)
        if not inspect.isawaitable(pending):
            raise RejectedError("the model must be an async function")
        try:
            answer = await pending
        except (SystemExit, asyncio.CancelledError) as error:
            if is_our_cancellation(error):
                raise
            raise RejectedError(f"the model raised {error!r}") from error
        try:
            reply = as_reply(answer)
            return Completion(_REPLY.validate_python(vars(reply)))
        except (ValidationError, TypeError):
            raise RejectedError(f"the model returned {answer!r:.80}, not text or a Reply") from None
