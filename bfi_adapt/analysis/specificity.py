"""Whether a score comes from telling events apart."""

import numpy as np

from bfi_adapt.analysis.agreement import Agreement
from bfi_adapt.analysis.changes import Changes
from bfi_adapt.analysis.resampling import SEED

N_PERMUTATIONS = 10_000
# Three events can be dealt in only six ways, so p could never be under 0.05.
FEWEST_EVENTS = 4


def specificity_p(changes: Changes) -> float | None:
    """The one-sided permutation test of the event labels: (1 + at least as high) / 10,001.

    It is None with too few events, or without a prior.
    """
    n_events = len(changes.events)
    if n_events < FEWEST_EVENTS or not changes.priors.any():
        return None
    pairs = Agreement(changes.tables.sum(axis=0))
    # What the answers of each event (columns) earn under the priors of each event (rows).
    earned = pairs.score(changes.priors[:, None]).sum(axis=-1)
    events = np.arange(n_events)
    dealt = np.random.default_rng(SEED).permuted(np.tile(events, (N_PERMUTATIONS, 1)), axis=1)
    as_high = earned[events, dealt].sum(axis=1) >= earned.trace() - 1e-12
    return (1 + int(as_high.sum())) / (1 + N_PERMUTATIONS)
