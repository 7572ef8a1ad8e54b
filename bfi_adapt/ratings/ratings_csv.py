"""The ratings table: a run's `ratings.csv`, and ratings imported from a CSV or a DataFrame."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from pathlib import Path
from sys import intern
from typing import TYPE_CHECKING, TextIO

from bfi_adapt.errors import InputError, all_of, some_of
from bfi_adapt.inputs.tables import InputTable, is_missing, open_table, table_of_frame
from bfi_adapt.ratings import csv_rows
from bfi_adapt.ratings.csv_rows import AddedColumns, CellError
from bfi_adapt.ratings.sheet import (
    COURSE,
    SHEET_STATUSES,
    Sheet,
    SheetKey,
    check_sheet_count,
    columns_of,
    has_steps,
    item_columns,
    most_sheets,
    status_of,
)
from bfi_adapt.study.events import MOST_STEPS
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.plain_text import LETTER, plain

if TYPE_CHECKING:
    import pandas as pd

_ITEM_COLUMN = re.compile(r"q\d+")
_AMBIGUOUS_STATUSES = frozenset(["", "incomplete"])
_NAMES_SHOWN = 6
_LARGEST_IMPORT = 200_000_000


class Layout:
    """The columns and values that are valid in a ratings file.

    `conditions` maps each condition to whether its sheets have an event. With `allows_labels`, a
    cell may have one of the scale's labels instead of a number.
    """

    def __init__(
        self, inventory: Inventory, conditions: Mapping[str, bool], *, allows_labels: bool = False
    ) -> None:
        self.inventory = inventory
        self.conditions = conditions
        self.columns = columns_of(inventory, with_step=False)
        self.items = item_columns(inventory)
        self.digits = {str(rating): rating for rating in inventory.ratings}
        self.labels = _labels(inventory) if allows_labels else {}

    @property
    def expected_header(self) -> str:
        return f"a column for each item. {self.example}"

    @property
    def example(self) -> str:
        top = self.inventory.highest
        other = min(2, top)

        def cells(first: object, second: object, last: object) -> str:
            if len(self.items) > 2:
                return f"{first},{second},...,{last}"
            return f"{first},{second}" if len(self.items) == 2 else str(first)

        return (
            "Each row is one questionnaire, as in:"
            f"\n  persona,condition,event,{cells('q1', 'q2', self.items[-1])}"
            f"\n  anna,baseline,,{cells(top - 1, other, top)}"
            f"\n  anna,main,graduation,{cells(top, other, top - 1)}"
        )


def write_ratings(
    file: TextIO, sheets: Iterable[Sheet], layout: Layout, added: AddedColumns
) -> None:
    writer = csv.writer(file, lineterminator="\n")
    in_order = sorted(sheets, key=lambda sheet: sheet.key.id())
    with_step = has_steps(in_order)
    # A run with courses needs the column `step`, so a user's column of that name is renamed.
    names = [
        f"own_{name}" if with_step and name.lower() == "step" else name for name in added.names
    ]
    writer.writerow([*columns_of(layout.inventory, with_step=with_step), *names])
    for sheet in in_order:
        writer.writerow([*sheet.row(layout.inventory, with_step=with_step), *added.of(sheet.key)])


def read_ratings(path: Path, layout: Layout) -> dict[SheetKey, Sheet]:
    """Reads a run's `ratings.csv`, even if it was saved again by a spreadsheet or R."""
    with open_ratings(path, layout, csv_rows.LARGEST_RUN_FILE) as table:
        return {sheet.key: sheet for sheet, _ in read_rows(table, layout)}


def added_to_ratings(path: Path, layout: Layout) -> AddedColumns:
    if not path.exists():
        return AddedColumns()
    with open_ratings(path, layout, csv_rows.LARGEST_RUN_FILE) as table:
        rows = read_rows(table, layout)
        added = [i for i, name in enumerate(table.columns) if name and name not in layout.columns]
        if not added:
            return AddedColumns()
        cells = {sheet.key: [row[i] for i in added] for sheet, row in rows}
    names = [table.header[i] for i in added]
    if any(key.condition == COURSE for key in cells):  # then `step` is not an added column
        position = added.index(table.columns.index("step"))
        for row in (names, *cells.values()):
            del row[position]
    return AddedColumns(names, cells)


def open_ratings(path: Path, layout: Layout, most_bytes: int) -> AbstractContextManager[InputTable]:
    return open_table(path, is_ratings_header, layout.expected_header, most_bytes)


def is_ratings_header(names: list[str]) -> bool:
    n_items = sum(1 for name in names if _ITEM_COLUMN.fullmatch(name))
    # A title may mention "q1, q2".
    return n_items > 2 or (n_items > 0 and not {"persona", "condition", "event"}.isdisjoint(names))


def check_header(table: InputTable, layout: Layout) -> None:
    table.require_unique_columns(layout.columns)
    place = f"{table.source}, row {table.header_row}"
    required = ["persona", "event", "condition", *layout.items]
    if missing := [column for column in required if column not in table.columns]:
        raise InputError(
            f"{place}: {_columns_are(missing)} missing. {layout.example}\n"
            "For ratings of another inventory, name its study with --study."
        )
    items = [column for column in table.columns if _ITEM_COLUMN.fullmatch(column)]
    if extra := [column for column in items if column not in layout.items]:
        raise InputError(
            f"{place}: {_columns_are(extra)} beyond the {len(layout.items)} items of the inventory."
            " If these are ratings of another inventory, name its study with --study. If the extra"
            " columns are not items, rename them"
        )


