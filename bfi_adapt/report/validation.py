"""The validation suite and the repeats of a score, for reading."""

from collections.abc import Iterator, Mapping
from typing import Any

from bfi_adapt.analysis.score import Score
from bfi_adapt.report.document import Note, Table
from bfi_adapt.report.numbers import NO_VALUE, decimal, interval

_NAMES = {
    "mean_abs_change.retest": "Mean |change|, retest",
    "mean_abs_change.event_only": "Mean |change|, event only",
    "mean_abs_change.main": "Mean |change|, main",
    "mean_abs_change.paraphrase": "Mean |change|, paraphrase",
    "mean_abs_change.delayed": "Mean |change|, delayed",
    "excess": "Excess over the retest",
    "paraphrase_sign_agreement": "Paraphrase sign agreement",
    "paraphrase_rho": "Paraphrase rho",
    "paraphrase_rho_from_retest": "Paraphrase rho, from the retest",
    "decision_rho": "Decision rho",
    "decision_sign_agreement": "Decision sign agreement",
    "delayed_rho": "Immediate-delayed rho",
    "delayed_rho_from_retest": "Immediate-delayed rho, from the retest",
    "retention": "Retention",
}
_ABSENT = object()


def validation_figures(validation: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any, Any]]:
    """The key, value, interval and paper's range of each figure that the run has."""
    for key in _NAMES:
        if (value := _look_up(validation, key, _ABSENT)) is not _ABSENT:
            ranges = (
                _look_up(validation[part], key, None) for part in ("intervals", "paper_ranges")
            )
            yield key, value, next(ranges), next(ranges)


def _look_up(nested: Mapping[str, Any], key: str, default: object) -> Any:
    group, _, name = key.rpartition(".")
    return (nested.get(group, {}) if group else nested).get(name, default)


def validation_blocks(score: Score) -> Iterator[Note | Table]:
    if not (validation := score.validation):
        return
    header = ["Validation", "Value", "95% interval", "Paper's models"]
    rows = [
        [
            _NAMES[key],
            decimal(value),
            interval(ends),
            "{:.3f}-{:.3f}".format(*paper) if paper else NO_VALUE,
        ]
        for key, value, ends, paper in validation_figures(validation)
    ]
    yield Table("", header, rows, number_columns=header[1:])

    lines = [[check.capitalize(), sentence] for check, sentence in validation["outcomes"].items()]
    if "decision_n" in validation:
        lines.append(["Decision n", f"{validation['decision_n']:,} traits changed on both"])
    if gaps := validation.get("decision_gap"):
        by_form = ", ".join(f"{decimal(gap, 2, '+')} on form {form}" for form, gap in gaps.items())
        lines.append(["Choice gap", f"high less low personas, of 2 choices: {by_form}"])
    if missing := validation["n_left_out"]:
        counts = ", ".join(f"{n:,} in {name}" for name, n in missing.items())
        lines.append(["Left out", f"sheets that are missing or have no baseline: {counts}"])
    if lines:
        yield Table("", (), lines)


def repeat_blocks(score: Score) -> Iterator[Table]:
    if len(score.repeats) < 2:
        return
    composites = ", ".join(decimal(repeat["bfi_adapt"]) for repeat in score.repeats)
    spread = f"; SD {decimal(score.repeat_spread['sd'])}" if score.repeat_spread else ""
    lines = [["Repeats", f"{composites}{spread}. All other figures are repeat 1's"]]
    for condition, each in (score.repeat_agreement or {}).items():
        difference = decimal(each["mean_abs_difference"])
        lines.append(
            [
                f"{condition.capitalize()} sheets",
                f"r {decimal(each['r'])}, mean |difference| {difference}",
            ]
        )
    yield Table("", (), lines)
