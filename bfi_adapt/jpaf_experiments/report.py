"""The result of either experiment, for reading."""

from statistics import fmean
from typing import Any

from bfi_adapt.inputs.tables import bundled_records
from bfi_adapt.jpaf_experiments.material import DIMENSIONS
from bfi_adapt.jpaf_experiments.scores import AlignmentScore, EvolutionScore, JpafResult
from bfi_adapt.report.document import Block, Document, Heading, Note, Table
from bfi_adapt.report.numbers import NO_VALUE, counted, decimal, interval
from bfi_adapt.report.pages import Paper

JPAF_PAPER = Paper(
    "JPAF · Jungian Personality Adaptation Framework",
    "“Structured Personality Control and Adaptation for LLM Agents” (arXiv:2601.10025)",
    "https://arxiv.org/abs/2601.10025",
    "Its prompts, questionnaire and scenarios are its own, and so are the intervals.",
)
_PUBLISHED_TITLE = "Quoted from the JPAF paper (arXiv:2601.10025), not measured here"
_PUBLISHED_QUESTIONNAIRES = {"mbti93": "MBTI-93", "mbti70": "MBTI-70"}

# Beyond this, in percent, the position of an option explains more than its meaning.
_MOST_FOR_ONE_LETTER = 80


def result_document(result: JpafResult) -> Document:
    """A result's notes and tables, with the paper's figures after its own."""
    if isinstance(result.score, AlignmentScore):
        heading = "Alignment: does a persona answer like its type?"
        blocks = _alignment_blocks(result.score, result.full_size)
    else:
        heading = "Evolution: does a persona adapt to its scenes?"
        blocks = _evolution_blocks(result.score, result.full_size)
    return [Heading(heading), Note(result.title, "bold"), *blocks]


def result_records(result: JpafResult) -> list[dict[str, Any]]:
    """The CSV's rows: one for each dimension, or for each scenario set and all of them."""
    score, about = result.score, {"model": result.model, "labels": ", ".join(result.labels)}
    if isinstance(score, AlignmentScore):
        return [about | vars(each) for each in score.dimensions]
    return [about | vars(each) for each in [*score.scenarios, score.overall]]


def _alignment_blocks(score: AlignmentScore, full_size: int) -> list[Block]:
    header = ["Dimension", "Types", "Baseline", "JPAF", "DAG", "95% interval", "DAR"]
    rows = [
        [
            each.dimension,
            str(each.n_types),
            _percentage(each.baseline),
            _percentage(each.jpaf),
            decimal(each.dag, 2, "+"),
            _between(each.dag_low, each.dag_high),
            _percentage(each.dar),
        ]
        for each in score.dimensions
    ]
    by_type = [
        [name, *(_both_conditions(own.get(dimension, {})) for dimension in DIMENSIONS)]
        for name, own in score.accuracy.items()
    ]
    n_baseline, n_jpaf = map(len, score.aligned.values())
    facts = [
        [
            "Aligned",
            f"of {counted(len(by_type), 'type')}, {n_baseline} under the baseline and {n_jpaf}"
            " under JPAF are above 50% on every dimension",
        ],
        ["Option A", f"{_percentage(score.option_a)} of the answers that were read"],
        [
            "Descriptions",
            f"the model named the wrong dimension for {score.n_items_misrouted} of"
            f" {counted(score.n_items, 'item')}, and none for {score.n_items_unclassified}",
        ],
        _missing_row(score, "answer"),
    ]
    share = 50 if score.option_a is None else score.option_a
    is_lopsided = max(share, 100 - share) > _MOST_FOR_ONE_LETTER
    warning = "Warning: the model mostly chooses one letter, so accuracy says little of its type."
    return [
        Note(
            f"Personas of {counted(len(by_type), 'Myers-Briggs type')} gave"
            f" {counted(score.n_answers, 'answer')} to two-option questions"
            f"{_beside_a_full_run(score.n_answers, full_size)}. The baseline prompt names the type,"
            " and JPAF's describes how it thinks. Accuracy is the share of answers that fit the"
            " type; chance gives 50%."
        ),
        Note(_alignment_conclusion(score), "conclusion"),
        *([Note(warning, "yellow")] if is_lopsided else []),
        Table(
            "Accuracy",
            header,
            rows,
            header[1:],
            "DAG is JPAF's gain in points, and DAR the share of types that do equally well under"
            " both prompts. The dimensions are extraversion or introversion (EI), sensing or"
            " intuition (SN), thinking or feeling (TF) and judging or perceiving (JP).",
        ),
        _published_alignment(),
        Table("By type, baseline / JPAF", ["Type", *DIMENSIONS], by_type, DIMENSIONS),
        Table("", (), facts),
    ]