def _columns_are(columns: list[str]) -> str:
    if len(columns) == 1:
        return f"the column {columns[0]} is"
    if len(columns) > _NAMES_SHOWN:
        return f"the columns {some_of(columns, _NAMES_SHOWN)} are"
    return f"the columns {all_of(columns)} are"


def read_rows(table: InputTable, layout: Layout) -> Iterator[tuple[Sheet, list[str]]]:
    """Checks the header, and returns an iterator over each row's sheet and cells."""
    check_header(table, layout)
    has_our_status = None

    def read(cells: dict[str, str]) -> Sheet:
        nonlocal has_our_status
        # Survey tools write their own Status column. The first unambiguous value shows whose it is.
        status = csv_rows.read_text(cells, "status").lower()
        if has_our_status is None and status not in _AMBIGUOUS_STATUSES:
            ours = set(SHEET_STATUSES) - _AMBIGUOUS_STATUSES
            has_our_status = bool(get_close_matches(status, ours, cutoff=0.8))
        if has_our_status is False:
            del cells["status"]
        return _read_sheet(cells, layout)

    return csv_rows.sheets_of_rows(table, read)


def _read_sheet(cells: dict[str, str], layout: Layout) -> Sheet:
    persona = cells["persona"]
    if not persona:
        raise CellError("persona", "expected a name; found nothing")
    condition = csv_rows.read_choice(cells, "condition", layout.conditions)
    has_event = layout.conditions[condition]
    event = cells["event"] if has_event else csv_rows.read_text(cells, "event")
    if bool(event) != has_event:
        raise CellError("event", f"expected {'no' if event else 'an'} event for {condition}")
    step: int | None = None
    if condition == COURSE:
        expected = f"the step of the course, from 1 to {MOST_STEPS}"
        step = csv_rows.read_number(cells, "step", range(1, MOST_STEPS + 1), expected)
        if step is None:
            raise CellError("step", f"expected {expected}; found nothing")

    # The fast path, for rows in which every rating is a plain digit.
    ratings = list(map(layout.digits.get, map(cells.__getitem__, layout.items)))
    if None in ratings:
        ratings = [_read_rating(cells, column, layout) for column in layout.items]
    given = tuple(rating for rating in ratings if rating is not None)
    if csv_rows.read_text(cells, "status"):
        status = csv_rows.read_choice(cells, "status", SHEET_STATUSES)
    else:
        status = status_of(given, layout.inventory, if_partial="incomplete")
    if status == "ok" and None in ratings:
        raise CellError(layout.items[ratings.index(None)], "the status is ok, but this is empty")

    repeat = csv_rows.read_count(cells, "repeat") or 1
    # Interned, so that all sheets share one copy of each name.
    return Sheet(
        key=SheetKey(intern(persona), intern(event), condition, repeat, step or 0),
        gender=_read_level(cells, "gender"),
        region=_read_level(cells, "region"),
        type=_read_level(cells, "type"),
        status=status,
        ratings=given if status == "ok" else None,
        attempts=csv_rows.read_count(cells, "attempts"),
    )


def _labels(inventory: Inventory) -> dict[tuple[str, ...], int]:
    """Maps the words of each label to its rating, both as "Agree" and as "4 - Agree"."""
    spellings = [
        (_words(text), rating)
        for rating, label in enumerate(inventory.scale, inventory.lowest)
        if label
        for text in (label, f"{rating} {label}")
    ]
    counts = Counter(words for words, _ in spellings)
    return {words: rating for words, rating in spellings if words and counts[words] == 1}


@lru_cache(maxsize=256)  # a file repeats a few labels
def _words(text: str) -> tuple[str, ...]:
    """The sorted words of a label, so that "Strongly agree" equals "Agree strongly"."""
    return tuple(sorted(re.findall(rf"{LETTER}+|\d+", plain(text))))


def _read_level(cells: dict[str, str], column: str) -> str:
    cell = cells.get(column, "")
    return "" if is_missing(cell) else intern(cell)


def _read_rating(cells: dict[str, str], column: str, layout: Layout) -> int | None:
    inventory = layout.inventory
    expected = f"a whole rating from {inventory.lowest} to {inventory.highest}"
    if re.search(r"[^\W\d]", cells[column]) and layout.labels:
        if (rating := layout.labels.get(_words(cells[column]))) is not None:
            return rating
        expected += ", or one of the scale's labels"
    return csv_rows.read_number(cells, column, inventory.ratings, expected)


def import_ratings(path: Path, layout: Layout) -> dict[SheetKey, Sheet]:
    """Reads a ratings CSV from any source. Raises `InputError` if it has too many sheets."""
    most = most_sheets(layout.inventory)
    # Counting the rows of a large file first is several times quicker than reading its sheets.
    if path.is_file() and path.stat().st_size > most * len(layout.items):
        with open_ratings(path, layout, _LARGEST_IMPORT) as table:
            check_header(table, layout)
            check_sheet_count(sum(1 for _ in islice(table.rows, most + 1)), layout.inventory, path)
    with open_ratings(path, layout, _LARGEST_IMPORT) as table:
        return _imported_sheets(table, layout)


def import_frame(frame: "pd.DataFrame", source: Path, layout: Layout) -> dict[SheetKey, Sheet]:
    """Reads ratings from a DataFrame, as from a file. Error messages call it `source`."""
    check_sheet_count(len(frame), layout.inventory, source)
    table = table_of_frame(frame, source, is_ratings_header, layout.expected_header)
    return _imported_sheets(table, layout)


def _imported_sheets(table: InputTable, layout: Layout) -> dict[SheetKey, Sheet]:
    sheets = {}
    for sheet, _ in read_rows(table, layout):
        sheets[sheet.key] = sheet
        check_sheet_count(len(sheets), layout.inventory, table.source)
    return sheets
