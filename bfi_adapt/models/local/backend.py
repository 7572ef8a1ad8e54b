"""Gathers concurrent requests into batches for a model in this process."""

import asyncio
import threading
from dataclasses import dataclass

from bfi_adapt.models.backend import Backend, Completion, Needs, Setup
from bfi_adapt.models.chat import Request
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.generation import generate
from bfi_adapt.models.local.probabilities import OptionReader

_SECONDS_TO_GATHER = 0.02
# A retest has its baseline's context, but gets a pass of its own.
_LONGEST_SHEET = 44


@dataclass(frozen=True)
class _Waiting:
    request: Request
    seed: int
    answer: asyncio.Future[Completion]

    @property
    def batch_key(self) -> object:
        """Probabilities are read together after one context; text, under one decoding."""
        request = self.request
        if request.options:
            preface = request.messages[-1]["content"].rpartition("\n\n")[0]
            return request.messages[:-1], preface, request.options
        return request.temperature, request.max_tokens


class LocalBackend(Backend):
    default_concurrency = 40
    in_process = True

    def __init__(self, source: str, needs: Needs, *, batch_size: int | None) -> None:
        self._checkpoint = Checkpoint(source)
        self._reader = OptionReader(self._checkpoint, needs.options) if needs.options else None
        self._batch_size = batch_size or self.default_concurrency
        self._waiting: list[_Waiting] = []
        self._server: asyncio.Task[None] | None = None
        self._closed = threading.Event()
        self.setup = Setup(
            effective={
                "device": str(self._checkpoint.device),
                "precision": "float32",
                "temperatures": list(needs.temperatures),
                "shared_context": bool(self._reader and self._reader.can_pack),
            },
            libraries=["torch", "transformers"],
        )

    async def complete(self, request: Request, seed: int) -> Completion:
        waiting = _Waiting(request, seed, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        return await waiting.answer

    async def close(self) -> None:
        self._closed.set()
        if self._server:
            await self._server

    async def _serve(self) -> None:
        while True:
            # Conversations that were just answered are about to send their next requests.
            await asyncio.sleep(_SECONDS_TO_GATHER)
            if self._closed.is_set() or not self._waiting:
                return
            batch = self._take_batch()
            try:
                completions = await asyncio.to_thread(self._compute, batch)
            except Exception as error:
                for waiting in batch:
                    if not waiting.answer.done():
                        waiting.answer.set_exception(error)
            else:
                for waiting, completion in zip(batch, completions, strict=True):
                    if not waiting.answer.done():
                        waiting.answer.set_result(completion)

    def _take_batch(self) -> list[_Waiting]:
        """Sheets go first: each ends a conversation, and the next helps to fill a text batch."""
        first = next((each for each in self._waiting if each.request.options), self._waiting[0])
        batch = [each for each in self._waiting if each.batch_key == first.batch_key]
        batch = batch[: _LONGEST_SHEET if first.request.options else self._batch_size]
        taken = {each.answer for each in batch}
        self._waiting = [each for each in self._waiting if each.answer not in taken]
        return batch

    def _compute(self, batch: list[_Waiting]) -> list[Completion]:
        requests = [waiting.request for waiting in batch]
        if self._reader and requests[0].options:
            return self._reader.read(requests)
        return generate(self._checkpoint, requests, [each.seed for each in batch], self._closed)
