"""Gathers concurrent requests into batches for a model in this process."""

import asyncio
import threading
from dataclasses import dataclass

from bfi_adapt.models.backend import Backend, Completion, Needs, Setup
from bfi_adapt.models.chat import Request
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.engine import Engine
from bfi_adapt.models.local.generation import Draft, add_a_token, write_plainly
from bfi_adapt.models.local.probabilities import OptionReader

_BATCH_ON_A_CPU = 40
_BATCH_ON_A_GPU = 256
_TOKENS_KEPT_PER_REPLY = 640
_FEWEST_TOKENS_KEPT = 8192
_QUESTIONS_AT_ONCE = 44
_SECONDS_TO_GATHER = 0.005

_Answer = asyncio.Future[Completion]


@dataclass(frozen=True)
class _Waiting:
    request: Request
    answer: _Answer


class LocalBackend(Backend):
    in_process = True

    def __init__(
        self, source: str, needs: Needs, *, batch_size: int | None, precision: str
    ) -> None:
        self._checkpoint = Checkpoint(source, precision)
        on_a_cpu = self._checkpoint.device.type == "cpu"
        self.default_concurrency = _BATCH_ON_A_CPU if on_a_cpu else _BATCH_ON_A_GPU
        self._batch_size = batch_size or self.default_concurrency
        capacity = max(_FEWEST_TOKENS_KEPT, self._batch_size * _TOKENS_KEPT_PER_REPLY)
        self._engine = Engine(self._checkpoint, capacity)
        self._reader = OptionReader(self._engine, needs.options)
        self._questions: list[_Waiting] = []
        self._queued: dict[Draft, _Answer] = {}
        self._writing: dict[Draft, _Answer] = {}
        self._server: asyncio.Task[None] | None = None
        self._closed = threading.Event()
        self.setup = Setup(
            effective={
                "device": str(self._checkpoint.device),
                "precision": precision,
                "temperatures": list(needs.temperatures),
                "shared_context": self._engine.capacity > 0,
            },
            libraries=["torch", "transformers"],
        )

    async def complete(self, request: Request, seed: int) -> Completion:
        answer: _Answer = asyncio.get_running_loop().create_future()
        if request.options:
            self._questions.append(_Waiting(request, answer))
        else:
            self._queued[Draft(self._checkpoint, request, seed)] = answer
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve())
        return await answer

    async def close(self) -> None:
        self._closed.set()
        if self._server:
            await self._server

    async def _serve(self) -> None:
        """Questions go first: they end a conversation, and the next helps to fill the batch."""
        while True:
            # Conversations that were just answered are about to send their next requests.
            await asyncio.sleep(_SECONDS_TO_GATHER)
            if self._closed.is_set() or not (self._questions or self._queued or self._writing):
                return
            try:
                await (self._answer_questions() if self._questions else self._write())
            except Exception as error:
                self._fail_all(error)

    async def _answer_questions(self) -> None:
        batch = self._questions[:_QUESTIONS_AT_ONCE]
        completions = await asyncio.to_thread(self._reader.read, [each.request for each in batch])
        del self._questions[: len(batch)]
        for waiting, completion in zip(batch, completions, strict=True):
            _deliver(waiting.answer, completion)

    async def _write(self) -> None:
        """Until a reply is finished, or a new request comes."""
        if not self._admit():
            longest = max(len(draft.tokens) + draft.room for draft in self._queued)
            size = min(self._batch_size, _BATCH_ON_A_CPU, self._engine.affordable // longest)
            plain = list(self._queued)[: max(1, size)]
            self._writing = {draft: self._queued.pop(draft) for draft in plain}
            await asyncio.to_thread(write_plainly, self._checkpoint, plain, self._closed)
        drafts, n_queued = list(self._writing), len(self._queued)
        while all(draft.room for draft in drafts):
            if self._closed.is_set() or self._questions or len(self._queued) > n_queued:
                return
            await asyncio.to_thread(add_a_token, self._engine, drafts)
        for draft in drafts:
            if not draft.room:
                _deliver(self._writing.pop(draft), draft.completion())

    def _admit(self) -> bool:
        """Fills the batch as far as the engine has room, and says whether it holds anything."""
        for draft in list(self._queued)[: self._batch_size - len(self._writing)]:
            batch = [*self._writing, draft]
            if not self._engine.fits([d.tokens for d in batch], [d.room for d in batch]):
                break
            self._writing[draft] = self._queued.pop(draft)
        return bool(self._writing)

    def _fail_all(self, error: Exception) -> None:
        drafts = self._queued | self._writing
        for answer in [*(each.answer for each in self._questions), *drafts.values()]:
            if not answer.done():
                answer.set_exception(error)
        self._questions, self._queued, self._writing = [], {}, {}


def _deliver(answer: _Answer, completion: Completion) -> None:
    if not answer.done():
        answer.set_result(completion)
