"""Sends a result to standard output or to the `--output` file."""

import io
import sys
from pathlib import Path

from rich.console import Console

from bfi_adapt.errors import InputError
from bfi_adapt.report.document import Document, as_json, as_markdown, print_document

_WIDTH_WITHOUT_A_TERMINAL = 100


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
    if output is None:
        sys.stdout.buffer.write(result.encode())
        sys.stdout.buffer.flush()
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(result.encode())
    except OSError as error:
        raise InputError(f"--output: cannot write {output}: {error.strerror}") from None


def emit_report(document: Document, content: object, form: str, output: Path | None) -> None:
    if form == "json":
        emit(as_json(content), output)
    else:
        emit(as_markdown(document) if form == "markdown" else document, output)
