"""The report of a score's `recovery`: its headline figures, and its curves beside people's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bfi_adapt.analysis.inference import Interval
from bfi_adapt.report.document import Table
from bfi_adapt.report.numbers import NO_VALUE, decimal

Recovery = Mapping[str, Any]

_MOST_STEPS_NAMED = 4
_SCALING_NOTE = (
    "The personas' change is measured against the control course. Their curves and people's are"
    " each divided by the size of their own first change, so compare shapes, not sizes."
)


@dataclass(frozen=True)
class ScaledCurve:
    """Changes and their 95% intervals in units of the first change, from 0 before the event."""

    means: list[float]
    lows: list[float]
    highs: list[float]

    @classmethod
    def of(
        cls, changes: Sequence[float], intervals: Sequence[Interval], first_change: float
    ) -> "ScaledCurve":
        ends = [ends or [change, change] for change, ends in zip(changes, intervals, strict=True)]
        unit = first_change or 1
        return cls(
            means=[0, *(change / unit for change in changes)],
            lows=[0, *(low / unit for low, _ in ends)],
            highs=[0, *(high / unit for _, high in ends)],
        )


@dataclass(frozen=True)
class Panel:
    """One course's two curves."""

    course: str
    n_personas: int
    personas: ScaledCurve
    people: ScaledCurve


@dataclass(frozen=True)
class RecoveryView:
    """What a page shows of the recovery. The charts' y axis goes from -`limit` to +`limit`."""

    figures: list[tuple[str, str, str]]
    panels: list[Panel]
    limit: float
    table: Table

    @classmethod
    def of(cls, recovery: Recovery) -> "RecoveryView":
        panels = panels_of(recovery)
        return cls(
            recovery_figures(recovery), panels, common_limit(panels), recovery_table(recovery)
        )


def panels_of(recovery: Recovery) -> list[Panel]:
    """A panel for each course, from the event that people like most to the one they like least."""
    panels = [
        Panel(
            curve["course"],
            curve["n"],
            ScaledCurve.of(curve["change"], curve["intervals"], recovery["first_change"]),
            ScaledCurve.of(
                curve["people_change"], curve["people_intervals"], recovery["people_first_change"]
            ),
        )
        for curve in recovery["curves"]
    ]
    return sorted(panels, key=lambda panel: -panel.people.means[1])


def common_limit(panels: Sequence[Panel]) -> float:
    """The end of a y axis that is symmetric about 0, and holds every curve and interval."""
    curves = [curve for panel in panels for curve in (panel.personas, panel.people)]
    return max(1.0, *(abs(end) for curve in curves for end in (*curve.lows, *curve.highs)))


def recovery_figures(recovery: Recovery) -> list[tuple[str, str, str]]:
    """The name, value and explanation of each headline statistic."""
    intervals = recovery["intervals"]
    size = f"The typical change after an event, in points{_within(intervals['first_change'])}."
    figures = [("First change", decimal(recovery["first_change"], 2), size)]
    for index, share in enumerate(recovery["retained"]):
        people = _share(recovery["people_retained"][index])
        people += _within(intervals["people_retained"][index], "z.0%")
        meaning = (
            f"The share of it that is left{_within(intervals['retained'][index], 'z.0%')}."
            f" People keep {people}."
        )
        figures.append((f"At step {index + 2}", _share(share), meaning))
    if recovery["retained"]:
        distance = (
            "How far from the control they end, in any direction, as a share of the first change"
            f"{_within(intervals['distance_kept'], 'z.0%')}. People end at"
            f" {_share(recovery['people_distance_kept'])}."
        )
        figures.append(("Distance", _share(recovery["distance_kept"]), distance))
    pattern = f"How well the curves match people's{_within(intervals['pattern_r'])}."
    if recovery["sign_only_r"] is not None:
        pattern += (
            " Knowing only whether an event is good or bad, and never recovering, gives"
            f" {recovery['sign_only_r']:.2f}."
        )
    return [*figures, ("Pattern r", decimal(recovery["pattern_r"], 2), pattern)]


def steps_and_source(recovery: Recovery) -> str:
    """Says what each step is, and where people's curves come from."""
    steps = list(enumerate(recovery["later_steps"], 2))
    if len(steps) > _MOST_STEPS_NAMED:
        steps = steps[-1:]
    sentences = ["Step 1 is the event.", *(f'Step {number}: "{text}"' for number, text in steps)]
    if recovery["source"]:
        sentences.append(f"People's curves are from {recovery['source']}.")
    return " ".join(sentences)


def recovery_table(recovery: Recovery) -> Table:
    """Both curves of each course, as in the figure."""
    panels = panels_of(recovery)
    n_steps = len(panels[0].people.means) - 1
    rows = [
        [
            panel.course,
            f"{panel.n_personas:,}",
            *(
                " ".join(f"{change:+z.2f}" for change in curve.means[1:])
                for curve in (panel.personas, panel.people)
            ),
        ]
        for panel in panels
    ]
    steps = f"steps 1 to {n_steps}" if n_steps > 1 else "step 1"
    header = ["Course", "n", f"Personas, {steps}", f"People, {steps}"]
    caption = (
        f"{steps_and_source(recovery)} {_SCALING_NOTE} Brackets are 95% intervals. People's take"
        " their errors as independent, which they are not."
    )
    return Table("", header, rows, header[1:], caption)


def recovery_blocks(recovery: Recovery) -> list[Table]:
    """The headline figures and the curves, for a report that is not a page."""
    figures = [[f"{name:<13}{value:>5}", text] for name, value, text in recovery_figures(recovery)]
    return [Table("", (), figures), recovery_table(recovery)]


def recovery_statistics(recovery: Recovery) -> Iterator[tuple[str, float | None, Interval]]:
    """The key, value and interval of each statistic, for a CSV."""
    intervals = recovery["intervals"]
    for key in ("first_change", "first_r", "distance_kept", "pattern_r", "sign_only_r"):
        yield f"recovery.{key}", recovery[key], intervals.get(key)
    for key in ("retained", "people_retained"):
        for index, value in enumerate(recovery[key]):
            yield f"recovery.{key}.step_{index + 2}", value, intervals[key][index]


def _share(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:z.0%}"


def _within(ends: Interval, form: str = "z.2f") -> str:
    return f" [{ends[0]:{form}}, {ends[1]:{form}}]" if ends else ""
