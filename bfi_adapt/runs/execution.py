"""Holds a plan's conversations with a model, and stops when going on would be a waste."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from bfi_adapt.errors import BfiAdaptError, InputError, UnfinishedError
from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.budget import Budget, Meter
from bfi_adapt.models.chat import Request
from bfi_adapt.models.dispatch import Dispatcher
from bfi_adapt.models.faults import CallError, RejectedError, TransientError
from bfi_adapt.models.gate import Gate
from bfi_adapt.protocol.parser import PARSER_VERSION
from bfi_adapt.ratings.sheet import SheetKey
from bfi_adapt.runs.backends import NoBackend, needs_of
from bfi_adapt.runs.call_log import CallKey, CallLog
from bfi_adapt.runs.conversation import Outcome, converse
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.progress import Progress
from bfi_adapt.runs.provenance import LogSummary, Usage, now, versions
from bfi_adapt.runs.recorder import Recorder
from bfi_adapt.runs.replay import seed_of_call
from bfi_adapt.runs.scheduler import work_through
from bfi_adapt.runs.stored import DiskError

_SECONDS_BETWEEN_DRAWINGS = 0.2
_SECONDS_BETWEEN_SAVES = 15
_SECONDS_OF_GRACE = 5

_REASONED = "it reasoned before answering"
_SHEETS_TO_JUDGE_BY = 20
_HOPELESS_SHARE = 0.85
_REMEDIES = {
    "truncated": "raise --max-tokens and add --retry-missing",
    "empty": "raise --max-tokens and add --retry-missing",
    "unreadable": "try --ask item or --ask probability, in a new folder",
    "refused": "read the refusals in calls/; --retry-missing asks again",
}


class Execution:
    """The caller has claimed the plan's shard. `name` tells a sweep's progress bars apart."""

    def __init__(
        self, plan: Plan, backend: Backend, gate: Gate, budgets: Sequence[Budget], name: str = ""
    ) -> None:
        settings = plan.settings
        self._plan = plan
        self._backend = backend
        self._started = now()
        self._usage = Usage()
        self._recorder = Recorder(plan)
        self._recorder.deviations.update(backend.setup.deviations)
        self._log = CallLog(plan.folder.calls, self._describe_log)
        price = settings.price or backend.price
        meter = Meter(price, budgets, self._log.append_unconfirmed) if price and budgets else None
        self._dispatcher = Dispatcher(
            backend,
            gate,
            timeout=settings.timeout,
            price=settings.price,
            meter=meter,
            proven=bool(plan.sheets),
        )
        expected_calls = sum(map(plan.expected_calls, plan.pending))
        if isinstance(backend, NoBackend):
            expected_calls = 0
        self._progress = Progress(name, expected_calls, self._usage, self._dispatcher)
        self._model_ids = set(plan.provenance.total.model_ids)
        self._statuses = Counter(sheet.status for sheet in plan.sheets.values())
        self._n_asked = 0

    async def finish(self) -> None:
        model = self._plan.settings.model
        try:
            await self._work_and_save()
        except (CallError, DiskError) as error:
            if isinstance(error, RejectedError) and not self._usage.calls:
                raise InputError(f"{model}: {error}") from None
            reason = f"calls kept failing ({error})" if isinstance(error, TransientError) else error
            left = len(self._plan.pending) - len(self._recorder.sheets)
            raise UnfinishedError(
                f"{model}: {reason}. Sheets left: {left:,}. Every reply so far is saved, and"
                " running again continues"
            ) from None

    async def _work_and_save(self) -> None:
        housekeeping = asyncio.create_task(self._keep_house())
        workers = self._plan.settings.concurrency or self._backend.default_concurrency
        work = asyncio.create_task(
            work_through(
                self._plan.threads(), self._converse, workers=workers, stop=self._dispatcher.stop
            )
        )
        try:
            await asyncio.wait([work])
            work.result()
        except asyncio.CancelledError:
            await self._wind_down(work)
            raise
        finally:
            housekeeping.cancel()
            self._progress.close()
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
                self._progress.draw()
                if monotonic() - saved_at > _SECONDS_BETWEEN_SAVES or self._recorder.is_full:
                    self._save()
                    saved_at = monotonic()
        except BfiAdaptError as error:
            self._dispatcher.stop(error)

    def _save(self) -> None:
        self._recorder.save({self._log.name: self._log.summary} if self._log.summary else {})

    async def _converse(self, thread: list[SheetKey]) -> None:
        async for outcome in converse(self._plan, thread, self._fetch, self._inspect):
            self._record(outcome)

    async def _fetch(self, key: SheetKey, call: CallKey, request: Request) -> Completion:
        seed = seed_of_call(self._plan.settings.seed, key, call)
        completion = await self._dispatcher.complete(request, seed)
        try:
            self._log.append(key, call, request, completion)
        except BfiAdaptError as error:
            self._dispatcher.stop(error)  # at once, before the sheet's other calls go out
            raise
        return completion

    def _record(self, outcome: Outcome) -> None:
        plan, key = self._plan, outcome.sheet.key
        self._recorder.add(outcome)
        self._progress.expected_calls += outcome.new_calls - plan.expected_calls(key)
        if old := plan.sheets.get(key):
            self._statuses[old.status] -= 1
        self._statuses[outcome.sheet.status] += 1
        self._n_asked += outcome.new_calls > 0
        if outcome.new_calls and len(self._recorder.sheets) < len(plan.pending):
            self._stop_if_hopeless()

    def _inspect(self, completion: Completion) -> None:
        if completion.model_id and completion.model_id not in self._model_ids:
            if self._model_ids:
                self._progress.warn(
                    f"the model id changed from {', '.join(sorted(self._model_ids))} to"
                    f" {completion.model_id} within this run"
                )
            self._model_ids.add(completion.model_id)
        if completion.reasoned and self._plan.settings.allow_deviation:
            self._recorder.deviations.add(_REASONED)
        elif completion.reasoned:
            error = RejectedError(
                f"{_REASONED}, and the protocol has reasoning off. Switch it off at the server,"
                " or with --param and a new --out, or add --allow-deviation to go on with a"
                " labelled run"
            )
            self._dispatcher.stop(error)
            raise error

    def _stop_if_hopeless(self) -> None:
        """Judges by this process's sheets, unless the folder shows that the model can answer."""
        if self._n_asked < _SHEETS_TO_JUDGE_BY or _missing_share(self._statuses) < _HOPELESS_SHARE:
            return
        own = Counter(sheet.status for sheet in self._recorder.sheets.values())
        if _missing_share(own) >= _HOPELESS_SHARE:
            cause = own.most_common(1)[0][0]
            raise CallError(
                f"{own.total() - own['ok']} of the first {own.total()} sheets are missing, most"
                f" of them {cause}; {_REMEDIES[cause]}"
            )

    def _describe_log(self) -> LogSummary:
        self._recorder.save_manifest()  # a log must never stand in a folder without one
        settings, setup = self._plan.settings, self._backend.setup
        return LogSummary(
            model=self._plan.manifest.model.fingerprint,
            shard=str(settings.shard),
            started=self._started,
            versions={**versions(setup.libraries), "parser": str(PARSER_VERSION)},
            requested={
                "temperatures": needs_of(self._plan.manifest.procedure).temperatures,
                "reasoning": "off",
                "max_tokens": settings.max_tokens,
            },
            effective=dict(setup.effective),
            deviations=list(setup.deviations),
            usage=self._usage,
        )


def _missing_share(statuses: Counter[str]) -> float:
    return 1 - statuses["ok"] / statuses.total()
