"""Where a conversation gets its replies: from the logs if they hold them, or else from the model.

A conversation is deterministic given its replies, so holding it again resumes it.
"""

import asyncio
import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from bfi_adapt.deviations import Deviation
from bfi_adapt.errors import BfiAdaptError
from bfi_adapt.models.backend import LONGEST_REPLY, Backend, Completion, Setup
from bfi_adapt.models.chat import Chat, ConversationKey, Message, Reply, Request
from bfi_adapt.models.circuit_breaker import CircuitBreaker
from bfi_adapt.models.cost import FREE, Budget, Price
from bfi_adapt.models.faults import RejectedError, TransientError
from bfi_adapt.models.metering import Meter
from bfi_adapt.models.rate_limit import RateLimit
from bfi_adapt.models.retries import Retrier
from bfi_adapt.models.service_tier import tier_in
from bfi_adapt.models.transport import Transport
from bfi_adapt.runs.call_log import CallKey, CallLogger
from bfi_adapt.runs.context_window import CutDetector, ended_early
from bfi_adapt.runs.experiment import Plan
from bfi_adapt.runs.options import Role
from bfi_adapt.runs.progress import Progress
from bfi_adapt.runs.provenance import LogSummary, now, versions
from bfi_adapt.runs.recorder import Recorder
from bfi_adapt.runs.reply_checks import deviations_in, reason_to_stop

_Result = TypeVar("_Result")


class NotLoggedError(Exception):
    """A conversation that may only be replayed has taken a turn that its logs do not have."""


class NoBackend(Backend):
    """The backend of a run that only reads its logs. What they cannot finish stays open."""

    in_process = True

    async def complete(self, request: Request, seed: int) -> Completion:
        raise TransientError("not in the logs")


class Replay:
    """One conversation's `Chat`. It answers from `replies`, and adds those that it has to fetch."""

    def __init__(
        self,
        calls: "Calls",
        key: ConversationKey,
        replies: Mapping[CallKey, Completion],
        *,
        may_send: bool,
    ) -> None:
        self.replies = dict(replies)
        self._calls = calls
        self._key = key
        self._may_send = may_send
        self._times_asked: Counter[str] = Counter()

    async def __call__(self, messages: list[Message], /, **settings: Any) -> Reply:
        request = Request(messages, **settings)
        # The token limit is left out: within one folder it can change only as headroom.
        request_hash = _digest([request.messages, request.temperature, request.options])
        call = request_hash, self._times_asked[request_hash]
        self._times_asked[request_hash] += 1
        if call not in self.replies:
            if not self._may_send:
                raise NotLoggedError
            self._calls.n_sent[self._key] += 1
            self.replies[call] = await self._calls.send(self._key, call, request)
        self._calls.inspect(self.replies[call])
        return self.replies[call].reply


class Calls(ABC):
    """The source of a run's replies. `n_sent` counts each conversation's new calls."""

    def __init__(self, plan: Plan[Any, Any]) -> None:
        self.n_sent: Counter[ConversationKey] = Counter()
        self._plan = plan
        self._shared: dict[ConversationKey, Any] = {}
        self._locks = defaultdict[ConversationKey, asyncio.Lock](asyncio.Lock)

    def chat(self, key: ConversationKey, *, may_send: bool = True) -> Replay:
        """Opens a conversation at its beginning."""
        return Replay(self, key, self._plan.logged.replies.get(key, {}), may_send=may_send)

    async def shared(
        self, key: ConversationKey, hold: Callable[[Chat], Awaitable[_Result]]
    ) -> _Result:
        """The result of a conversation that many others need, and that is held only once."""
        async with self._locks[key]:
            if key not in self._shared:
                self._shared[key] = await hold(self.chat(key))
        result: _Result = self._shared[key]
        return result

    @abstractmethod
    async def send(self, key: ConversationKey, call: CallKey, request: Request) -> Completion:
        """Gets a reply that the logs lack."""

    def inspect(self, completion: Completion) -> None:  # noqa: B027 - a dry run checks nothing
        """Checks a reply, old or new. It may stop the run."""

    def note_failure(self, key: ConversationKey) -> None:  # noqa: B027 - a dry run logs nothing
        """Records that a conversation failed, so that the next run puts it last."""


