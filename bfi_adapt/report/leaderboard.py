"""The leaderboard as a document, as JSON and as CSV."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bfi_adapt.analysis.coverage import FULL_PERCENT_OF_EACH_EVENT, FULL_PERCENT_OF_GRID
from bfi_adapt.analysis.inference import ALPHA, n_significant
from bfi_adapt.analysis.labels import PARTIAL, PILOT, SIMULATION
from bfi_adapt.analysis.leaderboard import (
    AcrossModels,
    Entry,
    Group,
    Standings,
    barriers_to_a_rank,
    is_about_the_big_five,
    published_correlation,
    simulated_people,
)
from bfi_adapt.analysis.names import short_name
from bfi_adapt.analysis.score import RANGES_WITH_INTERVALS, ScoredRun
from bfi_adapt.report import numbers
from bfi_adapt.report.change_tables import change_tables
from bfi_adapt.report.document import Block, Document, Heading, Note, Table
from bfi_adapt.report.mark_counts import TICK_NOTE, percent_rose_and_fell
from bfi_adapt.report.names import by_event, group_title, named_entries
from bfi_adapt.report.numbers import decimal, percent
from bfi_adapt.report.terms import MAIN_DEFINITIONS, TERMS, term_rows, verdict_rows

TITLE = "BFI-Adapt leaderboard"
PUBLISHED_TITLE = "Published by Wang et al. (2026)"
PUBLISHED_NOTE = (
    "The published rows are quoted, not measured here, and come from other persona descriptions."
    " The authors' released scorer swaps the human directions of divorce and childbirth, which"
    " affects 4 of the 27 pairs and probably these scores."
)
PEOPLE_TITLE = "For reference: simulated people"
PEOPLE_NOTE = (
    "This row is a simulation, not a model or real people. It changes in the same direction and by"
    " the same amount as people, and its answers are as noisy as theirs. That noise lowers its"
    " BFI-Adapt score a lot, but its concordance only a little."
)
_SIZE_NOTE = (
    f"A rank needs valid answers for {FULL_PERCENT_OF_GRID}% of the study and"
    f" {FULL_PERCENT_OF_EACH_EVENT}% of each event, since noise scores higher with fewer personas."
)
NO_MODEL = "No model has been measured here yet."

# The keys that are copied from a run's score.
_SCORE_KEYS = (
    *("model", "agent", "agent_options", "turns", "labels", "bfi_adapt", "blind", "specificity"),
    *("kappa", "dcr", "direction_agreement", "match_rate", "specificity_p", "n_units", "coverage"),
    *("protocol", "signature", "verdict", "verdict_code", "concordance", "concordance_p"),
    *("intervals", "warnings", "warning_codes"),
)
JSON_KEYS = (
    *("rank", "rank_interval", "group", "run", "name", *_SCORE_KEYS),
    *("cost_usd", "date", "params", "why_unranked"),
)
# The CSV has the same keys, but gives each interval two columns and leaves out other nested values.
_NESTED_KEYS = ("rank_interval", "intervals", "warnings", "warning_codes", "params")
_INTERVAL_KEYS = ("rank", *(key for key in JSON_KEYS if key in RANGES_WITH_INTERVALS))
CSV_COLUMNS = (
    *(key for key in JSON_KEYS if key not in _NESTED_KEYS),
    *(f"{key}_{end}" for key in _INTERVAL_KEYS for end in ("low", "high")),
)
# With fewer runs, the interval of a correlation covers most of the range from -1 to 1.
_FEWEST_RUNS_TO_SHOW_R = 10
# The columns that the published results have too.
_SHARED_COLUMNS = ("Kappa", "DCR", "DC")
# A narrow terminal drops these, starting with the last.
_DETAIL_COLUMNS = (*_SHARED_COLUMNS, "Ranks", "Specificity", "Match rate", "Coverage")


def leaderboard_document(board: Standings, form: str) -> Document:
    """The leaderboard's notes and tables. A terminal and a notebook get a shorter version."""
    is_brief = form in ("table", "notebook")
    blocks: list[Block] = [Heading(TITLE), Note(conclusion(board.groups), "conclusion")]
    if board.problems:
        blocks.append(Note(left_out_note(board), "yellow"))
    for group in board.groups:
        blocks += [_runs_table(group, form), *_warnings(group)]
        across = group.across_models
        if across and not is_brief:
            blocks += [*_direction_tables(group, across), across_models_table(across)]
    verdicts = verdict_rows(run for group in board.groups for run in group.runs)
    if is_brief:
        return [*blocks, _references_in_brief(board, verdicts)]
    if is_about_the_big_five(board.groups):
        blocks.append(_people_table())
    if board.published:
        header = ["Model", "BFI-Adapt", *_SHARED_COLUMNS]
        rows = [[r["model"], decimal(r["bfi_adapt"]), *_shared_cells(r)] for r in board.published]
        blocks.append(Table(PUBLISHED_TITLE, header, rows, header[1:], PUBLISHED_NOTE))
    if form != "latex":
        terms = term_rows("bfi_adapt", "concordance", "kappa", "dcr", "direction_agreement")
        terms += term_rows("blind", "specificity", "match_rate")
        blocks.append(Table("Terms", (), [*terms, *verdicts]))
    return blocks


