"""How the built-in agents play a persona: their starting states, appraisals and prompts."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from bfi_adapt.errors import suggest
from bfi_adapt.study.fields import Name, Section, Text, UpperCase, matching, mistake, template
from bfi_adapt.study.jpaf.names import EveryFunction

_Type = Annotated[Text, UpperCase, matching(r"[EI][SN][TF][JP]", "a type such as INTP")]
_Weight = Annotated[float, Field(gt=0, lt=1)]


class Choosing(Section):
    instruction: Text
    reminder: Text
    yes_or_no: Annotated[Text, template("question")]


class Question(Section):
    which: Annotated[Text, template()]
    whether: Annotated[Text, template("option")]


class QuestionOnFunction(Question):
    which: Annotated[Text, template(optional=("function",))]
    whether: Annotated[Text, template("option", optional=("function",))]


class JpafMaterial(Section):
    start: dict[Name, _Type]
    prompt: Annotated[Text, template("dominant", "auxiliary")]
    functions: Annotated[dict[str, Text], EveryFunction]
    function: Question
    approval: QuestionOnFunction
    approve: Text
    reject: Text
    auxiliary: QuestionOnFunction


class DriftMaterial(Section):
    terms: dict[Name, Text] = Field(min_length=2)
    start: dict[Name, Name]
    start_weight: _Weight
    prompts: dict[_Weight, Annotated[Text, template("term")]] = Field(min_length=1)
    term: Question
    valence: Question
    positive: Text
    negative: Text

    @model_validator(mode="after")
    def _starts_are_terms(self) -> Self:
        for term in self.start.values():
            if term not in self.terms:
                raise mistake(f"unknown term {term}; {suggest(term, self.terms)}", key="start")
        return self


class Agents(Section):
    choosing: Choosing
    jpaf: JpafMaterial
    drift: DriftMaterial
