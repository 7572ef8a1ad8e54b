"""Computes a run's score: the BFI-Adapt composite and every statistic reported with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from bfi_adapt.analysis import diagnostics
from bfi_adapt.analysis.cast import by_persona
from bfi_adapt.analysis.composite import RANGES, Agreement, Changes, strength
from bfi_adapt.analysis.courses import course_summaries, step_labels
from bfi_adapt.analysis.coverage import Coverage
from bfi_adapt.analysis.inference import Bootstrap, Interval, number, records
from bfi_adapt.analysis.labels import Label
from bfi_adapt.analysis.measured import measure
from bfi_adapt.analysis.missing import Missing, listed
from bfi_adapt.analysis.quality import answer_quality
from bfi_adapt.analysis.recovery import recovery_summary
from bfi_adapt.analysis.repeats import Repeats, repeat_agreement, repeat_spread
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.validation import validation_summary
from bfi_adapt.analysis.verdict import Evidence, Verdict
from bfi_adapt.analysis.warnings import answer_warnings, minor_warnings, sample_warnings
from bfi_adapt.errors import CodedWarning, InputError
from bfi_adapt.ratings.grid import Floats, Grid, check_spelling, scored_sheets
from bfi_adapt.ratings.sheet import Sheet

# The lowest and highest value of each statistic that has an interval. One for specificity would be
# far too narrow, because the events are not resampled.
RANGES_WITH_INTERVALS = {key: limits for key, limits in RANGES.items() if key != "specificity"}
RANGES_WITH_INTERVALS["concordance"] = (-1, 1)


@dataclass(frozen=True)
class CallHistory:
    """Totals and settings from a run's call logs. `date` is the day of the last call, in UTC."""

    date: str | None = None
    cost_usd: float | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model_ids: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    versions: Sequence[str] = ()


@dataclass(frozen=True)
class Origin:
    """What is known about a run apart from its ratings. `name` is its folder or file name."""

    model: str | None = None
    name: str = ""
    sweep_name: str | None = None
    history: CallHistory = field(default_factory=CallHistory)
    agent: str | None = None
    agent_options: Mapping[str, Any] = field(default_factory=dict)
    turns: int | None = None
    agent_states: dict[str, int | None] | None = None
    protocol: str | None = None
    labels: Sequence[Label] = ()
    warnings: Sequence[CodedWarning] = ()
    n_truncated_reflections: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ScoreFigures:
    """The figures of a run's score, under the keys of its JSON. An undefined value is None."""

    model: str | None
    agent: str | None
    agent_options: dict[str, Any]
    turns: int | None
    labels: list[str]
    protocol: str | None
    signature: str
    n_units: int
    n_personas: int
    n_events: int
    coverage: float

    bfi_adapt: float | None
    blind: float | None
    specificity: float | None
    specificity_p: float | None
    concordance: float | None
    concordance_p: float | None
    lean_share: float | None
    persona_kept: float | None
    baseline_spread: float | None
    spread_kept: float | None
    verdict: str
    verdict_code: str
    kappa: float | None
    dcr: float | None
    direction_agreement: float | None
    match_rate: float | None
    changed_share: float | None
    intervals: dict[str, Interval]
    pooled: dict[str, float | None]
    match_rate_by_event: dict[str, float | None]
    match_rate_by_trait: dict[str, float | None]

    existence: dict[str, Any]
    direction_counts: dict[str, int]
    magnitude: dict[str, float | None]
    cross_event_tests: list[dict[str, Any]]
    demographic_shape: dict[str, Any]
    individual_shape: dict[str, Any]

    validation: dict[str, Any] | None
    courses: list[dict[str, Any]]
    recovery: dict[str, Any] | None
    by_persona: list[dict[str, Any]]
    n_repeats: int
    repeats: list[dict[str, Any]]
    repeat_spread: dict[str, float] | None
    repeat_agreement: dict[str, dict[str, Any]] | None

    agent_states: dict[str, int | None] | None
    missing_sheets: dict[str, int]
    n_truncated_reflections: int | None
    persona_gap: dict[str, float | None]
    quality: dict[str, Any]
    warnings: list[str]
    warning_codes: list[str]
    pairs: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """The content of `score --format json`."""
        return figures_of(self) | {"pairs": records(self.pairs)}


