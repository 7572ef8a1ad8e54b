"""Compares the personas' reaction to events, and their recovery, with people's measured curves.

M(e, t) is the personas' mean score at step t of the course e, minus their score at the same step of
the control course. H(e, t) is people's change. The two have different units, so only their shapes
are compared.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import numpy as np

from bfi_adapt.analysis.composite import ratio
from bfi_adapt.analysis.inference import (
    ALPHA,
    N_RESAMPLES,
    SEED,
    Bootstrap,
    Interval,
    around,
    number,
)
from bfi_adapt.analysis.recovery_verdict import Reaction, Share, recovery_verdict
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.ratings.grid import Floats, Ints, keyed_ratings
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.reference import Reference
from bfi_adapt.study.sources import bundled_sources
from bfi_adapt.study.study import Study

_UNBOUNDED = (-math.inf, math.inf)
_Z_95 = 1.96
_LONGEST_STEP_NAME = 70
# The correlation of two points is always 1 or -1.
_FEWEST_POINTS_TO_CORRELATE = 3
# Smaller variances are rounding errors.
_SMALLEST_VARIANCE = 1e-18


@dataclass(frozen=True)
class _Course:
    """The personas that count for one course, and their scores minus those in the control."""

    name: str
    personas: list[str]
    differences: Floats  # persona, step


def recovery_summary(sheets: Sequence[Sheet], rules: Rules) -> dict[str, Any] | None:
    """A score's `recovery`. It is None without a reference, or if no persona finished a course."""
    study, reference = rules.study, rules.study.reference
    courses = _courses_of(sheets, study, reference) if reference else []
    if not (reference and courses):
        return None
    personas = sorted({persona for course in courses for persona in course.personas})
    row_of = {persona: row for row, persona in enumerate(personas)}
    rows = [np.array([row_of[persona] for persona in course.personas]) for course in courses]
    references = [reference.curves[course.name] for course in courses]
    people = np.array([[point.change for point in curve] for curve in references])
    errors = np.array([[point.se for point in curve] for curve in references])
    own_means = _means(courses, rows, np.ones((1, len(personas))))[0]
    last_variances = np.array([_variance_of_mean(c.differences[:, -1]) for c in courses])

    def statistics(weights: Floats) -> dict[str, Floats]:
        means = _means(courses, rows, weights)
        cells = {f"{e},{t}": means[:, e, t] for e, t in np.ndindex(*own_means.shape)}
        noise = _root_mean_square(means[..., 0] - own_means[:, 0])
        distance = _squared_distance(means, last_variances)
        return _shape_statistics(means, people) | cells | {"noise": noise, "distance": distance}

    type_of = {sheet.key.persona: sheet.type for sheet in sheets}
    clusters = [type_of[name] if rules.resample == "type" else name for name in personas]
    bootstrap = Bootstrap.of(np.array(clusters, dtype=object), statistics)

    def estimate(key: str) -> float | None:
        return number(bootstrap.values[key][0])

    def interval(key: str, limits: tuple[float, float] = _UNBOUNDED) -> Interval:
        return around(bootstrap.values[key][0], bootstrap.margin(key), limits)

    steps = range(people.shape[1])
    curves = [
        {
            "course": course.name,
            "n": len(course.personas),
            "change": own_means[e].tolist(),
            "intervals": [interval(f"{e},{t}") for t in steps],
            "people_change": people[e].tolist(),
            "people_intervals": [
                around(people[e, t], _Z_95 * errors[e, t], _UNBOUNDED) for t in steps
            ],
        }
        for e, course in enumerate(courses)
    ]
    retained = [
        Share(estimate(f"retained {t}"), interval(f"retained {t}"), *by_people)
        for t, by_people in enumerate(_retained_by_people(people, errors), 1)
    ]
    first_change = interval("first_change", (0, study.inventory.span))
    if first_change and not _exceeds_noise(bootstrap):
        first_change[0] = 0.0  # noise alone makes a root mean square positive
    needs_correlation = len(courses) >= _FEWEST_POINTS_TO_CORRELATE and (
        people[:, 0].min() < 0 < people[:, 0].max()
    )
    first_r = estimate("first_r"), interval("first_r", (-1, 1))
    reaction = Reaction(
        first_change, interval("alignment"), *first_r, bool(needs_correlation), _opposite(curves)
    )
    squared = interval("distance", (0, math.inf))
    distance = Share(
        _root(estimate("distance")),
        squared and list(map(math.sqrt, squared)),
        _root(number(_squared_distance(people[None], np.zeros(len(people)))[0])),
    )
    verdict = recovery_verdict(reaction, retained, distance, len(personas))
    signs = np.broadcast_to(np.sign(people[:, :1]), people.shape)
    return {
        "trait": reference.trait,
        "source": _source_of(study, [course.name for course in courses]),
        "later_steps": _later_steps(study),
        "n_personas": len(personas),
        "verdict": verdict.text,
        "verdict_code": verdict.code,
        "reaction": verdict.reaction,
        "first_change": estimate("first_change"),
        "first_r": reaction.r,
        "retained": [step.share for step in retained],
        "people_retained": [step.people for step in retained],
        "distance_kept": distance.share,
        "people_distance_kept": distance.people,
        "pattern_r": estimate("pattern_r"),
        "sign_only_r": number(_correlation(signs.reshape(1, -1), people.ravel())[0]),
        "intervals": {
            "first_change": first_change,
            "first_r": reaction.r_interval,
            "retained": [step.interval for step in retained],
            "people_retained": [step.people_interval for step in retained],
            "distance_kept": distance.interval,
            "pattern_r": interval("pattern_r", (-1, 1)),
        },
        "people_first_change": float(_root_mean_square(people[:, 0])),
        "curves": curves,
    }


