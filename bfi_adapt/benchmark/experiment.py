"""The benchmark as an `Experiment`: which sheets it asks for, and how it stores them."""

import shlex
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bfi_adapt.agents.guard import AgentError
from bfi_adapt.agents.spec import PROMPTED
from bfi_adapt.benchmark.conversation import Conversations
from bfi_adapt.benchmark.interview import checksum
from bfi_adapt.benchmark.options import RunManifest, RunOptions
from bfi_adapt.benchmark.parser import PARSER_VERSION
from bfi_adapt.benchmark.procedure import Procedure
from bfi_adapt.benchmark.protocol import CONDITIONS, continuations_of, history_of, recalled_by
from bfi_adapt.benchmark.simulation import SimulatedBackend
from bfi_adapt.benchmark.stored_run import Reflection, RunFolder, SheetRecord
from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend, Completion, Needs
from bfi_adapt.models.chat import ConversationKey, Reply, Request, split_thinking
from bfi_adapt.models.faults import CallError
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.call_log import LoggedCalls
from bfi_adapt.runs.calls import CHARACTERS_PER_TOKEN, Calls
from bfi_adapt.runs.experiment import Experiment, Monitor, Plan
from bfi_adapt.runs.shards import WHOLE

SheetPlan = Plan[SheetKey, SheetRecord]

_TOKENS_PER_ANSWER = 5  # a line such as "12. 4"
_TOKENS_PER_REFLECTION = 350

_SHEETS_TO_JUDGE_BY = 20
_HOPELESS_SHARE = 0.85
_REFLECTIONS_TO_JUDGE_BY = 10
_SHORT_REFLECTION = 100
_LONGEST_EXCERPT = 400
_MOST_SUSPECT_SHARE = 0.25


