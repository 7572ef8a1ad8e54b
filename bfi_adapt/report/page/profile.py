"""What both pages tell of one run."""

from collections.abc import Iterator
from dataclasses import dataclass

from bfi_adapt.analysis.scored_run import ScoredRun
from bfi_adapt.report.document import Block, Table
from bfi_adapt.report.names import settings
from bfi_adapt.report.numbers import cost, counted, with_interval
from bfi_adapt.report.page.drawing import Map, change_map
from bfi_adapt.report.score import diagnostic_rows, sample_size
from bfi_adapt.report.validation import repeat_blocks, validation_blocks


@dataclass(frozen=True)
class Profile:
    changes: Map
    diagnostics: Table
    validation: list[Block]
    provenance: Table

    @classmethod
    def of(cls, run: ScoredRun) -> "Profile":
        score = run.score
        agreement = [
            [name, with_interval(getattr(score, key), score.intervals[key])]
            for name, key in (("Kappa", "kappa"), ("DCR", "dcr"))
        ]
        return cls(
            changes=change_map(score.to_dict()["pairs"]),
            diagnostics=Table("", (), [*diagnostic_rows(score), *agreement]),
            validation=[*validation_blocks(score), *repeat_blocks(score)],
            provenance=Table("", (), [(label, text) for label, text in _facts(run) if text]),
        )


def _facts(run: ScoredRun) -> Iterator[tuple[str, str | None]]:
    score, history = run.score, run.history
    yield "Run", run.name
    yield "Sample", sample_size(score)
    yield "Answered as", ", ".join(history.model_ids)
    yield "Settings", " ".join(settings(history.params))
    if score.agent:
        agent = " ".join([score.agent, *settings(score.agent_options)])
        yield "Agent", f"{agent}, with {counted(score.turns or 0, 'follow-up turn')}"
    if history.date:
        tokens = f"{history.input_tokens:,} tokens in, {history.output_tokens:,} out"
        bill = "price unknown" if history.cost_usd is None else cost(history.cost_usd)
        yield "Calls", f"{history.calls:,} until {history.date}; {tokens}; {bill}"
    yield "Made with", ", ".join(history.versions)
    yield "Protocol", score.protocol
    yield "Signature", score.signature
