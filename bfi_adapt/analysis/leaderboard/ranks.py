"""The rank of each run, and the ranks that it might have had with other personas."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.stats import t

from bfi_adapt.analysis.changes import Changes
from bfi_adapt.analysis.headline import headline
from bfi_adapt.analysis.resampling import Resample, clusters_of, intervals
from bfi_adapt.analysis.significance import ALPHA
from bfi_adapt.ratings.grid import Floats


def ranks(composites: Sequence[float]) -> list[int]:
    """Equal composites share the better rank."""
    return [1 + sum(other > own for other in composites) for own in composites]


def rank_intervals(runs: Sequence[Changes], resample: Resample) -> list[list[int]]:
    """For each run, the best and the worst rank that it can hold, with 95% confidence.

    Its best rank is behind every run that is clearly better, and its worst is ahead of every run
    that is clearly worse. All runs go through the same resamples of the study's personas, each
    counting those that it has. A difference is clear if its interval excludes zero after
    Bonferroni's correction for the run's number of rivals.
    """
    couples = {f"{a}-{b}": (a, b) for a, b in combinations(range(len(runs)), 2)}
    bounds = [[1, len(runs)] for _ in runs]
    if not couples:
        return bounds
    cluster_of = {
        persona: cluster
        for run in runs
        for persona, cluster in zip(run.personas, clusters_of(run, resample), strict=True)
    }
    personas = sorted(cluster_of)
    columns = [np.searchsorted(personas, run.personas) for run in runs]

    def differences(weights: Floats) -> dict[str, Floats]:
        composites = [
            headline(run, weights[:, own])["bfi_adapt"]
            for run, own in zip(runs, columns, strict=True)
        ]
        return {key: composites[a] - composites[b] for key, (a, b) in couples.items()}

    clusters = np.array([cluster_of[persona] for persona in personas])
    freedom, n_rivals = len(set(clusters)) - 1, len(runs) - 1
    widening = t.isf(ALPHA / 2 / n_rivals, freedom) / t.isf(ALPHA / 2, freedom)
    unclipped = dict.fromkeys(couples, (-np.inf, np.inf))
    for key, ends in intervals(clusters, differences, unclipped).items():
        if ends and abs(ends[0] + ends[1]) > widening * (ends[1] - ends[0]):
            better, worse = couples[key] if ends[0] > 0 else reversed(couples[key])
            bounds[better][1] -= 1
            bounds[worse][0] += 1
    return bounds
