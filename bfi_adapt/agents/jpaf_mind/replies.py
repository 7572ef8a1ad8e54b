"""Reads the JSON that a mind's model returns. Each reader gives None rather than guess."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bfi_adapt.jpaf.functions import FUNCTIONS

_FUNCTION = re.compile(rf"\b(?:{'|'.join(FUNCTIONS)})\b", re.IGNORECASE)
_APPROVES = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Exchange:
    """One question, and the function that met it. `reply` is the model's whole text, if it was
    more than the answer."""

    question: str
    answer: str
    function: str
    scene: str = ""
    reply: str = ""


@dataclass(frozen=True)
class Verdict:
    """A weight that is left out takes the engine's default."""

    approves: bool
    weights: Mapping[str, float] = field(default_factory=dict)
    auxiliary: str | None = None


def read_exchange(text: str, *, scene: str, question: str) -> Exchange | None:
    fields = _object_in(text)
    function, answer = _function(fields.get("function")), fields.get("answer")
    if function and isinstance(answer, str) and answer.strip():
        # JSON can spell half a surrogate pair, which could not be sent back.
        answer = answer.encode(errors="replace").decode()
        return Exchange(question, answer.strip(), function, scene, text)
    return None


def read_verdict(text: str, *, roles: Iterable[str]) -> Verdict | None:
    """An approval must propose a weight for each of the `roles`."""
    fields = _object_in(text)
    approves = _APPROVES.get(str(fields.get("approve")).strip().lower())
    if not approves:
        return None if approves is None else Verdict(approves=False)
    try:
        weights = {role: float(str(fields.get(role))) for role in roles}
    except ValueError:
        return None
    if not all(map(math.isfinite, weights.values())):
        return None
    return Verdict(True, weights, _function(fields.get("auxiliary")))


def _object_in(text: str) -> dict[str, Any]:
    """The one JSON object of a reply, which may stand in a code fence or among remarks."""
    braced = text[text.find("{") : text.rfind("}") + 1]
    try:
        found = json.loads(braced, strict=False, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    return fields if len(fields) == len(pairs) else {}


def _function(value: object) -> str | None:
    """The function that a field names, as in "Ti" or "Thinking (Ti)", if it names just one."""
    names = _FUNCTION.findall(value) if isinstance(value, str) else []
    named = {name.capitalize() for name in names} & set(FUNCTIONS)
    return named.pop() if len(named) == 1 else None
