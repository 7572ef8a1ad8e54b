"""The `Study` model, and the functions that find, load and copy study files."""

import re
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticKnownError

from bfi_adapt.errors import InputError, spelling_in, suggest, warn
from bfi_adapt.files import bundled, write_new_files
from bfi_adapt.inputs.fields import (
    LowerCase,
    Name,
    Section,
    Text,
    placeholders_in,
    split_names,
    validation_error,
)
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.inputs.yaml_file import YamlFile, read_yaml
from bfi_adapt.study.agents import Agents
from bfi_adapt.study.events import Courses, CoursesFile, Events, EventsFile, Wording
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.persona_table import PersonaTable, read_persona_table, reject_empty_cells
from bfi_adapt.study.personas import Factors, Persona, PersonaType
from bfi_adapt.study.prompts import Decoding, Prompts, with_sizes
from bfi_adapt.study.reference import HumanChange, Reference, read_reference
from bfi_adapt.study.stated_sizes import stated_size_errors
from bfi_adapt.study.trait_matching import match_events, match_types, with_traits
from bfi_adapt.study.traits import TRAIT_NAMES
from bfi_adapt.study.validation import Validation

DEFAULT_STUDY = bundled("configs/study.yaml")
BUNDLED_STUDIES = ("ipip50", "mini-ipip", "recovery", "tipi")

_THRESHOLD_ON_THE_BFI = 0.1
_DEFAULT_CONDITIONS = ("main",)
# The keys of a study file that name another file.
_PARTS = (
    "personas", "events", "courses", "inventory", "prompts", "validation", "agents", "reference"
)  # fmt: skip


