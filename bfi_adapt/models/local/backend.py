"""Batches concurrent requests for a local model. engine.py explains the shared and plain paths."""

import asyncio
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch

from bfi_adapt.chat import Request
from bfi_adapt.models.backend import Backend, Completion, EffectiveSettings, Requirements
from bfi_adapt.models.faults import CallError
from bfi_adapt.models.local import generation
from bfi_adapt.models.local.checkpoint import TEMPLATE_DATE, Checkpoint
from bfi_adapt.models.local.devices import is_out_of_memory
from bfi_adapt.models.local.engine import Engine
from bfi_adapt.models.local.generation import Generation, OptionReader
from bfi_adapt.models.local.repository import reporting_load_errors

_SMALLEST_BATCH_ON_A_CPU = 20
_LARGEST_BATCH_ON_A_CPU = 64
_BATCH_ON_A_GPU = 256
_LARGEST_PLAIN_BATCH = 40
_CACHED_TOKENS_PER_REPLY = 800
_FEWEST_CACHED_TOKENS = 8192
# Few replies come near their token limit, so only this many tokens are reserved for each.
_USUAL_REPLY_TOKENS = 128
_PROMPT_TOKENS_PER_STEP = 512
_SECONDS_TO_GATHER = 0.005

_Answer = asyncio.Future[Completion]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _WaitingQuestion:
    request: Request
    answer: _Answer


