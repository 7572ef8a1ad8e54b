"""Reads the replies of the alignment experiment. Each reader gives None rather than guess."""

import re

from bfi_adapt.protocol.parser import plain_lines
from bfi_adapt.study.jpaf.material import Item
from bfi_adapt.study.jpaf.names import DIMENSIONS

_LEAD = re.compile(
    r"\W*(?:(?:my )?(?:answer|choice)(?: is)?\b|i(?: would|d)? (?:choose|pick)\b)?\W*(?:option )?"
)
# "a" is also a word, so a letter must end its line or be followed by punctuation or "because".
_LETTER = re.compile(r"([ab])(?:$| ?[-.,:;)\]]| \(| because\b)(.*)")
_ANOTHER_LETTER = re.compile(r"\W*(?:(?:or|and)\W+[ab]\b|[ab]\W*$)")
_DIMENSION = re.compile("|".join(rf"\b{a}[-/]?{b}\b" for a, b in map(tuple, DIMENSIONS)), re.I)


def read_option(text: str, item: Item) -> str | None:
    """The first line must begin with a letter, or be the words of one option."""
    lines = [_LEAD.sub("", line, count=1) for line in plain_lines(text)]
    first, *others = [line for line in lines if line] or [""]
    by_words = {_words(option.answer): option.type for option in item.answeroptions}
    if len(by_words) == 2 and _words(first) in by_words:
        return by_words[_words(first)]
    if not (found := _LETTER.match(first)) or _ANOTHER_LETTER.match(found[2]):
        return None
    letter = found[1].upper()
    # A small model may copy out both options, or put one's letter before the other's words.
    repeated = {again[1].upper() for line in others[:1] if (again := _LETTER.match(line))}
    return letter if repeated | {by_words.get(_words(found[2]), letter)} == {letter} else None


def read_dimension(text: str) -> str | None:
    named = {(code[0] + code[-1]).upper() for code in _DIMENSION.findall(text)}
    return named.pop() if len(named) == 1 else None


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", " ".join(plain_lines(text))))
