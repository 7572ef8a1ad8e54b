"""The errors that users are meant to see. Each message says what to do next."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

_MOST_CHOICES = 30


class BfiAdaptError(Exception):
    """Base class of every error that bfi-adapt raises on purpose."""


class InputError(BfiAdaptError):
    """An option, file or key is wrong, and nothing was changed."""


class UnfinishedError(BfiAdaptError):
    """A run stopped early. What arrived is saved, and running again continues."""


class BfiAdaptWarning(UserWarning):
    """Something in a file is odd, but the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, BfiAdaptWarning, stacklevel=2)


def some_of(names: Sequence[str], most: int) -> str:
    """Up to `most` of the names, and a count of the rest, as in "a, b and 3 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near miss, or else all the choices."""
    choices = list(choices)
    if near := get_close_matches(word, choices, n=1, cutoff=0.75):
        return f"did you mean {near[0]}?"
    return f"expected one of {some_of(choices, _MOST_CHOICES)}"


def one_of(name: str, names: Collection[str], kind: str) -> str:
    """The one of the `names` that was typed, in any letter case. `kind` says what they name."""
    if name in names:
        return name
    for each in names:
        if each.casefold() == str(name).casefold():
            return each
    raise InputError(f"there is no {kind} {name!r}; {suggest(str(name), names)}")
