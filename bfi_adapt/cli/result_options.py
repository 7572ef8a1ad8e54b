"""The options of the commands that read runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bfi_adapt.cli.options import format_option, option

Format = Annotated[
    Literal["table", "json", "csv", "markdown", "latex", "html"] | None,
    format_option("By default as the --output file's extension says, or else table."),
]
RunPath = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run folder, a ratings CSV or a full_results.json.")
]
RunsFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of runs.")]
Pairs = Annotated[
    bool,
    option("Options", "", "Show each pair with its tests. As CSV, write the pairs.", "--pairs"),
]
Output = Annotated[
    Path | None, option("Options", "FILE", "Write to this file, not to standard output.")
]
Figures = Annotated[
    Path | None, option("Options", "DIR", "Also draw the paper's figures, as PDF and PNG.")
]
Check = Annotated[
    bool,
    option("Options", "", "Write nothing; exit 1 if the --output file is out of date.", "--check"),
]

Priors = Annotated[
    str | None,
    option(
        "Scoring",
        "paper|released|FILE",
        "Rescore with the paper's priors, those of its authors' released scorer, or a file's.",
    ),
]
Resample = Annotated[
    Literal["persona", "type"],
    option(
        "Scoring", "persona|type", "What intervals resample: personas (default) or descriptions."
    ),
]
ScoringStudy = Annotated[
    Path | None,
    option("Scoring", "FILE", "Score with this study's priors, key and threshold.", "--study"),
]

_FORMAT_OF_SUFFIX = {
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


def format_of(given: str | None, output: Path | None) -> str:
    return given or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "table")