def conclusion(groups: Sequence[Group]) -> str:
    """The main result: the first group's. A later ranking may follow if that group is unranked."""
    models = [run for group in groups for run in group.runs if SIMULATION not in run.label_details]
    if not models:
        return NO_MODEL
    first, *others = groups
    if first.name:
        return _ranking_sentence(first)
    if first.follows_the_paper:
        rankings = [_ranking_sentence(group) for group in others if group.across_models]
        return " ".join([_unranked_sentence(first), *rankings[:1]])
    return "No run here can be ranked."


def _unranked_sentence(group: Group) -> str:
    if len(group.entries) > 1:
        return (
            f"Under the paper's protocol, none of the {len(group.entries)} runs can be ranked."
            f" {_how_many_are_like_people(group)}"
        )
    [(name, entry)] = named_entries(group)
    score = entry.run
    status = "It is not ranked"
    if _is_too_small(score):
        status += f", because it covers only {percent(score.coverage)} of the study"
    return (
        f"Under the paper's protocol, {name} has a BFI-Adapt score of {decimal(score.bfi_adapt)}."
        f" {status}. {score.verdict}"
    )


def _ranking_sentence(group: Group) -> str:
    names = [str(name) for name, entry in named_entries(group) if entry.rank == 1]
    best = group.entries[0]
    n_runs = len(group.entries)
    protocol = "a non-standard protocol" if group.labels else "the paper's protocol"
    score = f"a BFI-Adapt score of {decimal(best.run.bfi_adapt)}"
    if n_runs == 1:
        return f"{names[0]}, the only run ranked under {protocol}, has {score}. {best.run.verdict}"
    if len(names) > 1:
        tied = " and ".join(names) if len(names) == 2 else f"{len(names)} runs"
        lead = f"{tied} share first place of {n_runs} runs under {protocol} with {score}"
    else:
        doubt = "" if best.rank_interval == [1, 1] else ", but its lead may be noise"
        lead = f"{names[0]} is first of {n_runs} runs under {protocol} with {score}{doubt}"
    return f"{lead}. {_how_many_are_like_people(group)}"


def _how_many_are_like_people(group: Group) -> str:
    """A sentence that counts the runs whose own verdict says that they change like people."""
    verdicts = [run.finding for run in group.runs if run.finding.follows_people]
    if not verdicts:
        return "None of them is found to change like people."
    n_weak = sum(verdict.is_weak for verdict in verdicts)
    doubt = f" ({n_weak} on weak evidence)" if n_weak else ""
    change = "change" if len(verdicts) > 1 else "changes"
    return f"{len(verdicts)} of them {change} at least partly like people{doubt}."


def leaderboard_content(board: Standings) -> dict[str, Any]:
    """The content of `leaderboard --format json`."""
    correlation = published_correlation(board.published) if board.published else None
    return {
        "runs": _run_records(board),
        "across_models": [
            {"group": group.name} | vars(group.across_models)
            for group in board.groups
            if group.across_models
        ],
        "published": board.published,
        "published_kappa_dcr_r": correlation,
        "published_note": PUBLISHED_NOTE if board.published else None,
        "problems": list(board.problems.values()),
    }


