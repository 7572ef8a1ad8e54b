"""The files that hold sheets: `ratings.csv`, `decisions.csv` and `full_results.json`."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from typing import Annotated, TextIO

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import PydanticKnownError

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.files import BLANKS, csv_cells, csv_separator, reading_csv
from bfi_adapt.ratings.sheet import (
    COURSE,
    SHEET_STATUSES,
    Sheet,
    SheetKey,
    columns_of,
    has_steps,
    item_columns,
    occasion,
)
from bfi_adapt.study.courses import MOST_STEPS
from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.validation import FORMS, N_CHOICES, OPTIONS

_LARGEST_FILE = 500_000_000

_ITEM_COLUMN = re.compile(r"\bq\d+\b", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:[.,]0{0,2})?")
_SHARED_STATUSES = frozenset(["", "incomplete"])
_NAMES_SHOWN = 6
_OTHER_INVENTORY = "\nFor ratings of another inventory, name its study with --study."

_CHOICE_COLUMNS = [f"d{number}" for number in range(1, N_CHOICES + 1)]
_DECISION_COLUMNS = ["persona", "event", "repeat", "form", "status", *_CHOICE_COLUMNS, "attempts"]


class Layout:
    """What a ratings file may hold.

    `conditions` says of each condition whether its sheets have an event. If the file
    `may_spell_out` its ratings, a cell may hold one of the scale's labels in place of a number.
    """

    def __init__(
        self, inventory: Inventory, conditions: Mapping[str, bool], *, may_spell_out: bool = False
    ) -> None:
        self.inventory = inventory
        self.conditions = conditions
        self.columns = columns_of(inventory, with_step=False)
        self.items = item_columns(inventory)
        self.digits = {str(rating): rating for rating in range(1, inventory.highest + 1)}
        self.labels = _labels(inventory.scale) if may_spell_out else {}

    @property
    def example(self) -> str:
        top = self.inventory.highest
        return (
            f"Each row is one questionnaire, as in:\n  persona,condition,event,q1,q2,...,"
            f"{self.items[-1]}\n  anna,baseline,,{top - 1},2,...,{top}"
            f"\n  anna,main,graduation,{top},2,...,{top - 1}"
        )


@dataclass(frozen=True)
class AddedColumns:
    """Columns that a user has added to one of a run's files, with each sheet's cells in them."""

    names: Sequence[str] = ()
    cells: Mapping[SheetKey, Sequence[str]] = field(default_factory=dict)

    def of(self, key: SheetKey) -> Sequence[str]:
        return self.cells.get(key, [""] * len(self.names))


class _CellError(Exception):
    """A cell is wrong. The arguments are its column and the problem."""


@dataclass(frozen=True)
class _Table:
    """An open file. `header` is as it was typed, and `rows` gives each row with its number."""

    header: list[str]
    rows: Iterator[tuple[int, list[str]]]

    @property
    def columns(self) -> list[str]:
        return [name.lower() for name in self.header]


def write_ratings(
    file: TextIO, sheets: Iterable[Sheet], layout: Layout, added: AddedColumns
) -> None:
    writer = csv.writer(file, lineterminator="\n")
    in_order, inventory = sorted(sheets, key=lambda sheet: sheet.key), layout.inventory
    with_step = has_steps(in_order)
    # A user's own column of that name makes way once the run has courses.
    names = [
        f"own_{name}" if with_step and name.lower() == "step" else name for name in added.names
    ]
    writer.writerow([*columns_of(inventory, with_step=with_step), *names])
    writer.writerows([*s.row(inventory, with_step=with_step), *added.of(s.key)] for s in in_order)


def _check_size(path: Path) -> None:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is over the limit of {_LARGEST_FILE:,} bytes")


def read_ratings(path: Path, layout: Layout) -> dict[SheetKey, Sheet]:
    """The sheets of a ratings file, also as a spreadsheet or R has saved it."""
    with _opened(path, layout) as table:
        return {sheet.key: sheet for sheet, _ in _read_rows(path, table, layout)}


def read_ratings_text(text: str, source: Path, layout: Layout) -> dict[SheetKey, Sheet]:
    """As `read_ratings`, of a table that is in memory. Messages call it `source`."""
    with _opened(source, layout, text) as table:
        return {sheet.key: sheet for sheet, _ in _read_rows(source, table, layout)}


def added_to_ratings(path: Path, layout: Layout) -> AddedColumns:
    if not path.exists():
        return AddedColumns()
    with _opened(path, layout) as table:
        added = [i for i, name in enumerate(table.columns) if name and name not in layout.columns]
        rows = list(_read_rows(path, table, layout)) if added else []
        if has_steps(sheet for sheet, _ in rows):
            added.remove(table.columns.index("step"))
        cells = {sheet.key: [row[i] for i in added] for sheet, row in rows}
    return AddedColumns([table.header[i] for i in added], cells)


@contextmanager
def _opened(path: Path, layout: Layout, text: str = "") -> Iterator[_Table]:
    with reading_csv(path):
        if not text:
            _check_size(path)
        with StringIO(text) if text else path.open(encoding="utf-8-sig", newline="") as file:
            header_line, separator, header = _find_header(path, file, layout)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            yield _Table(header, ((header_line + reader.line_num, row) for row in reader))


def _find_header(path: Path, lines: Iterable[str], layout: Layout) -> tuple[int, str, list[str]]:
    """Consumes `lines` up to the header; returns its number, its separator and its names."""
    for number, line in enumerate(lines, 1):
        if len(_ITEM_COLUMN.findall(line)) > 2:  # a title may mention "q1 to q10"
            header = csv_cells(line)
            if problem := _problem_with([name.lower() for name in header], layout):
                raise InputError(f"{path}, row {number}: {problem}")
            return number, csv_separator(line), header
    raise InputError(f"{path}: expected a header with a column for each item. {layout.example}")


def _problem_with(columns: list[str], layout: Layout) -> str | None:
    if doubled := [column for column in layout.columns if columns.count(column) > 1]:
        return f"{_naming(doubled)} there twice"
    required = ["persona", "event", "condition", *layout.items]
    if missing := [column for column in required if column not in columns]:
        return f"{_naming(missing)} missing. {layout.example}{_OTHER_INVENTORY}"
    if extra := [c for c in columns if _ITEM_COLUMN.fullmatch(c) and c not in layout.items]:
        return (
            f"{_naming(extra)} beyond the {len(layout.items)} items of the inventory, so these seem"
            " to be ratings of another one. Name its study with --study or, if the extra columns"
            " are no items, rename them"
        )
    return None


def _naming(columns: list[str]) -> str:
    if len(columns) == 1:
        return f"the column {columns[0]} is"
    if len(columns) > _NAMES_SHOWN:
        columns = [*columns[: _NAMES_SHOWN - 2], "...", columns[-1]]
    return f"the columns {', '.join(columns[:-1])} and {columns[-1]} are".replace("... and", "...")


def _read_rows(path: Path, table: _Table, layout: Layout) -> Iterator[tuple[Sheet, list[str]]]:
    """Each row's sheet, with the row's cells."""
    columns, first_seen = table.columns, dict[SheetKey, int]()
    has_our_status = None
    for number, row in table.rows:
        cells = list(map(str.strip, row))
        if all(cell.upper() in BLANKS for cell in cells):
            continue
        # A lost or extra cell would shift every rating after it.
        if any(cells[len(columns) :]) or any(columns[len(cells) :]):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells, but the header has {len(columns)}"
            )
        named = dict(zip(columns, cells, strict=False))
        # Survey tools write a Status column of their own. Its first telling value decides.
        status = _unless_blank(named, "status").lower()
        if has_our_status is None and status not in _SHARED_STATUSES:
            ours = set(SHEET_STATUSES) - _SHARED_STATUSES
            has_our_status = bool(get_close_matches(status, ours, cutoff=0.8))
        if has_our_status is False:
            del named["status"]
        try:
            sheet = _read_sheet(named, layout)
        except _CellError as error:
            column, problem = error.args
            raise InputError(f"{path}, row {number}, column {column}: {problem}") from None
        if first_seen.setdefault(sheet.key, number) != number:
            raise InputError(
                f"{path}, row {number}: the same persona, event, condition and repeat as row"
                f" {first_seen[sheet.key]}"
            )
        yield sheet, cells


def _read_sheet(cells: dict[str, str], layout: Layout) -> Sheet:
    persona = cells["persona"]
    if not persona:
        raise _CellError("persona", "expected a name; found nothing")
    condition = _choice(cells, "condition", layout.conditions)
    has_event = layout.conditions[condition]
    event = cells["event"] if has_event else _unless_blank(cells, "event")
    if bool(event) != has_event:
        raise _CellError("event", f"expected {'no' if event else 'an'} event for {condition}")
    if condition == COURSE:
        expected = f"the step of the course, from 1 to {MOST_STEPS}"
        if not (step := _number(cells, "step", range(1, MOST_STEPS + 1), expected)):
            raise _CellError("step", f"expected {expected}; found nothing")
        event = occasion(event, step)

    ratings = list(map(layout.digits.get, map(cells.__getitem__, layout.items)))
    if not all(ratings):  # some cell is more than a bare digit
        ratings = [_rating(cells, column, layout) for column in layout.items]
    given = tuple(filter(None, ratings))
    if _unless_blank(cells, "status"):
        status = _choice(cells, "status", SHEET_STATUSES)
    else:
        status = _status_of(given, layout.inventory, if_partial="incomplete")
    if status == "ok" and not all(ratings):
        raise _CellError(layout.items[ratings.index(None)], "the status is ok, but this is empty")

    return Sheet(
        key=SheetKey(persona, event, condition, _count(cells, "repeat") or 1),
        gender=_unless_blank(cells, "gender"),
        region=_unless_blank(cells, "region"),
        type=_unless_blank(cells, "type"),
        status=status,
        ratings=given if status == "ok" else None,
        attempts=_count(cells, "attempts"),
    )


def _labels(scale: Sequence[str]) -> dict[tuple[str, ...], int]:
    """Each label's rating by its words, alone or with its number, as in "4 - Agree a little"."""
    spellings = [
        (_words(text), rating)
        for rating, label in enumerate(scale, 1)
        for text in (label, f"{rating} {label}")
    ]
    counts = Counter(words for words, _ in spellings)
    return {words: rating for words, rating in spellings if words and counts[words] == 1}


