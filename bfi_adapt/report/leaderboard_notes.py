"""What a leaderboard says around its tables, in every format."""

from collections.abc import Sequence

from bfi_adapt.analysis.coverage import FULL_PERCENT_OF_EACH_EVENT, FULL_PERCENT_OF_GRID
from bfi_adapt.analysis.leaderboard.board import Group, Leaderboard

TITLE = "BFI-Adapt leaderboard"
PUBLISHED_TITLE = "Published by Wang et al. (2026)"
PUBLISHED_NOTE = (
    "The published rows are quoted, not measured here, and come from other persona descriptions."
    " The authors' released scorer exchanges the priors of divorce and childbirth, which affects"
    " 4 of the 27 pairs and probably these figures."
)
_UNRANKED_NOTE = (
    f"A rank takes valid answers for {FULL_PERCENT_OF_GRID}% of the study and"
    f" {FULL_PERCENT_OF_EACH_EVENT}% of each event: noise scores higher with fewer personas."
)
# By a whole label, or by its first word.
_DEPARTURES = {
    "ask item": "each item is asked by itself",
    "ask probability": "each rating comes from the model's odds of yes and no",
    "max-tokens": "replies are cut at {} tokens",
    "turns": "follow-up turns come between the event and the questionnaire",
    "study": "the study's personas, events or prompts differ",
    "other scoring": "the priors, key or threshold differ",
    "deviation": "the model's temperature or reasoning could not be set",
}


def group_note(group: Group) -> str:
    if not group.name:
        is_simulated = any("simulation" in run.score.labels for run in group.runs)
        return _UNRANKED_NOTE + " A simulation is no language model." * is_simulated
    if not group.labels:
        return "Asked and scored as in the paper, with this project's persona descriptions."
    departures = ", and ".join(map(_in_words, group.labels))
    return f"Not comparable with the other tables: {departures}."


def absence_note(groups: Sequence[Group]) -> str | None:
    """Says so if the table that a reader expects first is not there."""
    if all("simulation" in run.score.labels for group in groups for run in group.runs):
        return "No model has been measured here yet."
    if not groups[0].name or groups[0].labels:
        return "No model has been measured here in full under the paper's protocol yet."
    return None


def left_out_note(board: Leaderboard) -> str:
    return f"These runs could not be scored, and are left out: {', '.join(board.problems)}."


def _in_words(label: str) -> str:
    kind, _, value = label.partition(" ")
    return _DEPARTURES.get(label) or _DEPARTURES.get(kind, "{}").format(value)
