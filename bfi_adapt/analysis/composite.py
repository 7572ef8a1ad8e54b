"""The BFI-Adapt composite: kappa, DCR (directional consistency ratio) and direction agreement.

They follow Wang et al. (2026), section 3.5. All three are defined on a table that counts items by
their rating before and after an event. Only a few sums of that table are needed (see `tally`).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bfi_adapt.ratings.grid import Floats, Grid, Ints, Mask, Names, Units, item_sums, trait_items
from bfi_adapt.study.events import Event
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.study import Study

# The lowest and highest value of each statistic of `headline`.
RANGES = {
    "bfi_adapt": (0, 1),
    "blind": (0, 1),
    "specificity": (-1, 1),
    "kappa": (-1, 1),
    "dcr": (0.5, 1),
    "direction_agreement": (0, 1),
    "match_rate": (0, 1),
    "changed_share": (0, 1),
}


@dataclass(frozen=True)
class Changes:
    """How each persona's traits and ratings changed after each event.

    A unit is a persona and an event with a valid sheet both before and after. Personas and events
    without a unit are left out. A comment beside an array names its axes.
    """

    personas: list[str]
    factors: dict[str, Names]
    events: list[str]
    traits: dict[str, str]  # each trait's name by its id, in the order of the arrays
    is_big_five: bool
    units: Units
    priors: Ints  # event, trait
    effects: Floats  # event, trait: people's measured change in SDs, or NaN
    human_change: Floats  # event, trait: people's change in points, measured or assumed
    is_adverse: Mask  # event
    bfi_point: float  # the size of one BFI point on this scale
    ratings: range  # the ratings of the scale
    threshold: float  # a trait has "moved" if it changed by more than this
    n_items: Ints  # trait
    baseline_sums: Ints  # persona, trait: the trait's item sum
    sums: Ints  # unit, trait: the change of the trait's item sum
    content: Floats  # unit, trait: the change without yea-saying
    lean: Floats  # unit, trait: the change in yea-saying, or NaN if it cannot be measured
    moves: Ints  # unit, trait: 1 or -1 beyond the threshold, and otherwise 0
    tallies: NDArray[np.int16]  # unit, trait, tally

    @classmethod
    def of(cls, grid: Grid, study: Study) -> "Changes":
        inventory = study.inventory
        items = trait_items(inventory)
        rows, persona = np.unique(grid.units.persona, return_inverse=True)
        columns, event = np.unique(grid.units.event, return_inverse=True)
        before, after = grid.baseline[grid.units.persona], grid.after[grid.is_unit]
        sums = item_sums(after - before, items)
        content, lean = _content_and_lean(after - before, inventory)

        events = [grid.events[column] for column in columns]

        def by_pair(value_of: Callable[[Event, str], float]) -> NDArray[Any]:
            return np.array(
                [[value_of(study.events[e], trait) for trait in inventory.traits] for e in events]
            )

        return cls(
            personas=[grid.personas[row] for row in rows],
            factors={name: levels[rows] for name, levels in grid.factors.items()},
            events=events,
            traits=inventory.traits,
            is_big_five=inventory.is_big_five,
            units=Units(persona, event, len(rows), len(columns)),
            priors=by_pair(Event.prior),
            effects=by_pair(lambda event, trait: event.effects.get(trait, math.nan)),
            human_change=by_pair(inventory.human_change),
            is_adverse=np.array([bool(study.events[event].adverse) for event in events]),
            bfi_point=inventory.bfi_point,
            ratings=inventory.ratings,
            threshold=study.threshold,
            n_items=items.sum(axis=1),
            baseline_sums=item_sums(grid.baseline[rows], items),
            sums=sums,
            content=content,
            lean=lean,
            moves=directions(sums, items.sum(axis=1), study.threshold),
            tallies=tally(before, after, items, inventory.ratings),
        )

    @cached_property
    def has_priors(self) -> bool:
        return bool(self.priors.any())

    @cached_property
    def has_effects(self) -> bool:
        return not np.isnan(self.effects).all()

    @cached_property
    def matches(self) -> Mask:
        """Unit by trait: whether the trait changed by over `threshold` in people's direction."""
        return np.asarray(self.moves * self.priors[self.units.event] > 0)

    @cached_property
    def mismatches(self) -> Mask:
        return np.asarray(self.moves * self.priors[self.units.event] < 0)

    @cached_property
    def outcomes_by_persona(self) -> Floats:
        """A row per persona: how many of its changes go people's way, and how many against."""
        outcomes = self.matches.sum(axis=1), self.mismatches.sum(axis=1)
        return np.stack([self.units.sum_by_persona(counts) for counts in outcomes], axis=1)

    @cached_property
    def pair_tallies(self) -> Floats:
        """Event by trait by tally: the tallies summed over each event's units."""
        return self.units.sum_by_event(self.tallies)


def tally(before: Ints, after: Ints, items: Mask, scale: range) -> NDArray[np.int16]:
    """Computes the counts that kappa and DCR need, as an array of sheet by trait by tally.

    The tallies are the sum of |after - before|, the number of ratings that rose, the number that
    fell, the count of each rating before, and the count of each after. They can be summed over
    sheets.
    """

    def per_trait(values: Ints | Mask) -> NDArray[np.int16]:
        return item_sums(values, items).astype(np.int16)

    tallies = [per_trait(abs(after - before)), per_trait(after > before), per_trait(after < before)]
    for ratings in (before, after):
        tallies += [per_trait(ratings == rating) for rating in scale]
    return np.stack(tallies, axis=-1)


