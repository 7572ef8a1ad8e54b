"""The options of a benchmark run, and the list of sheets that they select."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, field_validator
from pydantic_core import PydanticCustomError

from bfi_adapt.agents.agent import Factory
from bfi_adapt.agents.spec import BUILT_IN, MOST_TURNS, PROMPTED
from bfi_adapt.analysis.labels import FOLLOW_UP_TURNS
from bfi_adapt.benchmark.protocol import CONDITIONS, condition_named, conditions_for, steps_of
from bfi_adapt.errors import InputError, suggest
from bfi_adapt.inputs.fields import (
    LowerCase,
    Text,
    UserPath,
    convert_unquoted,
    matching,
    split_names,
    validation_error,
)
from bfi_adapt.models.importing import IMPORTABLE_NAME
from bfi_adapt.models.keys import load_env_file, without_secrets
from bfi_adapt.ratings.respondents import RESPONDENTS
from bfi_adapt.ratings.sheet import COURSE, MOST_RATINGS, MOST_SHEETS, SheetKey, most_sheets
from bfi_adapt.runs.options import ModelOptions, OptionRole, Suffix, safe_name
from bfi_adapt.study.persona_table import PersonaTable, read_persona_table
from bfi_adapt.study.prompts import Ask
from bfi_adapt.study.study import Study, default_study, known_types, load_study

_FolderName = Annotated[Text, matching(r"\w[\w.-]*", "a folder name of letters, digits, _ . and -")]

_MAX_SUFFIX_LENGTH = 60


@dataclass(frozen=True)
class Departure:
    """Describes how an option differs from the paper's protocol: one text, or one per value."""

    text: str | Mapping[str, str]

    def describe(self, value: Any) -> str:
        return self.text if isinstance(self.text, str) else self.text.get(value, str(value))


_ASK_DEPARTURES = {
    "item": "each item is asked by itself",
    "probability": "each rating comes from the model's odds of yes and no",
}