class ModelCalls(Calls):
    """Sends a run's calls to its model, logs each reply, and stops at one that leaves the protocol.

    `name` tells a sweep's progress bars apart.
    """

    def __init__(
        self,
        recorder: Recorder,
        backend: Backend,
        rate_limit: RateLimit,
        budgets: Sequence[Budget],
        name: str,
    ) -> None:
        super().__init__(plan := recorder.plan)
        self._recorder = recorder
        self._options = options = recorder.experiment.options
        self._backend = backend
        self._started = now()
        self._has_manifest = False
        self._failed: set[ConversationKey] = set()
        self._model_ids = list(plan.model_ids)
        self._cut_detector = CutDetector(plan.logged.prompt_sizes)
        self._has_answered_before = bool(plan.stored or plan.provenance.total.calls)
        recorder.deviations.update(backend.setup.deviations)

        folder, price = recorder.experiment.folder.calls, options.price or backend.price
        spare = folder / f".{options.shard}.spare" if price and price != FREE else None
        self.logger = CallLogger(folder, backend, self._describe_log, spare)
        self.breaker = CircuitBreaker(
            backend.endpoint,
            proven=self._has_answered_before,
            is_flex=tier_in(options.params) == "flex",
        )
        transport = Transport(
            backend,
            rate_limit,
            self.breaker,
            timeout=options.timeout,
            meter=self._meter(price, budgets),
            gives_probabilities=plan.has_read_probabilities,
        )
        self.retrier = Retrier(transport)
        to_send = () if isinstance(backend, NoBackend) else plan.usual_calls
        expected_calls = sum(map(plan.expected_calls, to_send))
        self.progress = Progress(name, expected_calls, self.logger.usage, self.retrier)

    async def send(self, key: ConversationKey, call: CallKey, request: Request) -> Completion:
        if self.n_sent[key] > self._plan.expected_calls(key):
            self.progress.expected_calls += 1
        try:
            seed = seed_of_call(self._options.seed, key, call)
            completion = self._within_limit(await self.retrier.complete(request, seed, key))
        except TransientError:
            self.note_failure(key)
            raise
        self._recorder.deviations.update(self._backend.setup.deviations)
        may_cut = not self._backend.in_process
        if may_cut and self._cut_detector.is_cut(key, request.messages, completion):
            completion = replace(completion, prompt_was_cut=True)
        if may_cut and ended_early(request, completion):
            completion = replace(completion, ended_early=True)
        try:
            self.logger.add_call(key, call, request, completion)
        except BfiAdaptError as error:
            self.breaker.stop(error)  # at once, before the conversation's other calls go out
            raise
        return completion

    def inspect(self, completion: Completion) -> None:
        deviations = deviations_in(completion, self._model_ids)
        if completion.model_id and not self._model_ids and not deviations:
            self._model_ids.append(self._recorder.claim_model_id(completion.model_id))
            deviations = deviations_in(completion, self._model_ids)
        if not deviations:
            return
        if self._options.allow_deviation:
            self._recorder.deviations.update(deviations)
            return
        reason = reason_to_stop(deviations[0], completion, self._model_ids)
        if deviations[0] == Deviation.PROMPTS_CUT and self._cut_detector.has_passed_a_cut:
            self._recorder.deviations.add(Deviation.PROMPTS_CUT)
            reason += ". Earlier prompts seem cut too, so the run is labelled; prefer a new --out"
        error = RejectedError(reason)
        self.breaker.stop(error)
        raise error

    def note_failure(self, key: ConversationKey) -> None:
        has_a_folder = self._has_answered_before or self.logger.usage.calls
        if has_a_folder and key not in self._failed and not isinstance(self._backend, NoBackend):
            self._failed.add(key)
            self.logger.add_failure(key)

    def note_end(self, key: ConversationKey) -> None:
        """Takes the calls that a finished conversation did not need off the progress bar."""
        self.progress.expected_calls -= max(0, self._plan.expected_calls(key) - self.n_sent[key])

    def close(self) -> None:
        for key in self.retrier.suspects:
            self.note_failure(key)
        self.logger.close()

    def _meter(self, price: Price | None, budgets: Sequence[Budget]) -> Meter | None:
        """The run's meter, or None if there is no price or nothing can be billed."""
        backend = self._backend
        if not price or isinstance(backend, NoBackend) or (backend.in_process and price == FREE):
            return None
        is_users_price = self._options.price is not None
        return Meter(price, budgets, self.logger.add_unconfirmed, is_users_price)

    def _within_limit(self, completion: Completion) -> Completion:
        """An over-long reply keeps its bill, and counts as one that was cut off with no answer."""
        if len(completion.reply.text) <= LONGEST_REPLY:
            return completion
        self.progress.warn(
            f"a reply is over the limit of {LONGEST_REPLY:,} characters, and counts as truncated;"
            " check that the server obeys max_tokens"
        )
        return replace(completion, reply=Reply("", "length"))

    def _describe_log(self, setup: Setup) -> LogSummary:
        if not self._has_manifest:
            self._recorder.save_manifest()  # a log must never stand in a folder without one
            self._has_manifest = True
        experiment, used = self._recorder.experiment, versions(setup.libraries)
        if experiment.parser_version:
            used["parser"] = str(experiment.parser_version)
        scope = self._options.defaults(Role.SCOPE).keys() - {"shard"}
        return LogSummary(
            model=experiment.manifest.model.fingerprint,
            code=experiment.manifest.code,
            shard=str(self._options.shard),
            started=self._started,
            versions=used,
            requested={
                "temperatures": experiment.needs.temperatures,
                "reasoning": "off",
                "max_tokens": self._options.max_tokens,
                "scope": self._options.model_dump(mode="json", include=scope),
            },
            effective=dict(setup.effective),
            deviations=[*setup.deviations, *experiment.manifest.deviations],
        )


def seed_of_call(run_seed: int, key: ConversationKey, call: CallKey) -> int:
    return int(_digest([run_seed, key, call]), 16)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:15]
