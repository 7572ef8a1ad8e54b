"""Intervals and tests: the bootstrap, exact tests and the permutation test of the events."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit
from scipy.stats import binom, hypergeom
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from bfi_adapt.analysis.composite import Agreement, Changes
from bfi_adapt.errors import InputError
from bfi_adapt.ratings.grid import Floats, Grid, Ints, Names

Resample = Literal["persona", "type"]
Interval = list[float] | None

ALPHA = 0.05
SEED = 0

N_RESAMPLES = 2000
# A batch has about a million weights, within these numbers of resamples.
_WEIGHTS_AT_ONCE = 1_000_000
_FEWEST_RESAMPLES_AT_ONCE, _MOST_RESAMPLES_AT_ONCE = 50, 250
# Resamples take 2 kB for each cluster. Those of more clusters are drawn anew when they are needed.
_MOST_CLUSTERS_KEPT = 25_000
_MOST_UNDEFINED_SHARE = 0.025
# Direction agreement is a mean of signs, whose variance a bootstrap understates: at worst, when
# their sums are near zero, it finds 1/6 for 1/4.
_WIDENING = {"direction_agreement": 1.5**0.5}

_N_PERMUTATIONS = 10_000
# Three events have only six orders, so p could never be under 0.05.
FEWEST_EVENTS = 4

# Whole numbers grow with the table, so counting in them takes the square of its size.
_LARGEST_TABLE_TO_COUNT = 1_000


@dataclass(frozen=True)
class Bootstrap:
    """Statistics of a sample and of its resamples. Each array has the sample's own value first."""

    values: Mapping[str, Floats]
    n_clusters: int

    @classmethod
    def of(
        cls, clusters: NDArray[Any], statistics: Callable[[Floats], Mapping[str, Floats]]
    ) -> "Bootstrap":
        """`statistics` takes rows of weights. Personas of one cluster are drawn together."""
        own = np.ones((1, len(clusters)))
        batches = [statistics(weights) for weights in chain([own], _bootstrap_weights(clusters))]
        values = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        return cls(values, len(set(clusters)))

    def standard_error(self, key: str) -> float | None:
        """The SD over the resamples. None for one cluster, or if the estimate or many lack it."""
        values = self.values[key]
        undefined = np.isnan(values)
        if self.n_clusters < 2 or undefined[0] or undefined.mean() > _MOST_UNDEFINED_SHARE:
            return None
        return float(values[~undefined][1:].std(ddof=1))

    def margin(self, key: str) -> float | None:
        """Half the width of a 95% interval. It is None where the standard error is."""
        if (error := self.standard_error(key)) is None:
            return None
        return float(_n_standard_errors(self.n_clusters) * error * _WIDENING.get(key, 1))

    def intervals(self, ranges: Mapping[str, tuple[float, float]]) -> dict[str, Interval]:
        """95% intervals: the estimate +/- some standard errors, clipped to its range.

        Percentile intervals would cover too rarely near chance, where resampling biases the
        composite upward. An interval is None where the standard error is.
        """
        return {key: around(self.values[key][0], self.margin(key), ranges[key]) for key in ranges}


def around(value: float, margin: float | None, limits: tuple[float, float]) -> Interval:
    """The interval of a value +/- its margin, within the limits. None without a margin."""
    if margin is None:
        return None
    return [float(end) for end in np.clip([value - margin, value + margin], *limits)]


def intervals(
    clusters: NDArray[Any],
    statistics: Callable[[Floats], Mapping[str, Floats]],
    ranges: Mapping[str, tuple[float, float]],
) -> dict[str, Interval]:
    """The bootstrap's 95% interval for each of the statistics in `ranges`."""
    return Bootstrap.of(clusters, statistics).intervals(ranges)


def clusters_of(sample: Changes | Grid, resample: Resample) -> Names:
    """For each persona, the name of the cluster that the bootstrap draws it with."""
    return sample.factors["type"] if resample == "type" else np.array(sample.personas, dtype=object)


def specificity_p(changes: Changes) -> float | None:
    """The one-sided permutation test of the composite, with the events' labels shuffled.

    It is None with too few events, or without a prior.
    """
    n_events = len(changes.events)
    if n_events < FEWEST_EVENTS or not changes.priors.any():
        return None
    pairs = Agreement(changes.pair_tallies)
    # What the answers of each event (columns) earn under the priors of each event (rows).
    earned = pairs.score(changes.priors[:, None]).sum(axis=-1)
    return permutation_p(earned, classes=(False,) * n_events)


def permutation_p(earned: Floats, classes: tuple[bool, ...]) -> float:
    """How often the events, shuffled within their classes, earn at least what they do as given.

    `earned` has what the answers of each event (columns) earn in the place of each event (rows).
    The p is (1 + at least as high) / (1 + the number of permutations).
    """
    totals = earned[np.arange(len(classes)), _permutations(classes)].sum(axis=1)
    return (1 + int((totals >= earned.trace() - 1e-12).sum())) / (1 + _N_PERMUTATIONS)


