"""Labels: the ways in which a run differs from a full one under the paper's protocol."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Label:
    """One way in which a run differs. `text` is what reports and the JSON show.

    A label with a `departure` changes the contest, so its runs are ranked only among themselves;
    the departure tells the reader why. Any other label, such as a precision, only describes the
    competitor. If a run with the label cannot be ranked, `reason` completes the sentence "It is not
    ranked, because ...".
    """

    text: str
    departure: str = ""
    can_be_ranked: bool = True
    reason: str = ""


SIMULATION = Label("simulation", can_be_ranked=False, reason="no language model gave its answers")
PILOT = Label("pilot", can_be_ranked=False, reason="it has only the pilot's personas")
PARTIAL = Label("partial", can_be_ranked=False, reason="it lacks too many answers")
DEVIATION = Label("deviation", "the run left the protocol")
FOLLOW_UP_TURNS = "follow-up turns come between the event and the questionnaire"


def turns_label(turns: int) -> Label:
    return Label(f"turns {turns}", FOLLOW_UP_TURNS)