class RunOptions(ModelOptions):
    """The options of `bfi-adapt run`, from flags, keywords or a sweep file."""

    SIMULATIONS = RESPONDENTS

    study: Annotated[UserPath | None, OptionRole.MATERIAL] = None
    personas: Annotated[UserPath | None, OptionRole.MATERIAL] = None
    # Personas passed from Python as a DataFrame. They are used instead of reading `personas`.
    persona_table: Annotated[PersonaTable | None, OptionRole.MATERIAL] = Field(None, exclude=True)
    pilot: Annotated[bool, OptionRole.SCOPE] = False
    events: Annotated[tuple[str, ...] | None, OptionRole.SCOPE] = None
    conditions: Annotated[tuple[str, ...], OptionRole.SCOPE] = ()
    repeats: Annotated[int, OptionRole.SCOPE] = Field(1, ge=1, le=100)
    ask: Annotated[Ask, LowerCase, OptionRole.PROTOCOL, Suffix(), Departure(_ASK_DEPARTURES)] = (
        "joint"
    )
    agent: Annotated[Text, OptionRole.AGENT] = PROMPTED
    # An agent factory passed from Python. It is used instead of importing `agent`.
    factory: Annotated[Factory | None, OptionRole.AGENT] = Field(None, exclude=True)
    agent_options: Annotated[dict[str, JsonValue], OptionRole.AGENT] = Field(default_factory=dict)
    turns: Annotated[int, OptionRole.PROTOCOL, Suffix("turns{}"), Departure(FOLLOW_UP_TURNS)] = (
        Field(0, ge=0, le=MOST_TURNS)
    )
    retry_missing: Annotated[bool, OptionRole.SCOPE] = False
    # The run's name in a sweep file.
    name: Annotated[_FolderName | None, OptionRole.TRANSPORT] = None

    @cached_property
    def loaded_study(self) -> Study:
        """The study, with the personas of --personas if it is given."""
        return self._with_own_personas(self._named_study)

    @cached_property
    def _named_study(self) -> Study:
        return load_study(self.study, self._own_personas) if self.study else default_study()

    @cached_property
    def _own_personas(self) -> PersonaTable | None:
        if self.personas is None:
            return None
        return self.persona_table or read_persona_table(self.personas, known_types())

    def with_study(self, study: Study) -> Self:
        """A copy of the options that uses this already loaded study."""
        options = self.model_copy()
        vars(options)["loaded_study"] = self._with_own_personas(study)
        return options

    def _with_own_personas(self, study: Study) -> Study:
        if self.personas and self._own_personas:
            return study.with_personas(self._own_personas, self.personas)
        return study

    def check(self) -> None:
        if self.agent_options:
            if self.agent in BUILT_IN and not BUILT_IN[self.agent].validate_options:
                raise InputError(f"--agent-option: the {self.agent} agent takes no options")
            load_env_file()  # so that API keys from .env are detected in the options
        super().check()

    def sheets_to_ask(self) -> list[SheetKey]:
        """All sheets of the run, ordered by persona so that a stopped run has complete personas."""
        study = self.loaded_study
        events = self.events_to_ask()
        conditions = self.conditions_to_ask()
        # The keys of one persona's first repeat. The persona is filled in below.
        first = [SheetKey("", "", name) for name in conditions if CONDITIONS[name].before_events]
        for event in events:
            first += [SheetKey("", event, c) for c in conditions if CONDITIONS[c].after_events]
        if COURSE in conditions:
            for name in study.courses_within(events):
                first += [SheetKey("", name, COURSE, step=n) for n in steps_of(name, study)]
        # Only the conditions behind the headline figures are scored on later repeats.
        scored = ("baseline", "main", COURSE) if study.reference else ("baseline", "main")
        repeated = [key for key in first if key.condition in scored]
        # One balanced set of personas after another, so that a stopped run is still balanced.
        sets = [study.factors.pilot_ids()] if self.pilot else study.factors.balanced_sets()
        everyone = [name for names in sets for name in names]
        per_persona = len(first) + (self.repeats - 1) * len(repeated)
        refuse_too_many_sheets(len(everyone) * per_persona, study)

        # Shards split the whole study, so a persona stays in its shard when a pilot is extended.
        in_shard = set(self.shard.select(list(study.personas)))
        personas = [name for name in everyone if name in in_shard]
        keys = [key._replace(persona=name) for name in personas for key in first]
        for repeat in range(2, self.repeats + 1):
            for name in personas:
                keys += [key._replace(persona=name, repeat=repeat) for key in repeated]
        return keys

    def events_to_ask(self) -> list[str]:
        study = self.loaded_study
        for name in self.events or ():
            if not study.find_event(name):
                raise InputError(f"--events: unknown event {name!r}; {suggest(name, study.events)}")
        chosen = set(map(study.find_event, self.events or study.events))
        return [event for event in study.events if event in chosen]

    def conditions_to_ask(self) -> list[str]:
        """The baseline, the study's conditions and those of --conditions.

        Raises an error if the study lacks the texts for one of them.
        """
        study = self.loaded_study
        try:
            chosen = {"baseline", *_conditions_named(study.conditions), *self.conditions}
        except PydanticCustomError as error:
            raise InputError(f"the study {study.name}: conditions: {error}") from None
        conditions = conditions_for(study, chosen)
        for name in conditions:
            if (earlier := CONDITIONS[name].continues) and earlier not in chosen:
                raise InputError(
                    f"--conditions: {name} continues the conversations of {earlier}, which the"
                    f" study {study.name} does not run. Add {earlier} to --conditions"
                )
            for event in self.events_to_ask():
                CONDITIONS[name].requires(study, event)
        if COURSE in chosen:
            study.courses_within(self.events_to_ask())
        return conditions

    def _suffix(self, name: str) -> str:
        if name == "study" and not self._named_study.is_equivalent_to(default_study()):
            study_name = self._named_study.name
            return "edited" if study_name == default_study().name else study_name
        if name == "personas" and self.personas:
            return safe_name(self.personas.stem)[:_MAX_SUFFIX_LENGTH]
        if name == "agent" and self.agent != PROMPTED:
            shown = without_secrets(self.agent_options)
            options = (f"{key}-{value}" for key, value in sorted(shown.items()))
            return safe_name("-".join([self.agent, *options]))[:_MAX_SUFFIX_LENGTH]
        return super()._suffix(name)

    @field_validator("agent")
    @classmethod
    def _built_in_or_importable(cls, name: str) -> str:
        if name.lower() in BUILT_IN:
            return name.lower()
        if not re.fullmatch(IMPORTABLE_NAME, name):
            raise validation_error(
                f"expected {', '.join(BUILT_IN)} or module:attribute, as in my_agent:Diarist"
                f" for a class in ./my_agent.py; found {name!r}"
            )
        return name

    _typed_agent_options = field_validator("agent_options", mode="before")(convert_unquoted)

    _split_names = field_validator("events", "conditions", mode="before")(split_names)

    @field_validator("events")
    @classmethod
    def _not_empty(cls, events: tuple[str, ...]) -> tuple[str, ...]:
        if not events:
            raise validation_error("expected at least one event")
        return events

    @field_validator("conditions")
    @classmethod
    def _known_conditions(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return _conditions_named(names)


def _conditions_named(typed: Sequence[str]) -> tuple[str, ...]:
    """Validates the names, expands "all" to the paper's conditions, and drops the baseline."""
    optional = [name for name in CONDITIONS if name != "baseline"]
    chosen = list(map(condition_named, typed))
    for name in chosen:
        if name not in (*CONDITIONS, "all"):
            hint = suggest(name, [*optional, "all"])
            raise validation_error(f"unknown condition {name!r}; {hint}")
    if "all" in chosen:
        chosen += [name for name in optional if CONDITIONS[name].is_in_paper]
    return tuple(name for name in optional if name in chosen)


def refuse_too_many_sheets(n_sheets: int, study: Study) -> None:
    """Raises an error if a run with this many sheets would be too large to score."""
    n_ratings = n_sheets * study.inventory.size
    if n_sheets > most_sheets(study.inventory):
        raise InputError(
            f"this run would have {n_sheets:,} sheets and {n_ratings:,} ratings, but the limits"
            f" are {MOST_SHEETS:,} sheets and {MOST_RATINGS:,} ratings. Use fewer personas,"
            " --events, --conditions or --repeats, or split the personas over several runs"
        )