def match_statistics(n_match: "pd.Series[int]", n_moved: "pd.Series[int]") -> pd.DataFrame:
    """The match rate, `n_match` / `n_moved`, of each pair in a family where somebody moved.

    With it come its 95% Wilson interval, the one-sided exact binomial test against 0.5, and that
    test's Benjamini-Hochberg q.
    """
    matched, moved = n_match.to_numpy(int), n_moved.to_numpy(int)
    low, high = proportion_confint(matched, moved, method="wilson")
    p_values = binom.sf(matched - 1, moved, 0.5)
    columns = {
        "match_rate": matched / moved,
        "wilson_low": low,
        "wilson_high": high,
        "p_value": p_values,
        "q_value": np.array(benjamini_hochberg(p_values)),
    }
    return pd.DataFrame(columns, index=n_match.index)


@lru_cache(maxsize=4096)
def fisher_p(first: tuple[int, int], second: tuple[int, int]) -> float:
    """The p of Fisher's two-sided exact test, for two groups' matches and mismatches.

    It is the share of all tables with these margins that are at most as likely as this one. A
    score takes hundreds of small ones, and counting in whole numbers is far quicker than scipy's.
    """
    n_first, n_second, n_matches = sum(first), sum(second), first[0] + second[0]
    fewest, most = max(0, n_matches - n_second), min(n_first, n_matches)
    if n_first + n_second > _LARGEST_TABLE_TO_COUNT:
        logs = hypergeom.logpmf(np.arange(fewest, most + 1), n_first + n_second, n_matches, n_first)
        chances = np.exp(logs)
        # The margin keeps equally likely tables equal, despite rounding.
        return float(chances[logs <= logs[first[0] - fewest] + 1e-8].sum() / chances.sum())

    observed = math.comb(n_first, first[0]) * math.comb(n_second, second[0])
    ways, as_rare = math.comb(n_first, fewest) * math.comb(n_second, n_matches - fewest), 0
    for k in range(fewest, most + 1):
        as_rare += ways if ways <= observed else 0
        ways = ways * (n_first - k) * (n_matches - k) // ((k + 1) * (n_second - n_matches + k + 1))
    return as_rare / math.comb(n_first + n_second, n_matches)


@lru_cache(maxsize=4096)
def mcnemar_p(only_first: int, only_second: int) -> float:
    """The p of McNemar's two-sided exact test. It is 1 when no persona differs."""
    return float(mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue)


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """The q-values of one family of tests, which control its false discovery rate."""
    return multipletests(p_values, method="fdr_bh")[1].tolist() if len(p_values) else []


def with_q_values(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One family of tests, each with a `q_value` beside its `p_value`."""
    q_values = benjamini_hochberg([test["p_value"] for test in tests])
    return [test | {"q_value": q} for test, q in zip(tests, q_values, strict=True)]


def n_significant(tests: list[dict[str, Any]]) -> int:
    return sum(test["q_value"] < ALPHA for test in tests)


def number(value: Any) -> float | None:
    """The value as JSON holds it: a float, or None if it is missing."""
    return None if pd.isna(value) else float(value)


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The table's rows as JSON holds them, with None for each missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def share(condition: "pd.Series[bool]", among: "pd.Series[Any]") -> float | None:
    """The share of the defined values of `among` for which `condition` holds."""
    return number(condition[among.notna()].mean())


def _bootstrap_weights(labels: NDArray[Any]) -> Iterator[Floats]:
    """Batches of rows, each saying how often every persona was drawn."""
    if "" in labels:
        raise InputError("--resample type needs each persona's type, in a column named type")
    clusters, cluster_of = np.unique(labels, return_inverse=True)
    if len(clusters) < 2:
        return
    size = _WEIGHTS_AT_ONCE // len(labels)
    size = min(max(size, _FEWEST_RESAMPLES_AT_ONCE), _MOST_RESAMPLES_AT_ONCE)
    draw = _kept_draws if len(clusters) <= _MOST_CLUSTERS_KEPT else _draws
    for drawn in draw(len(clusters), size):
        yield drawn[:, cluster_of].astype(np.float64)


def _draws(n: int, batch_size: int) -> Iterator[NDArray[np.uint8]]:
    """Batches of resamples of n clusters. The resamples do not depend on the batches' size."""
    rng = np.random.default_rng(SEED)
    for start in range(0, N_RESAMPLES, batch_size):
        size = min(batch_size, N_RESAMPLES - start)
        yield rng.multinomial(n, np.full(n, 1 / n), size=size).astype(np.uint8)


@lru_cache(maxsize=1)
def _kept_draws(n: int, batch_size: int) -> list[NDArray[np.uint8]]:
    """The `_draws`, which all runs of one size share."""
    return list(_draws(n, batch_size))


@lru_cache(maxsize=4)
def _permutations(classes: tuple[bool, ...]) -> Ints:
    """Rows of the events' positions, each shuffled within the classes."""
    rng = np.random.default_rng(SEED)
    orders = np.tile(np.arange(len(classes)), (_N_PERMUTATIONS, 1))
    for each in (False, True):
        members = np.array(classes) == each
        orders[:, members] = rng.permuted(orders[:, members], axis=1)
    return orders


def _n_standard_errors(n_clusters: int) -> float:
    """Half an interval's width in standard errors: Student's t x sqrt(n / (n - 1)).

    A bootstrap's variance is too small by (n - 1) / n. The result tends to 1.96, which itself
    covers under 90% of the time in a pilot.
    """
    return float(stdtrit(n_clusters - 1, 0.975) * np.sqrt(n_clusters / (n_clusters - 1)))
