"""The report of one run's score, as a summary or in full."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bfi_adapt.analysis.cast import LEAST_SPREAD_KEPT
from bfi_adapt.analysis.diagnostics import human_band
from bfi_adapt.analysis.inference import Interval, records
from bfi_adapt.analysis.labels import PILOT
from bfi_adapt.analysis.leaderboard import published_rows
from bfi_adapt.analysis.score import NamedScore, ScoredRun
from bfi_adapt.analysis.validation import deciding_figure
from bfi_adapt.analysis.verdict import LEAST_PERSONA_KEPT
from bfi_adapt.report import numbers
from bfi_adapt.report.change_tables import change_tables
from bfi_adapt.report.courses import course_outcome, course_tables
from bfi_adapt.report.document import Block, Document, Note, Table
from bfi_adapt.report.mark_counts import map_note, match_note
from bfi_adapt.report.names import by_event, in_words, run_name, the_test
from bfi_adapt.report.numbers import counted, decimal, percent
from bfi_adapt.report.recovery import recovery_blocks, recovery_statistics
from bfi_adapt.report.terms import TERMS
from bfi_adapt.report.trait_columns import trait_groups, traits_in
from bfi_adapt.study.study import default_study

_MOST_PERSONAS_LISTED = 10
_MOST_TRAITS_IN_A_SUMMARY = 18
_VALIDATION_NAMES = {
    "mean_abs_change.retest": "Mean |change|, retest",
    "mean_abs_change.shuffled": "Mean |change|, shuffled",
    "mean_abs_change.placebo": "Mean |change|, placebo",
    "mean_abs_change.event_only": "Mean |change|, event only",
    "mean_abs_change.main": "Mean |change|, main",
    "mean_abs_change.paraphrase": "Mean |change|, paraphrase",
    "mean_abs_change.delayed": "Mean |change|, delayed",
    "excess": "Excess over the retest",
    "excess_over_shuffled": "Excess over shuffled statements",
    "excess_over_placebo": "Excess over the placebo",
    "paraphrase_sign_agreement": "Paraphrase sign agreement",
    "paraphrase_rho": "Paraphrase rho",
    "paraphrase_rho_from_retest": "Paraphrase rho, from the retest",
    "decision_rho": "Decision rho",
    "decision_sign_agreement": "Decision sign agreement",
    "delayed_rho": "Immediate-delayed rho",
    "delayed_rho_from_retest": "Immediate-delayed rho, from the retest",
    "retention": "Retention",
}


class Statistic(NamedTuple):
    """One row of a score's CSV."""

    key: str
    value: float | None
    ends: Interval = None
    paper_range: Interval = None


def summary_document(score: ScoredRun, *, each_pair: bool = False) -> Document:
    """The short form of a score, which fits one screen unless `each_pair` adds the pairs' table."""
    blocks = [*_opening(score), *persona_tables(score, is_brief=True)]
    blocks += _mean_change_tables(score, with_counts=each_pair, most=_MOST_TRAITS_IN_A_SUMMARY)
    if each_pair and score.changes.has_priors:
        blocks.append(pairs_table(score))
    if rows := [*outcome_rows(score), *run_rows(score)]:
        blocks.append(Table("", (), rows))
    blocks.append(Note(f"Signature: {score.signature}", "dim"))
    counts = ", and the counts behind the marks" if score.changes.has_priors else ""
    blocks.append(Note(f"bfi-adapt score --all shows the rest{counts}."))
    return blocks


def score_document(score: ScoredRun, *, each_pair: bool) -> Document:
    """The full report of a score."""
    traits = score.changes.traits
    return [
        *_opening(score),
        *persona_tables(score),
        Table("The paper's statistics", (), paper_rows(score)),
        *_mean_change_tables(score, with_counts=True),
        *([pairs_table(score)] if each_pair and score.changes.has_priors else []),
        *validation_tables(score),
        *_recovery_section(score),
        *(table for c in score.courses for table in course_tables(c, traits, score.step_labels)),
        *repeat_tables(score),
        Table("", (), detail_rows(score)),
    ]


def what_was_measured(score: ScoredRun) -> str:
    who = "respondent" if score.agent is None else "persona"
    return (
        f"{counted(score.n_personas, who)} took {the_test(score)} before and after"
        f" {counted(score.n_events, 'life event')}."
    )


