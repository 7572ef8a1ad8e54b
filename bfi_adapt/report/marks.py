"""The signs that stand beside a figure in a table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bfi_adapt.analysis.score import Score
from bfi_adapt.analysis.significance import ALPHA

Pair = Mapping[str, Any]

_PRIOR_MARKS = {1: "↑", -1: "↓", 0: ""}
_DIRECTION_MARKS = {"match": "✓", "reversal": "✗", "drift": "~", "stable": "", "depends": "?"}


def beats_blind(score: Score) -> bool:
    return score.specificity_p is not None and score.specificity_p < ALPHA


def marks(pair: Pair) -> str:
    """People's direction, the verdict on the model's, and a star if it beats chance."""
    is_significant = pair.get("q_value") is not None and pair["q_value"] < ALPHA
    return _PRIOR_MARKS[pair["prior"]] + _DIRECTION_MARKS[pair["direction"]] + "*" * is_significant


def up_and_down(pair: Pair) -> str:
    return f"{100 * pair['share_up']:.0f}/{100 * pair['share_down']:.0f}"


def by_event(pairs: Iterable[Pair]) -> dict[str, list[Pair]]:
    rows: dict[str, list[Pair]] = {}
    for pair in pairs:
        rows.setdefault(pair["event"], []).append(pair)
    return rows


def marked_rows(pairs: Iterable[Pair], figure: Callable[[Pair], str]) -> list[list[str]]:
    return [
        [event, *(f"{figure(pair)} {marks(pair)}".strip() for pair in row)]
        for event, row in by_event(pairs).items()
    ]
