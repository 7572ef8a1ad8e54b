"""A run with all that a page or a figure shows of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bfi_adapt.analysis.changes import Changes
from bfi_adapt.analysis.score import Score


@dataclass(frozen=True)
class History:
    """What a run's folder records of its calls. `date` is the day of the last one, in UTC."""

    date: str | None = None
    cost_usd: float | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model_ids: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    versions: Sequence[str] = ()


@dataclass(frozen=True)
class ScoredRun:
    """`name` is that of its folder or file."""

    name: str
    score: Score
    changes: Changes
    history: History