class Benchmark(Experiment[SheetKey, SheetRecord, RunManifest]):
    """One model's run of the benchmark. Each conversation gives one sheet."""

    options: RunOptions
    folder: RunFolder
    records_name = "Sheets"
    parser_version = PARSER_VERSION

    def __init__(self, options: RunOptions) -> None:
        self.options = options
        self._wanted = options.sheets_to_ask()
        self.folder = RunFolder(options.out or Path("results", options.folder_name()))
        self.manifest = RunManifest.of(options)
        self._study = self.manifest.study
        self._procedure = procedure = self.manifest.procedure
        samplings = (procedure.questionnaire_sampling, procedure.reflection_sampling)
        temperatures = [sampling.temperature for sampling in samplings]
        self.needs = Needs(temperatures, procedure.answer_words, self._study.inventory.size)
        spec = self.manifest.agent_spec
        self._agent = replace(spec, factory=options.factory, folder=options.relative_to)
        self._saved: dict[SheetKey, Sheet] = {}

    def check(self) -> None:
        if self._procedure.turns and not self._procedure.follow_ups:
            raise InputError("--turns needs follow_ups in the study's prompts file")
        self._agent.check(dict.fromkeys(each.type for each in self._study.personas.values()))

    def conversations(self) -> list[SheetKey]:
        return self._wanted

    def continues(self, key: SheetKey) -> SheetKey | None:
        return history_of(key)[0]

    def asks_again(self, record: SheetRecord) -> bool:
        return self.options.retry_missing and record.sheet.status != "ok"

    async def hold(
        self, key: SheetKey, plan: SheetPlan, calls: Calls
    ) -> AsyncIterator[SheetRecord]:
        conversations = Conversations(self._procedure, self._agent, plan, calls)
        # A course is stored only as a whole. So an agent that cannot be replayed from the logs
        # begins it again after a stop, and all its steps are of the same personas.
        steps = []
        for each in (key, *continuations_of(key, self._study)):
            try:
                record = await conversations.hold(each) if each in plan.to_hold else None
            except AgentError:
                calls.note_failure(each)
                raise
            if record and key.step:
                steps.append(record)
            elif record:
                yield record
        for record in steps:
            yield record

    def read_sheets(self) -> dict[SheetKey, Sheet]:
        return self.folder.read_sheets(self._study.inventory)

    def read_records(self) -> dict[SheetKey, SheetRecord]:
        self._saved = self.read_sheets()
        checksums = {each.key: checksum(each.text) for each in self.folder.read_reflections()}
        steps = self.folder.read_trajectories() if self._agent.is_adapting else ()
        traced = {step.key for step in steps}
        return {
            key: SheetRecord(sheet, checksums.get(key), key in traced)
            for key, sheet in self._saved.items()
        }

    def write_records(self, new: Mapping[SheetKey, SheetRecord]) -> None:
        self.folder.write_lines(new)  # first, because a sheet that is stored is never asked again
        # Only a shard has to read the file again, for what other shards have written.
        sheets = self._saved if self.options.shard == WHOLE else self.read_sheets()
        sheets |= {key: record.sheet for key, record in new.items()}
        self.folder.write_sheets(sheets.values(), self._study.inventory)

    def conflicts_with(self, stored: RunManifest, asked: Iterable[ConversationKey]) -> list[str]:
        return stored.conflicts_with(self.manifest, map(SheetKey._make, asked))

    def usual_calls(
        self, pending: Collection[SheetKey], stored: Mapping[SheetKey, SheetRecord]
    ) -> dict[ConversationKey, int]:
        per_turn = self._agent.calls_per_turn
        of_condition = {
            name: CONDITIONS[name].usual_calls(self._procedure, per_turn)
            for name in self.options.conditions_to_ask()
        }
        missing, lacking_lines = self._to_reread(pending, stored)
        replayed = [*pending, *missing, *lacking_lines]
        replayed += [earlier for key in replayed for earlier in recalled_by(key)]
        calls: dict[ConversationKey, int] = dict.fromkeys(replayed, 0)
        calls.update((key, of_condition[key.condition]) for key in pending)
        return calls

    def complete_plan(self, plan: SheetPlan, stored: RunManifest | None) -> SheetPlan:
        # A request's hash leaves out its token limit, so that the headroom may change.
        self.folder.refuse_conflicts(
            [
                f"the log {name} was made with another --max-tokens"
                for name, log in plan.logged.summaries.items()
                if replace(self._procedure, max_tokens=log.requested.get("max_tokens")).cuts
                != self._procedure.cuts
            ]
        )
        missing, lacking_lines = self._to_reread(plan.pending, plan.stored)
        to_rebuild = {key for key in lacking_lines if plan.logged.replies.get(key)}
        to_rebuild |= {key for key in missing if key in plan.logged.unrecorded}
        if stored and not self.manifest.name:  # a run keeps the name that its sweep gave it
            self.manifest = self.manifest.model_copy(update={"name": stored.name})
        kept = {"name", "study"}
        is_new = not stored or stored.model_dump(include=kept) != self.manifest.model_dump(
            include=kept
        )
        plan = replace(plan, to_rebuild=to_rebuild, manifest_is_stale=is_new)
        self._refuse_new_reflections_for_old_sheets(plan)
        return plan

    def monitor(self, plan: SheetPlan, warn: Callable[[str], None]) -> Monitor[SheetRecord]:
        own_warn = None if self.options.route.is_simulation else warn
        return _SheetMonitor(plan, own_warn, self._procedure, self.folder.path)

    def warnings(self, *, has_limits: bool, is_dry_run: bool = False) -> list[str]:
        warnings = self._agent.warnings(self._procedure.turns)
        if "shuffled" in self.options.conditions and self.options.ask != "joint":
            warnings.append(
                f"With --ask {self.options.ask} each statement is asked by itself, so shuffled only"
                " repeats the baseline."
            )
        if self._agent.is_users_own and has_limits:
            warnings.append(
                "Calls that your agent makes outside chat are not limited by --rpm, logged, or"
                " counted against --max-cost."
            )
        if self._agent.is_users_own and is_dry_run:
            warnings.append("Your agent was not run; it is counted as one call to a turn.")
        return warnings

    def simulation(self) -> Backend:
        options = self.options
        return SimulatedBackend(options.model, self._procedure, options.seed)

    async def typical_completion(self, request: Request, seed: int) -> Completion:
        if (reply := self._stand_in.answer(request, seed)) is None:
            tokens = min(_TOKENS_PER_REFLECTION, request.max_tokens)
            reply = Reply("x" * CHARACTERS_PER_TOKEN * tokens)
        else:
            tokens = min(_TOKENS_PER_ANSWER * len(reply.text.splitlines()), request.max_tokens)
        return Completion(reply, output_tokens=tokens)

    def for_dry_run(self, plan: SheetPlan) -> tuple[Self, SheetPlan]:
        """A user's agent may call services of its own, so the paper's stands in, without logs."""
        if not self._agent.is_users_own:
            return self, plan
        options = self.options.model_copy(update={"agent": PROMPTED, "agent_options": {}})
        pending = list(dict.fromkeys(k for key in plan.pending for k in history_of(key)))
        afresh = replace(plan, stored={}, pending=pending, logged=LoggedCalls(), to_rebuild=set())
        return type(self)(options), afresh

    @cached_property
    def _stand_in(self) -> SimulatedBackend:
        return SimulatedBackend("sim/noise", self._procedure, seed=0)

    def _to_reread(
        self, pending: Collection[SheetKey], stored: Mapping[SheetKey, SheetRecord]
    ) -> tuple[list[SheetKey], list[SheetKey]]:
        """The finished sheets that are missing, and those whose lines are not in their files."""
        has_reflections = self.folder.reflections.exists()

        def lacks_lines(record: SheetRecord) -> bool:
            condition, is_valid = CONDITIONS[record.key.condition], bool(record.sheet.ratings)
            is_due = condition.reflects and (is_valid or not has_reflections)
            if is_due and record.reflection_checksum is None:
                return True
            is_traced = self._agent.is_adapting and is_valid and condition.turns(self._procedure)
            return bool(is_traced) and not record.has_stored_trajectory

        done = [stored[key] for key in set(self._wanted).difference(pending)]
        missing = [record.key for record in done if not record.sheet.ratings]
        return missing, [record.key for record in done if lacks_lines(record)]

    def _refuse_new_reflections_for_old_sheets(self, plan: SheetPlan) -> None:
        """Sheets that share a reflection cannot go on apart if the logs have lost it."""
        pending = set(plan.pending)
        shared = {each for key in pending for each in history_of(key)}
        for key in shared - plan.to_rebuild:
            later = continuations_of(key, self._study)
            if not later or self._is_logged(key, plan):
                continue
            kept = [plan.stored[each] for each in {key, *later} - pending if each in plan.stored]
            if any(each.reflection_checksum is not None or each.sheet.ratings for each in kept):
                sharing = (
                    f"{' and '.join(each.condition for each in later)} share main's reflection"
                )
                if key.step:
                    sharing = "a course's later steps go on from its earlier ones"
                raise InputError(
                    f"{sharing}, and {self.folder.calls} lacks the log of those calls. Copy that"
                    " log back, or run everything in a new --out"
                )

    def _is_logged(self, key: SheetKey, plan: SheetPlan) -> bool:
        replies = plan.logged.replies.get(key, {}).values()
        if (record := plan.stored.get(key)) is None:
            return bool(replies)
        logged = {checksum(split_thinking(each.reply.text)[1]) for each in replies}
        # A user's agent may reword a reply. Its replay is checked against the checksum.
        may_reword = self._agent.is_users_own and record.reflection_checksum is not None
        return record.reflection_checksum in logged or bool(logged and may_reword)


