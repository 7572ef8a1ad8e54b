"""A report as notes and tables, and how it is written in each format.

Cells may hold users' and models' text, so each writer keeps them from becoming markup.
"""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

NO_VALUE = "-"


@dataclass(frozen=True)
class Note:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    """The columns named in `text_columns` are set flush left, and the others flush right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[str]


Document = Sequence[Note | Table]


def decimal(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None else f"{value:.{digits}f}"


def percent(share: float | None, digits: int = 1) -> str:
    return NO_VALUE if share is None else f"{share:.{digits}%}"


def printable(text: str) -> str:
    """The text on one line, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_document(document: Document, console: Console) -> None:
    for position, block in enumerate(document):
        if position and (isinstance(block, Table) or isinstance(document[position - 1], Table)):
            console.print()
        if isinstance(block, Note):
            console.print(Text(printable(block.text), block.style))
            continue
        if block.title:
            console.print(Text(printable(block.title), "bold"))
        columns = [
            Column(name, justify="left" if name in block.text_columns else "right", overflow="fold")
            for name in block.header
        ]
        table = RichTable(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for row in block.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(table)


def as_markdown(document: Document) -> str:
    parts = []
    for block in document:
        if isinstance(block, Note):
            parts.append(_escaped(block.text))
            continue
        if block.title:
            parts.append(f"## {_escaped(block.title)}")
        rule = ["---" if name in block.text_columns else "---:" for name in block.header]
        lines = [block.header, rule, *([*map(_escaped, row)] for row in block.rows)]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))


def as_csv(table: Table) -> str:
    # A spreadsheet would run a cell that starts like a formula.
    rows = ([re.sub(r"^(?=[=+\-@])", "'", cell) for cell in row] for row in table.rows)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table.header, *rows])
    return text.getvalue()


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
