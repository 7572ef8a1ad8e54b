"""Connects the benchmark to the `Runner`: which sheets to ask for, and how to store them."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bfi_adapt.agents.guard import AgentError
from bfi_adapt.agents.spec import PROMPTED
from bfi_adapt.benchmark.conversation import ConversationChain, lost_profile, profile_key
from bfi_adapt.benchmark.monitor import SheetMonitor
from bfi_adapt.benchmark.options import RunOptions, refuse_too_many_sheets
from bfi_adapt.benchmark.protocol import CONDITIONS, continuations_of, first_of, history_of
from bfi_adapt.benchmark.records import SheetRecord
from bfi_adapt.benchmark.simulation import SimulatedBackend
from bfi_adapt.chat import ConversationKey, Reply, Request
from bfi_adapt.errors import InputError, warn
from bfi_adapt.models.backend import Backend, Completion, Requirements
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.replies.parser import PARSER_VERSION
from bfi_adapt.replies.thinking import split_thinking
from bfi_adapt.runs.call_log import LoggedCalls
from bfi_adapt.runs.calls import Calls
from bfi_adapt.runs.code_digest import code_digests
from bfi_adapt.runs.dry_run import CHARACTERS_PER_TOKEN
from bfi_adapt.runs.experiment import Experiment, Monitor
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.routes import own_model, route_of
from bfi_adapt.runs.shards import WHOLE
from bfi_adapt.stored.folder import RunFolder
from bfi_adapt.stored.manifest import RunManifest
from bfi_adapt.stored.study_changes import scoring_changes, study_to_continue
from bfi_adapt.study.study import default_study
from bfi_adapt.text import checksum

SheetPlan = Plan[SheetKey, SheetRecord]

_TOKENS_PER_ANSWER = 5  # a line such as "12. 4"
_TOKENS_PER_REFLECTION = 350


class Benchmark(Experiment[SheetKey, SheetRecord, RunManifest]):
    """One model's run of the benchmark. A conversation produces a *sheet*: one set of answers."""

    options: RunOptions
    folder: RunFolder
    records_name = "Sheets"
    parser_version = PARSER_VERSION

    def __init__(self, options: RunOptions) -> None:
        self.folder = RunFolder(options.out or Path("results", options.folder_name()))
        stored = self.folder.read_manifest(RunManifest) if self.folder.contains_run() else None
        if stored and options.study is None:
            options = options.with_study(study_to_continue(stored.study))
        self.options = options
        self._stored_personas = stored.study.personas if stored else {}
        self._requested = options.sheets_to_ask()
        manifest = RunManifest.of(options)
        self.manifest = manifest.with_agent_revision_of(stored) if stored else manifest
        self._study = self.manifest.study
        self._procedure = procedure = self.manifest.procedure
        samplings = (procedure.questionnaire_sampling, procedure.reflection_sampling)
        temperatures = [sampling.temperature for sampling in samplings]
        self.needs = Requirements(temperatures, procedure.answer_words, self._study.inventory.size)
        spec = self.manifest.agent_spec
        self._agent = replace(spec, factory=options.factory, folder=options.relative_to)
        self._saved: dict[SheetKey, Sheet] = {}

    def check(self) -> None:
        if self._procedure.turns and not self._procedure.follow_ups:
            raise InputError("--turns needs a list of follow_ups in the study's prompts file")
        personas = self._study.personas
        self._agent.check()
        spellings = Counter(map(str.casefold, personas))
        # Stored ids cannot be renamed, so only new ones are refused.
        for name in personas:
            if name not in self._stored_personas and spellings[name.casefold()] > 1:
                twin = next(n for n in personas if n != name and n.casefold() == name.casefold())
                raise InputError(
                    f"the personas {name} and {twin} differ only in letter case. Rename one"
                )

    @cached_property
    def code_digests(self) -> dict[str, str]:
        factory = self._agent.own_factory() if self._agent.is_custom else None
        return code_digests(model=own_model(self.options), agent=factory)

    def conversations(self) -> list[SheetKey]:
        return self._requested

    def logged_key(self, key: SheetKey) -> ConversationKey:
        return key.id()

    def key_from_log(self, logged: ConversationKey) -> SheetKey:
        return SheetKey.from_id(logged)

    def continues(self, key: SheetKey) -> SheetKey | None:
        return first_of(key)

    def asks_again(self, record: SheetRecord) -> bool:
        return self.options.retry_missing and record.sheet.status != "ok"

    async def run_conversation(
        self, key: SheetKey, plan: SheetPlan, calls: Calls
    ) -> AsyncIterator[SheetRecord]:
        chain = ConversationChain(self._procedure, self._agent, plan, calls)
        # A course is stored only when it is complete, so that every step has the same personas.
        steps = []
        for current in (key, *continuations_of(key, self._study)):
            try:
                record = await chain.run_conversation(current) if current in plan.to_run else None
            except AgentError:
                calls.note_failure(current)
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
        self._saved = self.folder.read_sheets_to_resume(self._study)
        checksums = {line.key: checksum(line.text) for line in self.folder.read_reflections()}
        states = self.folder.read_trajectories() if self._agent.is_adapting else ()
        with_trajectory = {state.key for state in states}
        return {
            key: SheetRecord(sheet, checksums.get(key), key in with_trajectory)
            for key, sheet in self._saved.items()
        }

    def write_records(self, new: Mapping[SheetKey, SheetRecord]) -> None:
        self.folder.write_lines(new)  # before the sheets, because a stored sheet counts as done
        # A shard reads the file again, because other shards may have written to it.
        sheets = self._saved if self.options.shard == WHOLE else self.read_sheets()
        sheets |= {key: record.sheet for key, record in new.items()}
        self.folder.write_sheets(sheets, new.keys(), self._study)

    def conflicts_with(self, stored: RunManifest, asked: Iterable[ConversationKey]) -> list[str]:
        return stored.conflicts_with(self.manifest, map(SheetKey._make, asked))

    def usual_calls(
        self, pending: Collection[SheetKey], stored: Mapping[SheetKey, SheetRecord]
    ) -> dict[ConversationKey, int]:
        per_turn = self._agent.calls_per_turn
        calls_by_condition = {
            name: CONDITIONS[name].usual_calls(self._procedure, per_turn)
            for name in self.options.conditions_to_ask()
        }
        missing, incomplete = self._rebuild_candidates(pending, stored)
        replayed = _with_predecessors([*pending, *missing, *incomplete])
        replayed += self._profile_keys(replayed)
        calls: dict[ConversationKey, int] = dict.fromkeys(replayed, 0)
        calls.update((key, calls_by_condition[key.condition]) for key in pending)
        return calls

    def complete_plan(self, plan: SheetPlan, stored: RunManifest | None) -> SheetPlan:
        # A request's hash omits its token limit, so the logs' limits are checked here.
        conflicts = []
        for name, log in plan.logged.summaries.items():
            logged = replace(self._procedure, max_tokens=log.requested.get("max_tokens"))
            if logged.token_limits != self._procedure.token_limits:
                conflicts.append(f"the log {name} was made with another --max-tokens")
        self.folder.refuse_conflicts(conflicts)
        refuse_too_many_sheets(len(plan.stored.keys() | plan.pending), self._study)
        missing, incomplete = self._rebuild_candidates(plan.pending, plan.stored)
        to_rebuild = {key for key in incomplete if plan.logged.replies.get(key)}
        to_rebuild |= {key for key in missing if key in plan.logged.unrecorded}
        plan = replace(plan, to_rebuild=to_rebuild, manifest_is_stale=True)
        self._refuse_lost_profiles(plan)
        self._refuse_lost_reflections(plan)
        if stored is None:
            return plan

        if not self.manifest.name:  # a run keeps the name that its sweep gave it
            self.manifest = self.manifest.model_copy(update={"name": stored.name})
        if changes := scoring_changes(stored.study, self._study):
            warn(
                f"This study changes {'; '.join(changes)}. It replaces the study stored in"
                f" {self.folder.path}, so the run is now scored with these changes."
            )
        # Gaining the bundled placebo and courses is no reason to rewrite a finished, older run.
        unchanged = (stored.study.model_dump(), study_to_continue(stored.study).model_dump())
        is_stale = stored.name != self.manifest.name or self._study.model_dump() not in unchanged
        old, new = stored.study.personas, self._study.personas
        has_new_types = any(old[name].type != new[name].type for name in old.keys() & new.keys())
        return replace(plan, manifest_is_stale=is_stale, records_are_stale=has_new_types)

    def monitor(self, plan: SheetPlan, warn: Callable[[str], None]) -> Monitor[SheetRecord]:
        own_warn = None if route_of(self.options.model).is_simulation else warn
        return SheetMonitor(plan, own_warn, self._procedure, self.folder.path)

    def warnings(self, *, has_limits: bool, is_dry_run: bool = False) -> list[str]:
        warnings = self._agent.warnings(self._procedure.turns)
        if self.options.study is None and not self._study.is_equivalent_to(
            self.options.with_study(default_study()).loaded_study
        ):
            name = self._study.name
            warnings.append(f"No --study was given, so the folder's own study, {name}, is used.")
        if "shuffled" in self.options.conditions and self.options.ask != "joint":
            warnings.append(
                f"With --ask {self.options.ask}, each item is asked separately, so their order has"
                " no effect. The condition shuffled only repeats the baseline."
            )
        if self._agent.is_custom and has_limits:
            warnings.append(
                "Calls that your agent makes outside chat are not limited by --rpm, logged, or"
                " counted against --max-cost."
            )
        if self._agent.is_custom and is_dry_run:
            warnings.append("Your agent was not run. This estimate assumes one call per turn.")
        return warnings

    def simulation(self) -> Backend:
        return SimulatedBackend(self.options.model, self._procedure, self.options.seed)

    async def typical_completion(self, request: Request, seed: int) -> Completion:
        reply = self._dry_run_model.answer(request, seed)
        if reply is None:
            tokens = min(_TOKENS_PER_REFLECTION, request.max_tokens)
            reply = Reply("x" * CHARACTERS_PER_TOKEN * tokens)
        else:
            tokens = min(_TOKENS_PER_ANSWER * len(reply.text.splitlines()), request.max_tokens)
        return Completion(reply, output_tokens=tokens)

    def for_dry_run(self, plan: SheetPlan) -> tuple[Self, SheetPlan]:
        """Replaces a user's agent, which may call external services, with the default agent."""
        if not self._agent.is_custom:
            return self, plan
        options = self.options.model_copy(update={"agent": PROMPTED, "agent_options": {}})
        # The logs are of the user's agent, so the default agent cannot replay them.
        pending = _with_predecessors(plan.pending)
        fresh = replace(plan, stored={}, pending=pending, logged=LoggedCalls(), to_rebuild=set())
        return type(self)(options), fresh

    def dry_run_group(self, key: SheetKey, plan: SheetPlan) -> tuple[Hashable, int]:
        """Returns (group, persona prompt length). Unstarted ones group by event and condition."""
        chain = [key, *continuations_of(key, self._study)]
        if any(member in plan.stored or member in plan.logged.replies for member in chain):
            return key, 0
        to_count = tuple(bool(plan.usual_calls.get(member)) for member in chain)
        persona = self._study.personas[key.persona]
        finds_profile = key in self._profile_keys([key])
        return (key.event, key.condition, to_count, finds_profile), len(persona.system_prompt)

    @cached_property
    def _dry_run_model(self) -> SimulatedBackend:
        return SimulatedBackend("sim/noise", self._procedure, seed=0)

    def _rebuild_candidates(
        self, pending: Collection[SheetKey], stored: Mapping[SheetKey, SheetRecord]
    ) -> tuple[list[SheetKey], list[SheetKey]]:
        """Two lists of stored keys: no ratings, and no saved reflection or agent trajectory."""
        has_lost_reflections = not self.folder.reflections.exists()
        missing, incomplete = [], []
        for key in set(self._requested).difference(pending):
            record = stored[key]
            condition = CONDITIONS[key.condition]
            is_valid = bool(record.sheet.ratings)
            if not is_valid:
                missing.append(key)
            needs_reflection = condition.reflection_prompt and (is_valid or has_lost_reflections)
            needs_states = is_valid and self._agent.is_adapting and condition.turns(self._procedure)
            lacks_reflection = needs_reflection and record.reflection_checksum is None
            if lacks_reflection or (needs_states and not record.has_stored_trajectory):
                incomplete.append(key)
        return missing, incomplete

    def _profile_keys(self, keys: Iterable[SheetKey]) -> list[SheetKey]:
        """The conversations in which the model chooses a profile for the personas of `keys`."""
        personas = self._study.personas
        names = dict.fromkeys(key.persona for key in keys)
        return [profile_key(n) for n in names if self._agent.needs_to_find_profile(personas[n])]

    def _refuse_lost_profiles(self, plan: SheetPlan) -> None:
        """Raises if a pending sheet could start from another profile than the stored ones did."""
        started = {key.persona for key in plan.stored}
        for key in self._profile_keys(plan.pending):
            if key.persona in started and not plan.logged.replies.get(key):
                raise lost_profile(key.persona)

    def _refuse_lost_reflections(self, plan: SheetPlan) -> None:
        """Raises if a pending sheet must continue a stored conversation whose log is missing."""
        if not plan.stored or (self._agent.is_custom and not plan.provenance.total.calls):
            return  # an agent that has never called the model needs no logs
        pending = set(plan.pending)
        started = set(map(first_of, plan.stored))
        for key in set(_with_predecessors(plan.pending)) - plan.to_rebuild:
            if first_of(key) not in started:
                continue
            later = continuations_of(key, self._study)
            if not later or self._is_reflection_logged(key, plan):
                continue
            kept = [plan.stored[done] for done in {key, *later} - pending if done in plan.stored]
            if any(old.reflection_checksum is not None or old.sheet.ratings for old in kept):
                names = " and ".join(continuation.condition for continuation in later)
                cause = f"the conditions {names} continue from the reflection in main"
                if key.step:
                    cause = "each step of a life course continues from the earlier steps"
                raise InputError(
                    f"{cause}, but {self.folder.calls} lacks the log of those calls. Restore that"
                    " log, or run everything in a new --out folder"
                )

    def _is_reflection_logged(self, key: SheetKey, plan: SheetPlan) -> bool:
        completions = plan.logged.replies.get(key, {}).values()
        if key not in plan.stored:
            return bool(completions)
        stored = plan.stored[key].reflection_checksum
        if self._agent.is_custom and stored is not None:
            return bool(completions)  # a user's agent may have reworded the model's reply
        texts = [text for c in completions for text in (c.reply.text, *c.resent_replies)]
        return any(checksum(split_thinking(text)[1]) == stored for text in texts)


def _with_predecessors(keys: list[SheetKey]) -> list[SheetKey]:
    """The keys plus the keys of all conversations that they continue, without duplicates."""
    found: dict[SheetKey, None] = {}
    # In reverse for speed: the last step of a course adds all its other steps at once.
    for key in reversed(keys):
        if key not in found:
            found.update(dict.fromkeys(reversed(history_of(key))))
    return list(reversed(found))