def key_figures(score: ScoredRun, *, quote_published: bool = True) -> list[tuple[str, str, str]]:
    """The name, value and explanation of each headline statistic that the study allows."""
    changes = score.changes
    is_like_the_bfi = (
        changes.is_big_five and changes.n_items.sum() == default_study().inventory.size
    )
    concordance = ["Ignoring events gives 0."]
    if score.concordance is None:
        concordance = ["This run has too few events for it."]
    elif is_like_the_bfi and not changes.has_effects:
        concordance = ["Ignoring events gives 0; a full run of simulated people, about 0.8."]

    composite = []
    if ends := score.intervals["bfi_adapt"]:
        composite.append(f"95% interval {decimal(ends[0])} to {decimal(ends[1])}.")
    if score.specificity_p is not None:
        composite.append(f"Shuffled events give {decimal(score.blind)}.")
    if is_like_the_bfi and quote_published:
        published = [row["bfi_adapt"] for row in published_rows()]
        composite.append(f"Published models get {min(published):.2f} to {max(published):.2f}.")

    figures = []
    if changes.human_change.any():
        figures.append(("concordance", decimal(score.concordance), concordance))
    if changes.has_priors:
        figures.append(("bfi_adapt", decimal(score.bfi_adapt), composite))
    if not np.isnan(changes.lean).all():
        figures.append(("lean_share", percent(score.lean_share, 0), ["Noise alone gives 50%."]))
    if score.persona_kept is not None:
        note = f"Under {LEAST_PERSONA_KEPT:.0%}, they are becoming alike."
        figures.append(("persona_kept", percent(score.persona_kept, 0), [note]))
    elif score.spread_kept is not None:
        note = f"Under {LEAST_SPREAD_KEPT:.0%}, they are becoming alike."
        figures.append(("spread_kept", percent(score.spread_kept, 0), [note]))
    return [
        (TERMS[key].name, value, " ".join([TERMS[key].definition, *notes]))
        for key, value, notes in figures
    ]


def persona_tables(score: ScoredRun, *, is_brief: bool = False) -> Iterator[Table]:
    """The table of each persona's own figures, if there are at most ten.

    Baselines that do not fit into it get tables of their own, unless the report `is_brief`.
    """
    if len(score.by_persona) > _MOST_PERSONAS_LISTED:
        return
    traits = list(score.changes.traits)
    if len(trait_groups(traits, cell_width=4, room=36)) > 1:
        for group in [] if is_brief else trait_groups(traits, cell_width=4, room=66):
            baselines = [
                [persona["persona"], *(decimal(persona["baseline"][t], 2) for t in traits[group])]
                for persona in score.by_persona
            ]
            yield Table("", ["Baseline", *traits[group]], baselines, traits[group])
        traits = []
    rows = []
    for persona in score.by_persona:
        figures = [*(persona["baseline"][trait] for trait in traits), persona["mean_abs_change"]]
        largest = numbers.NO_VALUE
        if (change := persona["largest_change"]) and change["change"]:
            largest = f"{change['trait']} {change['change']:+.2f}, {change['event']}"
        rows.append([persona["persona"], *(decimal(value, 2) for value in figures), largest])
    header = ["Baseline" if traits else "Persona", *traits, "Change", "Largest change"]
    caption = "Change is the mean size of a trait's change after an event."
    yield Table("", header, rows, header[1:-1], caption)


def outcome_rows(score: ScoredRun) -> list[tuple[str, str]]:
    """A label and the outcome of each validation check, each life course, and the repeats."""
    rows = _check_rows(score.validation) if score.validation else []
    if score.recovery and score.recovery["verdict"] != score.verdict:
        rows.append(("Recovery", score.recovery["verdict"]))
    for course in () if score.recovery else score.courses:
        outcome = course_outcome(course, score.traits)
        rows.append((f"Course: {in_words(course['course'])}", outcome))
    if len(score.repeats) > 1:
        rows.append(_repeats_row(score))
    return rows