def _words(text: str) -> tuple[str, ...]:
    """In any order, so that "Strongly agree" is "Agree strongly"."""
    return tuple(sorted(re.findall(r"\w+", text.casefold())))


def _unless_blank(cells: dict[str, str], column: str) -> str:
    cell = cells.get(column, "")
    return "" if cell.upper() in BLANKS else cell


def _choice(cells: dict[str, str], column: str, choices: Collection[str]) -> str:
    word = cells.get(column, "").lower()
    if word not in choices:
        raise _CellError(column, f"found {word!r}; {suggest(word, choices)}")
    return word


def _rating(cells: dict[str, str], column: str, layout: Layout) -> int | None:
    highest = layout.inventory.highest
    expected = f"a whole rating from 1 to {highest}"
    if re.search(r"[^\W\d]", cells[column]) and layout.labels:
        if rating := layout.labels.get(_words(cells[column])):
            return rating
        expected += ", or one of the scale's labels"
    return _number(cells, column, range(1, highest + 1), expected)


def _count(cells: dict[str, str], column: str) -> int | None:
    if cells.get(column) == "1":  # as in nearly every row
        return 1
    return _number(cells, column, range(1, 10**9), "a whole number from 1")


def _number(cells: dict[str, str], column: str, allowed: range, expected: str) -> int | None:
    if not (cell := _unless_blank(cells, column)):
        return None
    match = _WHOLE_NUMBER.fullmatch(cell)
    if not match or int(match[1]) not in allowed:
        raise _CellError(column, f"expected {expected}; found {cell!r}")
    return int(match[1])


