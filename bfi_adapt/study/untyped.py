"""Values of no declared type, such as a provider's parameters, from a file or a flag."""

import json
import re
from contextlib import suppress
from typing import Any

from bfi_adapt.study.fields import mistake


class Unquoted(str):
    """Text that may stand for a number, true, false or null."""


def with_types(value: Any) -> Any:
    if isinstance(value, dict):
        for key, inner in value.items():
            _refuse_if_ambiguous(key, inner)
        return {str(key): with_types(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_types(inner) for inner in value]
    if isinstance(value, Unquoted):
        with suppress(ValueError):
            return json.loads(re.sub(r"^(-?)\.", r"\g<1>0.", value.lower()))
        return str(value)
    return value


def _refuse_if_ambiguous(key: str, value: Any) -> None:
    """A server would take the text "no" as true."""
    if isinstance(value, Unquoted) and value.lower() in ("yes", "no", "on", "off"):
        raise mistake(f'{key}: write true or false or, for the word, "{value}" with its quotes')
    if isinstance(value, Unquoted) and not value:
        raise mistake(f"{key} has no value; write a decimal with a point, not a comma")
