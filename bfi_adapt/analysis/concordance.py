"""What the composite cannot see: whether a run changes like people, and what its change is made of.

The composite rewards any change that is steady and one-sided, so drift, mood and exaggeration can
all win it. These statistics are this project's own.
"""

import math
from dataclasses import dataclass

import numpy as np

from bfi_adapt.analysis.composite import Changes, ratio
from bfi_adapt.analysis.inference import permutation_p
from bfi_adapt.ratings.grid import Floats, Mask

CONCORDANCE_RANGE = {"concordance": (-1, 1)}
# With fewer orders of the events, p could never be under 0.05.
_FEWEST_PERMUTATIONS = 24
_SMALL_STEP = 1e-4


def concordance(changes: Changes, weights: Floats) -> Floats:
    """Lin's concordance of the pairs' content changes M with people's H, per row of `weights`.

    It is 2 sum(m h) / (sum(m^2) + sum(h^2) + sum((M' - H')^2)), where M' and H' are a trait's means
    over the events of one class, adverse or not, and m and h are what is left of M and H beyond
    them. So it is 1 only if M = H, and 0 if the change depends only on the trait and the class.
    An event without a unit is left out. It is NaN if every h is 0.
    """
    totals, counts = changes.units.weighted_sum_and_count(changes.content, weights)
    means = totals / np.where(counts, counts, 1)  # resample, event, trait
    own, peoples = (_ByClass.of(x, counts > 0, changes) for x in (means, changes.human_change))

    def total(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=(1, 2)))

    spread = total(own.rest**2 + peoples.rest**2 + (own.means - peoples.means) ** 2)
    is_defined = total(peoples.rest**2) > 1e-12
    return ratio(2 * total(own.rest * peoples.rest), spread * is_defined)


def resampled_concordance(changes: Changes, weights: Floats) -> Floats:
    """The concordance of each resample to first order, as in the delta method.

    A resample has the sample's noise and its own, and noise lowers the concordance. So resamples'
    exact values vary too little: in a pilot their interval covers only 85% of the time.
    """
    [own] = concordance(changes, np.ones((1, len(changes.personas))))
    nearby = concordance(changes, 1 + _SMALL_STEP * (weights - 1))
    return np.asarray(own + (nearby - own) / _SMALL_STEP)


def concordance_p(changes: Changes) -> float | None:
    """The one-sided permutation test of sum(m h), with the events shuffled within each class.

    It is None where the concordance is undefined, or the classes are too small.
    """
    sizes = np.bincount(changes.is_adverse)
    everywhere = np.ones((1, len(changes.events), 1), dtype=bool)
    own, peoples = (
        _ByClass.of(x, everywhere, changes).rest[0]
        for x in (content_changes(changes), changes.human_change)
    )
    if math.prod(map(math.factorial, sizes)) < _FEWEST_PERMUTATIONS or abs(peoples).max() < 1e-9:
        return None
    return permutation_p(peoples @ own.T, classes=tuple(changes.is_adverse.tolist()))


def content_changes(changes: Changes) -> Floats:
    """Event by trait: the mean change in what the items say."""
    return changes.units.sum_by_event(changes.content) / changes.units.count_by_event[:, None]


def lean_changes(changes: Changes) -> Floats:
    """Event by trait: the mean change in yea-saying, or NaN if the trait's key is one-sided."""
    return changes.units.sum_by_event(changes.lean) / changes.units.count_by_event[:, None]


def lean_share(changes: Changes) -> float | None:
    """The share of the change that is yea-saying: sum(lean^2) / sum(lean^2 + content^2).

    It is near 0 for a shift of traits, 0.5 for noise and near 1 for yea-saying. Pairs without a
    lean are left out, and it is None if nothing changed.
    """
    lean, content = lean_changes(changes) ** 2, content_changes(changes) ** 2
    total = np.nansum(lean + content)
    return float(np.nansum(lean) / total) if total > 1e-24 else None


@dataclass(frozen=True)
class _ByClass:
    """Values of resample by event by trait, split into their class's mean and the rest."""

    means: Floats
    rest: Floats

    @classmethod
    def of(cls, values: Floats, is_present: Mask, changes: Changes) -> "_ByClass":
        present = values * is_present
        means = np.zeros_like(present)
        for members in (changes.is_adverse, ~changes.is_adverse):
            n_events = is_present[:, members].sum(axis=1, keepdims=True)
            total = present[:, members].sum(axis=1, keepdims=True)
            means[:, members] = total / np.maximum(n_events, 1)
        return cls(means * is_present, (values - means) * is_present)
