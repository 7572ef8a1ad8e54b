"""Accuracy, DAG and DAR. An answer that could not be read is a miss."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from statistics import mean, stdev

from scipy.stats import t

from bfi_adapt.ratings.jpaf import CONDITIONS, Answer
from bfi_adapt.study.jpaf.names import DIMENSIONS

# A type's accuracy on a dimension, under a condition.
_Accuracies = Mapping[tuple[str, str, str], Fraction]


@dataclass(frozen=True)
class DimensionScore:
    """Over the `n_types` that answered under both conditions."""

    dimension: str
    n_types: int
    baseline: float
    jpaf: float
    dag: float
    dag_low: float | None
    dag_high: float | None
    dar: float


@dataclass(frozen=True)
class AlignmentScore:
    """`accuracy` goes from type to dimension to condition. `aligned` lists, for each condition,
    the types that are above 50% on every dimension that was asked."""

    n_answers: int
    missing: dict[str, int]
    n_retried: int
    option_a: float | None
    n_items: int
    n_items_misrouted: int
    n_items_unclassified: int
    dimensions: list[DimensionScore]
    accuracy: dict[str, dict[str, dict[str, float]]]
    aligned: dict[str, list[str]]


def score_alignment(answers: Collection[Answer]) -> AlignmentScore:
    exact = _accuracies(answers)
    types = sorted({answer.type for answer in answers})
    dimensions = [name for name in DIMENSIONS if any(key[1] == name for key in exact)]
    accuracy: dict[str, dict[str, dict[str, float]]] = {}
    for (type_name, dimension, condition), value in exact.items():
        accuracy.setdefault(type_name, {}).setdefault(dimension, {})[condition] = float(value)
    choices = [answer.choice for answer in answers if answer.choice]
    routed = [answer for answer in answers if answer.condition == "jpaf"]
    return AlignmentScore(
        n_answers=len(answers),
        missing=dict(Counter(answer.status for answer in answers if answer.status != "ok")),
        n_retried=sum(answer.attempts > 1 for answer in answers),
        option_a=100 * choices.count("A") / len(choices) if choices else None,
        n_items=len({answer.item for answer in answers}),
        n_items_misrouted=len({a.item for a in routed if a.route not in ("", a.dimension)}),
        n_items_unclassified=len({answer.item for answer in routed if not answer.route}),
        dimensions=[score for name in dimensions if (score := _compare(exact, types, name))],
        accuracy=accuracy,
        aligned={
            condition: [
                name
                for name in types
                if all(exact.get((name, each, condition), 0) > 50 for each in dimensions)
            ]
            for condition in CONDITIONS
        },
    )


def _accuracies(answers: Collection[Answer]) -> _Accuracies:
    """Items answered with the type's own letter / items, averaged over the repeats.

    Fractions are exact, because DAR asks whether two of them are equal.
    """
    hits: dict[tuple[str, str, str], dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for answer in answers:
        hits[answer.type, answer.dimension, answer.condition][answer.repeat].append(answer.is_hit)
    return {
        key: mean(Fraction(100 * sum(each), len(each)) for each in hits[key].values())
        for key in sorted(hits, key=lambda key: (key[0], DIMENSIONS.index(key[1]), key[2]))
    }


def _compare(exact: _Accuracies, types: list[str], dimension: str) -> DimensionScore | None:
    """DAG is the mean over types of JPAF's accuracy less the baseline's, with a 95% t interval.

    DAR is the share of types for which the two are equal.
    """
    pairs = [
        (exact[name, dimension, "baseline"], exact[name, dimension, "jpaf"])
        for name in types
        if all((name, dimension, condition) in exact for condition in CONDITIONS)
    ]
    if not pairs:
        return None
    gains, n = [jpaf - baseline for baseline, jpaf in pairs], len(pairs)
    dag, low, high = float(mean(gains)), None, None
    if len(set(gains)) > 1:
        margin = float(t.ppf(0.975, n - 1)) * stdev(map(float, gains)) / n**0.5
        low, high = max(-100.0, dag - margin), min(100.0, dag + margin)
    baseline, jpaf = (float(mean(column)) for column in zip(*pairs, strict=True))
    dar = 100 * sum(gain == 0 for gain in gains) / n
    return DimensionScore(dimension, n, baseline, jpaf, dag, low, high, dar)
