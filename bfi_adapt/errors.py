"""The errors and warnings that users see, and helpers to word them."""

import reprlib
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_MAX_CHOICES_SHOWN = 30
HOW_TO_RESUME = "Every reply so far is saved; run the same command again to resume"
# Our messages for pydantic's error types. Callers can override them with `own_words`.
_PROBLEMS = {
    "missing": "this key is required",
    "string_too_short": "expected text; found nothing",
    "model_type": "expected keys with values",
    "dict_type": "expected keys with values",
    "tuple_type": "expected a list",
    "list_type": "expected a list",
}


class BfiAdaptError(Exception):
    """Base class of every error that bfi-adapt raises on purpose."""


class InputError(BfiAdaptError):
    """An option, file or API key is invalid. Nothing was changed."""


class UnfinishedError(BfiAdaptError):
    """A run stopped early. Its replies are saved, and the same command resumes it."""


class BfiAdaptWarning(UserWarning):
    """A problem in a file that does not stop the command."""


class CodedWarning(NamedTuple):
    """A warning in a result. Scripts match its `code`, which never changes, and not its `text`."""

    code: str
    text: str


def warn(message: str) -> None:
    warnings.warn(message, BfiAdaptWarning, stacklevel=2)


def how_to_install(extra: str) -> str:
    """The command that adds one of our extras. It names the packages, so it needs no clone."""
    from importlib.metadata import requires

    wanted = (line.split(";") for line in requires("bfi-adapt") or () if f"== '{extra}'" in line)
    return "Run: pip install " + " ".join(f'"{package.strip()}"' for package, _ in wanted)


def some_of(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """Up to `most` of the names, and a count of the rest, as in "a, b and 3 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def all_of(names: Collection[str], conjunction: str = "and") -> str:
    """The names in running text, as in "a, b and c"."""
    *others, last = names or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for an unknown name: "did you mean ...?", or else a list of the valid choices."""
    choices = list(choices)
    if near := get_close_matches(word, choices, n=1, cutoff=0.75):
        return f"did you mean {near[0]}?"
    return f"expected one of {some_of(choices, _MAX_CHOICES_SHOWN)}"


def spelling_in(names: Collection[str], typed: str) -> str | None:
    """The name that equals `typed`, preferably in letter case too, or None."""
    if typed in names:
        return typed
    return next((name for name in names if name.casefold() == str(typed).casefold()), None)


def one_of(name: str, names: Collection[str], kind: str) -> str:
    """Finds `name` in `names`, ignoring case, or raises "there is no {kind} ..."."""
    found = spelling_in(names, name)
    if found is None:
        raise InputError(f"there is no {kind} {name!r}; {suggest(str(name), names)}")
    return found


def describe_problem(error: "ErrorDetails", own_words: Mapping[str, str] | None = None) -> str:
    """Rewords a pydantic error, as in "expected a valid integer; found 'x'"."""
    problem = {**_PROBLEMS, **(own_words or {})}.get(error["type"], error["msg"])
    expected = problem.removeprefix("Input should be ")
    if expected == problem:
        return problem
    found = "None (null)" if error["input"] is None else reprlib.repr(error["input"])
    return f"expected {expected}; found {found}"


def keys_of_error(error: "ErrorDetails") -> list[str | int]:
    """The keys and list positions that lead to the value which pydantic rejected."""
    keys = [key for key in error["loc"] if key != "[key]"]
    inner_key = error.get("ctx", {}).get("key")
    return [*keys, inner_key] if inner_key else keys


def describe_invalid_value(
    error: "ErrorDetails", own_words: Mapping[str, str] | None = None, *, within: str = ""
) -> str:
    """A pydantic error with its location, as in "items.entry 2.trait: expected ..."."""
    names = [key if isinstance(key, str) else f"entry {key + 1}" for key in keys_of_error(error)]
    place = ".".join(name for name in (within, *names) if name)
    problem = describe_problem(error, own_words)
    return f"{place}: {problem}" if place else problem