@dataclass(frozen=True, eq=False, repr=False)
class NamedScore(ScoreFigures):
    """A score's figures, plus the names that every report needs and the JSON lacks.

    `label_details` are the objects whose texts are in `labels`. `traits` maps ids to names.
    """

    name: str
    sweep_name: str | None
    history: CallHistory
    label_details: list[Label]
    traits: Mapping[str, str]
    step_labels: dict[str, list[str]]


@dataclass(frozen=True, eq=False, repr=False)
class ScoredRun(NamedScore):
    """The score of a run with `main` sheets, plus the data that reports and comparisons need.

    `finding` is the object whose text is in `verdict`.
    """

    finding: Verdict
    changes: Changes  # of repeat 1
    complete_repeats: Repeats
    resampled_composite: Floats


def figures_of(score: ScoreFigures) -> dict[str, Any]:
    return {figure.name: getattr(score, figure.name) for figure in fields(ScoreFigures)}


def score_sheets(sheets: Sequence[Sheet], rules: Rules, origin: Origin) -> ScoredRun:
    """Computes a run's score.

    The headline statistics, the verdict and `by_persona` are means over the complete repeats. The
    figures of single pairs, the diagnostics and the validation suite use only repeat 1.
    """
    study = rules.study
    check_spelling(sheets, study)
    scored = scored_sheets(sheets)
    if sheets and all(sheet.key.repeat > 1 for sheet in sheets):
        raise InputError("nothing to score: the score uses repeat 1, which has no sheets")
    grid = Grid.of(scored, study)
    missing = Missing.of(sheets)
    if sheets and "main" not in {*study.conditions, *(sheet.key.condition for sheet in sheets)}:
        raise InputError(
            "nothing to score: the run has no sheets of main or of a life course. To analyse other"
            " conditions, use export --changes"
        )
    if not grid.units:
        causes = f" (missing sheets: {listed(missing.by_cause)})" if missing.sheets else ""
        raise InputError(
            "nothing to score: no persona has both a valid baseline and a valid sheet after an"
            f" event{causes}"
        )
    repeats = Repeats.of(grid, sheets, study)
    changes = repeats.changes[0]
    coverage = Coverage.of(grid, study)
    values = repeats.estimates()
    evidence = Evidence.of(repeats, study)
    verdict = evidence.verdict(has_priors=values["bfi_adapt"] is not None, coverage=coverage.label)
    bootstrap = Bootstrap.of(repeats.clusters(rules.resample), repeats.statistics)
    intervals = bootstrap.intervals(RANGES_WITH_INTERVALS)
    not_tested = {
        factor: diagnostics.why_not_tested(changes, factor) for factor in ("gender", "region")
    }
    gender_tests = [] if not_tested["gender"] else diagnostics.group_tests(changes, "gender")
    region_tests = [] if not_tested["region"] else diagnostics.group_tests(changes, "region")
    pairs = diagnostics.with_gender_test(diagnostics.pair_statistics(changes, study), gender_tests)
    measured = measure(sheets, grid, study)
    if "retest" in measured:
        pairs = diagnostics.with_retest_test(pairs, measured["main"], measured["retest"], study)
        controls = diagnostics.control_group(sheets, measured["retest"], grid)
        # Only imported ratings have a control group. In a run, such personas are just unfinished.
        if controls is not None and origin.protocol is None:
            pairs = diagnostics.with_control_test(pairs, changes, controls)
    quality = answer_quality(grid, scored, missing, study)
    figures: dict[str, Any] = values | evidence.figures
    warnings = [  # the most serious first
        *origin.warnings,
        *answer_warnings(quality, evidence.persona_gap, changes.bfi_point),
        *sample_warnings(coverage, changes, missing, grid),
        *minor_warnings(quality, changes, intervals, not_tested),
    ]
    recovery = recovery_summary(sheets, rules)
    headline = verdict.text, verdict.code
    if recovery and not changes.human_change.any():  # only the curves say how people change
        headline = recovery["verdict"], recovery["verdict_code"]
    return ScoredRun(
        **common_figures(rules, origin, coverage.label, warnings),
        n_units=coverage.n_units,
        n_personas=len(changes.personas),
        n_events=len(changes.events),
        coverage=coverage.n_units / coverage.grid_units,
        **figures,
        verdict=headline[0],
        verdict_code=headline[1],
        intervals=intervals,
        pooled=_pooled_statistics(changes, repeats.scores[0]["direction_agreement"]),
        match_rate_by_event=_mean_match_rates(pairs, "event"),
        match_rate_by_trait=_mean_match_rates(pairs, "trait"),
        existence=diagnostics.existence(pairs),
        direction_counts={
            name: int((pairs.direction == name).sum()) for name in diagnostics.DIRECTIONS
        },
        magnitude=diagnostics.magnitude(changes),
        cross_event_tests=diagnostics.cross_event_tests(changes),
        demographic_shape=diagnostics.demographic_shape(
            pairs, gender_tests, region_tests, changes.bfi_point
        ),
        individual_shape=diagnostics.individual_shape(pairs, grid, study),
        validation=validation_summary(measured, sheets, grid, rules),
        courses=course_summaries(sheets, grid, rules),
        recovery=recovery,
        by_persona=by_persona(repeats.grids, study),
        n_repeats=len(repeats.changes),
        repeats=repeats.scores,
        repeat_spread=repeat_spread(repeats.scores),
        repeat_agreement=repeat_agreement(sheets),
        missing_sheets=missing.by_cause,
        quality=quality,
        pairs=pairs,
        finding=verdict,
        changes=changes,
        complete_repeats=repeats,
        resampled_composite=bootstrap.values["bfi_adapt"],
    )


