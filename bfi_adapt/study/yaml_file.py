"""Reads a YAML file into a validated model, or says where and how the file is wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bfi_adapt.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "missing": "this key is required",
    "model_type": "expected keys with values, as in 'key: value'",
    "dict_type": "expected keys with values, as in 'key: value'",
    "string_type": "expected text; put it in quotes if it starts with a brace or holds ': '",
    "string_too_short": "expected text; found nothing",
    "tuple_type": "expected a list",
}


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that `no` stays a word; the model converts it."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping


def read_yaml(path: Path, model: type[Model]) -> Model:
    try:
        loader = _TextLoader(path.read_bytes())
        root = loader.get_single_node()
        if root is None:
            raise InputError(f"{path}: the file is empty")
        return model.model_validate(loader.construct_document(root))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_describe_syntax(path, error)) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not plain UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: the file is nested too deeply") from None
    except ValidationError as error:
        lines = [_describe_value(path, root, details) for details in error.errors()[:10]]
        raise InputError("\n".join(lines)) from None


def _describe_syntax(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    problem = error.problem or "this is not valid YAML"
    if "'\\t'" in problem:
        problem = "a tab is not allowed here; use spaces"
    elif "given twice" not in problem:
        problem += (
            ". Check the indentation, and put quotes around a value that holds ': '"
            " or starts with punctuation"
        )
    return f"{path}{line}: {problem}"


def _describe_value(path: Path, root: yaml.Node | None, error: ErrorDetails) -> str:
    keys = [str(key) for key in error["loc"] if key != "[key]"]
    if inner_key := error.get("ctx", {}).get("key"):
        keys.append(inner_key)
    problem = _EXPECTED.get(error["type"], error["msg"])
    if problem.startswith("Input should be"):
        problem = f"{problem.replace('Input should be', 'expected')}; found {error['input']!r}"
    place = f"{path}, line {_line_of(root, keys)}"
    return ": ".join(filter(None, [place, ".".join(keys), problem]))


def _line_of(node: yaml.Node | None, keys: Sequence[str]) -> int:
    """The line of the innermost of `keys` that the file has."""
    line = 0
    for key in keys:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        found = [entry for entry in entries if entry[0].value.lower() == key.lower()]
        if not found:
            break
        line, node = found[-1][0].start_mark.line, found[-1][1]
    return line + 1
