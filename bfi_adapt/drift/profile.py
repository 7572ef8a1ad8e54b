"""A baseline: weights that sum to 1, in an order that breaks ties."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import fsum
from typing import Self

from bfi_adapt.drift.checks import Amount, Text, checked, require_known
from bfi_adapt.drift.vocabulary import JUNGIAN, Vocabulary, vocabulary_of
from bfi_adapt.errors import InputError

DOMINANT_WEIGHT = 0.35
AUXILIARY_WEIGHT = 0.20
_OTHER_FUNCTION_WEIGHT = 0.075


@dataclass(frozen=True)
class Profile:
    weights: dict[str, float]
    vocabulary: Vocabulary

    @classmethod
    def of(cls, baseline: Mapping[str, float], vocabulary: Vocabulary | None) -> Self:
        weights = checked("baseline", baseline, dict[Text, Amount])
        if len(weights) < 2:
            raise InputError("baseline: expected at least two terms")
        if not any(weights.values()):
            raise InputError("baseline: expected a weight above 0")
        if vocabulary is None:
            vocabulary = vocabulary_of(weights)
        elif not isinstance(vocabulary, Vocabulary):
            raise InputError("vocabulary: expected JUNGIAN, BIG_FIVE, DISC or a Vocabulary")
        for term in weights:
            require_known("term", term, vocabulary.terms)
        return cls(weights if sums_to_one(weights) else normalised(weights), vocabulary)

    @property
    def ranked(self) -> list[str]:
        return sorted(self.weights, key=lambda term: -self.weights[term])

    @property
    def dominant(self) -> str:
        return self.ranked[0]

    @property
    def auxiliary(self) -> str:
        return self.ranked[1]

    def challenger_of(self, leader: str) -> str | None:
        """The opposite of the dominant or auxiliary, if it is in the profile and is neither."""
        for first, second in self.vocabulary.opposites:
            if leader in (first, second):
                opposite = second if leader == first else first
                return opposite if opposite in self.ranked[2:] else None
        return None


def sums_to_one(weights: Mapping[str, float]) -> bool:
    """True within rounding error, where dividing again would only disturb the last digits."""
    return abs(fsum(weights.values()) - 1) < 1e-14


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = fsum(weights.values())
    return {term: weight / total for term, weight in weights.items()}


def jungian_profile(dominant: str, auxiliary: str) -> dict[str, float]:
    """The stock baseline: 0.35, 0.20, and 0.075 for each of the other six functions."""
    for function in dominant, auxiliary:
        require_known("function", function, JUNGIAN.terms)
    if dominant == auxiliary:
        raise InputError(f"{dominant} cannot be both the dominant and the auxiliary")
    leaders = {dominant: DOMINANT_WEIGHT, auxiliary: AUXILIARY_WEIGHT}
    return leaders | {term: _OTHER_FUNCTION_WEIGHT for term in JUNGIAN.terms if term not in leaders}
