"""Makes one process's calls for one folder: logs them, shows progress and saves as it goes.

It works on any keyed conversation.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Protocol

from bfi_adapt.errors import BfiAdaptError, InputError, UnfinishedError
from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.budget import Budget, Meter
from bfi_adapt.models.chat import Request
from bfi_adapt.models.dispatch import Dispatcher
from bfi_adapt.models.faults import CallError, RejectedError, TransientError
from bfi_adapt.models.gate import Gate
from bfi_adapt.runs.backends import NoBackend
from bfi_adapt.runs.call_log import CallKey, CallLog, Conversation
from bfi_adapt.runs.call_settings import CallSettings
from bfi_adapt.runs.progress import Progress
from bfi_adapt.runs.provenance import LogSummary, Provenance, Usage, now, versions
from bfi_adapt.runs.replay import seed_of_call
from bfi_adapt.runs.scheduler import Key, work_through
from bfi_adapt.runs.stored import DiskError

_SECONDS_BETWEEN_DRAWINGS = 0.2
_SECONDS_BETWEEN_SAVES = 15
_SECONDS_OF_GRACE = 5

_REASONED = "it reasoned before answering"


class Records(Protocol):
    """Where the results of the calls go."""

    deviations: set[str]

    @property
    def is_full(self) -> bool: ...

    def save_manifest(self) -> None: ...

    def save(self, own_logs: dict[str, LogSummary]) -> None: ...


@dataclass(frozen=True)
class Assignment:
    """`model` is the fingerprint of who answers, and `proven` says that it has answered before.

    `name` tells a sweep's progress bars apart.
    """

    settings: CallSettings
    calls: Path
    model: str
    temperatures: Sequence[float]
    provenance: Provenance
    proven: bool
    expected_calls: int
    versions: Mapping[str, str] = field(default_factory=dict)
    name: str = ""


class Caller:
    """The shard must have been claimed."""

    def __init__(
        self,
        assignment: Assignment,
        records: Records,
        backend: Backend,
        gate: Gate,
        budgets: Sequence[Budget],
    ) -> None:
        self._assignment = assignment
        self._settings = settings = assignment.settings
        self._records = records
        self._backend = backend
        self._started = now()
        self._usage = Usage()
        records.deviations.update(backend.setup.deviations)
        self._log = CallLog(assignment.calls, self._describe_log)
        price = settings.price or backend.price
        meter = Meter(price, budgets, self._log.append_unconfirmed) if price else None
        self._dispatcher = Dispatcher(
            backend,
            gate,
            timeout=settings.timeout,
            price=settings.price,
            meter=meter,
            proven=assignment.proven,
        )
        expected_calls = 0 if isinstance(backend, NoBackend) else assignment.expected_calls
        self.progress = Progress(assignment.name, expected_calls, self._usage, self._dispatcher)
        self._model_ids = set(assignment.provenance.total.model_ids)

    async def finish(
        self,
        keys: Sequence[Key],
        converse: Callable[[Key], Awaitable[None]],
        left: Callable[[], str],
    ) -> None:
        """Holds a conversation for each key. `left` says how much remains, if that fails."""
        model = self._settings.model
        try:
            await self._work_and_save(keys, converse)
        except (CallError, DiskError) as error:
            if isinstance(error, RejectedError) and not self._usage.calls:
                raise InputError(f"{model}: {error}") from None
            reason = f"calls kept failing ({error})" if isinstance(error, TransientError) else error
            raise UnfinishedError(
                f"{model}: {reason}. {left()}. Every reply so far is saved, and running again"
                " continues"
            ) from None

    async def fetch(self, key: Conversation, call: CallKey, request: Request) -> Completion:
        seed = seed_of_call(self._settings.seed, key, call)
        completion = await self._dispatcher.complete(request, seed)
        try:
            self._log.append(key, call, request, completion)
        except BfiAdaptError as error:
            self._dispatcher.stop(error)  # at once, before the conversation's other calls go out
            raise
        return completion

    def inspect(self, completion: Completion) -> None:
        """Must see every reply, old or new."""
        if completion.model_id and completion.model_id not in self._model_ids:
            if self._model_ids:
                self.progress.warn(
                    f"the model id changed from {', '.join(sorted(self._model_ids))} to"
                    f" {completion.model_id} within this run"
                )
            self._model_ids.add(completion.model_id)
        if completion.reasoned and self._settings.allow_deviation:
            self._records.deviations.add(_REASONED)
        elif completion.reasoned:
            error = RejectedError(
                f"{_REASONED}, and the protocol has reasoning off. Switch it off at the server,"
                " or with --param and a new --out, or add --allow-deviation to go on with a"
                " labelled run"
            )
            self._dispatcher.stop(error)
            raise error

    async def _work_and_save(
        self, keys: Sequence[Key], converse: Callable[[Key], Awaitable[None]]
    ) -> None:
        housekeeping = asyncio.create_task(self._keep_house())
        workers = self._settings.concurrency or self._backend.default_concurrency
        work = asyncio.create_task(
            work_through(keys, converse, workers=workers, stop=self._dispatcher.stop)
        )
        try:
            await asyncio.wait([work])
            work.result()
        except asyncio.CancelledError:
            await self._wind_down(work)
            raise
        finally:
            housekeeping.cancel()
            self.progress.close()
            self._log.close()
            self._save()

    async def _wind_down(self, work: asyncio.Task[None]) -> None:
        """Calls in flight are paid for, so they get a moment to arrive."""
        self._dispatcher.stop(CallError("interrupted"))
        with suppress(TimeoutError, CallError):
            await asyncio.wait_for(work, 0 if self._backend.in_process else _SECONDS_OF_GRACE)

    async def _keep_house(self) -> None:
        """Draws the bar, and saves now and then so that a long run can be scored as it goes."""
        saved_at = monotonic()
        try:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_DRAWINGS)
                self.progress.draw()
                if monotonic() - saved_at > _SECONDS_BETWEEN_SAVES or self._records.is_full:
                    self._save()
                    saved_at = monotonic()
        except BfiAdaptError as error:
            self._dispatcher.stop(error)

    def _save(self) -> None:
        self._records.save({self._log.name: self._log.summary} if self._log.summary else {})

    def _describe_log(self) -> LogSummary:
        self._records.save_manifest()  # a log must never stand in a folder without one
        assignment, setup = self._assignment, self._backend.setup
        return LogSummary(
            model=assignment.model,
            shard=str(self._settings.shard),
            started=self._started,
            versions={**versions(setup.libraries), **assignment.versions},
            requested={
                "temperatures": assignment.temperatures,
                "reasoning": "off",
                "max_tokens": self._settings.max_tokens,
            },
            effective=dict(setup.effective),
            deviations=list(setup.deviations),
            usage=self._usage,
        )