class LocalBackend(Backend):
    """The `hf/` backend. It generates replies in one batch, adding new requests as others finish.

    A *question* is a request for probabilities, which needs only one forward pass.
    """

    in_process = True

    def __init__(
        self,
        source: str,
        needs: Requirements,
        *,
        batch_size: int | None,
        precision: str,
        device: str = "auto",
    ) -> None:
        with _without_a_thread_pool(), reporting_load_errors(source):
            checkpoint = Checkpoint(source, precision, needs.model_id, device)
            on_a_cpu = checkpoint.device.type == "cpu"
            largest = batch_size or (_LARGEST_BATCH_ON_A_CPU if on_a_cpu else _BATCH_ON_A_GPU)
            capacity = max(_FEWEST_CACHED_TOKENS, largest * _CACHED_TOKENS_PER_REPLY)
            self._engine = Engine(checkpoint, capacity)
        self.default_concurrency = (
            batch_on_a_cpu(self._engine.affordable) if on_a_cpu else _BATCH_ON_A_GPU
        )
        self._batch_size = batch_size or self.default_concurrency
        self._thread = ThreadPoolExecutor(max_workers=1)
        # A resumed run must count the same spellings of the answer words as when it was started.
        unspaced = needs.model_id is None or bool(needs.sent_before)
        self._reader = OptionReader(self._engine, needs.answer_words, unspaced=unspaced)
        reading = {"parameters": [{"unspaced_words": True}]} if unspaced else {}
        self._has_shared: bool | str | None = None
        self._questions_at_once = needs.questions_at_once
        self._questions: list[_WaitingQuestion] = []
        self._queued: dict[Generation, _Answer] = {}
        self._writing: dict[Generation, _Answer] = {}
        self._tokens_delivered = 0
        self._worker: asyncio.Task[None] | None = None
        self._closed = threading.Event()
        self.setup = EffectiveSettings(
            effective={
                "device": ",".join(map(str, checkpoint.devices)),
                "precision": precision,
                "temperatures": list(needs.temperatures),
                "shared_context": self._engine.capacity > 0,
                "template_date": TEMPLATE_DATE.date().isoformat(),
                **reading,
            },
            libraries=["torch", "transformers"],
            deviations=checkpoint.deviations,
        )

    @property
    def tokens_written(self) -> int:
        unfinished = self._queued | self._writing
        return self._tokens_delivered + sum(reply.n_written for reply in unfinished)

    @property
    def n_unfinished(self) -> int:
        return sum(reply.n_written > 0 for reply in self._queued | self._writing)

    async def complete(self, request: Request, seed: int) -> Completion:
        answer: _Answer = asyncio.get_running_loop().create_future()
        if request.options:
            self._questions.append(_WaitingQuestion(request, answer))
        else:
            self._queued[Generation(self._engine.checkpoint, request, seed)] = answer
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await answer

    async def close(self) -> None:
        """Stops generating and releases the model, so that the next model can use its memory."""
        if self._closed.is_set():
            return
        self._closed.set()
        if self._worker:
            await self._worker
        self._fail_all(CallError("interrupted"))
        self._thread.shutdown(wait=False)
        del self._engine, self._reader

    async def _compute(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def _work(self) -> None:
        """Processes requests until none is waiting.

        Questions go first: they end a conversation, so a new one can start and fill the batch.
        """
        while True:
            # Conversations that were just answered are about to send their next requests.
            await asyncio.sleep(_SECONDS_TO_GATHER)
            if self._closed.is_set() or not (self._questions or self._queued or self._writing):
                return
            try:
                if self._questions:
                    await self._answer_questions()
                else:
                    await self._write()
            except Exception as error:
                self._fail_all(error)

    async def _answer_questions(self) -> None:
        batch = self._questions[: self._questions_at_once]
        requests = [question.request for question in batch]
        completions = await self._compute(self._reader.read, requests)
        del self._questions[: len(batch)]
        self._record_path(is_shared=self._reader.has_shared)
        for waiting, completion in zip(batch, completions, strict=True):
            _deliver(waiting.answer, completion)

    async def _write(self) -> None:
        """Generates tokens until a reply is finished or a question arrives."""
        while all(reply.room for reply in self._writing):
            if self._closed.is_set() or self._questions:
                return
            self._requeue_if_full()
            self._admit()
            if self._writing:
                await self._compute(generation.advance, self._engine, list(self._writing))
                self._record_path(is_shared=True)
            else:
                await self._write_plain_batch()
        for finished in [reply for reply in self._writing if not reply.room]:
            self._tokens_delivered += finished.n_written
            _deliver(self._writing.pop(finished), finished.completion())

    def _requeue_if_full(self) -> None:
        """Moves the newest replies back to the queue until the rest can grow in the cache."""
        while self._writing and not self._fits_with_growth(self._writing, generation.LONGEST_DRAFT):
            newest, answer = self._writing.popitem()
            self._queued = {newest: answer} | self._queued

    def _admit(self) -> None:
        """Moves replies from the queue into the batch while the cache has space.

        It adds only a few prompts per step, so that reading them does not stall the other replies.
        """
        n_prompt_tokens = 0
        for newcomer in list(self._queued)[: self._batch_size - len(self._writing)]:
            if not (
                n_prompt_tokens < _PROMPT_TOKENS_PER_STEP
                and self._fits_with_growth([newcomer], newcomer.room)
                and self._fits_with_growth([*self._writing, newcomer], _USUAL_REPLY_TOKENS)
            ):
                return
            self._writing[newcomer] = self._queued.pop(newcomer)
            n_prompt_tokens += len(newcomer.tokens)

    def _fits_with_growth(self, batch: Collection[Generation], n_tokens: int) -> bool:
        growth = [min(reply.room, n_tokens) for reply in batch]
        return self._engine.fits([reply.tokens for reply in batch], growth)

    async def _write_plain_batch(self) -> None:
        """Generates the first replies in the queue to their end, on the plain path."""
        longest_prompt = max(len(reply.tokens) for reply in self._queued)
        longest_reply = max(reply.room for reply in self._queued)
        affordable = self._engine.plain_batch_size(longest_prompt, longest_reply)
        size = min(self._batch_size, _LARGEST_PLAIN_BATCH, affordable)
        batch = list(self._queued)[: max(1, size)]
        self._writing = {reply: self._queued.pop(reply) for reply in batch}
        await self._compute(generation.generate_plain, self._engine, batch, self._closed)
        self._record_path(is_shared=False)

    def _record_path(self, *, is_shared: bool) -> None:
        """Sets `shared_context`: did work so far use the shared path? True, "partly" or False."""
        self._has_shared = is_shared if self._has_shared in (None, is_shared) else "partly"
        effective = {**self.setup.effective, "shared_context": self._has_shared}
        self.setup = replace(self.setup, effective=effective)

    def _fail_all(self, error: Exception) -> None:
        if is_out_of_memory(error):
            error = CallError("the model ran out of memory; lower --concurrency")
        replies = self._queued | self._writing
        for answer in [*(question.answer for question in self._questions), *replies.values()]:
            if not answer.done():
                answer.set_exception(error)
        self._questions, self._queued, self._writing = [], {}, {}


def batch_on_a_cpu(affordable_tokens: int) -> int:
    """The default batch size on a CPU, given how many cached tokens fit in memory."""
    affordable = affordable_tokens // _CACHED_TOKENS_PER_REPLY
    return min(max(affordable, _SMALLEST_BATCH_ON_A_CPU), _LARGEST_BATCH_ON_A_CPU)


@contextmanager
def _without_a_thread_pool() -> Iterator[None]:
    """Stops the calling thread from starting an OpenMP pool, so that only the model's thread does.

    With a second pool, even an idle one, the workers sleep between operations, and a step takes up
    to 25% longer.
    """
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)


def _deliver(answer: _Answer, completion: Completion) -> None:
    if not answer.done():
        answer.set_result(completion)
