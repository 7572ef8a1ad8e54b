"""Scores a run that has life courses but no `main` sheets, such as one of the study recovery."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, get_origin

import pandas as pd

from bfi_adapt.analysis.courses import course_summaries
from bfi_adapt.analysis.coverage import FULL_PERCENT_OF_GRID
from bfi_adapt.analysis.labels import PARTIAL, PILOT, Label
from bfi_adapt.analysis.missing import Missing, listed
from bfi_adapt.analysis.recovery import recovery_summary
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import NamedScore, Origin, ScoreFigures, common_figures
from bfi_adapt.errors import CodedWarning, InputError, some_of
from bfi_adapt.ratings.grid import Grid, check_spelling
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study

_NAMES_SHOWN = 4
_NO_REFERENCE = "No course could be compared with people's curves, so each has its own result."


def has_only_courses(sheets: Sequence[Sheet]) -> bool:
    """Whether the run has sheets of a life course, and none of the condition `main`."""
    conditions = {sheet.key.condition for sheet in sheets}
    return any(sheet.key.step for sheet in sheets) and "main" not in conditions


def score_courses(sheets: Sequence[Sheet], rules: Rules, origin: Origin) -> NamedScore:
    """Computes `courses` and `recovery`. Every figure that needs `main` is None or empty.

    A unit is a persona's valid sheets at every step of one course, in repeat 1.
    """
    study = rules.study
    check_spelling(sheets, study)
    missing = Missing.of(sheets)
    courses = course_summaries(sheets, Grid.of(sheets, study), rules)
    recovery = recovery_summary(sheets, rules)
    if not (recovery or courses):
        causes = f" (missing sheets: {listed(missing.by_cause)})" if missing.sheets else ""
        raise InputError(
            f"nothing to score: no persona has a valid baseline and course sheet{causes}"
        )

    units = _complete_courses(sheets, study)
    asked = {sheet.key.persona for sheet in sheets}
    planned = asked | set(study.personas) if asked & study.personas.keys() else asked
    n_planned = len(planned) * len(study.courses)
    label = None if 100 * len(units) >= FULL_PERCENT_OF_GRID * n_planned else PARTIAL
    if asked == set(study.factors.pilot_ids()) and asked != planned:
        label = PILOT
    warnings = [*origin.warnings, *_warnings(sheets, study, missing, recovery)]
    if label:
        warnings.append(_coverage_warning(label, len(units), n_planned))
    answered = {sheet.key.persona for sheet in sheets if sheet.ratings and sheet.key.step}
    figures: dict[str, Any] = {
        "n_units": len(units),
        "n_personas": len(answered),
        "n_events": len({course for _, course in units} - {study.control}),
        "coverage": len(units) / n_planned if n_planned else 0,
        "verdict": recovery["verdict"] if recovery else _NO_REFERENCE,
        "verdict_code": recovery["verdict_code"] if recovery else "no_reference",
        "n_repeats": len({sheet.key.repeat for sheet in sheets if sheet.key.step}),
        "courses": courses,
        "recovery": recovery,
        "missing_sheets": missing.by_cause,
    }
    return NamedScore(**_empty_figures() | common_figures(rules, origin, label, warnings) | figures)


def _empty_figures() -> dict[str, Any]:
    """Each key of a score, with an empty list, an empty dict or None as its value."""
    figures: dict[str, Any] = {}
    for figure in fields(ScoreFigures):
        container = get_origin(figure.type)
        figures[figure.name] = container() if container in (list, dict) else None
    return figures | {"pairs": pd.DataFrame()}


def _complete_courses(sheets: Sequence[Sheet], study: Study) -> list[tuple[str, str]]:
    valid = (sheet.key for sheet in sheets if sheet.ratings and sheet.key.step)
    counts = Counter((key.persona, key.event) for key in valid if key.repeat == 1)
    return [unit for unit, n in counts.items() if n >= len(study.courses.get(unit[1], [None]))]


def _coverage_warning(label: Label, n_units: int, n_planned: int) -> CodedWarning:
    code, kind = ("pilot", "a pilot") if label == PILOT else ("partial", "a partial run")
    return CodedWarning(
        code,
        f"This is {kind}: it has {n_units:,} of the study's {n_planned:,} combinations of a persona"
        " and a course.",
    )


def _warnings(
    sheets: Sequence[Sheet], study: Study, missing: Missing, recovery: dict[str, Any] | None
) -> Iterator[CodedWarning]:
    if missing.sheets:
        text = f"Missing sheets are left out: {listed(missing.by_cause)}."
        counts = Counter(sheet.key.event or "the baseline" for sheet in missing.sheets)
        name, count = counts.most_common(1)[0]
        yield CodedWarning("missing_sheets", f"{text} The most, {count:,}, are of {name}.")
    compared = {curve["course"].casefold() for curve in recovery["curves"]} if recovery else set()
    compared.add(str(study.control).casefold())
    names = sorted({sheet.key.event for sheet in sheets if sheet.key.step})
    if study.reference and (others := [name for name in names if name.casefold() not in compared]):
        yield CodedWarning(
            "not_compared",
            f"These courses are not compared with people: {some_of(others, _NAMES_SHOWN)}. That"
            " needs a curve in the reference, and a persona that finished both it and the control.",
        )
    if unused := sorted({s.key.condition for s in sheets if not s.key.step} - {"baseline"}):
        yield CodedWarning(
            "needs_main",
            f"The sheets of {', '.join(unused)} are scored only beside the condition main. To"
            " analyse them yourself, use export --changes.",
        )