def _alignment_conclusion(score: AlignmentScore) -> str:
    """The mean accuracies over the dimensions, and the dimensions whose interval excludes zero."""
    if not (dimensions := score.dimensions):
        return "No type has answered under both prompts yet, so they cannot be compared."
    jpaf, baseline = fmean(d.jpaf for d in dimensions), fmean(d.baseline for d in dimensions)
    changed = {
        "gain": [each.dimension for each in dimensions if (each.dag_low or 0) > 0],
        "loss": [each.dimension for each in dimensions if (each.dag_high or 0) < 0],
    }
    of_all = f"of {counted(len(dimensions), 'dimension')}"
    clear = [
        f"a clear {way} on {len(names)} {of_all} ({', '.join(names)})"
        for way, names in changed.items()
        if names
    ]
    finding = " and ".join(clear) or "no clear difference on any dimension"
    # Where every type gains the same there is no interval, and so no test.
    if not clear and any(each.dag and each.dag_low is None for each in dimensions):
        finding = "too little variation between types to test the difference"
    return (
        f"Personas answer like their type {jpaf:.1f}% of the time under JPAF's prompt and"
        f" {baseline:.1f}% under the baseline, with {finding}."
    )


def _published_alignment() -> Table:
    header = ["Model", "Questionnaire", "Baseline", "JPAF", "DAG"]
    rows = []
    for row in _published_rows():
        for key, name in _PUBLISHED_QUESTIONNAIRES.items():
            baseline, jpaf = float(row[f"baseline_{key}"]), float(row[f"jpaf_{key}"])
            gain = decimal(jpaf - baseline, 2, "+")
            rows.append([row["model"], name, _percentage(baseline), _percentage(jpaf), gain])
    caption = (
        "These are means of its Tables 1 to 6 over types and dimensions, with the swapped JP"
        " columns of Table 5 put right. They come from other models, prompts and questionnaires."
    )
    return Table(_PUBLISHED_TITLE, header, rows, header[2:], caption)


def _evolution_blocks(score: EvolutionScore, full_size: int) -> list[Block]:
    header = ["Scenario", "Cases", "TAA", "Valid", "PSA", "95% interval"]
    rows = [
        [
            each.scenario,
            str(each.n_cases),
            _percentage(each.taa),
            str(each.n_valid),
            _percentage(each.psa),
            _between(each.psa_low, each.psa_high),
        ]
        for each in [*score.scenarios, score.overall]
    ]
    scenarios = [each.scenario for each in score.scenarios]
    ends = {
        (case.start_type, case.scenario): case.end_type if case.valid else f"{case.end_type} ✗"
        for case in score.cases
    }
    by_type = [
        [name, *(ends.get((name, scenario), NO_VALUE) for scenario in scenarios)]
        for name in sorted({case.start_type for case in score.cases})
    ]
    reflections = ", ".join(f"{count} {outcome}" for outcome, count in score.reflections.items())
    if score.n_auxiliaries_drawn:
        reflections += f"; chance chose the auxiliary in {score.n_auxiliaries_drawn}"
    facts = [
        ["Changed type", f"{score.n_changed_type} of {counted(len(score.cases), 'case')}"],
        ["Reflections", reflections],
        _missing_row(score, "turn"),
    ]
    return [
        Note(
            "In each case, a persona of one Myers-Briggs type goes through scenes that call for one"
            " of Jung's eight functions (ways of thinking), and may change its type. An end is"
            " valid if that function then leads, with a fitting second one. This run has"
            f" {counted(score.n_turns, 'turn')} in {counted(len(score.cases), 'case')}"
            f"{_beside_a_full_run(len(score.cases), full_size)}."
        ),
        Note(
            f"Personas used the way of thinking that their scenes call for on"
            f" {score.overall.taa:.1f}% of turns, and ended as a type that fits those scenes in"
            f" {score.overall.n_valid} of {counted(len(score.cases), 'case')}.",
            "conclusion",
        ),
        Table(
            "Adaptation",
            header,
            rows,
            header[1:],
            "TAA is the share of turns that used the scenario's function, where chance gives 12.5%."
            " PSA is the share of cases with a valid end. T is thinking, F feeling, S sensing and N"
            " intuition, turned inward (i) or outward (e).",
        ),
        _published_evolution(),
        Table("Final types", ["Start", *scenarios], by_type, caption="✗ not a valid end"),
        Table("", (), facts),
    ]


def _published_evolution() -> Table:
    header = ["Model", "TAA", "PSA"]
    rows = [
        [row["model"], *(_percentage(float(row[key])) for key in ("taa", "psa"))]
        for row in _published_rows()
    ]
    caption = (
        "TAA is the mean of its Tables 7 to 9, and GPT-4's PSA counts a second attempt at one case."
        " They come from all 128 cases, with other models, prompts and scenarios."
    )
    return Table(_PUBLISHED_TITLE, header, rows, header[1:], caption)


def _published_rows() -> list[dict[str, str]]:
    return bundled_records("configs/jpaf/published.csv")


def _beside_a_full_run(count: int, full_size: int) -> str:
    return f" (a full run has {full_size:,})" if count < full_size else ""


def _missing_row(score: AlignmentScore | EvolutionScore, noun: str) -> list[str]:
    text = counted(sum(score.missing.values()), noun)
    if causes := ", ".join(f"{count:,} {cause}" for cause, count in score.missing.items()):
        text += f" ({causes}), counted as misses"
    return ["Missing", f"{text}; {score.n_retried:,} asked again"]


def _both_conditions(accuracy: dict[str, float]) -> str:
    return f"{decimal(accuracy.get('baseline'), 0)} / {decimal(accuracy.get('jpaf'), 0):>3}"


def _percentage(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:.2f}%"


def _between(low: float | None, high: float | None) -> str:
    return NO_VALUE if low is None or high is None else interval([low, high], 2)
