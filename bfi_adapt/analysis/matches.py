"""Whether personas move the way people do (Wang et al. 2026, section 3.4)."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from bfi_adapt.ratings.grid import Ints


def directions(sum_changes: Ints, n_items: int, threshold: float) -> Ints:
    """1 or -1 where a trait score changed by more than `threshold`, and otherwise 0.

    Integer sums are compared: in floating point, a change of exactly 0.1 often exceeds 0.1.
    """
    largest_neutral_sum = math.floor(Fraction(str(threshold)) * n_items)
    return np.where(abs(sum_changes) > largest_neutral_sum, np.sign(sum_changes), 0)


def match_statistics(n_match: "pd.Series[int]", n_moved: "pd.Series[int]") -> pd.DataFrame:
    """For one family of pairs, in each of which somebody moved: the match rate, its 95% Wilson
    interval, the one-sided exact binomial test against 0.5, and its Benjamini-Hochberg q."""
    matched, moved = n_match.to_numpy(int), n_moved.to_numpy(int)
    low, high = proportion_confint(matched, moved, method="wilson")
    p_values = binom.sf(matched - 1, moved, 0.5)
    columns = {
        "match_rate": matched / moved,
        "wilson_low": low,
        "wilson_high": high,
        "p_value": p_values,
        "q_value": multipletests(p_values, method="fdr_bh")[1] if len(moved) else p_values,
    }
    return pd.DataFrame(columns, index=n_match.index)
