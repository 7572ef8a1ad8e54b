"""Tells a quoted cell of several lines from rows that two stray quotes have joined.

Both are well-formed CSV, so the lines are compared with the rows around them.
"""

import re
from collections.abc import Sequence
from functools import cached_property

# A Chinese, Japanese or Korean letter counts as a word. The signs that names hold are skipped.
_TOKEN = re.compile(r"[\u2e80-\ud7ff]|[^\W\d_\u2e80-\ud7ff]+|\d+|[^\s_'\"-]")
_LONGEST_COMPARED = 200
_WORDS_IN_A_NAME = 3


class NearbyRows:
    """What the rows in one part of a table look like."""

    def __init__(
        self, header: list[str], rows: Sequence[list[str]], separator: str, *, is_spaced: bool
    ) -> None:
        """The table `is_spaced` if its header has a space after each separator."""
        self._header = header
        self._width = max(place for place, name in enumerate(header, 1) if name.strip())
        self._rows = rows
        self._separator = separator
        self._is_spaced = is_spaced

    def are_like(self, lines: list[str], cells: list[str]) -> bool:
        """Whether the `lines` that were read as one row of `cells` are rows of their own.

        They are if the first line and at least half of the others look like the nearby rows.
        """
        first = self._split(lines[0])
        if self._width == 1 or len(first) < self._width:
            return False
        quoted = next(place for place, cell in enumerate(cells) if "\n" in cell)
        quoted = min(quoted, self._width - 1)
        opening = _kinds(first[quoted])[:1]
        is_spaced = self._is_spaced or (quoted > 0 and first[quoted].startswith(" "))
        most_oddities = (self._width - 2) // 3

        def is_row(line: str) -> bool:
            # Messages name the indent as the way to mark a line as text.
            if line.startswith(" ") and not lines[0].startswith(" "):
                return False
            parts = self._split(line)
            if sum(1 for part in parts if part.strip(' "')) < 2:
                return False
            if len(parts) == len(self._header) != len(cells):
                return True  # the line fits the header, and the joined row does not
            return self._count_oddities(parts, quoted, opening, is_spaced) <= most_oddities

        if cells is not self._header:
            # The first line's text may hold any separators.
            del first[quoted + 1 : quoted + 1 + len(first) - len(self._header)]
            if self._count_oddities(first, quoted, opening, is_spaced) > most_oddities:
                return False
        later = [line for line in lines[1:] if line.strip()]
        return 2 * sum(map(is_row, later)) >= len(later)

    def _split(self, line: str) -> list[str]:
        """A line's cells as they were typed. A quote without a partner is part of its cell."""
        cell = rf'( *"(?:[^"]|"")*+" *|[^{self._separator}]*)[{self._separator}]'
        return re.findall(cell, line.rstrip("\n") + self._separator)

    def _count_oddities(
        self, parts: list[str], quoted: int, opening: list[str], is_spaced: bool
    ) -> int:
        """How many cells of a line are missing, extra, or unlike the others in their column.

        The column `quoted` holds free text, which began in the first line with an `opening`.
        """
        while len(parts) > self._width and not parts[-1].strip():
            parts = parts[:-1]
        end = quoted + 1 + max(len(parts) - self._width, 0)
        # A separator with a space after it may be part of the text.
        count = sum(1 for part in parts[quoted + 1 : end] if not part.startswith(" "))
        parts = [*parts[: quoted + 1], *parts[end:]]
        count += self._width - len(parts)
        for place, part in enumerate(parts):
            kinds, seen = _kinds(part), self._columns[place]
            if place and kinds and part.startswith(" ") and not is_spaced:
                is_alike = False
            elif place == quoted:
                is_alike = kinds[:1] == opening or (len(kinds) != 1 and seen.has_start(kinds))
            else:
                is_alike = seen.has_form(kinds)
            count += not is_alike
        return count

    @cached_property
    def _columns(self) -> list["_Column"]:
        return [
            _Column([_kinds(row[place]) for row in self._rows if place < len(row)])
            for place in range(self._width)
        ]


class _Column:
    """The forms of a column's cells, each given as the kinds of its words and signs."""

    def __init__(self, cells: list[list[str]]) -> None:
        self._starts = {tuple(kinds[:1]) for kinds in cells}
        self._forms = set(map(frozenset, cells))
        self._longest = max([_WORDS_IN_A_NAME, *map(len, cells)])

    def has_start(self, kinds: list[str]) -> bool:
        return tuple(kinds[:1]) in self._starts

    def has_form(self, kinds: list[str]) -> bool:
        return frozenset(kinds) in self._forms and len(kinds) <= self._longest


def _kinds(cell: str) -> list[str]:
    return [_kind(token[0]) for token in _TOKEN.findall(cell[:_LONGEST_COMPARED])]


def _kind(character: str) -> str:
    if character.isdigit():
        return "number"
    if character.isupper():
        return "capitalized word"
    if character.islower():
        return "lower-case word"
    return "word without case" if character.isalpha() else character
