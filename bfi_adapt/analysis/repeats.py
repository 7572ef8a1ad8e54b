"""A run's repeats: the mean of their statistics, and how their scores and ratings differ."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

import numpy as np

from bfi_adapt.analysis.composite import Changes, estimates, headline, mean_of_known
from bfi_adapt.analysis.concordance import resampled_concordance
from bfi_adapt.analysis.inference import Resample, clusters_of
from bfi_adapt.ratings.grid import Floats, Grid, Names
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study

# The raw ratings of one persona, event and condition, in the order of the repeats.
_Repeated = list[tuple[int, ...]]
# A repeat with far fewer units would raise the mean, because noise scores higher in a small sample.
_FEWEST_UNITS_OF_A_COMPLETE_REPEAT = 0.9


@dataclass(frozen=True)
class Repeats:
    """The complete repeats of a run, over which each headline statistic is averaged.

    Repeat 1 always counts. A later one is complete if it was asked for the same personas and
    events, and has valid sheets for each of its events and at least 90% as many units. `scores` has
    the statistics of every repeat with a unit, complete or not.
    """

    grids: list[Grid]
    changes: list[Changes]
    scores: list[dict[str, Any]]

    @classmethod
    def of(cls, first: Grid, sheets: Iterable[Sheet], study: Study) -> "Repeats":
        """`first` is the grid of repeat 1, and must have a unit."""
        later: dict[int, list[Sheet]] = {}
        for sheet in sheets:
            if sheet.key.repeat > 1:
                later.setdefault(sheet.key.repeat, []).append(sheet)
        repeats = cls([], [], [])
        for repeat in [1, *sorted(later)]:
            grid = first if repeat == 1 else Grid.of(later[repeat], study, repeat)
            if not grid.units:
                continue
            changes = Changes.of(grid, study)
            repeats.scores.append(
                {"repeat": repeat, "n_units": len(grid.units)} | estimates(changes)
            )
            if _is_complete(grid, first):
                repeats.grids.append(grid)
                repeats.changes.append(changes)
        return repeats

    @cached_property
    def personas(self) -> list[str]:
        """The personas that have a unit in any of the repeats, sorted."""
        return sorted({persona for changes in self.changes for persona in changes.personas})

    def clusters(self, resample: Resample) -> Names:
        """The bootstrap cluster of each of the `personas`."""
        cluster_of: dict[str, str] = {}
        for changes in reversed(self.changes):
            cluster_of.update(zip(changes.personas, clusters_of(changes, resample), strict=True))
        return np.array([cluster_of[persona] for persona in self.personas], dtype=object)

    def statistics(self, weights: Floats) -> dict[str, Floats]:
        """The mean of `resampled_statistics` over the repeats in which each is defined.

        A row of `weights` has a weight for each of the `personas`, which applies in every repeat.
        """
        by_repeat = []
        for changes in self.changes:
            has_everyone = len(changes.personas) == len(self.personas)
            own = weights if has_everyone else weights[:, np.isin(self.personas, changes.personas)]
            by_repeat.append(resampled_statistics(changes, own))
        means = {}
        for key in by_repeat[0]:
            values = np.array([statistics[key] for statistics in by_repeat])
            means[key] = mean_of_known(values, axis=0)
        return means

    def estimates(self) -> dict[str, float | None]:
        """The mean of each `headline` statistic, with each persona counted once."""
        by_repeat = [estimates(changes) for changes in self.changes]
        return {key: mean_if_known(values[key] for values in by_repeat) for key in by_repeat[0]}


def _is_complete(grid: Grid, first: Grid) -> bool:
    return (
        grid.personas == first.personas
        and np.array_equal(grid.asked.count_by_event, first.asked.count_by_event)
        and np.array_equal(grid.units.count_by_event > 0, first.units.count_by_event > 0)
        and len(grid.units) >= _FEWEST_UNITS_OF_A_COMPLETE_REPEAT * len(first.units)
    )


def resampled_statistics(changes: Changes, weights: Floats) -> dict[str, Floats]:
    """One repeat's `headline` statistics and concordance, for each row of `weights`."""
    return headline(changes, weights) | {"concordance": resampled_concordance(changes, weights)}


def mean_if_known(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def repeat_spread(scores: Sequence[dict[str, Any]]) -> dict[str, float] | None:
    """The mean, sample SD and range of the repeats' composites, or None for fewer than two."""
    values = [score["bfi_adapt"] for score in scores if score["bfi_adapt"] is not None]
    if len(values) < 2:
        return None
    return {"mean": fmean(values), "sd": stdev(values), "min": min(values), "max": max(values)}


def repeat_agreement(sheets: Sequence[Sheet]) -> dict[str, dict[str, Any]] | None:
    """Pearson's r and the mean absolute difference of raw ratings between repeats, by condition.

    They cover every two valid sheets of one persona, event and condition. `r` is None if the
    ratings do not vary.
    """
    if all(sheet.key.repeat == 1 for sheet in sheets):
        return None
    in_order = sorted(sheets, key=lambda sheet: sheet.key.repeat)
    agreement = {}
    for condition in ("baseline", "main"):
        groups: dict[tuple[str, str], _Repeated] = {}
        for sheet in in_order:
            if sheet.ratings and sheet.key.condition == condition:
                groups.setdefault((sheet.key.persona, sheet.key.event), []).append(sheet.ratings)
        if repeated := [group for group in groups.values() if len(group) > 1]:
            agreement[condition] = _agreement(repeated)
    return agreement or None


def _agreement(groups: Iterable[_Repeated]) -> dict[str, Any]:
    """Compares the earlier rating (x) with the later one (y), for every two sheets in each group.

    The number of such couples is quadratic in the repeats, so they are never listed.
    """
    by_size: dict[int, list[_Repeated]] = {}
    for group in groups:
        by_size.setdefault(len(group), []).append(group)
    n_couples = n = x = y = xx = yy = xy = distance = 0
    for size, same_size in by_size.items():
        ratings = np.array(same_size, dtype=np.int16)  # group, repeat, item
        n_couples += len(same_size) * math.comb(size, 2)
        n += len(same_size) * math.comb(size, 2) * ratings.shape[2]
        # A rating is y once for each repeat before it, and x once for each after it.
        n_before, n_after = np.arange(size), np.arange(size)[::-1]
        sums, squares = ratings.sum(axis=(0, 2)), (ratings**2).sum(axis=(0, 2))
        x, xx = x + int(n_after @ sums), xx + int(n_after @ squares)
        y, yy = y + int(n_before @ sums), yy + int(n_before @ squares)
        xy += int((ratings.sum(axis=1) ** 2).sum() - squares.sum()) // 2
        # Once sorted, a rating is the larger of a couple once for each rating before it.
        distance += int((n_before - n_after) @ np.sort(ratings, axis=1).sum(axis=(0, 2)))
    spreads = (n * xx - x * x) * (n * yy - y * y)
    return {
        "n": n_couples,
        "r": (n * xy - x * y) / math.sqrt(spreads) if spreads else None,
        "mean_abs_difference": distance / n,
    }