class Study(Section):
    """Everything that a run asks the model, and how the answers are scored.

    A trait counts as moved if its score changes by more than `threshold`. `conditions` are run
    after the baseline. `control` names the course with no event. `reference` is people's curves.
    """

    name: Name
    factors: Factors | PersonaTable
    events: Events
    inventory: Inventory
    prompts: Prompts
    decoding: Decoding
    threshold: float = Field(ge=0)
    validation: Validation | None = None
    agents: Agents | None = None
    courses: Courses = Field(default_factory=dict)
    conditions: tuple[Text, ...] = _DEFAULT_CONDITIONS
    control: Name | None = None
    reference: Reference | None = None
    # An unknown event in a course is reported only when a run requests courses.
    _error_in_courses: str = ""

    @model_validator(mode="after")
    def _personas_fill_the_prompt(self) -> Self:
        if unknown := _unknown_placeholders(self.prompts.system, self.factors.columns):
            raise validation_error(f"the personas have no {unknown[0]} for the system prompt")
        return self

    @field_validator("threshold")
    @classmethod
    def _within_the_scale(cls, threshold: float, known: ValidationInfo) -> float:
        inventory = known.data.get("inventory")
        if inventory and threshold >= inventory.span:
            raise PydanticKnownError("less_than", {"lt": inventory.span})
        return threshold

    @cached_property
    def personas(self) -> dict[str, Persona]:
        return self.factors.personas(self.prompts.system)

    @cached_property
    def form_orders(self) -> dict[str, str]:
        return self.factors.form_orders()

    @property
    def curves(self) -> dict[str, tuple[HumanChange, ...]]:
        """People's curve for each course that has one."""
        return self.reference.curves if self.reference else {}

    @property
    def required_validation(self) -> Validation:
        if self.validation is None:
            raise InputError("--conditions: delayed and decisions need the study's validation file")
        return self.validation

    @property
    def placebo(self) -> Wording:
        if self.validation is None or self.validation.placebo is None:
            raise InputError(
                "--conditions: the study has no placebo. Add the key placebo, with a notification"
                " and a reflection, to its validation file"
            )
        return self.validation.placebo

    def with_personas(self, table: PersonaTable, source: Path) -> "Study":
        """A copy of the study with other personas, which were read from `source`.

        If they lack a column that the system prompt uses, the prompt is their description alone.
        """
        prompts = _prompts_for(table, self.prompts)
        reject_empty_cells(source, table, prompts.system)
        table = _with_known_traits(table, self.inventory)
        fields = {name: getattr(self, name) for name in Study.model_fields}
        study = Study(**fields | {"factors": table, "prompts": prompts})
        study.defer_error_in_courses(self._error_in_courses)
        return study

    def defer_error_in_courses(self, message: str) -> None:
        """Keeps an error in the courses file until courses are requested."""
        self._error_in_courses = message

    def courses_within(self, events: Collection[str]) -> list[str]:
        """The courses that use only these events, and the control. Raises if there are none."""
        if self._error_in_courses:
            raise InputError(self._error_in_courses)
        if not self.courses:
            raise InputError(
                "--conditions: the study has no life courses. Add the key courses to its study"
                " file, with the path of a file such as the courses.yaml that init writes"
            )
        needs = {
            name: {self.find_event(step.event) for step in steps if step.event}
            for name, steps in self.courses.items()
            if name != self.control
        }
        if chosen := {name for name in needs if needs[name] <= {*events}}:
            return [name for name in self.courses if name in chosen or name == self.control]
        name = min(needs, key=lambda name: len(needs[name]))
        raise InputError(
            f"--events: no life course has only these events. For example, the course {name} needs"
            f" {', '.join(sorted(map(str, needs[name])))}"
        )

    def step_prompt(self, course: str, number: int) -> str:
        """The prompt for one step of a course. Steps are numbered from 1."""
        step = self.courses[course][number - 1]
        return step.later or self.events[str(self.find_event(step.event or ""))].prompt

    def is_equivalent_to(self, other: "Study") -> bool:
        """Whether two studies match, placebo and courses aside, once {n_items} etc. are filled in.

        A study file that lacks these optional parts thus gets the same run folder as one with them.
        """
        ignored: Any = {"courses": True, "validation": {"placebo"}}
        own_json = with_sizes(self.model_dump_json(exclude=ignored), self.inventory)
        return own_json == with_sizes(other.model_dump_json(exclude=ignored), other.inventory)

    def paraphrase_of(self, event: str) -> Wording:
        if paraphrase := self.events[event].paraphrase:
            return paraphrase
        raise InputError(f"--conditions: the event {event} has no paraphrase; add one to its file")

    def find_event(self, name: str) -> str | None:
        """Looks up an event name, ignoring case. Returns the study's spelling of it, or None."""
        return spelling_in(self.events, name)


class _StudyFile(Section):
    name: Name
    personas: Text
    events: Text
    inventory: Text
    prompts: Text
    validation: Text | None = None
    agents: Text | None = None
    courses: Text | None = None
    conditions: tuple[Annotated[Text, LowerCase], ...] = Field(_DEFAULT_CONDITIONS, min_length=1)
    control: Text | None = None
    reference: Text | None = None
    decoding: Decoding
    threshold: float | None = Field(None, ge=0)

    _split_conditions = field_validator("conditions", mode="before")(split_names)


def find_study(given: Path, relative_to: Path = Path()) -> Path:
    """Resolves a file, a folder with a study.yaml, or a bundled study's name to a study file."""
    path = relative_to / expand_user(given)
    if path.is_dir():
        path /= DEFAULT_STUDY.name
    if path.exists():
        return path
    for name in BUNDLED_STUDIES:
        if re.sub(r"[-_ ]", "", str(given).lower()) == name.replace("-", ""):
            return bundled(f"configs/studies/{name}.yaml")
    is_bare_name = not given.suffix and not given.parent.parts and path.parent == relative_to
    if is_bare_name:
        raise InputError(
            f"--study: there is no file or folder {given}; {suggest(str(given), BUNDLED_STUDIES)}"
        )
    return path


