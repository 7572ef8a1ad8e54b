"""The terms that a profile may weigh, and which of them are opposites."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bfi_adapt.drift.checks import Text, checked, require_known
from bfi_adapt.errors import InputError


@dataclass(frozen=True)
class Vocabulary:
    """`opposites` lists pairs of terms. Each pair holds in both directions."""

    terms: Sequence[str]
    opposites: Sequence[tuple[str, str]] = ()

    def __post_init__(self) -> None:
        terms = tuple(checked("terms", self.terms, Sequence[Text]))
        pairs = tuple(checked("opposites", self.opposites, Sequence[tuple[Text, Text]]))
        paired = [term for pair in pairs for term in pair]
        for name, listed in ("terms", terms), ("opposites", paired):
            if repeated := [term for term in listed if listed.count(term) > 1]:
                raise InputError(f"{name}: {repeated[0]} is listed twice")
        for term in paired:
            require_known("term", term, terms)
        object.__setattr__(self, "terms", terms)
        object.__setattr__(self, "opposites", pairs)


JUNGIAN = Vocabulary(
    terms=("Ti", "Te", "Fi", "Fe", "Si", "Se", "Ni", "Ne"),
    opposites=(("Ti", "Fe"), ("Te", "Fi"), ("Ni", "Se"), ("Ne", "Si")),
)
BIG_FIVE = Vocabulary(
    ("openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism")
)
DISC = Vocabulary(("dominance", "influence", "steadiness", "conscientiousness"))


def vocabulary_of(terms: Collection[str]) -> Vocabulary:
    # A majority is enough, so that one misspelt function is refused and does not silently cost
    # the profile its opposites.
    if sum(term in JUNGIAN.terms for term in terms) > len(terms) / 2:
        return JUNGIAN
    for vocabulary in BIG_FIVE, DISC:
        if all(term in vocabulary.terms for term in terms):
            return vocabulary
    return Vocabulary(tuple(terms))
