"""Where each token's keys and values are stored. Prompts that begin alike share them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, starmap, takewhile
from operator import eq

import numpy as np

_ROOT = -1


def distinct_tokens(sequences: Sequence[Sequence[int]]) -> int:
    """At most how many slots the sequences take."""
    return sum(map(len, sequences)) - sum(starmap(_common_length, pairwise(sequences)))


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


class TokenTree:
    """A token after a given beginning has one slot. The longest unused make room for new ones."""

    def __init__(self, capacity: int) -> None:
        self._slots: dict[tuple[int, int], int] = {}
        self._edges: dict[int, tuple[int, int]] = {}
        self._free = list(reversed(range(capacity)))
        self._last_used = np.zeros(capacity, dtype=np.int64)
        self._clock = 0

    def place(self, sequences: Sequence[Sequence[int]]) -> list[tuple[list[int], int]]:
        """For each sequence, its tokens' slots and how many of them are filled before its turn.

        The sequences must fit into the tree together.
        """
        self._clock += 1
        paths = [self._follow(sequence, []) for sequence in sequences]
        for path in paths:
            self._last_used[path] = self._clock
        placed = []
        for sequence, path in zip(sequences, paths, strict=True):
            known = len(self._follow(sequence, path))
            for token in sequence[known:]:
                path.append(self._add(path[-1] if path else _ROOT, token))
            placed.append((path, known))
        return placed

    def release(self, slots: Iterable[int]) -> None:
        """A slot must be released with all that follow it."""
        for slot in slots:
            del self._slots[self._edges.pop(slot)]
            self._free.append(slot)

    def _follow(self, sequence: Sequence[int], path: list[int]) -> list[int]:
        slot: int | None = path[-1] if path else _ROOT
        for token in sequence[len(path) :]:
            if (slot := self._slots.get((slot, token))) is None:  # type: ignore[arg-type]
                break
            path.append(slot)
        return path

    def _add(self, parent: int, token: int) -> int:
        if not self._free:
            # A token is used whenever one after it is, so the oldest are whole branches.
            oldest = min(np.quantile(self._last_used, 0.1), self._clock - 1)
            self.release(np.flatnonzero(self._last_used <= oldest).tolist())
        slot = self._free.pop()
        self._slots[parent, token], self._edges[slot] = slot, (parent, token)
        self._last_used[slot] = self._clock
        return slot
