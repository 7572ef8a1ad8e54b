"""The options of a run, and its `manifest.json`, which records those that change its answers."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from bfi_adapt.agents.agent import Factory
from bfi_adapt.agents.spec import BUILT_IN, MOST_TURNS, PROMPTED, AgentSpec
from bfi_adapt.analysis.labels import FOLLOW_UP_TURNS
from bfi_adapt.benchmark.checksums import Checksums
from bfi_adapt.benchmark.procedure import SCALE, TOKEN_LIMITS, Part, Procedure
from bfi_adapt.benchmark.protocol import CONDITIONS, condition_named, occasions_of
from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.keys import load_env_file, secret_within, without_secrets
from bfi_adapt.ratings.respondents import RESPONDENTS
from bfi_adapt.ratings.sheet import COURSE, MOST_RATINGS, MOST_SHEETS, SheetKey, most_sheets
from bfi_adapt.runs.folder import Manifest, ModelIdentity
from bfi_adapt.runs.options import ModelOptions, Role, Suffix, flag_of, safe_name
from bfi_adapt.runs.provenance import RESERVATION, Provenance
from bfi_adapt.study.fields import LowerCase, Text, UserPath, matching, mistake, with_types
from bfi_adapt.study.prompts import Ask
from bfi_adapt.study.study import Study, default_study, load_study
from bfi_adapt.upgrades import guessed_scope

_FolderName = Annotated[Text, matching(r"\w[\w.-]*", "a folder name of letters, digits, _ . and -")]

_LONGEST_SUFFIX = 60


@dataclass(frozen=True)
class Departure:
    """How a protocol option departs from the paper, in words: for any value, or for each."""

    words: str | Mapping[str, str]

    def of(self, value: Any) -> str:
        return self.words if isinstance(self.words, str) else self.words.get(value, str(value))


_WAYS_OF_ASKING = {
    "item": "each item is asked by itself",
    "probability": "each rating comes from the model's odds of yes and no",
}


class RunOptions(ModelOptions):
    """The options of `bfi-adapt run`, from flags, keywords or a sweep file."""

    SIMULATIONS = RESPONDENTS

    study: Annotated[UserPath | None, Role.MATERIAL] = None
    pilot: Annotated[bool, Role.SCOPE] = False
    events: Annotated[tuple[str, ...] | None, Role.SCOPE] = None
    conditions: Annotated[tuple[str, ...], Role.SCOPE] = ()
    repeats: Annotated[int, Role.SCOPE] = Field(1, ge=1, le=100)
    ask: Annotated[Ask, LowerCase, Role.PROTOCOL, Suffix(), Departure(_WAYS_OF_ASKING)] = "joint"
    agent: Annotated[Text, Role.AGENT] = PROMPTED
    # A factory that was passed from Python, in place of the one that `agent` names.
    factory: Annotated[Factory | None, Role.AGENT] = Field(None, exclude=True)
    agent_options: Annotated[dict[str, JsonValue], Role.AGENT] = Field(default_factory=dict)
    turns: Annotated[int, Role.PROTOCOL, Suffix("turns{}"), Departure(FOLLOW_UP_TURNS)] = Field(
        0, ge=0, le=MOST_TURNS
    )
    retry_missing: Annotated[bool, Role.SCOPE] = False
    # What a sweep file calls the run.
    name: Annotated[_FolderName | None, Role.TRANSPORT] = None

    @cached_property
    def loaded_study(self) -> Study:
        return load_study(self.study) if self.study else default_study()

    def with_study(self, study: Study) -> Self:
        """The same options, for a study that is already loaded."""
        options = self.model_copy()
        vars(options)["loaded_study"] = study
        return options

    def check(self) -> None:
        if self.agent_options and self.agent in (PROMPTED, "jpaf"):
            raise InputError(f"--agent-option: the {self.agent} agent takes no options")
        if self.agent_options:
            load_env_file()  # so that its keys are recognised in the options
        super().check()

    def sheets_to_ask(self) -> list[SheetKey]:
        """Every sheet of the run, persona by persona, so that a stopped run has whole units."""
        events, conditions = self.events_to_ask(), self.conditions_to_ask()
        occasions = [("", name) for name in conditions if CONDITIONS[name].before_events]
        occasions += [
            (e, name) for e in events for name in conditions if CONDITIONS[name].after_events
        ]
        if COURSE in conditions:
            study = self.loaded_study
            for name in study.courses_within(events):
                occasions += [(each, COURSE) for each in occasions_of(name, study)]
        # The checks are scored on the first repeat, so they are paid for only there.
        repeated = [(event, name) for event, name in occasions if CONDITIONS[name].is_always_asked]
        everyone = self._personas_in_order()
        per_persona = len(occasions) + (self.repeats - 1) * len(repeated)
        refuse_too_many_sheets(len(everyone) * per_persona, self.loaded_study)

        # Shards split the whole study, so a persona keeps its shard when a pilot grows.
        own = set(self.shard.select(list(self.loaded_study.personas)))
        personas = [name for name in everyone if name in own]
        keys = [SheetKey(persona, *each) for persona in personas for each in occasions]
        for repeat in range(2, self.repeats + 1):
            keys += [SheetKey(persona, *each, repeat) for persona in personas for each in repeated]
        return keys

    def events_to_ask(self) -> list[str]:
        study = self.loaded_study
        for name in self.events or ():
            if not study.find_event(name):
                raise InputError(f"--events: unknown event {name!r}; {suggest(name, study.events)}")
        chosen = set(map(study.find_event, self.events or study.events))
        return [event for event in study.events if event in chosen]

    def conditions_to_ask(self) -> list[str]:
        """The run's conditions. Refuses one for which the study has no material."""
        for name in self.conditions:
            for event in self.events_to_ask():
                CONDITIONS[name].requires(self.loaded_study, event)
        if COURSE in self.conditions:
            self.loaded_study.courses_within(self.events_to_ask())
        return [
            name for name, c in CONDITIONS.items() if c.is_always_asked or name in self.conditions
        ]

    def _personas_in_order(self) -> list[str]:
        """The run's personas, one balanced set after another, so that a stopped run is fair."""
        study = self.loaded_study
        sets = [study.factors.pilot_ids()] if self.pilot else study.factors.balanced_sets()
        return [name for each in sets for name in each]

    def _suffix(self, name: str) -> str:
        if name == "study" and not (study := self.loaded_study).is_like(default_study()):
            return "edited" if study.name == default_study().name else study.name
        if name == "agent" and self.agent != PROMPTED:
            shown = without_secrets(self.agent_options)
            options = (f"{key}-{value}" for key, value in sorted(shown.items()))
            return safe_name("-".join([self.agent, *options]))[:_LONGEST_SUFFIX]
        return super()._suffix(name)

    @field_validator("agent")
    @classmethod
    def _built_in_or_importable(cls, name: str) -> str:
        if name.lower() in BUILT_IN:
            return name.lower()
        if not re.fullmatch(r"[\w.]+(?<!\.py):[\w.<>]+", name):
            raise mistake(
                f"expected {', '.join(BUILT_IN)} or module:attribute, as in my_agent:Diarist"
                f" for a class in ./my_agent.py; found {name!r}"
            )
        return name

    @field_validator("agent_options", mode="before")
    @classmethod
    def _with_types(cls, options: Any) -> Any:
        return with_types(options)

    @field_validator("events", "conditions", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        return re.findall(r"[^\s,;]+", names) if isinstance(names, str) else names

    @field_validator("events")
    @classmethod
    def _not_empty(cls, events: tuple[str, ...]) -> tuple[str, ...]:
        if not events:
            raise mistake("expected at least one event")
        return events

    @field_validator("conditions")
    @classmethod
    def _in_the_table(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        """Naming a condition that is always asked adds nothing."""
        checks = [name for name, condition in CONDITIONS.items() if not condition.is_always_asked]
        chosen = list(map(condition_named, names))
        for name in chosen:
            if name not in (*CONDITIONS, "all"):
                raise mistake(f"unknown condition {name!r}; {suggest(name, [*checks, 'all'])}")
        if "all" in chosen:
            chosen += [name for name in checks if CONDITIONS[name].is_the_papers]
        return tuple(name for name in checks if name in chosen)


def refuse_too_many_sheets(n_sheets: int, study: Study) -> None:
    """Refuses, before any call, a run that would be too large to score."""
    n_ratings = n_sheets * study.inventory.size
    if n_sheets > most_sheets(study.inventory):
        raise InputError(
            f"this run would hold {n_sheets:,} sheets with {n_ratings:,} ratings, and the limits"
            f" are {MOST_SHEETS:,} and {MOST_RATINGS:,}. Use fewer personas, --events, --conditions"
            " or --repeats, or split the personas over several runs"
        )


def sheets_asked_for(
    study: Study, provenance: Provenance, stored: Collection[SheetKey]
) -> set[SheetKey]:
    """Every sheet that any command has asked of a run, in any shard.

    An older log does not record its command's scope, which is then judged by the `stored` sheets.
    """
    logs = [log for name, log in provenance.logs.items() if not name.endswith(RESERVATION)]
    scopes = {json.dumps(log.requested.get("scope")) for log in logs}
    asked = {key for scope in scopes - {"null"} for key in _sheets_of(json.loads(scope), study)}
    if (older := {*stored} - asked) or not asked:
        guess = guessed_scope(older, study.factors.pilot_ids(), study.events)
        asked.update(_sheets_of(guess, study))
    return asked


def _sheets_of(scope: dict[str, Any], study: Study) -> list[SheetKey]:
    try:
        return RunOptions.model_construct(**scope).with_study(study).sheets_to_ask()
    except InputError:  # the study has since lost what that command named
        return []


class AgentIdentity(BaseModel):
    """Who plays the personas: the options whose role is `AGENT`, as they are stored."""

    model_config = ConfigDict(frozen=True)

    name: str
    options: dict[str, JsonValue]

    @classmethod
    def of(cls, agent: str, agent_options: dict[str, JsonValue]) -> Self:
        return cls(name=agent, options=agent_options)


class RunManifest(Manifest):
    """The benchmark's `manifest.json`, with a field for each option whose role is `PROTOCOL`."""

    kind: Literal["bfi"]
    name: str | None
    agent: AgentIdentity
    turns: int
    ask: Ask
    max_tokens: int | None
    study: Study
    checksums: Checksums | None

    @classmethod
    def of(cls, options: RunOptions) -> Self:
        model = ModelIdentity.of(options)
        return cls(
            kind="bfi",
            model=model,
            model_id=None,
            code={},
            deviations=model.deviations,
            name=options.name,
            agent=AgentIdentity.of(**options.values(Role.AGENT)),
            study=options.loaded_study,
            checksums=None,
            **options.values(Role.TOKEN_LIMIT),
            **options.values(Role.PROTOCOL),
        )

    @property
    def protocol_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RunOptions.defaults(Role.PROTOCOL)}

    @cached_property
    def procedure(self) -> Procedure:
        return Procedure(self.study, max_tokens=self.max_tokens, **self.protocol_options)

    @cached_property
    def agent_spec(self) -> AgentSpec:
        agent, words = self.agent, self.procedure.answer_words
        return AgentSpec(agent.name, agent.options, self.study.agents, words, self.model.seed)

    def kept_from(self, stored: Self) -> dict[str, Any]:
        return {"checksums": stored.checksums}

    def has_uncounted_cost(self, provenance: Provenance) -> bool:
        """Whether the answers came from a user's agent that never called the run's model."""
        return self.agent_spec.is_users_own and not provenance.total.calls

    def refuse_keys(self, stored: Self | None) -> None:
        super().refuse_keys(stored)
        name = secret_within(self.agent.options)
        if name and not (stored and stored.agent == self.agent):
            raise InputError(
                f"--agent-option: {name} would be stored with the run; read a key from the"
                " environment"
            )

    def conflicts_with(self, new: Self, asked: Iterable[SheetKey]) -> list[str]:
        """Why `new` cannot continue this run, which has held the `asked` conversations."""
        conflicts = self.model.conflicts_with(new.model)
        if new.model.name != self.model.name:
            return conflicts
        for name, value in self.protocol_options.items():
            if getattr(new, name) != value:
                return [f"it was run with {flag_of(name)} {value}"]
        if new.agent.name != self.agent.name:
            return [f"it was run with --agent {self.agent.name}"]
        if new.agent.options != self.agent.options:
            shown = json.dumps(without_secrets(self.agent.options))
            return [f"it was run with --agent-option set to {shown}"]

        used = {("", "", "")}
        for persona, event, condition, _ in asked:
            for each in ("", condition):
                used |= {(each, "", ""), (each, persona, ""), (each, "", event)}
        new_parts = new._parts()
        for (condition, part), old in self._parts().items():
            content = new_parts.get((condition, part))
            if (condition, part.persona, part.event) not in used or content == old:
                continue
            if part == TOKEN_LIMITS:
                limits = f"--max-tokens {self.max_tokens}" if self.max_tokens else "no --max-tokens"
                conflicts.append(f"it was run with other token limits ({limits})")
            else:
                conflicts.append(
                    f"the study {'lacks' if content is None else 'changes'} {part.name}"
                )
        return conflicts

    def _parts(self) -> dict[tuple[str, Part], Any]:
        """All that answers depend on, each with the one condition that uses it, or else with ""."""
        procedure, agent = self.procedure, self.agent_spec
        common = procedure.shared_parts() | procedure.own_parts()
        parts = {("", part): content for part, content in common.items()}
        for name, condition in CONDITIONS.items():
            parts |= {(name, part): each for part, each in condition.material(procedure).items()}
        parts["", SCALE] = self.study.inventory.highest
        if agent.is_users_own:
            for name, persona in self.study.personas.items():
                parts["", Part("type", persona=name)] = persona.type  # it is given to the agent
        if agent.is_adapting:
            prompts = [
                agent.agents.choosing.model_dump(),
                agent.material.model_dump(exclude={"start"}),
            ]
            parts["", Part("agent_prompts")] = prompts
            for name, persona in self.study.personas.items():
                start = agent.material.start.get(persona.type)
                parts["", Part("agent_start", persona=name)] = start
        return parts
