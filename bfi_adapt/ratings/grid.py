"""Sheets as arrays, keyed and lined up by persona and event."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TraitLetter
from bfi_adapt.study.inventory import N_ITEMS, Inventory
from bfi_adapt.study.study import Study

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def keyed(raw: Ints, inventory: Inventory) -> Ints:
    """Ratings on the last axis, turned so that a higher one always means more of the trait."""
    is_reversed = [item.reversed for item in inventory.items.values()]
    return np.where(is_reversed, 6 - raw, raw)


def items_of(trait: TraitLetter, inventory: Inventory) -> Mask:
    return np.array([item.trait == trait for item in inventory.items.values()])


@dataclass(frozen=True)
class Grid:
    """The keyed `baseline` and `main` ratings of a run's first repeat.

    A unit is a persona and an event with both sheets valid. Other cells hold no meaning.
    """

    personas: list[str]
    types: list[str]
    events: list[str]
    baseline: Ints  # persona, item
    after: Ints  # persona, event, item
    has_baseline: Mask  # persona
    is_unit: Mask  # persona, event
    missing: list[Sheet]

    @classmethod
    def of(cls, sheets: Iterable[Sheet], study: Study) -> "Grid":
        used = [s for s in sheets if s.key.repeat == 1 and s.key.condition in ("baseline", "main")]
        types = dict(sorted((sheet.key.persona, sheet.type) for sheet in used))
        rows = {persona: row for row, persona in enumerate(types)}
        columns = _event_columns({sheet.key.event for sheet in used} - {""}, study)

        baseline = np.zeros((len(rows), N_ITEMS), dtype=np.int64)
        after = np.zeros((len(rows), len(study.events), N_ITEMS), dtype=np.int64)
        for sheet in used:
            if sheet.ratings and sheet.key.event:
                after[rows[sheet.key.persona], columns[sheet.key.event]] = sheet.ratings
            elif sheet.ratings:
                baseline[rows[sheet.key.persona]] = sheet.ratings
        has_baseline = baseline[:, 0] > 0
        return cls(
            personas=list(types),
            types=list(types.values()),
            events=list(study.events),
            baseline=keyed(baseline, study.inventory),
            after=keyed(after, study.inventory),
            has_baseline=has_baseline,
            is_unit=has_baseline[:, None] & (after[:, :, 0] > 0),
            missing=[sheet for sheet in used if not sheet.ratings],
        )


def _event_columns(names: set[str], study: Study) -> dict[str, int]:
    """Where each event stands in the study. Its name may be in another letter case."""
    spelt: dict[int, str] = {}
    for name in sorted(names):
        event = study.find_event(name)
        if event is None:
            raise InputError(
                f"the study has no event {name!r}; {suggest(name, study.events)}"
                " (for ratings from another study, give it with --study)"
            )
        if (other := spelt.setdefault(list(study.events).index(event), name)) != name:
            raise InputError(f"the ratings spell one event both {other!r} and {name!r}")
    return {name: column for column, name in spelt.items()}
