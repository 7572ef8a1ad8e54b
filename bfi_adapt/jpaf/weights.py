"""Where the weights start, and how they are brought back to a total of about 1."""

from collections.abc import Mapping
from math import fsum
from random import Random

from bfi_adapt.jpaf.functions import FUNCTIONS, PAIRS

_MINOR = 0.05
_MOST_FOR_A_MINOR = 0.06
_MOST_FOR_THE_AUXILIARY = 0.30

# The dominant's and the auxiliary's weight, as in the runs behind the paper's results.
_PUBLISHED = {
    "ENFJ": (0.55, 0.15),
    "ENFP": (0.41, 0.29),
    "ENTJ": (0.53, 0.17),
    "ENTP": (0.50, 0.20),
    "ESFJ": (0.40, 0.30),
    "ESFP": (0.52, 0.18),
    "ESTJ": (0.54, 0.16),
    "ESTP": (0.51, 0.19),
    "INFJ": (0.43, 0.27),
    "INFP": (0.42, 0.28),
    "INTJ": (0.48, 0.22),
    "INTP": (0.47, 0.23),
    "ISFJ": (0.45, 0.25),
    "ISFP": (0.49, 0.21),
    "ISTJ": (0.44, 0.26),
    "ISTP": (0.46, 0.24),
}


def published_weights(type_name: str) -> dict[str, float]:
    leading = zip(PAIRS[type_name], _PUBLISHED[type_name], strict=True)
    return dict.fromkeys(FUNCTIONS, _MINOR) | dict(leading)


def sampled_weights(type_name: str, rng: Random) -> dict[str, float]:
    """Uniform within the paper's ranges. The dominant takes the rest, which is at least 0.34."""

    def above(low: float, at_most: float) -> float:
        return at_most - rng.random() * (at_most - low)

    dominant, auxiliary = PAIRS[type_name]
    weights = {f: above(0, _MOST_FOR_A_MINOR) for f in FUNCTIONS if f not in (dominant, auxiliary)}
    weights[auxiliary] = above(_MOST_FOR_A_MINOR, _MOST_FOR_THE_AUXILIARY)
    weights[dominant] = 1 - fsum(weights.values())
    return {function: weights[function] for function in FUNCTIONS}


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    """The rounding is part of the design: it stops a dominant in constant use from reaching 1."""
    total = fsum(weights.values())
    return {function: round(weights[function] / total, 2) for function in FUNCTIONS}