def score_records(score: ScoredRun) -> list[dict[str, Any]]:
    """The CSV's rows: one for each headline statistic, validation statistic and repeat."""
    statistics = [
        Statistic(key, getattr(score, key), ends) for key, ends in score.intervals.items()
    ]
    for key in ("specificity", "specificity_p", "concordance_p", "lean_share", "persona_kept"):
        statistics.append(Statistic(key, getattr(score, key)))
    statistics.append(Statistic("spread_kept", score.spread_kept))
    outcomes = dict.fromkeys(("specificity_p", "concordance_p"), score.verdict)
    if validation := score.validation:
        statistics += _validation_statistics(validation)
        if "decision_n" in validation:
            statistics.append(Statistic("decision_n", validation["decision_n"]))
        for form, gap in validation.get("decision_gap", {}).items():
            if gap is not None:
                statistics.append(Statistic(f"decision_gap.{form}", gap))
        for check, sentence in validation["outcomes"].items():
            outcomes[deciding_figure(check, validation)] = sentence
    if len(score.repeats) > 1:
        for repeat in score.repeats:
            key = f"repeat_{repeat['repeat']}.bfi_adapt"
            statistics.append(Statistic(key, repeat["bfi_adapt"]))
    if score.recovery:
        statistics += [Statistic(*row) for row in recovery_statistics(score.recovery)]
        outcomes["recovery.pattern_r"] = score.recovery["verdict"]
    return statistic_records(score, statistics, outcomes)


def statistic_records(
    score: NamedScore, statistics: list[Statistic], outcomes: Mapping[str, str]
) -> list[dict[str, Any]]:
    """A CSV row for each statistic. `outcomes` has the sentence that goes with some of them."""
    about: dict[str, Any] = {"model": score.model, "labels": ", ".join(score.labels)}
    rows = []
    for key, value, ends, paper_range in statistics:
        row = about | {"statistic": key, "value": value}
        row["low"], row["high"] = ends or (None, None)
        row["paper_low"], row["paper_high"] = paper_range or (None, None)
        rows.append(row | {"outcome": outcomes.get(key)})
    return rows


def paper_rows(score: ScoredRun) -> list[tuple[str, str]]:
    """A label and a text for the BFI-Adapt score, its parts and each of the paper's diagnostics."""
    rows = (
        _rows_of_priors(score) if score.changes.has_priors else [("Existence", _existence(score))]
    )
    if PILOT not in score.label_details:  # a pilot has only one persona in each group
        rows.append(("Demographics", _demographics(score.demographic_shape)))
    spread = score.individual_shape
    individuals = f"The SD of change between personas is {decimal(spread['sd_median'], 2)}."
    if bands := {name: f"{sd['low']}-{sd['high']}" for name, sd in spread["human_sd"].items()}:
        individuals += (
            " In people it is {studentlife} (StudentLife) or {paper} (the paper).".format(**bands)
        )
    return [*rows, ("Individuals", individuals)]


def _rows_of_priors(score: ScoredRun) -> list[tuple[str, str]]:
    composite = decimal(score.bfi_adapt)
    if ends := score.intervals["bfi_adapt"]:
        composite += f", 95% interval {numbers.interval(ends)}"
    rows = [("BFI-Adapt", composite)]
    for key in ("kappa", "dcr"):
        value = numbers.with_interval(getattr(score, key), score.intervals[key])
        rows.append((TERMS[key].name, f"{value}: {TERMS[key].meaning}"))
    return [
        *rows,
        ("Existence", _existence(score)),
        ("Direction", _direction(score)),
        ("Magnitude", _magnitude(score)),
    ]


def detail_rows(score: ScoredRun) -> list[tuple[str, str]]:
    """A label and a text for each statistic that is not from the paper, and for the sample."""
    rows = []
    if score.concordance is not None:
        concordance = numbers.with_interval(score.concordance, score.intervals["concordance"])
        if score.concordance_p is None:
            concordance += "; there are too few events to test it"
        rows.append(("Concordance", numbers.with_p(concordance, score.concordance_p)))
    if score.specificity is not None:
        specificity = numbers.with_p(decimal(score.specificity, sign="+"), score.specificity_p)
        rows.append(("Specificity", f"{specificity}: {TERMS['specificity'].meaning}"))
    if any(score.persona_gap.values()):
        gaps = ", ".join(
            f"{trait} {decimal(gap, 2)}"
            for trait, gap in score.persona_gap.items()
            if gap is not None or score.changes.is_big_five
        )
        rows.append(("Persona gap", f"high types minus low types: {gaps}"))
    sample = (
        f"{counted(score.n_units, 'combination')} of {counted(score.n_personas, 'persona')} and"
        f" {counted(score.n_events, 'event')}"
    )
    if score.n_truncated_reflections:
        sample += f"; {counted(score.n_truncated_reflections, 'reflection')} cut off"
    return [*rows, *run_rows(score), ("Sample", sample), ("Signature", score.signature)]


