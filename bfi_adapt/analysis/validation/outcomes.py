"""A sentence on the outcome of each check. One holds if its 95% interval lies above zero."""

from collections.abc import Collection, Mapping
from typing import Any

from bfi_adapt.analysis.resampling import Interval

# For each check: its statistic, and what to say when it holds and when it does not.
_CHECKS = {
    "noise": (
        "excess",
        "Changes after an event exceed those of a retest.",
        "Changes after an event cannot be told from those of a retest.",
    ),
    "rewording": (
        "paraphrase_rho",
        "The pattern of changes recurs when the events are reworded.",
        "There is no evidence that the pattern of changes survives rewording.",
    ),
    "choices": (
        "decision_rho",
        "Changes on the questionnaire show in concrete choices.",
        "There is no evidence that changes on the questionnaire show in concrete choices.",
    ),
    "delay": (
        "delayed_rho",
        "Changes outlast the unrelated turns.",
        "There is no evidence that changes outlast the unrelated turns.",
    ),
}
_DETERMINISTIC = (
    "No retest rating changed: the model is deterministic and has no noise floor, so this check"
    " says nothing."
)
_SMALLEST_DECISION_GAP = 0.25
_FORMS_MEASURE_NOTHING = (
    "High and low personas choose alike on a form, so it does not measure this model's traits and"
    " this check says nothing."
)
_UNDEFINED = "There are too few valid sheets, or too little change, to tell."
_SHARED_NOISE = (
    "The changes correlate, but noise in their common baseline would do that too. Add the retest"
    " to tell."
)


def deciding_figure(check: str, figures: Collection[str]) -> str:
    key = _CHECKS[check][0]
    return f"{key}_from_retest" if f"{key}_from_retest" in figures else key


def outcomes(summary: Mapping[str, Any], intervals: Mapping[str, Interval]) -> dict[str, str]:
    sentences = {}
    gaps = [gap for gap in summary.get("decision_gap", {}).values() if gap is not None]
    for check, (_, holds, fails) in _CHECKS.items():
        key = deciding_figure(check, intervals)
        if key in ("paraphrase_rho", "delayed_rho"):
            holds = _SHARED_NOISE
        if check == "noise" and summary.get("deterministic"):
            sentences[check] = _DETERMINISTIC
        elif check == "choices" and any(gap < _SMALLEST_DECISION_GAP for gap in gaps):
            sentences[check] = _FORMS_MEASURE_NOTHING
        elif key in intervals:
            ends = intervals[key]
            sentences[check] = _UNDEFINED if not ends else holds if ends[0] > 0 else fails
    return sentences
