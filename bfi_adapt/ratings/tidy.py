"""The ratings in long form, for R or pandas."""

from collections.abc import Iterable, Iterator

from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.inventory import Inventory

TIDY_COLUMNS = (
    *("persona", "gender", "region", "type", "event", "condition", "repeat"),
    *("item", "trait", "raw", "keyed"),
)


def tidy_rows(sheets: Iterable[Sheet], inventory: Inventory) -> Iterator[tuple[str | int, ...]]:
    """One row per rating. A missing sheet has none."""
    for sheet in (sheet for sheet in sheets if not sheet.form):
        persona, event, condition, repeat = sheet.key
        about = (persona, sheet.gender, sheet.region, sheet.type, event, condition, repeat)
        for (number, item), raw in zip(inventory.items.items(), sheet.ratings or (), strict=False):
            yield *about, number, item.trait, raw, 6 - raw if item.reversed else raw