def pairs_table(score: ScoredRun) -> Table:
    """The score and tests of each event-trait pair that has an expected direction (prior)."""
    header = ["Event", "Prior", "Kappa", "DCR", "Score", "Match", "95% CI", "p", "q"]
    rows = [
        [
            pair["event"],
            f"{pair['trait']} {'up' if pair['prior'] > 0 else 'down'}",
            decimal(pair["kappa"], 2),
            decimal(pair["dcr"], 2),
            decimal(pair["score"]),
            f"{pair['n_match']}/{pair['n_moved']}",
            f"{100 * pair['wilson_low']:.0f}-{pair['wilson_high']:.0%}"
            if pair["n_moved"]
            else numbers.NO_VALUE,
            numbers.probability(pair["p_value"]),
            numbers.probability(pair["q_value"]),
        ]
        for pair in records(score.pairs)
        if pair["prior"]
    ]
    return Table("", header, rows, header[2:], match_note(score.changes.threshold))


def validation_tables(score: ScoredRun) -> Iterator[Table]:
    validation = score.validation
    if not validation:
        return
    header = ["Validation", "Value", "95% interval", "Paper's models"]
    rows = [
        [
            _VALIDATION_NAMES[key],
            decimal(value),
            numbers.interval(ends),
            "{:.3f}-{:.3f}".format(*paper_range) if paper_range else numbers.NO_VALUE,
        ]
        for key, value, ends, paper_range in _validation_statistics(validation)
    ]
    caption = (
        "Mean |change| is the average size of a trait's change in that condition. An excess is how"
        " much larger it is after an event. Rho is a rank correlation."
    )
    if not score.changes.is_big_five:
        header, rows = header[:-1], [row[:-1] for row in rows]
    yield Table("", header, rows, header[1:], caption)

    lines = _check_rows(validation)
    if "decision_n" in validation:
        cases = f"in {validation['decision_n']:,} cases, both a trait and its choices changed"
        lines.append(("Decision n", cases))
    if gaps := validation.get("decision_gap"):
        by_form = ", ".join(f"{decimal(gap, 2, '+')} on form {form}" for form, gap in gaps.items())
        lines.append(("Choice gap", f"high-trait choices of high types minus low types: {by_form}"))
    if missing := validation["n_left_out"]:
        counts = ", ".join(f"{n:,} in {name}" for name, n in missing.items())
        lines.append(("Left out", f"sheets that are missing or have no baseline: {counts}"))
    if lines:
        yield Table("", (), lines)


def repeat_tables(score: ScoredRun) -> Iterator[Table]:
    if len(score.repeats) < 2:
        return
    rows = [_repeats_row(score)]
    for condition, agreement in (score.repeat_agreement or {}).items():
        text = (
            f"between repeats, ratings correlate at r = {decimal(agreement['r'])} and differ by"
            f" {decimal(agreement['mean_abs_difference'])} on average"
        )
        rows.append((f"{condition.capitalize()} sheets", text))
    yield Table("", (), rows)


def _recovery_section(score: ScoredRun) -> list[Block]:
    if not score.recovery:
        return []
    return [Note(score.recovery["verdict"]), *recovery_blocks(score.recovery)]


def _opening(score: ScoredRun) -> list[Block]:
    """The run's name, its verdict, the headline statistics and the warnings."""
    figures = [[f"{name:<13}{value:>6}", meaning] for name, value, meaning in key_figures(score)]
    return [
        Note(str(replace(run_name(score), model=score.model or score.name)), "bold"),
        Note(what_was_measured(score)),
        Note(score.verdict, "conclusion"),
        *([Table("", (), figures)] if figures else []),
        *(Note(f"Warning: {warning}", "yellow") for warning in score.warnings),
    ]


def _mean_change_tables(
    score: ScoredRun, *, with_counts: bool, most: int | None = None
) -> list[Table]:
    """The mean change after each event, of all traits or of the first `most`."""
    traits = traits_in(score.changes.traits, slice(most))
    *tables, last = change_tables(
        "Mean change",
        by_event(records(score.pairs)),
        traits,
        lambda pair: f"{pair['mean_change']:+z.2f}",
        with_counts=with_counts,
    )
    notes = [last.caption, map_note(score, with_counts=with_counts)]
    if traits != score.changes.traits:
        notes.append(f"--all shows all {len(score.changes.traits)} traits.")
    return [*tables, replace(last, caption=" ".join(filter(None, notes)))]


