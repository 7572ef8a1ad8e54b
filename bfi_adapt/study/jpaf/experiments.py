"""JPAF's two experiments as data: everything in them that can change an answer."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from bfi_adapt.bundled import bundled
from bfi_adapt.study.fields import Section, Text, template
from bfi_adapt.study.jpaf.material import (
    Descriptions,
    Questionnaire,
    Scenarios,
    load_descriptions,
    load_questionnaire,
    load_scenarios,
)
from bfi_adapt.study.jpaf.names import EveryDimension, EveryType
from bfi_adapt.study.jpaf.prompts import MindPrompts, load_mind_prompts
from bfi_adapt.study.prompts import Sampling
from bfi_adapt.study.yaml_file import read_yaml

# Who says which dimension an item is about, and so which description goes with it.
Routing = Literal["classifier", "key"]

# Whether a choice is read from the text of a reply, or from the chances of Yes and No.
Ask = Literal["text", "probability"]


class AlignPrompts(Section):
    baseline: Annotated[Text, template("persona", "type", "item")]
    jpaf: Annotated[Text, template("persona", "description", "item")]
    question: Annotated[Text, template("question", "a", "b")]
    reminder: Text
    option_yes_no: Annotated[Text, template("question", "option")]
    classifier: Annotated[Text, template("question", "a", "b", "request")]
    contrasts: Annotated[Text, template("contrasts")]
    contrast_yes_no: Annotated[Text, template("contrast")]
    dimensions: Annotated[dict[str, Text], EveryDimension]
    classifier_reminder: Text


class JpafStudy(Section):
    """`personas` introduces the character of each type."""

    decoding: Sampling
    personas: Annotated[dict[str, Text], EveryType]

    def shared_parts(self) -> dict[str, object]:
        """What every answer depends on, under the names that a user is told."""
        return {"the temperature": self.decoding.temperature, "the personas": self.personas}

    @abstractmethod
    def own_parts(self) -> dict[str, object]:
        """What only some answers depend on."""


class AlignStudy(JpafStudy):
    prompts: AlignPrompts
    descriptions: Descriptions
    questionnaire: Questionnaire

    def shared_parts(self) -> dict[str, object]:
        texts = {"the prompts": self.prompts, "the descriptions": self.descriptions}
        return super().shared_parts() | texts

    def own_parts(self) -> dict[str, object]:
        return {f"item {number}": item for number, item in self.questionnaire.items.items()}


class EvolveStudy(JpafStudy):
    prompts: MindPrompts
    scenarios: Scenarios

    def shared_parts(self) -> dict[str, object]:
        return super().shared_parts() | {"the prompts": self.prompts.model_dump()}

    def own_parts(self) -> dict[str, object]:
        return {f"the scenarios of {name}": each for name, each in self.scenarios.root.items()}


class _EvolveSection(Section):
    decoding: Sampling


class _AlignSection(_EvolveSection):
    prompts: AlignPrompts


class _ExperimentsFile(Section):
    align: _AlignSection
    evolve: _EvolveSection


class _Character(Section):
    name: Text
    gender: Text
    age: int = Field(ge=1)


class _PersonasFile(Section):
    introduction: Annotated[Text, template("name", optional=("gender", "age"))]
    types: Annotated[dict[str, _Character], EveryType]


def load_align_study(questionnaire: Path | None, descriptions: Path | None) -> AlignStudy:
    section = _experiments().align
    return AlignStudy(
        decoding=section.decoding,
        personas=_personas(),
        prompts=section.prompts,
        descriptions=load_descriptions(descriptions),
        questionnaire=load_questionnaire(questionnaire),
    )


def load_evolve_study(scenarios: Path | None) -> EvolveStudy:
    return EvolveStudy(
        decoding=_experiments().evolve.decoding,
        personas=_personas(),
        prompts=load_mind_prompts(),
        scenarios=load_scenarios(scenarios),
    )


def _experiments() -> _ExperimentsFile:
    return read_yaml(bundled("configs/jpaf/experiments.yaml"), _ExperimentsFile)


def _personas() -> dict[str, str]:
    file = read_yaml(bundled("configs/jpaf/personas.yaml"), _PersonasFile)
    return {name: file.introduction.format(**dict(who)) for name, who in file.types.items()}
