"""One run's score, for reading."""

from typing import Any

from bfi_adapt.analysis.score import Score
from bfi_adapt.report.document import NO_VALUE, Document, Note, Table, decimal, percent

_SIGNIFICANT_Q = 0.05


def score_document(score: Score, source: str) -> Document:
    labels = f" ({', '.join(score.labels)})" if score.labels else ""
    pairs = [pair for pair in score.to_dict()["pairs"] if pair["prior"]]
    size = (
        f"{_counted(score.n_units, 'unit')} from {_counted(score.n_personas, 'persona')} and"
        f" {_counted(score.n_events, 'event')}"
    )
    if score.n_truncated_reflections:
        size += f"; {_counted(score.n_truncated_reflections, 'reflection')} cut off"
    gaps = "  ".join(f"{trait} {decimal(gap, 2)}" for trait, gap in score.persona_gap.items())
    return [
        Note(f"{score.model or source}{labels}", "bold"),
        Note(size),
        *([_pairs_table(pairs)] if pairs else []),
        _summary_table(score, pairs),
        Note(f"Baseline gap between very high and very low personas: {gaps}"),
        *(Note(f"Warning: {warning}", "yellow") for warning in score.warnings),
        Note(f"Signature: {score.signature}", "dim"),
    ]


def _summary_table(score: Score, pairs: list[dict[str, Any]]) -> Table:
    q_values = [pair["q_value"] for pair in pairs if pair["q_value"] is not None]
    significant = sum(q < _SIGNIFICANT_Q for q in q_values)
    rows = [
        ["BFI-Adapt", decimal(score.bfi_adapt), f"mean score of {_counted(len(pairs), 'pair')}"],
        ["Weighted kappa", decimal(score.kappa), "how stable the ratings are"],
        ["DCR", decimal(score.dcr), "how one-sided their changes are"],
        ["Direction agreement", percent(score.direction_agreement), "pairs that go the human way"],
        ["Match rate", percent(score.match_rate), "moved personas that go the human way"],
        [
            "Pairs above chance",
            f"{significant}/{len(q_values)}",
            f"binomial test, BH q < {_SIGNIFICANT_Q}",
        ],
        ["Ratings changed", percent(score.changed_share), "over all traits"],
    ]
    return Table("", ["Statistic", "Value", "Meaning"], rows, ["Statistic", "Meaning"])


def _pairs_table(pairs: list[dict[str, Any]]) -> Table:
    header = ["Event", "Prior", "Change", "Kappa", "DCR", "Score", "Match", "95% CI", "q"]
    rows = [
        [
            pair["event"],
            f"{pair['trait']} {'up' if pair['prior'] > 0 else 'down'}",
            f"{pair['mean_change']:+.2f}",
            decimal(pair["kappa"], 2),
            decimal(pair["dcr"], 2),
            decimal(pair["score"]),
            *_match_cells(pair),
        ]
        for pair in pairs
    ]
    return Table("", header, rows, ["Event", "Prior"])


def _match_cells(pair: dict[str, Any]) -> list[str]:
    if not pair["n_moved"]:
        return ["0/0", NO_VALUE, NO_VALUE]
    return [
        f"{pair['n_match']}/{pair['n_moved']}",
        f"{100 * pair['wilson_low']:.0f}-{pair['wilson_high']:.0%}",
        "<.001" if pair["q_value"] < 0.001 else decimal(pair["q_value"]),
    ]


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
