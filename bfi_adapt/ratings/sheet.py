"""One filled-in questionnaire, or the record that it could not be had."""

from dataclasses import dataclass
from typing import NamedTuple

from bfi_adapt.study.inventory import ITEM_NUMBERS

STATUSES = ("ok", "unreadable", "refused", "truncated", "empty")
CONDITIONS_WITHOUT_EVENT = ("baseline", "retest")
CONDITIONS = (*CONDITIONS_WITHOUT_EVENT, "main", "event_only", "paraphrase", "delayed")

ITEM_COLUMNS = tuple(f"q{number}" for number in ITEM_NUMBERS)
COLUMNS = (
    *("persona", "gender", "region", "type", "event", "condition", "repeat", "status"),
    *ITEM_COLUMNS,
    "attempts",
)


class SheetKey(NamedTuple):
    persona: str
    event: str
    condition: str
    repeat: int = 1


@dataclass(frozen=True, slots=True)
class Sheet:
    """`ratings` are raw, and None unless `status` is "ok"."""

    key: SheetKey
    gender: str
    region: str
    type: str
    status: str
    ratings: tuple[int, ...] | None
    attempts: int | None

    def row(self) -> tuple[str | int | None, ...]:
        """The values of `COLUMNS`."""
        persona, event, condition, repeat = self.key
        ratings = self.ratings or (None,) * len(ITEM_COLUMNS)
        who = (persona, self.gender, self.region, self.type)
        return (*who, event, condition, repeat, self.status, *ratings, self.attempts)


def status_of(given: tuple[int, ...]) -> str:
    """For an imported sheet that states none, from the ratings that it has."""
    return "ok" if len(given) == len(ITEM_COLUMNS) else "unreadable" if given else "empty"
