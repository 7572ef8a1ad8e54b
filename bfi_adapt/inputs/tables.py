"""Reads every input table: CSV files, as people and spreadsheets save them, and DataFrames."""

import importlib.util
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from bfi_adapt.errors import InputError, all_of
from bfi_adapt.files import bundled
from bfi_adapt.inputs.paths import open_text
from bfi_adapt.inputs.stray_quotes import NearbyRows

if TYPE_CHECKING:
    import pandas as pd

# What spreadsheets, R, SPSS and pandas write in a cell without a value, in upper case.
BLANKS = frozenset(["", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "#NULL!"])
_NAMES_LIKE_BLANKS = ("Na", "Nan")

_SEPARATORS = ",;\t|"
_LONGEST_ROW = 8_000_000  # characters
_FIRST_PART = 1_000_000  # the characters at the start of a file that are searched for the header
_MOST_TITLE_LINES = 100
_NEARBY_ROWS = 100
_NEARBY_CHARACTERS = 100_000
_CELLS_AT_ONCE = 200_000

Row = tuple[int, list[str]]


class _ParsedRow(NamedTuple):
    """A row of a file, with the lines that it was read from."""

    number: int
    cells: list[str]
    lines: list[str]


def is_missing(text: str) -> bool:
    """Whether a cell of text is empty or marked as missing. The names Na and Nan are not."""
    return text.upper() in BLANKS and text not in _NAMES_LIKE_BLANKS


@dataclass(frozen=True)
class InputTable:
    """A table whose rows can be iterated once. Rows are numbered as in a spreadsheet.

    `header` has the column names in their original case. `rows` yields the number and the stripped
    cells of each non-blank row, with a cell for each named column.
    """

    source: Path
    header_row: int
    header: list[str]
    rows: Iterator[Row]

    @property
    def columns(self) -> list[str]:
        return [name.lower() for name in self.header]

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yields each row's number, and its cells keyed by lower-case column name."""
        named = [(position, name) for position, name in enumerate(self.columns) if name]
        for number, cells in self.rows:
            yield number, {name: cells[position] for position, name in named}

    def require_unique_columns(self, columns: Iterable[str]) -> None:
        counts = Counter(self.columns)
        for name in columns:
            if counts[name] > 1:
                raise InputError(
                    f"{self.source}, row {self.header_row}: the column {name} is there twice"
                )


@contextmanager
def open_table(
    path: Path, is_header: Callable[[list[str]], bool], expected: str, most_bytes: int
) -> Iterator[InputTable]:
    """Opens a UTF-8 file whose cells are separated by commas, semicolons, tabs or "|".

    The header is the first row whose lower-case names `is_header` accepts. `expected` describes it
    in the error message if there is no such row.
    """
    with open_text(path, most_bytes) as file:
        lines = _lines_of(file, path, most_bytes)
        first_lines = _first_part(lines)
        found = _find_header(path, first_lines, is_header)
        if found is None:
            raise InputError(f"{path}: expected a header with {expected}")
        start, separator = found
        rows = _split_rows(path, chain(first_lines[start:], lines), separator, start + 1)
        yield _table_of(path, _checked_for_joined_rows(path, rows, separator))


@contextmanager
def open_table_with(path: Path, required: Collection[str], most_bytes: int) -> Iterator[InputTable]:
    """Opens a file whose header has each of the `required` columns once."""
    expected = f"the columns {all_of(required)}"
    with open_table(path, set(required).issubset, expected, most_bytes) as table:
        table.require_unique_columns(required)
        yield table


def has_header(text: str, is_header: Callable[[list[str]], bool]) -> bool:
    """Whether the start of a file has a header that `open_table` would find."""
    try:
        return _find_header(Path(), list(StringIO(text, newline=None)), is_header) is not None
    except InputError:  # there is a header, but it has a stray quote
        return True


def bundled_records(relative_path: str) -> list[dict[str, str]]:
    """The rows of a CSV file that ships with the package, keyed by column name."""
    with open_table(bundled(relative_path), any, "names", _FIRST_PART) as table:
        return [record for _, record in table.records()]


def table_of_frame(
    frame: "pd.DataFrame", source: Path, is_header: Callable[[list[str]], bool], expected: str
) -> InputTable:
    """Reads a DataFrame as `open_table` reads a file. A named index counts as a column."""
    has_named_index = any(name not in (None, *frame.columns) for name in frame.index.names)
    if has_named_index:
        frame = frame.reset_index(allow_duplicates=True)

    def rows() -> Iterator[list[str]]:
        yield [str(name) for name in frame.columns]
        step = _CELLS_AT_ONCE // (len(frame.columns) + 1) + 1
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step].astype(object)
            for values in part.to_numpy(na_value="").tolist():
                yield list(map(str, values))

    numbered = enumerate(rows(), 1)
    for number, names in islice(numbered, _MOST_TITLE_LINES + 1):
        if is_header(_in_lower_case(names)):
            return _table_of(source, chain([(number, names)], numbered))
    raise InputError(f"{source}: expected a header with {expected}")


def _in_lower_case(names: list[str]) -> list[str]:
    return [name.strip().lower() for name in names]


def _table_of(source: Path, rows: Iterator[Row]) -> InputTable:
    header_row, names = next(rows)
    header = [name.strip() for name in names]
    return InputTable(source, header_row, header, _checked_rows(source, header, rows))


