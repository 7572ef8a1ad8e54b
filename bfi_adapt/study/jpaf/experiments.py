"""JPAF's two experiments as data: everything in them that can change an answer."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
from bfi_adapt.study.jpaf.names import EveryType
from bfi_adapt.study.jpaf.prompts import MindPrompts, load_mind_prompts
from bfi_adapt.study.prompts import Sampling
from bfi_adapt.study.yaml_file import read_yaml

# Who says which dimension an item is about, and so which description goes with it.
Routing = Literal["classifier", "key"]


class AlignPrompts(Section):
    baseline: Annotated[Text, template("persona", "type", "item")]
    jpaf: Annotated[Text, template("persona", "description", "item")]
    question: Annotated[Text, template("question", "a", "b")]
    reminder: Text
    classifier: Annotated[Text, template("question", "a", "b")]
    classifier_reminder: Text


class _Study(Section):
    """`personas` introduces the character of each type."""

    decoding: Sampling
    personas: Annotated[dict[str, Text], EveryType]

    def parts(self) -> dict[str, Any]:
        """What answers depend on, under the names that a user is told."""
        return {"the temperature": self.decoding.temperature, "the personas": self.personas}


class AlignStudy(_Study):
    routing: Routing
    prompts: AlignPrompts
    descriptions: Descriptions
    questionnaire: Questionnaire

    def parts(self) -> dict[str, Any]:
        return {
            **super().parts(),
            f"--routing {self.routing}": True,
            "the prompts": self.prompts,
            "the descriptions": self.descriptions,
            **{f"item {number}": item for number, item in self.questionnaire.items.items()},
        }


class EvolveStudy(_Study):
    prompts: MindPrompts
    scenarios: Scenarios

    def parts(self) -> dict[str, Any]:
        return {
            **super().parts(),
            "the prompts": self.prompts,
            **{f"the scenarios of {name}": each for name, each in self.scenarios.root.items()},
        }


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


def load_align_study(
    questionnaire: Path | None, descriptions: Path | None, routing: Routing
) -> AlignStudy:
    section = _experiments().align
    return AlignStudy(
        decoding=section.decoding,
        personas=_personas(),
        routing=routing,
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
