"""The dimensions, types and functions, as the keys of files that users write."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from pydantic import BeforeValidator

from bfi_adapt.errors import suggest
from bfi_adapt.study.fields import mistake

DIMENSIONS = ("EI", "SN", "TF", "JP")


def _keyed_by(names: Sequence[str], *, complete: bool = True) -> BeforeValidator:
    """Accepts `names` in any letter case, and puts them in order."""
    spellings = {name.lower(): name for name in names}

    def check(mapping: Any) -> Any:
        if not isinstance(mapping, dict):
            return mapping
        found = {}
        for key, value in mapping.items():
            if (name := spellings.get(str(key).strip().lower())) is None:
                raise mistake(f"unknown key; {suggest(str(key), names)}", key=key)
            if name in found:
                raise mistake("this key is given twice", key=key)
            found[name] = value
        missing = [name for name in names if name not in found]
        if not found or (missing and complete):
            raise mistake(f"expected {'' if complete else 'any of '}{', '.join(missing)} as keys")
        return {name: found[name] for name in names if name in found}

    return BeforeValidator(check)


_FUNCTIONS = ["".join(letters) for letters in product("TFSN", "ie")]

EveryDimension = _keyed_by(DIMENSIONS)
EveryType = _keyed_by(["".join(letters) for letters in product(*DIMENSIONS)])
EveryFunction = _keyed_by(_FUNCTIONS)
SomeFunctions = _keyed_by(_FUNCTIONS, complete=False)