def _checked_rows(source: Path, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    for number, row in rows:
        cells = list(map(str.strip, row))
        if all(map(is_missing, cells)):
            continue
        # A lost or extra cell would shift every value after it.
        if any(cells[len(header) :]) or any(header[len(cells) :]):
            raise InputError(
                f"{source}, row {number}: {len(cells)} cells, but the header has {len(header)};"
                " put quotes around any cell that contains the separator"
            )
        yield number, cells


def _lines_of(file: TextIO, path: Path, most_bytes: int) -> Iterator[str]:
    size = 0
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_ROW + 1), ""), 1):
        size += len(line)
        if size > most_bytes:  # the size of a pipe is not known beforehand
            raise InputError(f"{path} is over the limit of {most_bytes:,} bytes")
        if len(line) > _LONGEST_ROW:
            raise InputError(
                f"{path}, line {number} is over the limit of {_LONGEST_ROW:,} characters"
            )
        yield line


def _first_part(lines: Iterator[str]) -> list[str]:
    taken, size = [], 0
    for line in lines:
        taken.append(line)
        size += len(line)
        if size > _FIRST_PART:
            break
    return taken


def _find_header(
    path: Path, lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str] | None:
    """The index of the header's first line and the separator, or None if there is no header."""

    def fits(names: list[str]) -> bool:
        return is_header(_in_lower_case(names))

    starts = (start for start, line in enumerate(lines) if line.strip(f"{_SEPARATORS} \n"))
    for start in islice(starts, _MOST_TITLE_LINES + 1):
        widths = {}
        for separator in _SEPARATORS:
            with suppress(InputError):  # a title line may have unbalanced quotes
                names = next(_split_rows(path, islice(lines, start, None), separator, 1)).cells
                if fits(names):
                    widths[separator] = len(names)
        if widths:
            return start, max(widths, key=widths.__getitem__)
        unquoted = lines[start].replace('"', "")
        is_unbalanced = lines[start].count('"') % 2
        if is_unbalanced and any(fits(unquoted.split(separator)) for separator in _SEPARATORS):
            raise _stray_quote(path, start + 1, "is not closed")
    return None


@cache
def _csv_engine() -> Any:
    """A private instance of the `_csv` module.

    Its field size limit can be raised without affecting the rest of the process.
    """
    spec: Any = importlib.util.find_spec("_csv")
    engine = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(engine)
    engine.field_size_limit(_LONGEST_ROW)
    return engine


def _split_rows(
    path: Path, lines: Iterable[str], separator: str, number: int
) -> Iterator[_ParsedRow]:
    """Parses lines into rows, which are numbered from `number`."""
    row_lines: list[str] = []
    row_size = 0

    def remembered_lines() -> Iterator[str]:
        nonlocal row_size
        for line in lines:
            row_size += len(line)
            if row_size > _LONGEST_ROW:
                raise _stray_quote(path, number, f"runs over {_LONGEST_ROW:,} characters")
            row_lines.append(line)
            yield line
        if row_lines:
            raise _stray_quote(path, number, "is not closed")

    engine = _csv_engine()
    reader = engine.reader(
        remembered_lines(), delimiter=separator, skipinitialspace=True, strict=True
    )
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except engine.Error:
            cells = _split_keeping_quotes("".join(row_lines), separator)
            if cells is None:
                raise _stray_quote(path, number, "is not closed at the end of a cell") from None
        yield _ParsedRow(number, cells, row_lines.copy())
        number += 1
        row_lines.clear()
        row_size = 0


def _split_keeping_quotes(row: str, separator: str) -> list[str] | None:
    """Splits a row in which text follows a closing quote, as in `"Busy" is the word`.

    Such a cell keeps its quotes; the csv module would reject or drop them. Returns None if such a
    cell has several lines, unless only spaces follow the quote.
    """
    end = f"[{separator}]"
    cell = rf' *"((?:[^"]|"")*+)" *{end}|([^{separator}]*){end}'
    found = re.findall(cell, row.rstrip("\n") + separator)
    if any("\n" in plain for _, plain in found):
        return None
    return [quoted.replace('""', '"') or plain for quoted, plain in found]


def _checked_for_joined_rows(
    path: Path, rows: Iterator[_ParsedRow], separator: str
) -> Iterator[Row]:
    """Yields the header and the rows. Raises if stray quotes have joined rows into one cell."""
    header = next(rows)
    header_line = re.sub(r'"[^"]*"', "", "".join(header.lines))
    is_spaced = f"{separator} " in header_line
    previous: list[list[str]] = []
    for batch in _batches(chain([header], rows)):
        current = [row.cells for row in batch if row is not header]
        nearby = NearbyRows(header.cells, previous + current, separator, is_spaced=is_spaced)
        for number, cells, lines in batch:
            if len(lines) > 1 and nearby.look_like_rows(lines, cells):
                raise InputError(
                    f"{path}, row {number}: a quote opens a cell that continues for"
                    f" {len(lines) - 1:,} more line(s), which look like rows. If they are rows,"
                    " delete that quote. If they belong to the cell, begin each with a space"
                )
            yield number, cells
        previous = current


def _batches(rows: Iterator[_ParsedRow]) -> Iterator[list[_ParsedRow]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(map(len, row.lines))
        if len(batch) == _NEARBY_ROWS or size > _NEARBY_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _stray_quote(path: Path, number: int, problem: str) -> InputError:
    return InputError(
        f"{path}, row {number}: a quote opens a cell and {problem}; check its quotes. Delete the"
        ' stray quote, or put the whole cell in quotes and write "" for each quote inside it'
    )
