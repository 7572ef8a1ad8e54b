"""What a model is told when it plays a JPAF personality."""

from functools import cache
from typing import Annotated

from bfi_adapt.bundled import bundled
from bfi_adapt.study.fields import Section, Text, template
from bfi_adapt.study.jpaf.names import EveryFunction
from bfi_adapt.study.yaml_file import read_yaml

_PAIR = ("dominant", "auxiliary")
_MIND = (*_PAIR, "others", "functions", "codes")
_Change = Annotated[Text, template("function", optional=(*_PAIR, "candidates"))]


class AnswerPrompts(Section):
    system: Annotated[Text, template("persona", "scene", optional=_MIND)]
    question: Annotated[Text, template("question", optional=_MIND)]
    remembered: Annotated[Text, template("scene", "question")]


class Changes(Section):
    role_swap: _Change
    dominant_replacement: _Change
    auxiliary_replacement: _Change
    reorganization: _Change


class ReflectionPrompts(Section):
    question: Annotated[
        Text, template("persona", "weights", "transcript", "change", optional=(*_PAIR, "function"))
    ]
    weight_line: Annotated[Text, template("function", "base", "boosted", optional=("meaning",))]
    transcript_entry: Annotated[Text, template("situation", "function", "answer")]
    changes: Changes
    format: Annotated[Text, template("fields")]
    weight_field: Annotated[Text, template("role", optional=("function", "least", "most"))]
    auxiliary_field: Annotated[Text, template("candidates")]
    either: Annotated[Text, template("first", "second")]


class YesNoPrompts(Section):
    function: Annotated[Text, template("question", optional=("function", "meaning"))]
    approval: Annotated[Text, template("question")]
    auxiliary: Annotated[Text, template("question", optional=("function", "meaning"))]


class MindPrompts(Section):
    functions: Annotated[dict[str, Text], EveryFunction]
    answer: AnswerPrompts
    reflection: ReflectionPrompts
    yes_no: YesNoPrompts
    reminder: Text


@cache
def load_mind_prompts() -> MindPrompts:
    return read_yaml(bundled("configs/jpaf/mind.yaml"), MindPrompts)
