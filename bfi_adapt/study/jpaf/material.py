"""The questionnaire, descriptions and scenarios of JPAF's experiments, in its authors' formats."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, RootModel, model_validator

from bfi_adapt.bundled import bundled
from bfi_adapt.study.fields import Section, Text, UpperCase, mistake
from bfi_adapt.study.jpaf.file import read_json_or_yaml
from bfi_adapt.study.jpaf.names import DIMENSIONS, EveryFunction, EveryType, SomeFunctions

MOST_ITEMS = 500
MOST_QUESTIONS_IN_A_SET = 200

_Trimmed = BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)


def _not_empty(entries: tuple[Any, ...]) -> tuple[Any, ...]:
    if not entries:
        raise mistake("expected at least one entry")
    return entries


class Option(Section):
    type: Annotated[Literal["A", "B"], UpperCase, _Trimmed]
    answer: Text
    score: Annotated[Literal["E", "I", "S", "N", "T", "F", "J", "P"], UpperCase, _Trimmed]


def _two_poles(options: tuple[Option, ...]) -> tuple[Option, ...]:
    if sorted(option.type for option in options) != ["A", "B"]:
        raise mistake("expected two options, of type A and B")
    first, second = sorted(options, key=lambda option: option.type)
    if not any(first.score + second.score in (name, name[::-1]) for name in DIMENSIONS):
        raise mistake(
            f"expected the scores to be the two poles of one of {', '.join(DIMENSIONS)};"
            f" found {first.score} and {second.score}"
        )
    return first, second


class Item(Section):
    no: int = Field(ge=1)
    question: Text
    answeroptions: Annotated[tuple[Option, ...], AfterValidator(_two_poles)]

    @property
    def dimension(self) -> str:
        return next(name for name in DIMENSIONS if self.answeroptions[0].score in name)

    @property
    def texts(self) -> dict[str, str]:
        """What a model may see of the item."""
        first, second = self.answeroptions
        return {"question": self.question, "a": first.answer, "b": second.answer}

    @property
    def poles(self) -> dict[str, str]:
        """The key: what choosing A, or B, counts for."""
        return {option.type: option.score for option in self.answeroptions}


class Questionnaire(RootModel[Annotated[tuple[Item, ...], AfterValidator(_not_empty)]]):
    @model_validator(mode="after")
    def _numbered_once_each(self) -> Self:
        if len(self.root) > MOST_ITEMS:
            raise mistake(f"{len(self.root):,} items are over the limit of {MOST_ITEMS}")
        numbers = [item.no for item in self.root]
        for position, number in enumerate(numbers):
            if (first := numbers.index(number)) != position:
                raise mistake(f"entries {first + 1} and {position + 1} both have no {number}")
        return self

    @cached_property
    def items(self) -> dict[int, Item]:
        return {item.no: item for item in sorted(self.root, key=lambda item: item.no)}


class _Forms(Section):
    high: Text
    mid: Text


class _Pair(Section):
    balance: Text


class Descriptions(Section):
    """Each function as the dominant (`high`) and as the auxiliary (`mid`), and each type's pair."""

    function: Annotated[dict[str, _Forms], EveryFunction]
    mbti: Annotated[dict[str, _Pair], EveryType]


class Scene(Section):
    scene: Text
    problems: Annotated[tuple[Text, ...], AfterValidator(_not_empty)]


def _within_the_limit(scenes: tuple[Scene, ...]) -> tuple[Scene, ...]:
    if (count := sum(len(scene.problems) for scene in scenes)) > MOST_QUESTIONS_IN_A_SET:
        raise mistake(f"{count:,} questions are over the limit of {MOST_QUESTIONS_IN_A_SET}")
    return _not_empty(scenes)


_ScenarioSet = Annotated[tuple[Scene, ...], AfterValidator(_within_the_limit)]


class Scenarios(RootModel[Annotated[dict[str, _ScenarioSet], SomeFunctions]]):
    def questions(self, function: str) -> list[tuple[str, str]]:
        """Each question of a set, in order, after its scene."""
        scenes = self.root[function]
        return [(scene.scene, question) for scene in scenes for question in scene.problems]


def load_questionnaire(path: Path | None = None) -> Questionnaire:
    return read_json_or_yaml(path or bundled("configs/jpaf/questionnaire.yaml"), Questionnaire)


def load_descriptions(path: Path | None = None) -> Descriptions:
    return read_json_or_yaml(path or bundled("configs/jpaf/descriptions.yaml"), Descriptions)


def load_scenarios(path: Path | None = None) -> Scenarios:
    return read_json_or_yaml(path or bundled("configs/jpaf/scenarios.yaml"), Scenarios)
