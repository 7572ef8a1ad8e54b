"""An experiment's score, with what a reader must know of how it came about."""

from dataclasses import asdict, dataclass
from typing import Any

from bfi_adapt.analysis.jpaf.alignment import AlignmentScore
from bfi_adapt.analysis.jpaf.evolution import EvolutionScore


@dataclass(frozen=True)
class JpafResult:
    """`labels` name every way in which the run differs from a whole one at the defaults."""

    kind: str
    model: str
    labels: list[str]
    full_size: int
    score: AlignmentScore | EvolutionScore

    @property
    def title(self) -> str:
        return self.model + f" ({', '.join(self.labels)})" * bool(self.labels)

    def to_dict(self) -> dict[str, Any]:
        content = asdict(self)
        score: dict[str, Any] = content.pop("score")
        return content | score
