"""Fills in the templates. Every value is escaped, and the page may load nothing."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from bfi_adapt.report import marks, numbers
from bfi_adapt.report.document import Document, Heading, Table, printable

_HERE = Path(__file__).parent


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        each.__name__.lstrip("_"): each
        for each in (
            *(numbers.cost, numbers.decimal, numbers.interval, numbers.percent),
            *(numbers.probability, numbers.rank_range, printable, _breakable),
        )
    }
    environment.tests["beating_blind"] = marks.beats_blind
    environment.tests["table"] = lambda block: isinstance(block, Table)
    style, script = ((_HERE / name).read_text("utf-8") for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(
        style=style, script=script, script_hash=script_hash, **values
    )


def document_page(document: Document) -> str:
    title = next((block.text for block in document if isinstance(block, Heading)), "BFI-Adapt")
    blocks = [block for block in document if not isinstance(block, Heading)]
    return render("document.html", title=title, blocks=blocks)


def _breakable(name: str) -> Markup:
    """A browser breaks no line at a slash, so a long model name would break in mid-word."""
    return Markup("/<wbr>").join(printable(name).split("/"))
