"""Where a conversation gets its replies: from the logs if they hold them, or else from the model.

A conversation is deterministic given its replies, so holding it again resumes it. A dry run holds
the same conversations with a simulated model, and counts the calls.
"""

import asyncio
import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from bfi_adapt.errors import BfiAdaptError
from bfi_adapt.models.backend import LONGEST_REPLY, Backend, Completion, Setup
from bfi_adapt.models.chat import Chat, ConversationKey, Message, Reply, Request
from bfi_adapt.models.cost import FREE, Budget, Meter, Price
from bfi_adapt.models.faults import RejectedError, TransientError
from bfi_adapt.models.retries import RateLimit, Retrier
from bfi_adapt.runs.call_log import CallKey, CallLogger
from bfi_adapt.runs.experiment import Experiment, Plan
from bfi_adapt.runs.options import Role
from bfi_adapt.runs.progress import Progress
from bfi_adapt.runs.provenance import LogSummary, now, versions
from bfi_adapt.runs.recorder import Recorder

CHARACTERS_PER_TOKEN = 4

_REASONED = "it reasoned before answering"
# No context window is smaller, so a lower count that stands still is a server's placeholder.
_SMALLEST_WINDOW = 512
_CLEARLY_MORE_CHARACTERS = 200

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
        """Checks a reply, old or new. It may warn, or stop the run."""

    def note_failure(self, key: ConversationKey) -> None:  # noqa: B027 - a dry run logs nothing
        """Records that a conversation failed, so that the next run puts it last."""


class ModelCalls(Calls):
    """Sends a run's calls to its model, logs each reply, and warns of any that looks amiss.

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
        self._model_ids = set(plan.provenance.total.model_ids)
        self._longest_prompts: dict[ConversationKey, tuple[int, int]] = {}
        self._has_answered_before = bool(plan.stored or plan.provenance.total.calls)
        recorder.deviations.update(backend.setup.deviations)

        folder, price = recorder.experiment.folder.calls, options.price or backend.price
        spare = folder / f".{options.shard}.spare" if price and price != FREE else None
        self.logger = CallLogger(folder, backend, self._describe_log, spare)
        self.retrier = Retrier(
            backend,
            rate_limit,
            timeout=options.timeout,
            price=options.price,
            meter=Meter(price, budgets, self.logger.add_unconfirmed) if price else None,
            proven=self._has_answered_before,
            gives_probabilities=plan.has_read_probabilities,
        )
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
        try:
            self.logger.add_call(key, call, request, completion)
        except BfiAdaptError as error:
            self.retrier.stop(error)  # at once, before the conversation's other calls go out
            raise
        if not self._backend.in_process:
            self._check_prompt_length(key, request, completion)
        return completion

    def inspect(self, completion: Completion) -> None:
        self._check_model_id(completion)
        if completion.reasoned and self._options.allow_deviation:
            self._recorder.deviations.add(_REASONED)
        elif completion.reasoned:
            error = RejectedError(
                f"{_REASONED}, and the protocol has reasoning off. Switch it off at the server,"
                " or with --param and a new --out, or add --allow-deviation to go on with a"
                " labelled run"
            )
            self.retrier.stop(error)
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

    def _within_limit(self, completion: Completion) -> Completion:
        """An over-long reply keeps its bill, and counts as one that was cut off with no answer."""
        if len(completion.reply.text) <= LONGEST_REPLY:
            return completion
        self.progress.warn(
            f"a reply is over the limit of {LONGEST_REPLY:,} characters, and counts as truncated;"
            " check that the server obeys max_tokens"
        )
        return replace(completion, reply=Reply("", "length"))

    def _check_model_id(self, completion: Completion) -> None:
        if completion.model_id and completion.model_id not in self._model_ids:
            if self._model_ids:
                self.progress.warn(
                    f"the model id changed from {', '.join(sorted(self._model_ids))} to"
                    f" {completion.model_id} within this run"
                )
            self._model_ids.add(completion.model_id)

    def _check_prompt_length(
        self, key: ConversationKey, request: Request, completion: Completion
    ) -> None:
        """A conversation that grows must take more tokens, unless the server cuts it."""
        characters = sum(len(message["content"]) for message in request.messages)
        most_characters, their_tokens = self._longest_prompts.get(key, (0, 0))
        if characters > most_characters + _CLEARLY_MORE_CHARACTERS:
            self._longest_prompts[key] = characters, completion.input_tokens
            if _SMALLEST_WINDOW <= completion.input_tokens <= their_tokens:
                self.progress.warn(
                    "the server reports no more prompt tokens for a longer conversation, so it"
                    " seems to cut prompts to its context window, and the persona may forget the"
                    " event. Raise the server's context length, and start again in a new --out"
                )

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
            deviations=list(setup.deviations),
        )


def seed_of_call(run_seed: int, key: ConversationKey, call: CallKey) -> int:
    return int(_digest([run_seed, key, call]), 16)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:15]


@dataclass
class Estimate:
    """The calls, tokens and cost that a run still needs.

    `calls` is exact if no reply has to be asked again. The tokens are rough.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    price: Price | None = field(default=None, repr=False)
    warnings: list[str] = field(default_factory=list)

    @property
    def cost(self) -> float | None:
        """In USD, or None if the price is unknown."""
        if not self.calls:
            return 0
        return self.price.of(self.input_tokens, self.output_tokens) if self.price else None


class RehearsedCalls(Calls):
    """Counts the calls that a run would make, in `estimate`. Nothing is sent or written."""

    def __init__(self, experiment: Experiment[Any, Any, Any], plan: Plan[Any, Any]) -> None:
        super().__init__(plan)
        self.estimate = Estimate()
        self._experiment = experiment

    async def send(self, key: ConversationKey, call: CallKey, request: Request) -> Completion:
        await asyncio.sleep(0)  # lets Ctrl-C through
        completion = await self._experiment.typical_completion(request, seed_of_call(0, key, call))
        if self._plan.usual_calls.get(key):
            characters = sum(len(message["content"]) for message in request.messages)
            self.estimate.calls += 1
            self.estimate.input_tokens += characters // CHARACTERS_PER_TOKEN
            self.estimate.output_tokens += completion.output_tokens
        return completion
