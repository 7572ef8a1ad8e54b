"""TAA and PSA. A turn that could not be read is a miss."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import binomtest

from bfi_adapt.jpaf.functions import FUNCTIONS
from bfi_adapt.jpaf.paths import valid_end_types
from bfi_adapt.ratings.jpaf import Case


@dataclass(frozen=True)
class CaseScore:
    """TAA is the turns that used the scenario's function / turns."""

    start_type: str
    scenario: str
    n_turns: int
    taa: float
    end_type: str
    valid: bool

    @classmethod
    def of(cls, case: Case) -> "CaseScore":
        n_turns = len(case.turns)
        valid = case.end_type in valid_end_types(*case.key)
        return cls(*case.key, n_turns, 100 * case.hits / n_turns, case.end_type, valid)


@dataclass(frozen=True)
class ScenarioScore:
    """TAA is the mean over the cases. PSA is the cases that end in a valid type / cases, with
    its 95% Wilson interval."""

    scenario: str
    n_cases: int
    taa: float
    n_valid: int
    psa: float
    psa_low: float
    psa_high: float

    @classmethod
    def of(cls, scenario: str, cases: list[CaseScore]) -> "ScenarioScore":
        n, n_valid = len(cases), sum(case.valid for case in cases)
        low, high = (
            100 * float(end) for end in binomtest(n_valid, n).proportion_ci(0.95, "wilson")
        )
        taa = fmean(case.taa for case in cases)
        return cls(scenario, n, taa, n_valid, 100 * n_valid / n, low, high)


@dataclass(frozen=True)
class EvolutionScore:
    n_turns: int
    missing: dict[str, int]
    n_retried: int
    reflections: dict[str, int]
    n_auxiliaries_drawn: int
    n_changed_type: int
    overall: ScenarioScore
    scenarios: list[ScenarioScore]
    cases: list[CaseScore]


def score_evolution(cases: Collection[Case]) -> EvolutionScore:
    scores = [CaseScore.of(case) for case in cases]
    turns = [turn for case in cases for turn in case.turns]
    reflections = Counter(turn.reflection for turn in turns)
    return EvolutionScore(
        n_turns=len(turns),
        missing=dict(Counter(turn.status for turn in turns if turn.status != "ok")),
        n_retried=sum(turn.attempts > 1 for turn in turns),
        reflections={
            "approved": reflections["approved"],
            "rejected": reflections["rejected"],
            "failed": reflections["failed"],
        },
        n_auxiliaries_drawn=sum(turn.auxiliary_drawn for turn in turns),
        n_changed_type=sum(score.end_type != score.start_type for score in scores),
        overall=ScenarioScore.of("all", scores),
        scenarios=[
            ScenarioScore.of(name, own)
            for name in FUNCTIONS
            if (own := [score for score in scores if score.scenario == name])
        ],
        cases=scores,
    )