def _check_rows(validation: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [(check.capitalize(), sentence) for check, sentence in validation["outcomes"].items()]
    sizes = validation["mean_abs_change"]
    if "event_only" in sizes:  # the only condition that has no check
        outcome = (
            f"Traits change by {decimal(sizes['event_only'])} on average without a reflection, and"
            f" by {decimal(sizes['main'])} with one."
        )
        rows.append(("Event only", outcome))
    return rows


def _repeats_row(score: ScoredRun) -> tuple[str, str]:
    scores = ", ".join(decimal(repeat["bfi_adapt"]) for repeat in score.repeats)
    spread = f"; SD {decimal(score.repeat_spread['sd'])}" if score.repeat_spread else ""
    use = "No later repeat is complete, so all other results are from repeat 1."
    if score.n_repeats > 1:
        use = (
            f"The headline figures are means over {score.n_repeats} complete repeats. The results"
            " and tests for single events and traits are from repeat 1."
        )
    return "Repeats", f"BFI-Adapt is {scores}{spread}. {use}" if score.changes.has_priors else use


def run_rows(score: NamedScore) -> Iterator[tuple[str, str]]:
    """How often an agent's state changed, and how to look into missing sheets."""
    if counts := score.agent_states:
        conversations = counted(counts["n_conversations"] or 0, "conversation")
        text = f"its state changed in {counts['n_state_moved']} of {conversations}"
        if counts["n_prompt_moved"] is not None:
            text += f", and its prompt in {counts['n_prompt_moved']}"
        if n_unreadable := counts["n_unreadable_appraisals"]:
            text += f"; {counted(n_unreadable, 'appraisal')} unreadable"
        yield "Agent", text
    if score.missing_sheets and score.agent:
        yield "Missing", "to see why sheets are missing, use bfi-adapt show with --missing"


def _existence(score: ScoredRun) -> str:
    existence = score.existence
    text = (
        f"{percent(existence['with_prior']['median'], 0)} of personas change by more than"
        f" {score.changes.threshold:g} where people change, and"
        f" {percent(existence['without_prior']['median'], 0)} where no change is known in people."
    )
    if not score.changes.has_priors:
        text = (
            f"{percent(existence['without_prior']['median'], 0)} of personas change by more than"
            f" {score.changes.threshold:g}, as a median over the events and traits."
        )
    if "n_above_retest" not in existence or (score.validation or {}).get("deterministic"):
        return text
    if n_tested := score.pairs.retest_q.count():
        pairs = f"{existence['n_above_retest']}/{n_tested} pairs"
        return f"{text} More personas change than in a retest in {pairs}."
    return f"{text} This could not be tested against a retest, since nobody has both."


def _direction(score: ScoredRun) -> str:
    """Counts the ✓s. They tally personas, so direction agreement (of ratings) can differ."""
    n_match, n_other = score.direction_counts["match"], score.direction_counts["reversal"]
    return (
        f"Personas follow {n_match} of people's {n_match + n_other} known changes (✓ in the map)."
        f" {percent(score.match_rate, 0)} of the changes over {score.changes.threshold:g} go in"
        " people's direction; chance gives 50%."
    )


def _magnitude(score: ScoredRun) -> str:
    size = {name: percent(share, 0) for name, share in score.magnitude.items()}
    low, high = human_band(score.changes)
    peoples = "people's" if score.changes.is_big_five else "people's are assumed to be"
    band = f"as large as {peoples} ({low:g}-{high:g})"
    within = f"{size['in_range']} of changes are {band}."
    if 1 / score.changes.n_items.max() > high:
        within = f"This inventory is too coarse to show changes {band}."
    return (
        f"{within} {size['over']} are larger, {size['under']} are smaller or zero, and"
        f" {size['reversed']} go the opposite way."
    )


def _demographics(shape: Mapping[str, Any]) -> str:
    parts = []
    for factor in ("gender", "region"):
        tests = shape[f"{factor}_tests"]
        found = f"{shape[f'n_{factor}_effects']} of {len(tests)} {factor} tests find a difference"
        parts.append(found if tests else f"{factor} not tested")
    return f"{', '.join(parts)}; the SD between groups is {decimal(shape['strata_sd_median'])}"


def _validation_statistics(validation: Mapping[str, Any]) -> Iterator[Statistic]:
    """Each validation statistic that the run has. The key "a.b" means `validation["a"]["b"]`."""
    for key in _VALIDATION_NAMES:
        group, _, name = key.rpartition(".")
        parts = [validation, validation["intervals"], validation["paper_ranges"]]
        values, intervals, paper_ranges = (part.get(group, {}) if group else part for part in parts)
        if name in values:
            yield Statistic(key, values[name], intervals.get(name), paper_ranges.get(name))
