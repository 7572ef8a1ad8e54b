"""A report as a list of notes and tables, and a writer for each format.

Cells can contain text from users and models, so every writer escapes it.
"""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from bfi_adapt.text import printable

_UNLIMITED_WIDTH = 100_000
_WIDTH_WITHOUT_A_TERMINAL = 80
_LATEX_PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}"
_MOST_COLUMNS_OF_A_NARROW_TABLE = 7
_LATEX_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
# pdflatex fails on any letter that its default fonts lack.
_LATEX_ACCENTED = frozenset(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ")
_LATEX_LITERALS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # After the \\ that ends a row, these would be read as its arguments.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        "✓": r"$\surd$",
        "✗": r"$\times$",
    }
)


@dataclass(frozen=True)
class Heading:
    """The title of a whole report. It is not shown in a terminal or in LaTeX."""

    text: str


@dataclass(frozen=True)
class Note:
    """A paragraph. `style` is a rich style in a terminal, and a CSS class in HTML.

    The style "conclusion" marks the report's main result.
    """

    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    """A table of text. One without a header is a list of labels and their values.

    The `number_columns` are aligned right. A narrow terminal drops the `optional_columns`, starting
    with the last. A page highlights the `emphasised_rows`.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    number_columns: Sequence[str] = ()
    caption: str = ""
    optional_columns: Sequence[str] = ()
    emphasised_rows: Sequence[int] = ()


Block = Heading | Note | Table
Document = Sequence[Block]


def print_document(document: Document, console: Console) -> None:
    blocks = [block for block in document if not isinstance(block, Heading)]
    for position, block in enumerate(blocks):
        if position and (_needs_blank_line(block) or _needs_blank_line(blocks[position - 1])):
            console.print()
        if isinstance(block, Note):
            console.print(Text(printable(block.text), block.style.replace("conclusion", "bold")))
            continue
        if block.title:
            console.print(Text(printable(block.title), "bold"))
        console.print(_fitted_table(block, console))
        if block.caption:
            console.print(Text(printable(block.caption), "dim"))


def as_text(document: Document) -> str:
    page = io.StringIO()
    console = Console(
        file=page, width=_WIDTH_WITHOUT_A_TERMINAL, color_system=None, force_jupyter=False
    )
    print_document(document, console)
    return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())


def as_markdown(document: Document) -> str:
    parts = []
    for block in document:
        if not isinstance(block, Table):
            text = _markdown_paragraph(block.text)
            parts.append(f"# {text}" if isinstance(block, Heading) else text)
            continue
        if block.title:
            parts.append(f"## {_markdown_escaped(block.title)}")
        rows = [[*map(_markdown_escaped, row)] for row in block.rows]
        if block.header:
            rule = ["---:" if name in block.number_columns else "---" for name in block.header]
            header = [*map(_markdown_escaped, block.header)]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
        else:
            parts.append("\n".join(f"- **{label}:** {value}" for label, value in rows))
        if block.caption:
            parts.append(_markdown_paragraph(block.caption))
    return "\n\n".join(parts) + "\n"


def as_html_fragment(document: Document) -> str:
    """The document as plain HTML, which a notebook shows in its own style."""

    def tag(name: str, text: str, style: str = "") -> str:
        return f'<{name} style="{style}">{html.escape(printable(text))}</{name}>'

    parts = []
    for block in document:
        if not isinstance(block, Table):
            is_strong = isinstance(block, Heading) or block.style in ("bold", "conclusion")
            parts.append(tag("p", block.text, "font-weight:bold" if is_strong else ""))
            continue
        names = block.header or ("", "")
        sides = [f"text-align:{'right' if n in block.number_columns else 'left'}" for n in names]
        rows = [[tag("th", *cell) for cell in zip(block.header, sides, strict=False)]]
        rows += [[tag("td", *cell) for cell in zip(row, sides, strict=True)] for row in block.rows]
        if block.title:
            parts.append(tag("p", block.title, "font-weight:bold"))
        parts += ["<table>", *(f"<tr>{''.join(row)}</tr>" for row in rows if row), "</table>"]
        if block.caption:
            parts.append(tag("p", block.caption, "font-size:smaller"))
    # These classes stop a notebook from rendering text between two $ signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_latex(document: Document) -> str:
    """The document's tables in LaTeX, with its notes as comments.

    The bold notes name the runs, so each caption starts with them.
    """
    notes = [block for block in document if isinstance(block, Note)]
    subject = "; ".join(note.text for note in notes if note.style == "bold")
    parts = [_LATEX_PREAMBLE]
    labels: list[str] = []
    for block in document:
        if isinstance(block, Note):
            parts.append(f"% {spelled_out(block.text, _latex_can_set)}")
        elif isinstance(block, Table) and block.header:
            # The label comes from the title, so it stays the same when other tables are added.
            label = "-".join(re.findall("[a-z0-9]+", (block.title or block.header[0]).lower()))
            labels.append(f"{label}-{len(labels)}" if label in labels else label)
            parts.append(_latex_table(block, subject, labels[-1]))
        elif isinstance(block, Table):
            parts.append(_latex_description(block))
    return "\n\n".join(parts) + "\n"


def as_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def as_json(content: object) -> str:
    # With an indent, `json.dumps` holds every fragment at once, at several times the text's size.
    text = io.StringIO()
    json.dump(content, text, indent=2, allow_nan=False)
    return text.getvalue() + "\n"


def spelled_out(text: str, can_draw: Callable[[str], bool]) -> str:
    """The printable text, with each character that cannot be drawn replaced by its code point."""
    return "".join(c if can_draw(c) else f"[U+{ord(c):04X}]" for c in printable(text))


def _needs_blank_line(block: Note | Table) -> bool:
    return isinstance(block, Table) or block.style == "conclusion"


def _fitted_table(table: Table, console: Console) -> RichTable:
    """The table for a terminal. Optional columns are dropped until no row needs to wrap."""
    unlimited = console.options.update_width(_UNLIMITED_WIDTH)
    for name in reversed(table.optional_columns):
        if console.measure(_rich_table(table), options=unlimited).maximum <= console.width:
            break
        place = table.header.index(name)
        header, *rows = ([*row[:place], *row[place + 1 :]] for row in [table.header, *table.rows])
        table = replace(table, header=header, rows=rows)
    return _rich_table(table)


def _rich_table(block: Table) -> RichTable:
    table = RichTable(
        box=box.SIMPLE_HEAD,
        show_header=bool(block.header),
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for name in block.header:
        justify: JustifyMethod = "right" if name in block.number_columns else "left"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold")
    if not block.header:
        table.add_column(style="bold", overflow="fold")
        table.add_column(overflow="fold")
    for row in block.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _markdown_paragraph(text: str) -> str:
    """Escapes the text, including a start that Markdown would read as a list item."""
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", _markdown_escaped(text).lstrip())


def _markdown_escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))
    # GitHub notifies the user in an @mention even after a backslash, but not after a comment.
    return re.sub(r"(?<![^\W_])@(?=\w)", "@<!-- -->", escaped)


def _latex_table(table: Table, subject: str, label: str) -> str:
    is_number = [name in table.number_columns for name in table.header]
    environment = "table*" if len(table.header) > _MOST_COLUMNS_OF_A_NARROW_TABLE else "table"
    caption = _latex_escaped(". ".join(s for s in (subject, table.title, table.caption) if s))
    rows = [
        " & ".join(map(_latex_cell, row, is_number)) + r" \\" for row in [table.header, *table.rows]
    ]
    lines = [
        rf"\begin{{{environment}}}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{caption}}}\label{{tab:{label}}}\smallskip",
        _LATEX_SHRUNK_TO_FIT + "{%",
        rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in is_number)}}}",
        *(r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule"),
        r"\end{tabular}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _latex_description(table: Table) -> str:
    items = [
        rf"\item[{_latex_escaped(label)}] {_latex_escaped(value)}" for label, value in table.rows
    ]
    title = [rf"\paragraph{{{_latex_escaped(table.title)}}}"] if table.title else []
    caption = [_latex_escaped(table.caption)] if table.caption else []
    return "\n".join([*title, r"\begin{description}", *items, r"\end{description}", *caption])


def _latex_cell(text: str, is_number: bool) -> str:
    escaped = _latex_escaped(text)
    # A minus sign is longer than a hyphen.
    return re.sub(r"(?<![\w%])-(?=\d)", "$-$", escaped) if is_number else escaped


def _latex_escaped(text: str) -> str:
    escaped = re.sub("-(?=-)", "-{}", spelled_out(text, _latex_can_set).translate(_LATEX_LITERALS))
    return re.sub(r"(?<!\S)'(?=\w)", "`", escaped)  # LaTeX sets ' as a closing quote


def _latex_can_set(character: str) -> bool:
    return character.isascii() or character in _LATEX_ACCENTED or ord(character) in _LATEX_LITERALS


def _csv_cell(cell: object) -> object:
    """Removes terminal escapes from a cell, and quotes text that a spreadsheet would execute."""
    if not isinstance(cell, str):
        return cell
    text = cell if cell.isprintable() else "\n".join(map(printable, cell.split("\n")))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
