"""`provenance.json`: when a run's calls were made, with what, and at what cost."""

import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, computed_field

from bfi_adapt.models.backend import Completion


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def versions(libraries: Iterable[str]) -> dict[str, str]:
    installed = {name: version(name) for name in ("bfi-adapt", *libraries)}
    return {"python": platform.python_version(), **installed}


class Usage(BaseModel):
    """`cost_usd` is None when the price of any call is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0
    replies_with_reasoning: int = 0
    model_ids: list[str] = []

    def count(self, completion: Completion) -> None:
        self.calls += 1
        self.input_tokens += completion.input_tokens
        self.output_tokens += completion.output_tokens
        self.cost_usd = _total_cost([self.cost_usd, completion.cost])
        self.replies_with_reasoning += completion.reasoned
        if completion.model_id and completion.model_id not in self.model_ids:
            self.model_ids.append(completion.model_id)


class LogSummary(BaseModel):
    """The calls of one process. `model` is the fingerprint of who answered."""

    model: str
    started: str
    ended: str | None = None
    versions: dict[str, str]
    requested: dict[str, Any]
    effective: dict[str, Any]
    usage: Usage = Usage()

    def count(self, completion: Completion, time: str) -> None:
        self.usage.count(completion)
        self.ended = time


class Provenance(BaseModel):
    """Summaries are kept by the name of their log, so they outlive it and count once."""

    logs: dict[str, LogSummary] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total(self) -> Usage:
        usages = [log.usage for log in self.logs.values()]
        return Usage(
            calls=sum(usage.calls for usage in usages),
            input_tokens=sum(usage.input_tokens for usage in usages),
            output_tokens=sum(usage.output_tokens for usage in usages),
            cost_usd=_total_cost([usage.cost_usd for usage in usages]),
            replies_with_reasoning=sum(usage.replies_with_reasoning for usage in usages),
            model_ids=sorted({name for usage in usages for name in usage.model_ids}),
        )


def _total_cost(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 10) if len(known) == len(costs) else None
