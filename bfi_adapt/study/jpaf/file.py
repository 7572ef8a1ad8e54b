"""Reads a file of JPAF material, which is JSON if its name says so and otherwise YAML.

JSON has a reader of its own because YAML's would refuse its tabs and take its null for a word.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bfi_adapt.errors import InputError
from bfi_adapt.study.yaml_file import LARGEST_FILE, Model, read_yaml

_EXPECTED = {
    "missing": "this key is required",
    "model_type": "expected an object, in { }",
    "dict_type": "expected an object, in { }",
    "tuple_type": "expected a list, in [ ]",
    "string_too_short": "expected text; found nothing",
}


def read_json_or_yaml(path: Path, model: type[Model]) -> Model:
    if path.suffix.lower() != ".json":
        return read_yaml(path, model)
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(f"{path} is over the limit of {LARGEST_FILE:,} bytes")
        return model.model_validate(json.loads(content, object_pairs_hook=_each_key_once))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not plain UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg})") from None
    except ValidationError as error:
        raise InputError("\n".join(_describe(path, each) for each in error.errors()[:10])) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key} is given twice in one object")
    return dict(pairs)


def _describe(path: Path, error: ErrorDetails) -> str:
    keys = [key if isinstance(key, str) else f"entry {key + 1}" for key in error["loc"]]
    place = ".".join(filter(None, [*keys, error.get("ctx", {}).get("key")]))
    problem = _EXPECTED.get(error["type"], error["msg"])
    if (wanted := problem.removeprefix("Input should be ")) != problem:
        problem = f"expected {wanted}; found {json.dumps(error['input']):.60}"
    return ": ".join(filter(None, [str(path), place, problem]))
