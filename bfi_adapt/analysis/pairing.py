"""Whether equal ids in two sets of ratings belong to the same respondents.

Two unrelated surveys often both number their people from 1, so an equal id alone shows nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bfi_adapt.ratings.grid import FACTORS, Floats
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.inventory import Inventory

# Such as 7, 007, P7 or person_7.
_SERIAL_NUMBER = re.compile(r"[^\W\d_]*[\W_]?\d+")
# Unrelated samples pass each test less than once in a thousand times.
_LARGEST_CHANCE = 0.001
_LEAST_Z = 3.5
# Large samples that are sorted in the same way resemble each other faintly, but beyond chance.
_LEAST_CORRELATION = 0.2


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


def are_the_same(first: Respondents, second: Respondents, personas: Collection[str]) -> bool:
    """Whether the shared ids are the study's `personas`, or their baselines or factors match."""
    shared = sorted(first.baselines.keys() & second.baselines.keys())
    if not shared:
        return False
    factors = _shared_factors(first, second, shared)
    factors_agree = all(own == other for own, other in factors)
    if all(name in personas for name in shared):
        if not all(_SERIAL_NUMBER.fullmatch(name) for name in shared):
            return True
        if factors_agree and first.baselines.keys() == second.baselines.keys():
            return True
    if factors_agree and _are_distinctive([own for own, _ in factors]):
        return True
    return _baselines_match(first, second, shared)


def _shared_factors(
    first: Respondents, second: Respondents, names: Sequence[str]
) -> list[tuple[list[str], list[str]]]:
    """For each factor, the levels in each set of those respondents that have one in both."""
    factors = []
    for factor in FACTORS:
        own, other = first.factors[factor], second.factors[factor]
        known = [name for name in names if name in own and name in other]
        factors.append(([own[name] for name in known], [other[name] for name in known]))
    return factors


def _are_distinctive(factors: Sequence[Sequence[str]]) -> bool:
    """Whether an unrelated sample would hardly have these levels in this order.

    One factor of two levels is not enough, because samples are often sorted or alternated by it.
    """
    n_groups, log_chance = 1, 0.0
    for levels in factors:
        counts = Counter(levels).values()
        n_groups *= max(1, len(counts))
        log_chance += sum(count * math.log(count / len(levels)) for count in counts)
    return n_groups > 2 and log_chance < math.log(_LARGEST_CHANCE)


def _baselines_match(first: Respondents, second: Respondents, names: Sequence[str]) -> bool:
    """Whether the baselines are equal, or far closer under equal ids than under shuffled ones."""
    own, other = ([each.baselines[name] for name in names] for each in (first, second))
    if own == other:
        return True
    if first.inventory.items == second.inventory.items:
        return _rows_correlate(np.array(own, float), np.array(other, float))
    return _rows_correlate(
        np.array([first.inventory.trait_scores(ratings) for ratings in own]),
        np.array([second.inventory.trait_scores(ratings) for ratings in other]),
    )


def _rows_correlate(first: Floats, second: Floats) -> bool:
    """Tests the sum of the products of two tables against all shuffles of one table's rows.

    With centred columns, that sum has a mean of 0 and a variance of trace(X'X Y'Y) / (n - 1).
    """
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    products = (first * second).sum()
    if products <= _LEAST_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second):
        return False
    variance = ((first.T @ first) * (second.T @ second)).sum() / (len(first) - 1)
    return bool(products**2 > _LEAST_Z**2 * variance)
