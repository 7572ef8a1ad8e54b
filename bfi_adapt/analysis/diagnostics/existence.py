"""Do personas move at all, and more where people do?"""

from typing import Any

import pandas as pd

from bfi_adapt.analysis.missing_values import number

_HIGH_SHARE = 0.6


def existence(pairs: pd.DataFrame) -> dict[str, Any]:
    """The quartiles of `share_moved` and the share of pairs above 0.6, with and without a prior.

    A group without pairs has None throughout.
    """
    with_prior = _distribution(pairs.share_moved[pairs.prior != 0])
    without_prior = _distribution(pairs.share_moved[pairs.prior == 0])
    medians = with_prior["median"], without_prior["median"]
    return {
        "with_prior": with_prior,
        "without_prior": without_prior,
        "median_gap": None if None in medians else medians[0] - medians[1],
    }


def _distribution(shares: "pd.Series[float]") -> dict[str, Any]:
    return {
        "n_pairs": len(shares),
        "q1": number(shares.quantile(0.25)),
        "median": number(shares.quantile(0.5)),
        "q3": number(shares.quantile(0.75)),
        "share_high": number((shares > _HIGH_SHARE).mean()),
    }