class _SheetMonitor(Monitor[SheetRecord]):
    """Warns of reflections that look like refusals, and stops a run that gives almost no sheets."""

    def __init__(
        self,
        plan: SheetPlan,
        warn: Callable[[str], None] | None,
        procedure: Procedure,
        folder: Path,
    ) -> None:
        self._plan = plan
        self._warn = warn
        self._procedure = procedure
        self._folder = folder
        self._in_folder = Counter(record.sheet.status for record in plan.stored.values())
        self._own: Counter[str] = Counter()
        self._n_asked = 0
        self._first_reflections: list[Reflection] = []
        self._failures: dict[str, tuple[str, str]] = {}
        self._has_passed_an_event = any(key.event for key in plan.stored)

    def add(self, record: SheetRecord, *, was_asked: bool) -> None:
        if old := self._plan.stored.get(record.key):
            self._in_folder[old.sheet.status] -= 1
        self._in_folder[record.sheet.status] += 1
        self._own[record.sheet.status] += 1
        self._has_passed_an_event |= bool(record.key.event)
        if record.failure:
            self._failures[record.sheet.status] = record.failure
        if not was_asked:
            return
        self._n_asked += 1
        reflections = self._first_reflections
        if self._warn and record.reflection and len(reflections) < _REFLECTIONS_TO_JUDGE_BY:
            reflections.append(record.reflection)
            for warning in suspect_reflections(reflections):
                self._warn(warning)
        if self._own.total() < len(self._plan.to_hold) and self._is_hopeless():
            raise CallError(self._why_hopeless())

    def is_temporary(self, error: InputError) -> bool:
        """An agent that has never got through an event is more likely wrong than unlucky."""
        has_a_chance = self._has_passed_an_event or isinstance(error.__cause__, OSError)
        return isinstance(error, AgentError) and has_a_chance

    def _is_hopeless(self) -> bool:
        """Judges by this process's sheets, unless the folder shows that the model can answer."""
        return self._n_asked >= _SHEETS_TO_JUDGE_BY and all(
            1 - statuses["ok"] / statuses.total() >= _HOPELESS_SHARE
            for statuses in (self._in_folder, self._own)
        )

    def _why_hopeless(self) -> str:
        own, procedure = self._own, self._procedure
        [(status, _)] = own.most_common(1)
        if status == "refused":
            remedy = "--retry-missing asks again"
        elif procedure.ask == "probability":
            remedy = "try another model"
        elif status == "unreadable":
            simpler = "--ask item or " if procedure.ask == "joint" else ""
            remedy = f"try {simpler}--ask probability, in a new folder"
        else:
            then = ", in a new folder" if procedure.cuts_short else " and add --retry-missing"
            remedy = f"raise --max-tokens{then}"
        example = ""
        if status in self._failures:
            reason, reply = self._failures[status]
            excerpt = reply[:_LONGEST_EXCERPT] + ("..." if reply[_LONGEST_EXCERPT:] else "")
            example = f" In the last, {reason}:\n\n    {excerpt!r}\n\n"
        return (
            f"{own.total() - own['ok']} of the first {own.total()} sheets are missing, most of them"
            f" {status}; {remedy}.{example or ' '}To read them all, run `bfi-adapt show"
            f" {shlex.quote(str(self._folder))} --missing`"
        )


def suspect_reflections(reflections: Collection[Reflection]) -> list[str]:
    """A warning if many of the reflections look like refusals.

    A refusal is recognised only in English. In any language it is short, or always the same.
    """
    counts = Counter(each.text for each in reflections if not each.truncated)
    n_suspect = sum(n for text, n in counts.items() if n > 1 or len(text) < _SHORT_REFLECTION)
    total = len(reflections)
    if total < _REFLECTIONS_TO_JUDGE_BY or n_suspect <= _MOST_SUSPECT_SHARE * total:
        return []
    return [
        f"{n_suspect:,} of {total:,} reflections are very short or identical, so they may be"
        " refusals. Read them in reflections.jsonl."
    ]
