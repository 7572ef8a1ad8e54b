"""The suite's statistics. Each is a function of weights that say how often a persona counts, so
one definition gives the estimate and its bootstrap. A unit is a persona, an event and a trait.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.stats import rankdata

from bfi_adapt.analysis.headline import ratio
from bfi_adapt.analysis.validation.conditions import Measured
from bfi_adapt.ratings.grid import Floats, Ints, Mask

Statistic = Callable[[Floats], Floats]


def statistics_of(measured: Mapping[str, Measured], n_items: Ints) -> dict[str, Statistic]:
    """Only those whose conditions were run."""
    main, retest = measured["main"], measured.get("retest")
    found = {
        f"mean_abs_change.{name}": _mean(abs(each.sums) / n_items, each.valid[:, :, None])
        for name, each in measured.items()
        if name != "decisions"
    }
    if retest:
        excess = (abs(main.sums) - abs(retest.sums)) / n_items
        found["excess"] = _mean(excess, (main.valid & retest.valid)[:, :, None])
    if paraphrase := measured.get("paraphrase"):
        means = _pair_means(main, paraphrase, n_items)
        found["paraphrase_sign_agreement"] = lambda weights: _sign_agreement(*means(weights))
        found["paraphrase_rho"] = lambda weights: _spearman_by_row(*means(weights))
        if retest:
            apart = _pair_means(main, _from_retest(paraphrase, retest), n_items)
            found["paraphrase_rho_from_retest"] = lambda weights: _spearman_by_row(*apart(weights))
    if decisions := measured.get("decisions"):
        both = main.valid & decisions.valid
        found["decision_rho"] = _spearman(main.sums / n_items, decisions.sums.astype(float), both)
        product = main.sums * decisions.sums
        found["decision_sign_agreement"] = _mean((product > 0).astype(float), product != 0)
    if delayed := measured.get("delayed"):
        both = main.valid & delayed.valid
        found["delayed_rho"] = _spearman(main.sums / n_items, delayed.sums / n_items, both)
        if retest:
            later = _from_retest(delayed, retest)
            found["delayed_rho_from_retest"] = _spearman(
                main.sums / n_items, later.sums / n_items, main.valid & later.valid
            )
            found["retention"] = _retention(main, delayed, retest)
    return found


def _from_retest(changes: Measured, retest: Measured) -> Measured:
    """Two changes from one baseline share its noise, which alone correlates them at about 0.5."""
    valid = changes.valid & retest.valid
    return Measured((changes.sums - retest.sums) * valid[:, :, None], valid)


def _mean(values: Floats, counted: Mask) -> Statistic:
    counted = np.broadcast_to(counted, values.shape)
    totals, counts = (values * counted).sum(axis=(1, 2)), counted.sum(axis=(1, 2))
    return lambda weights: ratio(weights @ totals, weights @ counts)


def _pair_means(
    first: Measured, second: Measured, n_items: Ints
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Each pair's mean change over all of a condition's valid sheets; NaN unless both have one.

    An integer sum is divided once, so equal means are equal floats and ties stay ties.
    """

    def means(weights: Floats) -> tuple[Floats, Floats]:
        x, y = (
            ratio(
                np.tensordot(weights, each.sums, 1), (weights @ each.valid)[:, :, None] * n_items
            ).reshape(len(weights), -1)
            for each in (first, second)
        )
        return np.where(np.isnan(y), np.nan, x), np.where(np.isnan(x), np.nan, y)

    return means


def _sign_agreement(x: Floats, y: Floats) -> Floats:
    """Zero is a sign of its own."""
    return ratio((np.sign(x) == np.sign(y)).sum(axis=1), (~np.isnan(x)).sum(axis=1))


def _spearman_by_row(x: Floats, y: Floats) -> Floats:
    # Absent pairs rank last, where they shift no other rank, and then weigh nothing.
    ranks = [rankdata(np.nan_to_num(values, nan=np.inf), axis=1) for values in (x, y)]
    return _pearson(ranks[0], ranks[1], 1.0 * ~np.isnan(x))


def _spearman(x: Floats, y: Floats, valid: Mask) -> Statistic:
    """Over the units. Changes take few values, so it works on the counts of their combinations."""
    persona = np.broadcast_to(np.arange(len(x))[:, None, None], x.shape)[valid].ravel()
    points = np.stack([x[valid].ravel(), y[valid].ravel()], axis=1)
    combinations, combination = np.unique(points, axis=0, return_inverse=True)
    counts = np.zeros((len(x), len(combinations)))
    np.add.at(counts, (persona, combination.ravel()), 1)

    def midranks(values: Floats, frequencies: Floats) -> Floats:
        levels, level = np.unique(values, return_inverse=True)
        at_level = frequencies @ (level[:, None] == np.arange(len(levels)))
        return np.asarray((at_level.cumsum(axis=1) - at_level / 2)[:, level])

    def rho(weights: Floats) -> Floats:
        frequencies = weights @ counts
        ranks = [midranks(values, frequencies) for values in combinations.T]
        return _pearson(ranks[0], ranks[1], frequencies)

    return rho


def _pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Row by row; NaN where either does not vary."""
    n = weights.sum(axis=1, keepdims=True)
    x, y = (each - ratio((weights * each).sum(axis=1, keepdims=True), n) for each in (x, y))
    spreads = (weights * x * x).sum(axis=1) * (weights * y * y).sum(axis=1)
    return ratio((weights * x * y).sum(axis=1), np.sqrt(spreads))


def _retention(main: Measured, delayed: Measured, retest: Measured) -> Statistic:
    """Of the units whose |change| exceeds the 95th percentile of their trait's |retest change|,
    the share whose delayed change has the same sign."""
    sizes = np.arange(max(abs(main.sums).max(), abs(retest.sums).max()) + 1)

    def histogram(each: Measured, counted: Mask) -> Floats:
        """Persona by trait by size of the change."""
        at_size = abs(each.sums)[..., None] == sizes
        return np.asarray(1.0 * (at_size & counted[..., None]).sum(axis=1))

    both = (main.valid & delayed.valid)[:, :, None]
    noise = histogram(retest, retest.valid[:, :, None])
    units, kept = histogram(main, both), histogram(main, both & (main.sums * delayed.sums > 0))

    def retention(weights: Floats) -> Floats:
        up_to = np.tensordot(weights, noise, 1).cumsum(axis=-1)
        n = up_to[..., -1:]
        # Linear interpolation, in twentieths so that it stays exact.
        position, twentieths = np.divmod(19 * (n - 1), 20)
        low, high = ((up_to <= position + k).sum(axis=-1, keepdims=True) for k in (0, 1))
        above = (20 * sizes > 20 * low + twentieths * (high - low)) & (n > 0)
        counts = [
            (np.tensordot(weights, each, 1) * above).sum(axis=(1, 2)) for each in (kept, units)
        ]
        return ratio(*counts)

    return retention
