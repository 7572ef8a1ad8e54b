"""A grid's units, reduced to what the statistics need."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from bfi_adapt.ratings.grid import Floats, Grid, Ints, Mask, trait_items
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study


@dataclass(frozen=True)
class Changes:
    """Only personas and events with a unit are here. Cells that are no unit hold zeros."""

    personas: list[str]
    factors: dict[str, NDArray[np.str_]]
    events: list[str]
    is_unit: Mask  # persona, event
    priors: Ints  # event, trait
    n_items: Ints  # trait
    sums: Ints  # persona, event, trait: the change of the trait's item sum
    moves: Ints  # persona, event, trait: 1 or -1 beyond the threshold, and otherwise 0
    tables: Floats  # persona, event, trait, rating before, rating after: counts of items

    @classmethod
    def of(cls, grid: Grid, study: Study) -> "Changes":
        is_unit = grid.is_unit
        rows, columns = np.flatnonzero(is_unit.any(axis=1)), np.flatnonzero(is_unit.any(axis=0))
        is_unit = is_unit[np.ix_(rows, columns)]
        before, after = grid.baseline[rows, None], grid.after[np.ix_(rows, columns)]
        items = trait_items(study.inventory)
        sums = (after - before) @ items.T.astype(np.int64) * is_unit[:, :, None]

        persona, event = np.nonzero(is_unit)
        tables = np.zeros((len(rows), len(columns), len(TRAITS), 5, 5))
        cells = (items.argmax(axis=0), before[persona, 0] - 1, after[persona, event] - 1)
        np.add.at(tables, (persona[:, None], event[:, None], *cells), 1)

        events = [grid.events[column] for column in columns]
        return cls(
            personas=[grid.personas[row] for row in rows],
            factors={name: levels[rows] for name, levels in grid.factors.items()},
            events=events,
            is_unit=is_unit,
            priors=np.array([[study.events[e].prior(trait) for trait in TRAITS] for e in events]),
            n_items=items.sum(axis=1),
            sums=sums,
            moves=directions(sums, items.sum(axis=1), study.threshold),
            tables=tables,
        )

    @property
    def matches(self) -> Mask:
        return np.asarray(self.moves * self.priors > 0)

    @property
    def mismatches(self) -> Mask:
        return np.asarray(self.moves * self.priors < 0)


def directions(sums: Ints, n_items: Ints, threshold: float) -> Ints:
    """1 or -1 where a trait score changed by more than `threshold`, and otherwise 0.

    Integer sums are compared: in floating point, a change of exactly 0.1 often exceeds 0.1.
    """
    largest_neutral = [math.floor(Fraction(str(threshold)) * int(n)) for n in n_items]
    return np.where(abs(sums) > largest_neutral, np.sign(sums), 0)