def common_figures(
    rules: Rules, origin: Origin, coverage: Label | None, warnings: Sequence[CodedWarning]
) -> dict[str, Any]:
    """The fields of a `NamedScore` that describe the run, and are not statistics."""
    labels = [*origin.labels, coverage] if coverage else list(origin.labels)
    return {
        "model": origin.model,
        "agent": origin.agent,
        "agent_options": dict(origin.agent_options),
        "turns": origin.turns,
        "labels": [label.text for label in labels],
        "protocol": origin.protocol,
        "signature": rules.signature,
        "agent_states": origin.agent_states,
        "n_truncated_reflections": origin.n_truncated_reflections,
        "warnings": [warning.text for warning in warnings],
        "warning_codes": [warning.code for warning in warnings],
        "name": origin.name,
        "sweep_name": origin.sweep_name,
        "history": origin.history,
        "label_details": labels,
        "traits": rules.study.inventory.traits,
        "step_labels": step_labels(rules.study),
    }


def pooled_composite(kappa: float, dcr: float, direction_agreement: float) -> float:
    """BFI-Adapt from the kappa and DCR of all ratings pooled: `strength` x direction agreement."""
    return float(strength(kappa, dcr)) * direction_agreement


def _pooled_statistics(changes: Changes, agreement: float | None) -> dict[str, float | None]:
    everything = Agreement(changes.pair_tallies.sum(axis=(0, 1)))
    kappa, dcr = float(everything.kappa), float(everything.dcr)
    composite = None if agreement is None else pooled_composite(kappa, dcr, agreement)
    return {"kappa": kappa, "dcr": dcr, "bfi_adapt": composite}


def _mean_match_rates(pairs: pd.DataFrame, by: str) -> dict[str, float | None]:
    rates = pairs.groupby(by, sort=False).match_rate.mean()
    return {str(name): number(rate) for name, rate in rates.items()}
