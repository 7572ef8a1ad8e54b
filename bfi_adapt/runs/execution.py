"""Holds a plan's conversations with a model, and saves what comes of them."""

import asyncio
from time import monotonic

from bfi_adapt.errors import InputError, UnfinishedError
from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.dispatch import Dispatcher
from bfi_adapt.models.faults import CallError, RejectedError, TransientError
from bfi_adapt.protocol import conditions
from bfi_adapt.protocol.interview import Interview
from bfi_adapt.protocol.replies import UnusableReplyError
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.backends import needs_of
from bfi_adapt.runs.call_log import CallLog
from bfi_adapt.runs.folder import Reflection
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.progress import Progress
from bfi_adapt.runs.provenance import LogSummary, now, versions
from bfi_adapt.runs.replay import Replay
from bfi_adapt.runs.scheduler import work_through
from bfi_adapt.runs.settings import RunSettings

_SECONDS_BETWEEN_DRAWINGS = 0.2
_SECONDS_BETWEEN_SAVES = 15
_REASONED = "it reasoned before answering"


class Execution:
    """The caller holds the folder's lock."""

    def __init__(self, plan: Plan, settings: RunSettings, backend: Backend) -> None:
        self._plan = plan
        self._settings = settings
        self._procedure = plan.manifest.procedure
        self._deviations = {*plan.manifest.deviations, *backend.setup.deviations}
        self._workers = settings.concurrency or backend.default_concurrency
        self._dispatcher = Dispatcher(backend, concurrency=self._workers, timeout=settings.timeout)
        summary = LogSummary(
            model=plan.manifest.model.fingerprint,
            started=now(),
            versions=versions(backend.setup.libraries),
            requested={
                "temperatures": needs_of(self._procedure).temperatures,
                "reasoning": "off",
                "max_tokens": settings.max_tokens,
            },
            effective=dict(backend.setup.effective),
        )
        self._log = CallLog(plan.folder.calls, summary, before_first=self._save_manifest)
        self._saved_state = self._state()
        expected_calls = sum(map(plan.expected_calls, plan.pending))
        self._progress = Progress(expected_calls, summary.usage, self._dispatcher.retries)

    async def finish(self) -> None:
        try:
            await self._work_and_save()
        except CallError as error:
            if isinstance(error, RejectedError) and not self._log.summary.usage.calls:
                raise InputError(f"{self._settings.model}: {error}") from None
            gave_up = "some calls kept failing: " if isinstance(error, TransientError) else ""
            raise self._unfinished(f"{gave_up}{error}") from None

    async def _work_and_save(self) -> None:
        housekeeping = asyncio.create_task(self._keep_house())
        try:
            await work_through(
                self._plan.pending,
                self._converse,
                workers=self._workers,
                stop=self._dispatcher.stop,
            )
        finally:
            housekeeping.cancel()
            self._progress.close()
            self._log.close()
            self._save()

    async def _keep_house(self) -> None:
        """Draws the bar, and saves now and then so that a long run can be scored as it goes."""
        saved_at = monotonic()
        try:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_DRAWINGS)
                self._progress.draw()
                if monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved_at = monotonic()
        except OSError as error:
            self._dispatcher.stop(error)

    async def _converse(self, key: SheetKey) -> None:
        plan, study = self._plan, self._procedure.study
        saved = plan.history.saved.get(key, {})
        replay = Replay(key, saved, self._dispatcher, self._log, self._settings.seed)

        async def send(request: Request) -> Reply:
            try:
                return self._checked(await replay.complete(request))
            except (OSError, RejectedError) as error:
                self._dispatcher.stop(error)  # at once, before the sheet's other calls go out
                raise

        persona = study.personas[key.persona]
        interview = Interview(persona, self._procedure, send)
        try:
            if key.condition == "baseline":
                ratings = tuple(await conditions.baseline(interview))
            else:
                ratings = tuple(await conditions.main(interview, study.events[key.event]))
            status = "ok"
        except UnusableReplyError as unusable:
            ratings, status = (), unusable.cause

        if reflection := interview.reflection:
            plan.reflections[key] = Reflection(
                **key._asdict(),
                text=reflection.text,
                truncated=reflection.finish_reason == "length",
            )
        who = (persona.gender, persona.region, persona.type)
        plan.sheets[key] = Sheet(key, *who, status, ratings or None, interview.attempts)
        self._progress.expected_calls += replay.new_calls - plan.expected_calls(key)

    def _checked(self, completion: Completion) -> Reply:
        if completion.reasoned:
            if not self._settings.allow_deviation:
                raise RejectedError(
                    f"{_REASONED}, and the protocol has reasoning off. Switch it off at the server"
                    " or with --param, or add --allow-deviation to go on with a labelled run"
                )
            self._deviations.add(_REASONED)
        return completion.reply

    def _state(self) -> tuple[int, int]:
        return len(self._plan.sheets), self._log.summary.usage.calls

    def _save(self) -> None:
        if self._state() == self._saved_state:
            return
        plan = self._plan
        self._save_manifest()
        if self._log.summary.usage.calls:
            plan.provenance.logs[self._log.name] = self._log.summary
        plan.folder.write_provenance(plan.provenance)
        plan.folder.write_results(plan.sheets, plan.reflections)
        self._saved_state = self._state()

    def _save_manifest(self) -> None:
        deviations = tuple(sorted(self._deviations))
        self._plan.folder.write_manifest(
            self._plan.manifest.model_copy(update={"deviations": deviations})
        )

    def _unfinished(self, reason: str) -> UnfinishedError:
        left = sum(key not in self._plan.sheets for key in self._plan.pending)
        return UnfinishedError(
            f"{self._settings.model}: {reason}. {left:,} sheets are left; every reply so far is"
            " saved, and the same command continues"
        )