def load_study(
    given: Path | None = None,
    own_personas: PersonaTable | None = None,
    *,
    for_scoring: bool = False,
) -> Study:
    """Loads a study by path or bundled name. The default is the paper's study.

    `own_personas` replace the study's personas only if those cannot fill in its system prompt.
    Scoring sends no prompts, so with `for_scoring` they need not fit the personas or the inventory.
    """
    path = find_study(given) if given else DEFAULT_STUDY
    study_yaml = YamlFile(path, _StudyFile)
    file = study_yaml.content

    def part(key: str) -> Path:
        named: Path = path.parent / expand_user(getattr(file, key))
        if not named.is_file():
            raise InputError(f"{path}: {key}: expected a file at {named}")
        return named

    inventory = _read_inventory(part("inventory"))
    factors = _read_personas(part("personas"), inventory)
    events = _read_events(part("events"), inventory)
    prompts_yaml = YamlFile(part("prompts"), Prompts)
    prompts = prompts_yaml.content
    if for_scoring:
        prompts = _prompts_for(factors, prompts)
    else:
        if own_personas and _unknown_placeholders(prompts.system, factors.columns):
            factors = _with_known_traits(own_personas, inventory)
        elif isinstance(factors, PersonaTable):
            reject_empty_cells(part("personas"), factors, prompts.system)
        _check_prompts(prompts_yaml, factors, inventory)
    threshold = file.threshold
    if threshold is None:
        threshold = round(_THRESHOLD_ON_THE_BFI * inventory.bfi_point, 10)
    elif threshold >= inventory.span:
        problem = f"expected less than {inventory.span}; found {threshold:g}"
        raise InputError(study_yaml.describe_error(problem, "threshold"))
    courses_yaml = YamlFile(part("courses"), CoursesFile) if file.courses else None
    courses = courses_yaml.content.courses if courses_yaml else {}
    control = _find_control(study_yaml, courses)
    reference = None
    if file.reference:
        if control is None:
            problem = "it needs the key control, with the name of the course without an event"
            raise InputError(study_yaml.describe_error(problem, "reference"))
        reference = read_reference(part("reference"), courses, control, inventory.traits)
    study = Study(
        name=file.name,
        factors=factors,
        events=events,
        inventory=inventory,
        prompts=prompts,
        decoding=file.decoding,
        threshold=threshold,
        validation=read_yaml(part("validation"), Validation) if file.validation else None,
        agents=read_yaml(part("agents"), Agents) if file.agents else None,
        courses=courses,
        conditions=file.conditions,
        control=control,
        reference=reference,
    )
    if courses_yaml:
        study.defer_error_in_courses(_describe_unknown_events(courses_yaml, study))
    return study


def _find_control(file: YamlFile[_StudyFile], courses: Courses) -> str | None:
    """The name of the control course, spelled as in the courses file."""
    typed = file.content.control
    if typed is None:
        return None
    control = spelling_in(courses, typed)
    if control is None:
        hint = suggest(typed, courses) if courses else "add the key courses"
        problem = f"the study has no course {typed!r}; {hint}"
    elif len(courses) == 1:
        problem = "the study has no other course to compare with it"
    else:
        return control
    raise InputError(file.describe_error(problem, "control"))


def _describe_unknown_events(file: YamlFile[CoursesFile], study: Study) -> str:
    """An error line for each of the first ten course steps with an unknown event, or ""."""
    lines: list[str] = []
    for name, steps in file.content.courses.items():
        for index, step in enumerate(steps):
            if len(lines) < 10 and step.event and not study.find_event(step.event):
                hint = suggest(step.event, study.events)
                problem = f"the study has no event {step.event!r}; {hint}"
                lines.append(file.describe_error(problem, "courses", name, index))
    return "\n".join(lines)


