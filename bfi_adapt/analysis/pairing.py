"""Whether equal ids in two sets of ratings belong to the same respondents.

Two unrelated surveys often both number their people from 1, so an equal id alone shows nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from bfi_adapt.ratings.grid import FACTORS, Floats
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.inventory import Inventory

# Such as 7, 007, P7 or person_7.
_SERIAL_NUMBER = re.compile(r"[^\W\d_]*[\W_]?(\d{1,30})")
# Unrelated samples pass each test less than once in a thousand times.
_LARGEST_CHANCE = 0.001
_LEAST_Z = 3.5
# Large samples that are sorted in the same way resemble each other faintly, but beyond chance.
_LEAST_CORRELATION = 0.2
# The same people's baselines correlate more than this, even years apart.
_LEAST_RETEST_CORRELATION = 0.3
# The share of a factor's levels that must repeat an earlier one, for it to follow a pattern.
_REGULAR_FROM = 0.75
_LONGEST_PERIOD = 200
_IDS_SEARCHED = 1_000


@dataclass(frozen=True)
class Respondents:
    """By id, the valid first baselines of one set of ratings and the known level of each factor."""

    inventory: Inventory
    baselines: dict[str, tuple[int, ...]]
    factors: dict[str, dict[str, str]]

    @classmethod
    def of(cls, sheets: Sequence[Sheet], inventory: Inventory) -> "Respondents":
        respondents = cls(inventory, {}, {factor: {} for factor in FACTORS})
        for sheet in sheets:
            if sheet.ratings and (sheet.key.condition, sheet.key.repeat) == ("baseline", 1):
                respondents.baselines[sheet.key.persona] = sheet.ratings
            for factor, levels in respondents.factors.items():
                if level := getattr(sheet, factor):
                    levels[sheet.key.persona] = level.casefold()
        return respondents


@dataclass(frozen=True)
class _Resemblance:
    """The correlation of two sets of baselines, and its standard error for unrelated samples."""

    correlation: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.correlation > max(_LEAST_CORRELATION, _LEAST_Z * self.error)

    @property
    def is_clearly_absent(self) -> bool:
        return self.correlation + 2 * self.error < _LEAST_RETEST_CORRELATION


def are_the_same(first: Respondents, second: Respondents, personas: Collection[str]) -> bool:
    """Whether the shared ids are the study's `personas`, or their baselines or factors match."""
    shared = sorted(first.baselines.keys() & second.baselines.keys())
    if not shared:
        return False
    factors = _agreeing_factors(first, second, shared)
    if all(name in personas for name in shared):
        if not all(_SERIAL_NUMBER.fullmatch(name) for name in shared):
            return True
        # Two models' baselines need not match, and a study's factors often follow a pattern.
        unshared = first.baselines.keys() ^ second.baselines.keys()
        is_the_study = factors is not None and all(name in personas for name in unshared)
        if is_the_study and (not unshared or _are_distinctive(factors or [])):
            return True
    baselines = _resemblance(first, second, shared)
    if baselines.is_clear:
        return True
    if factors is None or baselines.is_clearly_absent:
        return False
    return _are_distinctive([levels for levels in factors if not _is_regular(levels)])


def _agreeing_factors(
    first: Respondents, second: Respondents, names: Sequence[str]
) -> list[dict[str, str]] | None:
    """For each factor, the levels by id that both sets give. It is None if any level differs."""
    factors = []
    for factor in FACTORS:
        own, other = first.factors[factor], second.factors[factor]
        levels = {name: own[name] for name in names if name in own and name in other}
        if any(other[name] != level for name, level in levels.items()):
            return None
        factors.append(levels)
    return factors


def _is_regular(levels: dict[str, str]) -> bool:
    """Whether the levels come in blocks or in turns, as those of unrelated samples often do."""
    names = sorted(levels, key=lambda name: (len(name), name))[:_IDS_SEARCHED]
    in_order = [levels[name] for name in names]
    if len(list(groupby(in_order))) == len(set(in_order)):
        return True
    # By serial number where there is one, so that people who dropped out do not shift the turns.
    serials = filter(None, map(_SERIAL_NUMBER.fullmatch, names))
    by_place = {int(serial[1]): levels[serial[0]] for serial in serials}
    if len(by_place) < len(names):
        by_place = dict(enumerate(in_order))
    for period in range(1, _LONGEST_PERIOD + 1):
        repeats = [
            level == by_place[place - period]
            for place, level in by_place.items()
            if place - period in by_place
        ]
        if len(repeats) >= len(names) / 3 and sum(repeats) >= _REGULAR_FROM * len(repeats):
            return True
    return False


def _are_distinctive(factors: Sequence[dict[str, str]]) -> bool:
    """Whether an unrelated sample would hardly have these levels in this order.

    One factor of two levels is not enough, because samples are often sorted or alternated by it.
    """
    n_groups, log_chance = 1, 0.0
    for levels in factors:
        counts = Counter(levels.values()).values()
        n_groups *= max(1, len(counts))
        log_chance += sum(count * math.log(count / len(levels)) for count in counts)
    return n_groups > 2 and log_chance < math.log(_LARGEST_CHANCE)


def _resemblance(first: Respondents, second: Respondents, names: Sequence[str]) -> _Resemblance:
    """How alike the baselines of equal ids are: by item, or by trait if the items differ."""
    own, other = ([each.baselines[name] for name in names] for each in (first, second))
    if own == other:
        return _Resemblance(1, 0)
    if first.inventory.items == second.inventory.items:
        return _resemblance_of_rows(np.array(own, float), np.array(other, float))
    return _resemblance_of_rows(
        np.array([first.inventory.trait_scores(ratings) for ratings in own]),
        np.array([second.inventory.trait_scores(ratings) for ratings in other]),
    )


def _resemblance_of_rows(first: Floats, second: Floats) -> _Resemblance:
    """Sets the sum of the products of two tables against all shuffles of one table's rows.

    With centred columns, that sum has a mean of 0 and a variance of trace(X'X Y'Y) / (n - 1).
    """
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    scale = float(np.linalg.norm(first) * np.linalg.norm(second))
    if scale < 1e-9:  # everyone answered alike, which shows nothing
        return _Resemblance(0, math.inf)
    variance = ((first.T @ first) * (second.T @ second)).sum() / (len(first) - 1)
    return _Resemblance((first * second).sum() / scale, math.sqrt(max(variance, 0)) / scale)
