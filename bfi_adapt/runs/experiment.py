"""The interface between an experiment and the runner."""

from abc import ABC, abstractmethod
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Hashable,
    Iterable,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend, Completion, Needs
from bfi_adapt.models.chat import ConversationKey, Request
from bfi_adapt.runs.call_log import LoggedCalls
from bfi_adapt.runs.code_digest import code_digests
from bfi_adapt.runs.folder import Folder, Manifest
from bfi_adapt.runs.options import ModelOptions
from bfi_adapt.runs.provenance import Provenance

if TYPE_CHECKING:
    from bfi_adapt.runs.calls import Calls


class Record(Protocol):
    """The result of one conversation, with the status of each answer that it asked for."""

    @property
    def key(self) -> ConversationKey: ...

    @property
    def statuses(self) -> Sequence[str]: ...


def is_valid(record: Record) -> bool:
    return set(record.statuses) == {"ok"}


KeyT = TypeVar("KeyT", bound=ConversationKey)
RecordT = TypeVar("RecordT", bound=Record)
ManifestT = TypeVar("ManifestT", bound=Manifest)


@dataclass(frozen=True)
class Plan(Generic[KeyT, RecordT]):
    """What a folder holds, and what is still to do in it.

    `pending` conversations are to be held. Those in `to_rebuild` have a record, but the logs hold
    more of them than the files do. `usual_calls` is as `Experiment.usual_calls` gave it.
    `model_ids` are those that the run has accepted so far.
    """

    stored: Mapping[KeyT, RecordT]
    pending: list[KeyT]
    usual_calls: Mapping[ConversationKey, int]
    logged: LoggedCalls
    provenance: Provenance
    provenance_is_stale: bool
    model_ids: Sequence[str] = ()
    manifest_is_stale: bool = False
    records_are_stale: bool = False
    to_rebuild: set[KeyT] = field(default_factory=set)

    @property
    def has_work(self) -> bool:
        return bool(self.pending or self.to_rebuild or self.needs_saving)

    @property
    def needs_saving(self) -> bool:
        """Whether the files are to be written again even if no record is added."""
        return self.provenance_is_stale or self.records_are_stale

    @property
    def has_read_probabilities(self) -> bool:
        """In a run that asks for probabilities, whether the model is known to give them."""
        logged = (each for replies in self.logged.replies.values() for each in replies.values())
        return any(map(is_valid, self.stored.values())) or any(
            each.reply.probabilities is not None for each in logged
        )

    @cached_property
    def to_hold(self) -> dict[KeyT, None]:
        """Every conversation to hold, in order."""
        return dict.fromkeys([*sorted(self.to_rebuild), *self.pending])

    def expected_calls(self, key: ConversationKey) -> int:
        """The calls that a conversation needs beyond its logs, if none has to be asked again."""
        return max(0, self.usual_calls.get(key, 0) - len(self.logged.replies.get(key, ())))

    def restricted_to(self, is_kept: Callable[[ConversationKey], bool]) -> Self:
        replies = {key: each for key, each in self.logged.replies.items() if is_kept(key)}
        return replace(
            self,
            stored={key: record for key, record in self.stored.items() if is_kept(key)},
            pending=[key for key in self.pending if is_kept(key)],
            usual_calls={key: calls for key, calls in self.usual_calls.items() if is_kept(key)},
            logged=LoggedCalls(replies=replies, prompt_sizes=self.logged.prompt_sizes),
            to_rebuild={key for key in self.to_rebuild if is_kept(key)},
        )


class Monitor(ABC, Generic[RecordT]):
    """Watches one process's results as they arrive, while there is still time to stop."""

    @abstractmethod
    def add(self, record: RecordT, *, was_asked: bool) -> None:
        """May warn, or raise `CallError` to stop. `was_asked` is False for a pure replay."""

    def is_temporary(self, error: InputError) -> bool:
        """Whether running again may get past this error, so that it is not the user's mistake."""
        return False


class Experiment(ABC, Generic[KeyT, RecordT, ManifestT]):
    """Some conversations with a model, each of which gives one record.

    An experiment lists its conversations, holds one when it is given calls, and reads and writes
    its records. `Runner` does the rest. `manifest` is that of the run which the options describe.
    """

    options: ModelOptions
    folder: Folder
    manifest: ManifestT
    needs: Needs
    records_name = "Conversations"
    parser_version: int | None = None

    @abstractmethod
    def conversations(self) -> Iterable[KeyT]:
        """The conversations that the options ask for, in the order in which to hold them."""

    @abstractmethod
    def usual_calls(
        self, pending: Collection[KeyT], stored: Mapping[KeyT, RecordT]
    ) -> dict[ConversationKey, int]:
        """Each conversation whose logs may be needed, with the calls that it surely takes.

        One that is only replayed takes 0.
        """

    @abstractmethod
    def hold(self, key: KeyT, plan: Plan[KeyT, RecordT], calls: "Calls") -> AsyncIterator[RecordT]:
        """Holds a conversation and those that continue it, as far as the plan has them."""

    @abstractmethod
    def read_records(self) -> dict[KeyT, RecordT]:
        """The records in the folder."""

    @abstractmethod
    def write_records(self, new: Mapping[KeyT, RecordT]) -> None:
        """Adds records to the folder's. It runs on another thread, with the folder locked."""

    @abstractmethod
    def conflicts_with(self, stored: ManifestT, asked: Iterable[ConversationKey]) -> list[str]:
        """Why this run cannot continue the stored one, which has held the `asked` conversations."""

    @abstractmethod
    def monitor(self, plan: Plan[KeyT, RecordT], warn: Callable[[str], None]) -> Monitor[RecordT]:
        """A new monitor for one process's work on the plan."""

    @abstractmethod
    def simulation(self) -> Backend:
        """The `sim/` model that the options name."""

    @abstractmethod
    async def typical_completion(self, request: Request, seed: int) -> Completion:
        """For a dry run: a usable reply, with as many `output_tokens` as a real one would have."""

    def check(self) -> None:
        """Refuses options that the experiment cannot carry out."""

    @cached_property
    def code_digests(self) -> dict[str, str]:
        """The digests of the user's own code that answers depend on. It is read after `check`."""
        return code_digests(model=self.options.chat)

    def continues(self, key: KeyT) -> KeyT | None:
        """The conversation that this one continues, and which must therefore be held first."""
        return None

    def asks_again(self, record: RecordT) -> bool:
        """Whether a stored record is to be replaced."""
        return False

    def complete_plan(
        self, plan: Plan[KeyT, RecordT], stored: ManifestT | None
    ) -> Plan[KeyT, RecordT]:
        """Adds what only this experiment knows to a plan, or refuses it."""
        return plan

    def for_dry_run(self, plan: Plan[KeyT, RecordT]) -> tuple[Self, Plan[KeyT, RecordT]]:
        """The experiment and the plan to rehearse, which must have no effect outside."""
        return self, plan

    def dry_run_twin(self, key: KeyT, plan: Plan[KeyT, RecordT]) -> tuple[Hashable, int]:
        """Lets a dry run hold only a few of the conversations that take the same calls.

        Returns what such twins have in common, and how many characters of its own this one has in
        each of its prompts.
        """
        return key, 0

    def warnings(self, *, has_limits: bool, is_dry_run: bool = False) -> list[str]:
        """What users should know before the first call. `has_limits` is about rate or cost."""
        return []
