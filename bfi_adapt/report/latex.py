"""A document as LaTeX to paste into a paper."""

import re

from bfi_adapt.report.document import Document, Heading, Note, Table, spelled_out

_PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}"
_MOST_COLUMNS_OF_A_NARROW_TABLE = 7
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
# pdflatex stops at a letter that its default fonts lack.
_ACCENTED = frozenset(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ")
_LITERALS = str.maketrans(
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
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "✓": r"$\surd$",
        "✗": r"$\times$",
    }
)


def as_latex(document: Document) -> str:
    """Notes become comments. The bold ones say whose figures these are, and head each caption."""
    notes = [block for block in document if isinstance(block, Note)]
    subject = "; ".join(note.text for note in notes if note.style == "bold")
    parts = [_PREAMBLE]
    for number, block in enumerate(document):
        if isinstance(block, Note):
            parts.append(f"% {spelled_out(block.text, _can_set)}")
        elif not isinstance(block, Heading):
            parts.append(_table(block, subject, number) if block.header else _description(block))
    return "\n\n".join(parts) + "\n"


def _table(table: Table, subject: str, number: int) -> str:
    is_number = [name in table.number_columns for name in table.header]
    environment = "table" + "*" * (len(table.header) > _MOST_COLUMNS_OF_A_NARROW_TABLE)
    caption = _escaped(". ".join(filter(None, [subject, table.title, table.caption])))
    label = "-".join(re.findall("[a-z0-9]+", f"{table.title or table.header[0]} {number}".lower()))
    rows = [" & ".join(map(_cell, row, is_number)) + r" \\" for row in [table.header, *table.rows]]
    lines = [
        rf"\begin{{{environment}}}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{caption}}}\label{{tab:{label}}}\smallskip",
        _SHRUNK_TO_FIT + "{%",
        rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in is_number)}}}",
        *(r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule"),
        r"\end{tabular}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _description(table: Table) -> str:
    items = [rf"\item[{_escaped(label)}] {_escaped(value)}" for label, value in table.rows]
    title = [rf"\paragraph{{{_escaped(table.title)}}}"] * bool(table.title)
    caption = [_escaped(table.caption)] * bool(table.caption)
    return "\n".join([*title, r"\begin{description}", *items, r"\end{description}", *caption])


def _cell(text: str, is_number: bool) -> str:
    """A minus sign is longer than a hyphen."""
    return re.sub(r"(?<![\w%])-(?=\d)", "$-$", _escaped(text)) if is_number else _escaped(text)


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", spelled_out(text, _can_set).translate(_LITERALS))


def _can_set(character: str) -> bool:
    return character.isascii() or character in _ACCENTED or ord(character) in _LITERALS