def write_decisions(file: TextIO, sheets: Iterable[Sheet], added: AddedColumns) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*_DECISION_COLUMNS, *added.names])
    for sheet in sorted(sheets, key=lambda sheet: sheet.key):
        letters = [OPTIONS[position - 1] for position in sheet.ratings or ()] or [""] * N_CHOICES
        persona, event, _, repeat = sheet.key
        own = [persona, event, repeat, sheet.form, sheet.status, *letters, sheet.attempts]
        writer.writerow([*own, *added.of(sheet.key)])


def added_to_decisions(path: Path) -> AddedColumns:
    if not path.exists() or not read_decisions(path):
        return AddedColumns()
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, restval="")
        names = [name for name in reader.fieldnames or () if name and name not in _DECISION_COLUMNS]
        rows = [row for row in reader if any(row.values())]
    return AddedColumns(
        names, {_read_decisions_row(row).key: [row[n] for n in names] for row in rows}
    )


def read_decisions(path: Path) -> dict[SheetKey, Sheet]:
    _check_size(path)
    sheets: dict[SheetKey, Sheet] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        try:
            for row in filter(lambda row: any(row.values()), reader):
                sheet = _read_decisions_row(row)
                if sheets.setdefault(sheet.key, sheet) is not sheet:
                    raise ValueError
        except (LookupError, ValueError, TypeError, csv.Error):
            raise InputError(
                f"{path}, row {reader.line_num} is damaged or repeated; expected comma-separated"
                f" {', '.join(_DECISION_COLUMNS)}"
            ) from None
    return sheets