class Agreement:
    """Kappa, DCR and related values, computed from an array with tallies on its last axis."""

    def __init__(self, tallies: Floats) -> None:
        by_kind = np.moveaxis(tallies, -1, 0)
        distance, self.up, self.down = by_kind[:3]
        before, after = np.split(by_kind[3:], 2)
        self.n_ratings = before.sum(axis=0)
        self.kappa = _kappa(distance, before, after)
        self.dcr = _dcr(self.up, self.down)
        self.strength = strength(self.kappa, self.dcr)
        self.side = np.sign(self.up - self.down)

    def score(self, priors: ArrayLike) -> Floats:
        """Per event and trait: `strength` if most changed ratings go as `priors` say, else 0."""
        return np.where(self.side * np.asarray(priors) > 0, self.strength, 0.0)


def headline(changes: Changes, weights: Floats) -> dict[str, Floats]:
    """Computes the composite and the other statistics in `RANGES`, for each row of `weights`.

    A row says how many times each persona counts. Means are over the event-trait pairs that have
    data and a prior (the direction in which people change). An undefined value is NaN.
    """
    # resample, event, trait
    pairs = Agreement(changes.units.weighted_sum_by_event(changes.tallies, weights))
    answered = pairs.n_ratings > 0
    scored = answered & (changes.priors != 0)

    def mean(values: ArrayLike) -> Floats:
        return ratio((scored * values).sum(axis=(1, 2)), scored.sum(axis=(1, 2)))

    def over_events(prior: int) -> Floats:
        """Each trait's mean score over all events, if all should raise it (1) or lower it (-1)."""
        total = pairs.score(prior).sum(axis=1, keepdims=True)
        return ratio(total, answered.sum(axis=1, keepdims=True))

    composite = mean(pairs.score(changes.priors))
    blind = mean(np.where(changes.priors > 0, over_events(1), over_events(-1)))
    matches, mismatches = (weights @ changes.outcomes_by_persona).T
    return {
        "bfi_adapt": composite,
        "blind": blind,
        "specificity": composite - blind,
        "kappa": mean(pairs.kappa),
        "dcr": mean(pairs.dcr),
        "direction_agreement": mean(pairs.side == changes.priors),
        "match_rate": ratio(matches, matches + mismatches),
        "changed_share": ratio(
            (pairs.up + pairs.down).sum(axis=(1, 2)), pairs.n_ratings.sum(axis=(1, 2))
        ),
    }


def estimates(changes: Changes) -> dict[str, float | None]:
    """The `headline` statistics with each persona counted once, or None where undefined."""
    values = headline(changes, np.ones((1, len(changes.personas))))
    return {key: None if np.isnan(value[0]) else float(value[0]) for key, value in values.items()}


def strength(kappa: ArrayLike, dcr: ArrayLike) -> Floats:
    """max(0, kappa) x (2 DCR - 1), which is high if ratings are stable and change one way."""
    return np.asarray(np.maximum(0, kappa) * (2 * np.asarray(dcr) - 1))


def directions(sums: Ints, n_items: Ints, threshold: float) -> Ints:
    """Returns 1 or -1 where a trait score rose or fell by more than `threshold`, and 0 elsewhere.

    It compares integer sums, because in floating point a change of exactly 0.1 often exceeds 0.1.
    """
    largest_neutral = [math.floor(Fraction(str(threshold)) * int(n)) for n in n_items]
    return np.where(abs(sums) > largest_neutral, np.sign(sums), 0)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """The quotient, or NaN where the denominator is zero."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))


def mean_of_known(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The mean of the values that are not NaN. Unlike `np.nanmean`, it never warns."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))


def _content_and_lean(item_changes: Ints, inventory: Inventory) -> tuple[Floats, Floats]:
    """Splits each trait's change into content, (P - R) / 2, and lean (yea-saying), (P + R) / 2.

    P and R are the mean raw changes of the trait's plain and reversed items. If a trait has only
    one kind of item, its whole change is content and its lean is NaN.
    """
    items = trait_items(inventory)
    is_reversed = np.array([item.reversed for item in inventory.items.values()])
    of_plain, of_reversed = (
        ratio(item_sums(item_changes, kind), kind.sum(axis=1))
        for kind in (items & ~is_reversed, items & is_reversed)
    )
    return np.nanmean([of_plain, of_reversed], axis=0), (of_plain - of_reversed) / 2


def _dcr(up: Floats, down: Floats) -> Floats:
    """Directional consistency ratio: max(up, down) / (up + down); 0.5 when nothing changed."""
    return np.where(up + down > 0, np.maximum(up, down) / np.maximum(up + down, 1), 0.5)


def _kappa(distance: Floats, before: Floats, after: Floats) -> Floats:
    """Cohen's kappa with linear weights: 1 - observed distance / distance expected by chance.

    `before` and `after` count each rating on their first axis. Kappa is 1 when every rating,
    before and after, is in one category.
    """
    ratings = np.arange(len(before), dtype=np.float64)
    distances = abs(ratings[:, None] - ratings)
    expected = (np.einsum("ij,i...->j...", distances, before) * after).sum(axis=0)
    return np.asarray(1 - distance * before.sum(axis=0) / np.maximum(expected, 1))
