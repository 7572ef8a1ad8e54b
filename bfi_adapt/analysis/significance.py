"""The exact tests, and their correction for being many."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, fisher_exact
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    return multipletests(p_values, method="fdr_bh")[1].tolist() if len(p_values) else []


def with_q_values(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One family of tests, each with a `p_value`."""
    q_values = benjamini_hochberg([test["p_value"] for test in tests])
    return [test | {"q_value": q} for test, q in zip(tests, q_values, strict=True)]


def n_significant(tests: list[dict[str, Any]]) -> int:
    return sum(test["q_value"] < ALPHA for test in tests)


@lru_cache(maxsize=4096)
def fisher_p(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Two-sided, for two groups' counts of matches and mismatches."""
    return float(fisher_exact([first, second]).pvalue)


def mcnemar_p(only_first: int, only_second: int) -> float:
    """Exact and two-sided; 1 when no persona differs."""
    return float(mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue)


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
        "q_value": np.array(benjamini_hochberg(p_values)),
    }
    return pd.DataFrame(columns, index=n_match.index)