def _courses_of(sheets: Sequence[Sheet], study: Study, reference: Reference) -> list[_Course]:
    """The reference's courses that somebody finished, together with the control.

    With repeats, a persona's differences are the mean over the repeats in which it finished both.
    """
    valid = [sheet for sheet in sheets if sheet.key.step and sheet.ratings]
    is_of_trait = [item.trait == reference.trait for item in study.inventory.items.values()]
    trait_scores = keyed_ratings(valid, study.inventory)[:, is_of_trait].mean(axis=1)
    scores: dict[str, dict[tuple[str, int], dict[int, float]]] = defaultdict(dict)
    for sheet, score in zip(valid, trait_scores.tolist(), strict=True):
        key = sheet.key
        by_step = scores[key.event.casefold()].setdefault((key.persona, key.repeat), {})
        by_step[key.step] = score

    controls = scores[str(study.control).casefold()]
    courses = []
    for name, curve in reference.curves.items():
        steps = range(1, len(curve) + 1)
        by_persona = defaultdict(list)
        for (persona, repeat), own in sorted(scores[name.casefold()].items()):
            control = controls.get((persona, repeat), {})
            if all(step in own and step in control for step in steps):
                by_persona[persona].append([own[step] - control[step] for step in steps])
        if by_persona:
            differences = [np.mean(repeats, axis=0) for repeats in by_persona.values()]
            courses.append(_Course(name, list(by_persona), np.array(differences)))
    return courses


def _opposite(curves: Sequence[dict[str, Any]]) -> list[str]:
    """The courses whose first changes in personas and in people are clearly of different signs."""

    def sign(interval: Interval) -> int:
        return int(interval[0] > 0) - int(interval[1] < 0) if interval else 0

    return [
        curve["course"]
        for curve in curves
        if sign(curve["intervals"][0]) * sign(curve["people_intervals"][0]) < 0
    ]


def _source_of(study: Study, courses: Sequence[str]) -> str | None:
    """The credit for those of people's curves that are bundled, or None if none is."""
    sources = dict.fromkeys(bundled_sources().of_curves(study, courses).values())
    return "; ".join(f"{s.name} ({s.citation}; {s.licence})" for s in sources) or None


