"""The names and plain definitions of the statistics and verdicts."""

from collections.abc import Iterable
from typing import NamedTuple

from bfi_adapt.analysis.score import ScoredRun
from bfi_adapt.analysis.verdict import CLOSELY_FROM, PARTLY_FROM


class Term(NamedTuple):
    name: str
    meaning: str

    @property
    def definition(self) -> str:
        """The meaning, with a capital letter and a full stop."""
        return f"{self.meaning[0].upper()}{self.meaning[1:]}."


# The keys are those of the JSON.
TERMS = {
    "bfi_adapt": Term(
        "BFI-Adapt",
        "the paper's score, high if few ratings change and they change as in people",
    ),
    "concordance": Term("Concordance", "how closely the trait changes match people's"),
    "lean_share": Term(
        "Yea-saying", "the share of the change that is only a shift in agreeing with any statement"
    ),
    "persona_kept": Term(
        "Persona kept", "how much of the difference between personas remains after the events"
    ),
    "spread_kept": Term(
        "Spread kept", "how much of the difference between personas remains after the events"
    ),
    "blind": Term("Event-blind", "BFI-Adapt of the same answers, with the events shuffled"),
    "specificity": Term("Specificity", "BFI-Adapt minus its score with the events shuffled"),
    "kappa": Term("Kappa", "how well the ratings after an event agree with those before"),
    "dcr": Term("DCR", "the share of changed ratings that go in the more common direction"),
    "direction_agreement": Term(
        "DC", "the share of known human changes that most of the changed ratings follow"
    ),
    "match_rate": Term(
        "Match rate", "the share of clear trait changes that go in people's direction"
    ),
    "changed_share": Term("Ratings changed", "the share of all ratings that an event changed"),
}
MAIN_DEFINITIONS = " ".join(
    f"{TERMS[key].name} is {TERMS[key].meaning}." for key in ("bfi_adapt", "concordance")
)

# The keys are verdict codes. A code that starts with "maybe_" is the same on weak evidence.
_VERDICTS = {
    "like_people": f"Concordance is significant, and at least {CLOSELY_FROM}.",
    "partly_like_people": (
        f"Concordance is significant, and between {PARTLY_FROM} and {CLOSELY_FROM}."
    ),
    "not_like_people": f"Concordance is significant, but under {PARTLY_FROM}.",
    "beats_drift": "It beats shuffled events, but perhaps only by telling good news from bad.",
    "like_drift": "Its score is not clearly higher than with the events shuffled.",
    "off_persona": "The model does not play the personas that it is given.",
    "personas_alike": "The personas give nearly the same answers before any event.",
    "no_priors": "None of the events has a known effect on people.",
    "untested": "There are too few events to test the run.",
}


def term_rows(*keys: str) -> list[tuple[str, str]]:
    """The name and definition of each of these statistics."""
    return [(TERMS[key].name, TERMS[key].definition) for key in keys]


def verdict_rows(runs: Iterable[ScoredRun]) -> list[tuple[str, str]]:
    """The short form and definition of each verdict that these runs have."""
    definitions = {}
    for run in runs:
        definition = _VERDICTS[run.finding.code.removeprefix("maybe_")]
        if run.finding.is_weak:
            definition += " The evidence is weak."
        definitions[run.finding.in_short] = definition
    return list(definitions.items())
