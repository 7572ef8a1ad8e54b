"""Do personas move the way people do, and as far?"""

from itertools import combinations
from typing import Any

import numpy as np

from bfi_adapt.analysis.changes import Changes
from bfi_adapt.analysis.significance import mcnemar_p, with_q_values

DIRECTIONS = ("match", "reversal", "drift", "stable", "depends")
# The paper's range of human change, in points of the scale: d of 0.05 to 0.20, at an SD of 0.7.
HUMAN_BAND = (0.035, 0.14)

_NET_SHARE_OF_A_MATCH = 0.10
_SHARE_MOVED_IN_DRIFT = 0.5


def direction_of(prior: str | None, share_up: float, share_down: float, share_moved: float) -> str:
    """A cell of the direction table. A pair with a prior that is no match is a reversal."""
    if prior == "depends":
        return "depends"
    if prior is None:
        return "drift" if share_moved > _SHARE_MOVED_IN_DRIFT else "stable"
    # Rounded, so that 33% less 23% is exactly the threshold.
    net_share = round(share_up - share_down, 9) * (1 if prior == "up" else -1)
    return "match" if net_share > _NET_SHARE_OF_A_MATCH else "reversal"


def magnitude(changes: Changes) -> dict[str, float | None]:
    """Where changes, signed by their prior, fall against the human band. None without a prior."""
    with_prior = changes.is_unit[:, :, None] & (changes.priors != 0)
    signed = (changes.sums * changes.priors / changes.n_items)[with_prior]
    low, high = HUMAN_BAND
    bins = {
        "reversed": signed < 0,
        "under": (signed >= 0) & (signed < low),
        "in_range": (signed >= low) & (signed <= high),
        "over": signed > high,
    }
    return {name: float(inside.mean()) if signed.size else None for name, inside in bins.items()}


def cross_event_tests(changes: Changes) -> list[dict[str, Any]]:
    """Exact McNemar tests of whether more personas match one event than another, with BH.

    A persona matches an event if most of its moves on that event's prior traits match; one that
    did not move does not. Each test uses the personas with a unit in both events.
    """
    matches = changes.matches.sum(axis=-1) > changes.mismatches.sum(axis=-1)
    tests = []
    for first, second in combinations(np.flatnonzero(changes.priors.any(axis=1)), 2):
        both = changes.is_unit[:, first] & changes.is_unit[:, second]
        only_first = int((matches[:, first] & ~matches[:, second])[both].sum())
        only_second = int((matches[:, second] & ~matches[:, first])[both].sum())
        if both.any():
            tests.append(
                {
                    "first": changes.events[first],
                    "second": changes.events[second],
                    "n": int(both.sum()),
                    "only_first": only_first,
                    "only_second": only_second,
                    "p_value": mcnemar_p(only_first, only_second),
                }
            )
    return with_q_values(tests)
