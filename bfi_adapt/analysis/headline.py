"""A run's headline statistics, for its own personas or for any resample of them."""

import numpy as np
from numpy.typing import ArrayLike

from bfi_adapt.analysis.agreement import Agreement
from bfi_adapt.analysis.changes import Changes
from bfi_adapt.ratings.grid import Floats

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


def headline(changes: Changes, weights: Floats) -> dict[str, Floats]:
    """One value of each statistic per row of `weights`, which says how often each persona counts.

    A value is NaN where it is undefined. Means are over the pairs with a prior and a unit.
    """
    pairs = Agreement(np.tensordot(weights, changes.tables, 1))  # resample, event, trait
    answered = pairs.n_ratings > 0
    scored = answered & (changes.priors != 0)

    def mean(values: ArrayLike) -> Floats:
        return ratio((scored * values).sum(axis=(1, 2)), scored.sum(axis=(1, 2)))

    def over_events(prior: int) -> Floats:
        """What a pair with this prior scores on average, when dealt any event's answers."""
        total = pairs.score(prior).sum(axis=1, keepdims=True)
        return ratio(total, answered.sum(axis=1, keepdims=True))

    composite = mean(pairs.score(changes.priors))
    blind = mean(np.where(changes.priors > 0, over_events(1), over_events(-1)))
    matches = weights @ changes.matches.sum(axis=(1, 2))
    mismatches = weights @ changes.mismatches.sum(axis=(1, 2))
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
    values = headline(changes, np.ones((1, len(changes.personas))))
    return {key: None if np.isnan(value[0]) else float(value[0]) for key, value in values.items()}


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN where the denominator is zero."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))
