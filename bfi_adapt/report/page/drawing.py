"""What a page draws with CSS: an axis for intervals, and maps of events by traits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from bfi_adapt.analysis.score import Score
from bfi_adapt.report.marks import Pair, by_event, marks, up_and_down
from bfi_adapt.report.names import TRAIT_NAMES
from bfi_adapt.report.numbers import decimal, percent

# Where a cell's colour is deepest. They are fixed, so that any two maps can be compared.
_DEEPEST_CHANGE = 0.3
_DEEPEST_NET_SHARE = 0.7


@dataclass(frozen=True)
class Axis:
    """The composite's scale, from zero to `top`. One page has one."""

    top: float
    ticks: list[float]

    @classmethod
    def holding(cls, scores: Iterable[Score], others: Iterable[float] = ()) -> "Axis":
        values = [0.2, *others]
        for score in scores:
            values += filter(None, [score.bfi_adapt, score.blind])
            values += score.intervals["bfi_adapt"] or []
        step = 0.1 if max(values) <= 0.5 else 0.2
        n_steps = math.ceil(round(max(values) / step, 9))
        return cls(n_steps * step, [step * n for n in range(n_steps + 1)])

    def place(self, value: float) -> str:
        return percent(value / self.top)


@dataclass(frozen=True)
class Cell:
    """`tone` is "with" or "against" people's direction, or "neutral" where there is none."""

    figure: str
    marks: str
    tone: str
    depth: str


@dataclass(frozen=True)
class Map:
    rows: dict[str, list[Cell]]
    traits = TRAIT_NAMES


def cell(pair: Pair, figure: str, size: float) -> Cell:
    """`size` is signed, and 1 or -1 for the deepest colour."""
    tone = "neutral" if not pair["prior"] else "with" if size * pair["prior"] > 0 else "against"
    return Cell(figure, marks(pair), tone, percent(min(abs(size), 1), 0))


def change_map(pairs: Iterable[Pair]) -> Map:
    def of(pair: Pair) -> Cell:
        change = pair["mean_change"]
        return cell(pair, decimal(change, 2, "+"), change / _DEEPEST_CHANGE)

    return Map({event: [*map(of, row)] for event, row in by_event(pairs).items()})


def direction_map(pairs: Iterable[Pair]) -> Map:
    def of(pair: Pair) -> Cell:
        net_share = pair["share_up"] - pair["share_down"]
        return cell(pair, up_and_down(pair), net_share / _DEEPEST_NET_SHARE)

    return Map({event: [*map(of, row)] for event, row in by_event(pairs).items()})
