"""Converts sheets to arrays of keyed ratings, ordered by persona and event.

A survey may have thousands of people with one event each. So the arrays have a row for each unit (a
persona and an event) that exists, instead of a cell for every combination.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.study import Study

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Python strings, because numpy would pad every string to the length of the longest.
Names = NDArray[np.object_]

FACTORS = ("gender", "region", "type")

# Weighted sums are taken in blocks of this many rows, which stay in the processor's cache.
_ROWS_AT_ONCE = 1024


def keyed(raw: Ints, inventory: Inventory) -> Ints:
    """Flips the reversed items (on the last axis), so that higher always means more of a trait."""
    is_reversed = [item.reversed for item in inventory.items.values()]
    return np.where(is_reversed, inventory.lowest + inventory.highest - raw, raw)


def trait_items(inventory: Inventory) -> Mask:
    """Trait by item: which items belong to which trait."""
    return np.array(
        [[item.trait == t for item in inventory.items.values()] for t in inventory.traits]
    )


def keyed_ratings(sheets: Sequence[Sheet], inventory: Inventory) -> Ints:
    """Sheet by item: the keyed ratings of valid sheets, as 16-bit integers to save memory."""
    raw: NDArray[Any] = np.array([sheet.ratings for sheet in sheets], dtype=np.int16)
    return keyed(raw.reshape(len(sheets), inventory.size), inventory)


def item_sums(values: Ints | Mask, items: Mask) -> Ints:
    """Sums the last axis of `values` for each mask in `items`, such as each trait's items."""
    # These sums are small enough to be exact in float32, whose products are far quicker.
    return np.asarray(np.matmul(values, items.T, dtype=np.float32), dtype=np.int64)


@dataclass(frozen=True)
class Units:
    """The persona index and event index of each row of an array. Sorted by event, then persona."""

    persona: Ints
    event: Ints
    n_personas: int
    n_events: int

    def __len__(self) -> int:
        return len(self.persona)

    @cached_property
    def rows_by_event(self) -> list[slice]:
        starts = np.searchsorted(self.event, np.arange(self.n_events + 1))
        return [slice(start, end) for start, end in pairwise(starts.tolist())]

    @property
    def count_by_event(self) -> Ints:
        return np.bincount(self.event, minlength=self.n_events)

    def only(self, rows: Mask) -> "Units":
        return replace(self, persona=self.persona[rows], event=self.event[rows])

    def sum_by_persona(self, values: NDArray[Any]) -> Floats:
        """Each persona's sum of `values`, which has one number for each row."""
        return np.asarray(np.bincount(self.persona, values, self.n_personas), dtype=np.float64)

    def sum_by_event(self, values: NDArray[Any]) -> Floats:
        """Each event's sum of the rows of `values`."""
        return np.array([values[rows].sum(axis=0) for rows in self.rows_by_event], dtype=np.float64)

    def weighted_sum_by_event(self, values: NDArray[Any], weights: Floats) -> Floats:
        """`sum_by_event` for each row of `weights`, which says how often each persona counts."""
        flat = values.reshape(len(self), math.prod(values.shape[1:]))
        # Resamples are the last axis in memory, which makes later arithmetic much faster.
        sums = np.zeros((self.n_events, flat.shape[1], len(weights)))
        for event, rows in enumerate(self.rows_by_event):
            for start in range(rows.start, rows.stop, _ROWS_AT_ONCE):
                block = slice(start, min(start + _ROWS_AT_ONCE, rows.stop))
                sums[event] += flat[block].astype(np.float64).T @ weights.T[self.persona[block]]
        return np.moveaxis(sums, -1, 0).reshape(len(weights), self.n_events, *values.shape[1:])

    def weighted_sum_and_count(
        self, values: NDArray[Any], weights: Floats
    ) -> tuple[Floats, Floats]:
        """Returns `weighted_sum_by_event` of a 2-D array, and each event's total weight."""
        sums = self.weighted_sum_by_event(np.column_stack([values, np.ones(len(self))]), weights)
        return sums[..., :-1], sums[..., -1:]


def in_unit_order(
    sheets: Sequence[Sheet], row_of: Mapping[str, int], study: Study
) -> tuple[Units, list[Sheet]]:
    """Sorts one condition's sheets by event and persona. Returns their `Units` and the sheets.

    `row_of` maps each persona to its index. A sheet without an event gets event index 0.
    """
    names = sorted({sheet.key.event for sheet in sheets} - {""})
    column_of = {name: _event_index(name, study) for name in names}
    persona = np.array([row_of[sheet.key.persona] for sheet in sheets], dtype=np.int64)
    event = np.array([column_of.get(sheet.key.event, 0) for sheet in sheets], dtype=np.int64)
    order = np.lexsort((persona, event))
    units = Units(persona[order], event[order], len(row_of), len(study.events))
    return units, [sheets[position] for position in order.tolist()]


