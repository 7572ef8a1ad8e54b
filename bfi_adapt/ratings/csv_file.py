"""Reads and writes `ratings.csv`, also as a spreadsheet or R has saved it."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.ratings.sheet import (
    COLUMNS,
    CONDITIONS,
    CONDITIONS_WITHOUT_EVENT,
    ITEM_COLUMNS,
    STATUSES,
    Sheet,
    SheetKey,
    status_of,
)
from bfi_adapt.study.inventory import RATINGS

LARGEST_FILE = 500_000_000

_REQUIRED = ("persona", "event", "condition", *ITEM_COLUMNS)
_ITEM_COLUMN = re.compile(r"\bq\d+\b", re.IGNORECASE)
_BLANKS = frozenset(["", "NA", "N/A", "#N/A", "NAN", "NULL"])
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:[.,]0{0,2})?")
_PLAIN_RATINGS = {str(rating): rating for rating in RATINGS}


class _CellError(Exception):
    """Its arguments are the column and the problem."""


def write_ratings(file: TextIO, sheets: Iterable[Sheet]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows(sheet.row() for sheet in sorted(sheets, key=lambda sheet: sheet.key))


def check_size(path: Path) -> None:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over the limit of {LARGEST_FILE:,} bytes")


def read_ratings(path: Path) -> dict[SheetKey, Sheet]:
    try:
        check_size(path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _read_table(path, file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: this is not a CSV file ({error})") from None


def _read_table(path: Path, lines: Iterable[str]) -> dict[SheetKey, Sheet]:
    header_line, separator, columns = _find_header(path, lines)
    sheets: dict[SheetKey, Sheet] = {}
    first_seen: dict[SheetKey, int] = {}
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if all(cell.upper() in _BLANKS for cell in cells):
            continue
        number = header_line + reader.line_num
        # A lost or extra cell would shift every rating after it.
        if any(cells[len(columns) :]) or any(columns[len(cells) :]):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells, but the header has {len(columns)}"
            )
        try:
            sheet = _read_sheet(dict(zip(columns, cells, strict=False)))
        except _CellError as error:
            column, problem = error.args
            raise InputError(f"{path}, row {number}, column {column}: {problem}") from None
        if first_seen.setdefault(sheet.key, number) != number:
            raise InputError(
                f"{path}, row {number}: the same persona, event, condition and repeat as row"
                f" {first_seen[sheet.key]}"
            )
        sheets[sheet.key] = sheet
    return sheets


def _find_header(path: Path, lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """Consumes `lines` up to the header; returns its number, its separator and its columns."""
    for number, line in enumerate(lines, 1):
        separator = max(",;\t|", key=line.count)
        if len(_ITEM_COLUMN.findall(line)) > 2:  # a title may mention "q1 to q44"
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            columns = [name.strip().lower() for name in names]
            for column in COLUMNS:
                if columns.count(column) > 1:
                    raise InputError(f"{path}, row {number}: the column {column} is there twice")
                if column in _REQUIRED and column not in columns:
                    raise InputError(f"{path}, row {number}: the column {column} is missing")
            return number, separator, columns
    raise InputError(f"{path}: expected a header with persona, event, condition and q1 to q44")


def _read_sheet(cells: dict[str, str]) -> Sheet:
    persona = cells["persona"]
    if not persona:
        raise _CellError("persona", "expected a name; found nothing")
    condition = _choice(cells, "condition", CONDITIONS)
    event = (
        _unless_blank(cells, "event") if condition in CONDITIONS_WITHOUT_EVENT else cells["event"]
    )
    if bool(event) == (condition in CONDITIONS_WITHOUT_EVENT):
        raise _CellError("event", f"expected {'no' if event else 'an'} event for {condition}")

    ratings = [_PLAIN_RATINGS.get(cells.get(c, "")) or _rating(cells, c) for c in ITEM_COLUMNS]
    given = tuple(rating for rating in ratings if rating)
    if _unless_blank(cells, "status"):
        status = _choice(cells, "status", STATUSES)
    else:
        status = status_of(given)
    if status == "ok" and not all(ratings):
        raise _CellError(ITEM_COLUMNS[ratings.index(None)], "the status is ok, but this is empty")

    return Sheet(
        key=SheetKey(persona, event, condition, _count(cells, "repeat") or 1),
        gender=_unless_blank(cells, "gender"),
        region=_unless_blank(cells, "region"),
        type=_unless_blank(cells, "type"),
        status=status,
        ratings=given if status == "ok" else None,
        attempts=_count(cells, "attempts"),
    )


def _unless_blank(cells: dict[str, str], column: str) -> str:
    cell = cells.get(column, "")
    return "" if cell.upper() in _BLANKS else cell


def _choice(cells: dict[str, str], column: str, choices: Sequence[str]) -> str:
    word = cells.get(column, "").lower()
    if word not in choices:
        raise _CellError(column, f"found {word!r}; {suggest(word, choices)}")
    return word


def _rating(cells: dict[str, str], column: str) -> int | None:
    return _number(cells, column, RATINGS, "a whole rating from 1 to 5")


def _count(cells: dict[str, str], column: str) -> int | None:
    return _number(cells, column, range(1, 10**9), "a whole number from 1")


def _number(cells: dict[str, str], column: str, allowed: range, expected: str) -> int | None:
    if not (cell := _unless_blank(cells, column)):
        return None
    match = _WHOLE_NUMBER.fullmatch(cell)
    if not match or int(match[1]) not in allowed:
        raise _CellError(column, f"expected {expected}; found {cell!r}")
    return int(match[1])
