"""Intervals from seeded resamples of personas, or of their descriptions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from bfi_adapt.analysis.changes import Changes
from bfi_adapt.errors import InputError
from bfi_adapt.ratings.grid import Floats, Grid

Resample = Literal["persona", "type"]
Interval = list[float] | None

N_RESAMPLES = 2000
SEED = 0
_RESAMPLES_AT_ONCE = 250
_MOST_UNDEFINED = 0.025
# It counts signs. At worst, when their sums are near zero, a bootstrap finds a sign's variance to
# be 1/6 where it is 1/4.
_WIDENING = {"direction_agreement": 1.5**0.5}


def intervals(
    clusters: NDArray[np.str_],
    statistics: Callable[[Floats], Mapping[str, Floats]],
    ranges: Mapping[str, tuple[float, float]],
) -> dict[str, Interval]:
    """95% intervals: the estimate +/- some bootstrap standard errors, clipped to its range.

    Personas with one name in `clusters` are drawn together. Percentile intervals would cover too
    rarely near chance, where resampling biases the composite upward. An interval is None if the
    estimate is, if there is only one cluster, or if it rests on so few that many resamples lack it.
    """
    own = statistics(np.ones((1, len(clusters))))
    batches = [statistics(weights) for weights in _weights(clusters)]
    result: dict[str, Interval] = dict.fromkeys(ranges)
    for key, (lowest, highest) in ranges.items():
        resampled = np.concatenate([own[key], *(batch[key] for batch in batches)])
        estimate, undefined = resampled[0], np.isnan(resampled)
        if batches and not undefined[0] and undefined.mean() <= _MOST_UNDEFINED:
            margin = errors_to_each_side(len(set(clusters))) * np.nanstd(resampled[1:], ddof=1)
            margin *= _WIDENING.get(key, 1)
            result[key] = np.clip([estimate - margin, estimate + margin], lowest, highest).tolist()
    return result


def errors_to_each_side(n_clusters: int) -> float:
    """Student's t, widened because a bootstrap's variance is too small by (n - 1) / n.

    It tends to 1.96, which itself covers under 90% of the time in a pilot.
    """
    return float(stdtrit(n_clusters - 1, 0.975) * np.sqrt(n_clusters / (n_clusters - 1)))


def clusters_of(sample: Changes | Grid, resample: Resample) -> NDArray[np.str_]:
    return sample.factors["type"] if resample == "type" else np.array(sample.personas)


def _weights(labels: NDArray[np.str_]) -> Iterator[Floats]:
    """Batches of rows, each saying how often every persona was drawn."""
    if "" in labels:
        raise InputError("--resample type needs each persona's type, in a column named type")
    clusters, cluster_of = np.unique(labels, return_inverse=True)
    n, rng = len(clusters), np.random.default_rng(SEED)
    for _ in range(N_RESAMPLES // _RESAMPLES_AT_ONCE if n > 1 else 0):
        drawn = rng.multinomial(n, np.full(n, 1 / n), size=_RESAMPLES_AT_ONCE)
        yield drawn[:, cluster_of].astype(np.float64)