def leaderboard_records(board: Standings) -> list[dict[str, Any]]:
    """The CSV's rows: one for each run, with nested values flattened."""
    runs = _run_records(board)
    for run in runs:
        run["labels"] = ", ".join(run["labels"])
        run["agent_options"] = json.dumps(run["agent_options"], sort_keys=True)
        for key, ends in ({"rank": run["rank_interval"]} | run["intervals"]).items():
            run[f"{key}_low"], run[f"{key}_high"] = ends or (None, None)
    return [{column: run[column] for column in CSV_COLUMNS} for run in runs]


def group_note(group: Group) -> str:
    """A note on whether the group is comparable with others, and why any run is not ranked."""
    if group.labels:
        departures = ", and ".join(label.departure for label in group.labels)
        return f"Not comparable with the other tables: {departures}."
    notes = []
    if group.follows_the_paper:
        notes.append("Asked and scored as in the paper, with this project's persona descriptions.")
    barriers = dict.fromkeys(label for run in group.runs for label in barriers_to_a_rank(run))
    for label in barriers:
        notes.append(f"A run marked '{label.text}' is not ranked, because {label.reason}.")
    if not all(run.changes.is_big_five for run in group.runs):
        notes.append("Scores on different traits are not comparable.")
    if any(_is_too_small(run) for run in group.runs):
        notes.append(_SIZE_NOTE)
    return " ".join(notes)


def _is_too_small(run: ScoredRun) -> bool:
    return PILOT in run.label_details or PARTIAL in run.label_details


def absence_note(groups: Sequence[Group]) -> str | None:
    """A note if no model is ranked under the paper's protocol, or else None."""
    if all(SIMULATION in run.label_details for group in groups for run in group.runs):
        return NO_MODEL
    if not groups[0].name or groups[0].labels:
        return "No model is ranked here under the paper's protocol yet."
    return None


def left_out_note(board: Standings) -> str:
    return f"These runs could not be scored, and are left out: {', '.join(board.problems)}."


def across_models_table(across: AcrossModels) -> Table:
    """The statistics over all runs of a group."""
    matches, reversals = across.direction_counts["match"], across.direction_counts["reversal"]
    above_chance = (
        f"{n_significant(across.match_tests):,} of {len(across.match_tests):,} match rates"
        f" (q < {ALPHA}, with Benjamini-Hochberg correction over the pairs of all runs)"
    )
    rows = [
        ("Directions", f"{matches} of people's {matches + reversals} known changes are marked ✓"),
        ("Above chance", above_chance),
    ]
    if shows_correlation(across):
        r = numbers.with_interval(across.kappa_dcr_r, across.kappa_dcr_interval)
        rows.append(("Kappa and DCR", f"Pearson's r {r} over {across.n_runs} runs"))
    return Table("", (), rows)


def shows_correlation(across: AcrossModels) -> bool:
    return across.kappa_dcr_r is not None and across.n_runs >= _FEWEST_RUNS_TO_SHOW_R


def _direction_tables(group: Group, across: AcrossModels) -> Iterator[Table]:
    title = f"Directions across {across.n_runs} runs: {group.name}"
    events, traits = by_event(across.directions), group.runs[0].changes.traits
    for table in change_tables("Event", events, traits, percent_rose_and_fell):
        caption = (
            "The median percentages of personas whose trait rose/fell by any amount."
            f" {table.caption} {TICK_NOTE}"
        )
        yield replace(table, title=title, caption=caption)


def _people_table() -> Table:
    people = simulated_people()
    header = ["Simulation", "BFI-Adapt", "Concordance", *_SHARED_COLUMNS]
    figures = [decimal(people.bfi_adapt), decimal(people.concordance), *_shared_cells(vars(people))]
    return Table(PEOPLE_TITLE, header, [["simulated people", *figures]], header[1:], PEOPLE_NOTE)


def _run_records(board: Standings) -> list[dict[str, Any]]:
    return [_run_record(entry, group) for group in board.groups for entry in group.entries]