def _read_decisions_row(row: dict[str, str]) -> Sheet:
    if row["form"] not in FORMS or row["status"] not in SHEET_STATUSES:
        raise ValueError
    is_ok = row["status"] == "ok"
    positions = (
        tuple(OPTIONS.index(row[column]) + 1 for column in _CHOICE_COLUMNS) if is_ok else None
    )
    key = SheetKey(row["persona"], row["event"], "decisions", int(row["repeat"]))
    return Sheet(key, "", "", "", row["status"], positions, int(row["attempts"]), row["form"])


class _ReleasedPart(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


def _no_truth_value(value: object) -> object:
    return str(value) if isinstance(value, bool) else value


def _at_most(limit: str) -> AfterValidator:
    """Checks a number against an attribute of the inventory that is the validation's context."""

    def check(number: int, info: ValidationInfo) -> int:
        if number > (most := getattr(info.context, limit)):
            raise PydanticKnownError("less_than_equal", {"le": most})
        return number

    return AfterValidator(check)


_Rating = Annotated[int, Field(ge=1), BeforeValidator(_no_truth_value), _at_most("highest")]


class _Answers(_ReleasedPart):
    item_scores: dict[Annotated[int, Field(ge=1), _at_most("size")], _Rating | None] | None = None


class _Persona(_ReleasedPart):
    gender: str | None = None
    continent: str | None = None
    personality_id: str | None = None


class _Result(_ReleasedPart):
    persona_id: str
    persona: _Persona = _Persona()
    event: str = Field(min_length=1)
    baseline: _Answers | None = None
    post_event: _Answers | None = None


class _Config(_ReleasedPart):
    model: str | None = None


class _ReleasedFile(_ReleasedPart):
    config: _Config = _Config()
    results: list[_Result]


def read_released(path: Path, inventory: Inventory) -> tuple[str | None, dict[SheetKey, Sheet]]:
    """The model's name and the sheets of a `full_results.json`, as the paper's scripts write it.

    A sheet that lacks an item is missing.
    """
    _check_size(path)
    try:
        file = _ReleasedFile.model_validate_json(path.read_text("utf-8-sig"), context=inventory)
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except ValidationError as error:
        details = error.errors()[0]
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in details["loc"])
        raise InputError(
            f"{path}: {place.lstrip('.') or 'expected a full_results.json'}: {details['msg']}"
        ) from None

    sheets: dict[SheetKey, Sheet] = {}
    for position, result in enumerate(file.results):
        place = f"{path}: results[{position}]"
        after = _released_sheet(result, result.event, inventory)
        if sheets.setdefault(after.key, after) is not after:
            raise InputError(f"{place}: {result.persona_id} and {result.event} are there twice")
        # The file repeats a persona's baseline beside each of its events.
        baseline = _released_sheet(result, "", inventory)
        earlier = sheets.setdefault(baseline.key, baseline)
        if not earlier.ratings:
            sheets[baseline.key] = baseline
        elif baseline.ratings and baseline.ratings != earlier.ratings:
            raise InputError(f"{place}: {result.persona_id} has two different baselines")
    return file.config.model, sheets


def _status_of(given: tuple[int, ...], inventory: Inventory, *, if_partial: str) -> str:
    """The status of an imported sheet that states none, from the ratings that it has."""
    if not given:
        return "empty"
    return "ok" if len(given) == inventory.size else if_partial


def _released_sheet(result: _Result, event: str, inventory: Inventory) -> Sheet:
    key = SheetKey(result.persona_id, event, "main" if event else "baseline")
    answers = result.post_event if event else result.baseline
    scores = (answers.item_scores if answers else None) or {}
    given = tuple(filter(None, map(scores.get, inventory.items)))
    status, who = _status_of(given, inventory, if_partial="unreadable"), result.persona
    ratings = given if status == "ok" else None
    gender, region, kind = (fact or "" for fact in (who.gender, who.continent, who.personality_id))
    return Sheet(key, gender, region, kind, status, ratings, None)