def _read_inventory(path: Path) -> Inventory:
    inventory = read_yaml(path, Inventory)
    if not inventory.is_big_five and {*map(str.upper, inventory.traits)} == TRAIT_NAMES.keys():
        warn(
            f"{path}: the traits have the Big Five's letters but other names, so the bundled priors"
            " and types do not apply to them. If they are the Big Five, remove the key traits."
        )
    return inventory


def _read_events(path: Path, inventory: Inventory) -> Events:
    file = YamlFile(path, EventsFile)
    return match_events(
        file.content.events, inventory, lambda: default_study().events, file.describe_error
    )


def _read_personas(path: Path, inventory: Inventory) -> Factors | PersonaTable:
    if path.suffix.lower() in (".csv", ".tsv"):
        return _with_known_traits(read_persona_table(path, known_types()), inventory)
    file = YamlFile(path, Factors)
    types = match_types(file.content.types, inventory, known_types, file.describe_error)
    return file.content.model_copy(update={"types": types})


def _with_known_traits(table: PersonaTable, inventory: Inventory) -> PersonaTable:
    """The table, whose types are the paper's, without the traits that the inventory lacks."""
    return table.model_copy(update={"types": with_traits(table.types, inventory.big_five_ids)})


def _check_prompts(
    file: YamlFile[Prompts], personas: Factors | PersonaTable, inventory: Inventory
) -> None:
    prompts = file.content
    if unknown := _unknown_placeholders(prompts.system, personas.columns):
        known = "".join(f"{{{name}}}, " for name in personas.columns)
        problem = f"unknown placeholder {{{unknown[0]}}}; with these personas, use {known}"
        raise InputError(file.describe_error(problem + "and {{ }} for plain braces", "system"))
    if "description" not in map(str.lower, placeholders_in(prompts.system)):
        raise InputError(file.describe_error("expected the placeholder {description}", "system"))
    if inventory.size > 1 and "number" not in placeholders_in(prompts.statement):
        problem = "expected the placeholder {number}, because the inventory has several items"
        raise InputError(file.describe_error(problem, "statement"))
    if errors := list(stated_size_errors(prompts, inventory)):
        lines = (file.describe_error(error, *key.split(".")) for key, error in errors)
        raise InputError("\n".join(lines))


def _prompts_for(personas: Factors | PersonaTable, prompts: Prompts) -> Prompts:
    """The prompts, with only the description as system prompt if the personas lack its columns."""
    if _unknown_placeholders(prompts.system, personas.columns):
        return prompts.model_copy(update={"system": "{description}"})
    return prompts


def _unknown_placeholders(system: str, columns: Collection[str]) -> list[str]:
    return [name for name in placeholders_in(system) if name.lower() not in columns]


@cache
def default_study() -> Study:
    return load_study()


def known_types() -> dict[str, PersonaType]:
    """The persona types that a table of personas may name: the paper's P1 to P10."""
    return default_study().factors.types


def copy_study(folder: Path, source: str | None = None) -> Path:
    """Writes an editable copy of a bundled study, and returns the path of its study file."""
    original = bundled(f"configs/studies/{source}.yaml") if source else DEFAULT_STUDY
    file = read_yaml(original, _StudyFile)
    name = re.sub(r"[\W_]+", "-", folder.resolve().name).strip("-")
    if name in ("", default_study().name, *BUNDLED_STUDIES):
        name = "my-study"  # a different name gives the copy's runs their own folders
    study_text = original.read_text("utf-8").replace(f"name: {file.name}", f"name: {name}")
    texts = {}
    for key in _PARTS:
        part = getattr(file, key)
        if part is None:
            continue
        file_name = "prompts.yaml" if key == "prompts" else Path(part).name
        study_text = study_text.replace(f"{key}: {part}", f"{key}: {file_name}")
        texts[file_name] = (original.parent / part).read_text("utf-8")
    write_new_files(folder, texts | {DEFAULT_STUDY.name: study_text})
    return folder / DEFAULT_STUDY.name
