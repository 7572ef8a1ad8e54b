"""Sends a result to standard output or to the `--output` file."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from bfi_adapt.errors import InputError
from bfi_adapt.report.document import Document, as_csv, as_json, as_markdown, print_document
from bfi_adapt.runs.folder import RunFolder

_WIDTH_WITHOUT_A_TERMINAL = 100


def check_output(output: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuses to write a report over what was read, or over a run's own files."""
    if output is None or not output.is_file():
        return
    if any(path.exists() and output.samefile(path) for path in inputs) or RunFolder(
        output.parent
    ).keeps(output):
        raise InputError(f"--output: {output} holds ratings or belongs to a run; choose another")


def emit(result: str | Document, output: Path | None = None) -> None:
    if not isinstance(result, str):
        if output is None and sys.stdout.isatty():
            print_document(result, Console())
            return
        page = io.StringIO()
        print_document(
            result, Console(file=page, width=_WIDTH_WITHOUT_A_TERMINAL, color_system=None)
        )
        result = "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())
    content = result.encode(errors="replace")
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(content)
    except OSError as error:
        raise InputError(f"--output: cannot write {output}: {error.strerror}") from None


def emit_report(
    form: str,
    output: Path | None,
    *,
    document: Document,
    content: object,
    records: Sequence[Mapping[str, Any]],
) -> None:
    """A report is a `document` for people, `content` as JSON, and `records` as CSV."""
    if form == "json":
        emit(as_json(content), output)
    elif form == "csv":
        emit(as_csv(records[0] if records else (), (row.values() for row in records)), output)
    else:
        emit(as_markdown(document) if form == "markdown" else document, output)
