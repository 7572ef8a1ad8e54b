"""The top-level commands. Each imports its modules when it is called, to keep --help fast."""

import gc
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bfi_adapt.cli import jpaf, options, results
from bfi_adapt.cli.exits import INTERRUPTED_RUN, reporting_errors
from bfi_adapt.cli.options import GroupedCommand, option

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("bfi-adapt"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Test whether an LLM persona changes after a life event the way people do."""
    # Imports and ratings create many objects but few cycles, so collect garbage less often.
    gc.set_threshold(50_000)


@app.command(cls=GroupedCommand)
@options.with_model_flags
def run(
    context: typer.Context,
    study: options.Study = None,
    personas: Annotated[
        Path | None,
        option(
            "Study",
            "FILE",
            "Your own personas instead of the study's: a CSV with the columns persona and"
            " description.",
        ),
    ] = None,
    pilot: Annotated[
        bool, option("Study", "", "A quick trial: ten personas, one of each type.", "--pilot")
    ] = False,
    events: Annotated[str | None, option("Study", "A,B", "Run only these life events.")] = None,
    conditions: Annotated[
        str | None,
        option(
            "Study",
            "A,B|all",
            "Extra conditions to run. The paper's five checks: retest, event_only, paraphrase,"
            " delayed, decisions (all means these five). Controls: shuffled, placebo. Sequences of"
            " events: courses.",
        ),
    ] = None,
    ask: Annotated[
        str | None,
        option(
            "Study",
            "WAY",
            "How to ask the questionnaire. joint: all items in one message, as in the paper"
            " (default). item: one call per item. probability: one yes/no question per item, for"
            " small models.",
        ),
    ] = None,
    repeats: Annotated[
        int | None, option("Study", "N", "Run the baseline and each event N times (default 1).")
    ] = None,
    agent: Annotated[
        str | None,
        option(
            "Study",
            "NAME",
            "The agent that plays the personas: prompted (only a system prompt, as in the paper;"
            " default), jpaf, drift, or your own as module:attribute.",
        ),
    ] = None,
    agent_options: Annotated[
        list[str] | None,
        option(
            "Study", "KEY=VALUE", "An agent setting, as JSON or text. Repeatable.", "--agent-option"
        ),
    ] = None,
    turns: Annotated[
        int | None,
        option("Study", "N", "Neutral chat turns to add after each event (default 0)."),
    ] = None,
    config: Annotated[
        Path | None, option("Sweep", "FILE", "Run all the models listed in this YAML file.")
    ] = None,
    scheduler: Annotated[
        str | None, option("Sweep", "ADDRESS", "Run the sweep on the Dask cluster at this address.")
    ] = None,
    retry_missing: Annotated[
        bool,
        option("Options", "", "Retry questionnaires that got no usable answer.", "--retry-missing"),
    ] = False,
    **model_flags: Any,
) -> None:
    """Run the benchmark on a model. Run the same command again to resume."""
    with reporting_errors(INTERRUPTED_RUN):
        from bfi_adapt.cli.run import run_benchmark

        # context.params has the value of every flag, by its parameter name.
        context.params["params"] = options.read_params(model_flags["params"])
        context.params["agent_options"] = options.read_params(agent_options, "--agent-option")
        run_benchmark(**context.params)


for command in (
    results.show,
    results.score,
    results.check,
    results.compare,
    results.leaderboard,
    results.export,
):
    app.command(cls=GroupedCommand)(command)
app.add_typer(jpaf.app, name="jpaf")


@app.command(cls=GroupedCommand)
def personas(
    study: options.Study = None,
    form: Annotated[Literal["table", "csv", "json"], options.format_option()] = "table",
) -> None:
    """List the personas of a study."""
    with reporting_errors():
        from bfi_adapt.cli.output import write_output
        from bfi_adapt.report.document import Table, as_csv, as_json
        from bfi_adapt.study.study import load_study

        header = ["persona", "gender", "region", "type", "description"]
        rows = [
            [persona.id, persona.gender, persona.region, persona.type, persona.description]
            for persona in load_study(study).personas.values()
        ]
        types = dict.fromkeys(tuple(row[3:]) for row in rows)
        if form == "json":
            write_output(as_json([dict(zip(header, row, strict=True)) for row in rows]))
        elif form == "csv":
            write_output(as_csv(header, rows))
        elif len({name for name, _ in types}) == len(types) < len(rows):
            # Personas of a type share its description, so list it only once.
            without_descriptions = Table("", header[:4], [row[:4] for row in rows])
            write_output([without_descriptions, Table("", header[3:], list(types))])
        else:
            write_output([Table("", header, rows)])


@app.command(cls=GroupedCommand)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to create.")],
    source: Annotated[
        str | None,
        option(
            "Options",
            "NAME",
            "A study: ipip50, mini-ipip, tipi or recovery (default: the paper's). Or example files:"
            " sweeps, jpaf or notebook.",
            "--from",
        ),
    ] = None,
) -> None:
    """Create an editable copy of a study, or of the example files."""
    with reporting_errors():
        from bfi_adapt.cli.init import write_copy

        write_copy(folder, source)