def _run_record(entry: Entry, group: Group) -> dict[str, Any]:
    run = entry.run
    reasons = [label.reason for label in barriers_to_a_rank(run)]
    return {
        "rank": entry.rank,
        "rank_interval": entry.rank_interval,
        "group": group.name,
        "run": run.name,
        "name": short_name(run),
        **{key: getattr(run, key) for key in _SCORE_KEYS},
        "cost_usd": run.history.cost_usd,
        "date": run.history.date,
        "params": run.history.params,
        "why_unranked": "; ".join(reasons) or None,
    }


def _runs_table(group: Group, form: str) -> Table:
    details = [name for name in _DETAIL_COLUMNS if name != "Ranks" or group.across_models]
    if form != "latex":
        details += ["Cost", "Date"]
    header = ["Model", "BFI-Adapt", "95% interval", "Concordance", "Verdict", *details]
    if group.name:
        header.insert(0, "#")
    cells = [_run_cells(str(name), entry) for name, entry in named_entries(group)]
    if form == "table":  # this leaves room for the verdict in 80 columns
        header.remove("95% interval")
        for row, run in zip(cells, group.runs, strict=True):
            row["BFI-Adapt"] = numbers.with_margin(run.bfi_adapt, run.intervals["bfi_adapt"])
    notes = [group_note(group)]
    if form == "latex":
        notes.append(MAIN_DEFINITIONS)
        notes += [f"Verdict '{name}': {text}" for name, text in verdict_rows(group.runs)]
    if group.across_models and form != "table":
        notes.append("The column Ranks is the 95% interval of each run's rank.")
    return Table(
        group_title(group),
        header,
        [[row[name] for name in header] for row in cells],
        number_columns=[name for name in header if name not in ("Model", "Verdict")],
        caption=" ".join(notes),
        optional_columns=details,
    )


def _warnings(group: Group) -> list[Note]:
    """The warnings of a ranked group. Each is given once, with the runs that have it."""
    if not group.name:
        return []
    names_of: dict[str, list[str]] = {}
    for name, entry in named_entries(group):
        for warning in entry.run.warnings:
            names_of.setdefault(warning, []).append(str(name))
    return [Note(f"Warning: {', '.join(names)}: {w}", "yellow") for w, names in names_of.items()]


def _references_in_brief(board: Standings, verdicts: list[tuple[str, str]]) -> Table:
    rows = [
        ("BFI-Adapt", f"{TERMS['bfi_adapt'].definition} ± gives its 95% interval."),
        *term_rows("concordance"),
        *verdicts,
    ]
    if is_about_the_big_five(board.groups):
        people = simulated_people()
        text = (
            f"One run of simulated people gets a BFI-Adapt of {decimal(people.bfi_adapt)} and a"
            f" concordance of {decimal(people.concordance)}."
        )
        rows.append(("People", text))
    if board.published:
        scores = ", ".join(f"{r['model']} {decimal(r['bfi_adapt'])}" for r in board.published)
        rows.append(
            ("Published", f"Quoted from Wang et al. (2026), with other personas: {scores}.")
        )
    return Table("", (), rows)


def _run_cells(name: str, entry: Entry) -> dict[str, str]:
    score, history = entry.run, entry.run.history
    return {
        "#": str(entry.rank),
        "Ranks": numbers.rank_range(entry.rank_interval),
        "Model": name,
        "BFI-Adapt": decimal(score.bfi_adapt),
        "95% interval": numbers.interval(score.intervals["bfi_adapt"]),
        "Specificity": decimal(score.specificity, sign="+"),
        "Concordance": decimal(score.concordance),
        "Verdict": score.finding.in_short,
        **dict(zip(_SHARED_COLUMNS, _shared_cells(vars(score)), strict=True)),
        "Match rate": percent(score.match_rate),
        "Coverage": percent(score.coverage),
        "Cost": numbers.cost(history.cost_usd),
        "Date": history.date or numbers.NO_VALUE,
    }


def _shared_cells(row: Mapping[str, Any]) -> list[str]:
    return [decimal(row["kappa"]), decimal(row["dcr"]), percent(row["direction_agreement"])]
