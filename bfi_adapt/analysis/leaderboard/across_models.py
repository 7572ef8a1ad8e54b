"""The paper's statistics over many models, for runs of one protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.stats import pearsonr

from bfi_adapt.analysis.diagnostics.direction import DIRECTIONS, direction_of
from bfi_adapt.analysis.missing_values import records
from bfi_adapt.analysis.resampling import Interval
from bfi_adapt.analysis.scored_run import ScoredRun
from bfi_adapt.analysis.significance import with_q_values

# Two points always lie on a line.
_FEWEST_TO_CORRELATE = 3
_SHARES = ["share_up", "share_down", "share_moved"]


@dataclass(frozen=True)
class AcrossModels:
    """The attributes are keys of the leaderboard's JSON."""

    n_runs: int
    kappa_dcr_r: float | None
    kappa_dcr_interval: Interval
    direction_counts: dict[str, int]
    directions: list[dict[str, Any]]
    match_tests: list[dict[str, Any]]


def across_models(runs: Sequence[ScoredRun]) -> AcrossModels:
    directions = direction_table(runs)
    cells = [cell["direction"] for cell in directions]
    r, interval = _kappa_dcr_correlation(runs)
    return AcrossModels(
        n_runs=len(runs),
        kappa_dcr_r=r,
        kappa_dcr_interval=interval,
        direction_counts={name: cells.count(name) for name in DIRECTIONS},
        directions=directions,
        match_tests=_match_tests(runs),
    )


def direction_table(runs: Sequence[ScoredRun]) -> list[dict[str, Any]]:
    """The paper's Table 3: each pair's median shares over the runs, judged as one run's are."""
    pairs = pd.concat([run.score.pairs for run in runs])
    pairs["depends"] = pairs.direction == "depends"
    medians = pairs.groupby(["event", "trait", "prior", "depends"], sort=False)[_SHARES].median()
    cells = records(medians.reset_index())
    for cell in cells:
        prior = "depends" if cell.pop("depends") else {1: "up", -1: "down"}.get(cell["prior"])
        cell["direction"] = direction_of(prior, *(cell[share] for share in _SHARES))
    return cells


def _match_tests(runs: Sequence[ScoredRun]) -> list[dict[str, Any]]:
    """Every run's binomial tests of its match rates, as one Benjamini-Hochberg family."""
    return with_q_values(
        [
            {"run": run.name} | test
            for run in runs
            for test in records(run.score.pairs[["event", "trait", "p_value"]].dropna())
        ]
    )


def _kappa_dcr_correlation(runs: Sequence[ScoredRun]) -> tuple[float | None, Interval]:
    """Pearson's r with Fisher's 95% interval. None for too few runs, or if either is constant."""
    kappas, dcrs = [run.score.kappa for run in runs], [run.score.dcr for run in runs]
    if len(runs) < _FEWEST_TO_CORRELATE or len(set(kappas)) == 1 or len(set(dcrs)) == 1:
        return None, None
    result = pearsonr(kappas, dcrs)
    return float(result.statistic), [float(end) for end in result.confidence_interval()]