@dataclass(frozen=True)
class Grid:
    """The keyed `baseline` and `main` ratings of one repeat, with the personas sorted by id.

    `asked` has every `main` sheet, and `answered` the valid ones. Where `has_baseline` is false,
    the row of `baseline` is meaningless. `factors` has each persona's gender, region and type, or
    "" if unknown.
    """

    personas: list[str]
    factors: dict[str, Names]
    events: list[str]
    baseline: Ints  # persona, item
    has_baseline: Mask  # persona
    asked: Units
    answered: Units
    after: Ints  # row of `answered`, item

    @property
    def is_unit(self) -> Mask:
        """For each row of `answered`, whether its persona's baseline is valid too."""
        return self.has_baseline[self.answered.persona]

    @property
    def units(self) -> Units:
        return self.answered.only(self.is_unit)

    @classmethod
    def of(cls, sheets: Iterable[Sheet], study: Study, repeat: int = 1) -> "Grid":
        used = sorted(scored_sheets(sheets, repeat), key=lambda sheet: sheet.key)
        personas = sorted({sheet.key.persona for sheet in used})
        row_of = {persona: row for row, persona in enumerate(personas)}
        asked, main = in_unit_order([sheet for sheet in used if sheet.key.event], row_of, study)

        before = [sheet for sheet in used if sheet.ratings and not sheet.key.event]
        has_baseline = np.zeros(len(personas), dtype=bool)
        has_baseline[[row_of[sheet.key.persona] for sheet in before]] = True
        ratings = keyed_ratings(before, study.inventory)
        baseline = np.zeros((len(personas), study.inventory.size), dtype=ratings.dtype)
        baseline[has_baseline] = ratings
        return cls(
            personas=personas,
            factors={factor: factor_levels(used, personas, factor) for factor in FACTORS},
            events=list(study.events),
            baseline=baseline,
            has_baseline=has_baseline,
            asked=asked,
            answered=asked.only(np.array([bool(sheet.ratings) for sheet in main], dtype=bool)),
            after=keyed_ratings([sheet for sheet in main if sheet.ratings], study.inventory),
        )


def is_scored(key: SheetKey, repeat: int = 1) -> bool:
    """Whether this repeat's score is computed from the sheet."""
    return key.repeat == repeat and key.condition in ("baseline", "main")


def scored_sheets(sheets: Iterable[Sheet], repeat: int = 1) -> list[Sheet]:
    return [sheet for sheet in sheets if is_scored(sheet.key, repeat)]


def check_spelling(sheets: Sequence[Sheet], study: Study) -> None:
    """Raises `InputError` if two personas, events or courses differ only in letter case.

    That would split one persona in two, or hide a duplicated sheet. Persona ids are not checked
    if the study has them all, because they are then separate personas.
    """
    personas = {sheet.key.persona for sheet in sheets}
    if not personas <= study.personas.keys():
        _check_case(personas, "persona")
    _check_case({sheet.key.event for sheet in sheets if not sheet.key.step}, "event")
    _check_case({sheet.key.event for sheet in sheets if sheet.key.step}, "course")


def _check_case(names: set[str], kind: str) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(f"the ratings spell one {kind} both {other!r} and {name!r}")


def _event_index(name: str, study: Study) -> int:
    if event := study.find_event(name):
        return list(study.events).index(event)
    raise InputError(
        f"the study has no event {name!r}; {suggest(name, study.events)}"
        " (for other events, give --priors FILE or --study FILE)"
    )


def factor_levels(sheets: Sequence[Sheet], personas: list[str], factor: str) -> Names:
    """Each persona's level of a factor, ignoring letter case and the rows that leave it empty."""
    spellings: dict[str, str] = {}
    levels: dict[str, str] = {}
    for sheet in sheets:
        if level := getattr(sheet, factor):
            level = spellings.setdefault(level.casefold(), level)
            if (other := levels.setdefault(sheet.key.persona, level)) != level:
                raise InputError(
                    f"column {factor}: {sheet.key.persona} is both {other!r} and {level!r}"
                )
    return np.array([levels.get(persona, "") for persona in personas], dtype=object)