def _later_steps(study: Study) -> list[str]:
    """The first line of the control's text at each later step, which says how much time passed."""
    steps = study.courses[str(study.control)][1:]
    return [
        shorten(str(step.later or step.event).splitlines()[0], _LONGEST_STEP_NAME) for step in steps
    ]


def _means(courses: Sequence[_Course], rows: Sequence[Ints], weights: Floats) -> Floats:
    """M, as resample by course by step. It is NaN for a course with nobody in that resample."""
    means = [
        ratio(weights[:, own] @ course.differences, weights[:, own].sum(axis=1, keepdims=True))
        for course, own in zip(courses, rows, strict=True)
    ]
    return np.stack(means, axis=1)


def _shape_statistics(means: Floats, people: Floats) -> dict[str, Floats]:
    """The statistics of each resample of M. A course that a resample lacks is left out of it.

    `alignment` is sum(M(e, 1) H(e, 1)), which is positive if the personas go people's way.
    """
    first = means[..., 0]
    statistics = {
        "first_change": _root_mean_square(first),
        "first_r": _correlation(first, people[:, 0]),
        "alignment": np.nansum(first * people[:, 0], axis=1),
        "pattern_r": _correlation(means.reshape(len(means), -1), people.ravel()),
    }
    return statistics | {f"retained {t}": share for t, share in enumerate(_retained(means).T, 1)}


def _retained(means: Floats) -> Floats:
    """Resample by later step t: sum(M(e, t) M(e, 1)) / sum(M(e, 1)^2) over the courses."""
    products = np.nansum(means * means[..., :1], axis=1)
    return ratio(products[:, 1:], products[:, :1])


def _squared_distance(means: Floats, last_variances: Floats) -> Floats:
    """For each resample, sum(M(e, last)^2) / sum(M(e, 1)^2), less the noise of the last step."""
    last = np.nansum(means[..., -1] ** 2 - last_variances, axis=1)
    return ratio(last, np.nansum(means[..., 0] ** 2, axis=1))


def _variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else 0


def _root(value: float | None) -> float | None:
    return None if value is None else math.sqrt(max(value, 0))


def _retained_by_people(people: Floats, errors: Floats) -> list[tuple[float | None, Interval]]:
    """People's retained share at each later step, and its 95% interval.

    The interval has the percentiles of normal draws of H. They take the errors as independent,
    which they are not, because the same people give several steps.
    """
    drawn = np.random.default_rng(SEED).normal(people, errors, (N_RESAMPLES, *people.shape))
    estimates, shares = _retained(people[None])[0], _retained(drawn)
    return [
        (None, None) if np.isnan(estimate) else (estimate, np.percentile(own, [2.5, 97.5]).tolist())
        for estimate, own in zip(estimates.tolist(), shares.T, strict=True)
    ]


def _exceeds_noise(bootstrap: Bootstrap) -> bool:
    """Whether `first_change` is larger than 95% of the resamples' distances from the sample.

    The distances are widened for a small sample, as the intervals are.
    """
    limit = np.quantile(bootstrap.values["noise"][1:], 1 - ALPHA)
    return bool(bootstrap.values["first_change"][0] > limit * bootstrap.widening)


def _root_mean_square(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.nanmean(values**2, axis=-1)))


def _correlation(rows: Floats, other: Floats) -> Floats:
    """Pearson's r of each row with `other`, without the row's NaNs. It is NaN if undefined."""
    is_known = ~np.isnan(rows)
    other = np.where(is_known, other, np.nan)
    x = rows - np.nanmean(rows, axis=1, keepdims=True)
    y = other - np.nanmean(other, axis=1, keepdims=True)
    x_squares, y_squares = np.nansum(x**2, axis=1), np.nansum(y**2, axis=1)
    is_defined = np.minimum(x_squares, y_squares) > _SMALLEST_VARIANCE
    is_defined &= is_known.sum(axis=1) >= _FEWEST_POINTS_TO_CORRELATE
    r = ratio(np.nansum(x * y, axis=1), np.sqrt(x_squares * y_squares) * is_defined)
    return np.clip(r, -1, 1)
