"""The commands that read runs: `show`, `score`, `check`, `compare`, `leaderboard` and `export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bfi_adapt.cli.exits import FAILED, exit_with, print_message, reporting_errors
from bfi_adapt.cli.options import format_option, option
from bfi_adapt.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_FORMAT = "Default: from the --output file's extension, or else table."
Format = Annotated[
    Literal["table", "json", "csv", "markdown", "latex", "html"] | None,
    format_option(f"The output format. {_DEFAULT_FORMAT}"),
]
ScoreFormat = Annotated[
    Literal["table", "json", "csv", "markdown", "latex", "html", "methods"] | None,
    format_option(
        f"The output format; methods is a paragraph for a paper, with BibTeX. {_DEFAULT_FORMAT}"
    ),
]
RunPath = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run folder, a ratings CSV or a full_results.json.")
]
Output = Annotated[
    Path | None, option("Options", "FILE", "Write to this file instead of standard output.")
]
Figures = Annotated[
    Path | None, option("Options", "DIR", "Also save figures in this folder, as PDF and PNG.")
]
Priors = Annotated[
    str | None,
    option(
        "Scoring",
        "paper|released|FILE",
        "Score against other priors (the changes expected in people): those printed in the paper,"
        " those in its authors' released code, or those in a file.",
    ),
]
Resample = Annotated[
    Literal["persona", "type"],
    option(
        "Scoring", "persona|type", "Bootstrap intervals over personas (default) or persona types."
    ),
]
ScoringStudy = Annotated[
    Path | None,
    option("Scoring", "NAME|FILE", "Use this study's priors, scoring key and change threshold."),
]


def show(
    run: Annotated[
        Path,
        typer.Argument(metavar="RUN", help="A run folder, or a folder of runs."),
    ],
    persona: Annotated[
        str | None, option("Options", "ID", "Show this persona's conversation, including retries.")
    ] = None,
    event: Annotated[
        str | None, option("Options", "NAME", "Choose the event (default: none, the baseline).")
    ] = None,
    condition: Annotated[
        str | None, option("Options", "NAME", "Choose the condition (default: baseline or main).")
    ] = None,
    missing: Annotated[
        bool, option("Options", "", "Show why questionnaires got no usable answer.", "--missing")
    ] = False,
    form: Annotated[Literal["table", "json"], format_option()] = "table",
) -> None:
    """Show a run's progress, conversations or missing answers."""
    with reporting_errors():
        from bfi_adapt.cli.show import show_conversation, show_missing, show_progress

        if missing:
            show_missing(run, form, persona, event, condition)
        elif persona:
            show_conversation(run, form, persona, event, condition)
        elif event or condition:
            raise InputError("to use --event or --condition, add --persona or --missing")
        else:
            show_progress(run, form)


def score(
    run: RunPath,
    priors: Priors = None,
    resample: Resample = "persona",
    study: ScoringStudy = None,
    everything: Annotated[
        bool, option("Options", "", "Show every statistic, not only the summary.", "--all")
    ] = False,
    pairs: Annotated[
        bool, option("Options", "", "Show each event-trait pair (also as CSV).", "--pairs")
    ] = False,
    given_form: ScoreFormat = None,
    output: Output = None,
    figures: Figures = None,
) -> None:
    """Score how closely a run's changes match people's. Makes no model calls."""
    with reporting_errors():
        from bfi_adapt.analysis.rules import Rules
        from bfi_adapt.cli.output import chosen_format, write_output
        from bfi_adapt.jpaf_experiments.records import FOLDERS
        from bfi_adapt.report.rendering import render_score
        from bfi_adapt.stored.folder import RunFolder
        from bfi_adapt.stored.methods import methods_text
        from bfi_adapt.stored.scoring import Scorer

        form = chosen_format(given_form, output)
        _check_output(output, [run], priors, study)
        if (kind := RunFolder(run).kind([RunFolder.KIND, *FOLDERS])) in FOLDERS:
            from bfi_adapt.cli.jpaf_running import score_folder

            if priors or study or pairs or resample != "persona":
                raise InputError("a JPAF experiment takes only --format, --output and --figures")
            if form == "methods":
                raise InputError(
                    "--format methods describes a benchmark run, not a JPAF experiment"
                )
            score_folder(FOLDERS[kind](run), form, output, figures)
            return
        scorer = Scorer(priors, resample, study)
        loaded = scorer.load(run)
        if form == "methods":
            if pairs or figures:
                raise InputError("--format methods cannot be used with --pairs or --figures")
            write_output(methods_text(loaded, Rules(scorer.study_of(loaded), resample)), output)
            return
        scored = scorer.score(loaded)
        if figures:
            from bfi_adapt.report.figures import draw_score_figures

            _save_figures(draw_score_figures(scored), figures)
        result = render_score(scored, loaded.texts, form, each_pair=pairs, everything=everything)
        write_output(result, output)


def check(
    run: RunPath,
    against: Annotated[
        Path | None,
        option("Options", "RUN", "Also compare it with this run of an earlier release."),
    ] = None,
    tolerance: Annotated[
        float | None,
        option(
            "Options",
            "POINTS",
            "How far a persona may move between the runs. Default: 0.2 on a five-point scale.",
        ),
    ] = None,
    form: Annotated[Literal["table", "markdown", "json"], format_option()] = "table",
) -> None:
    """Check that a run's personas stay themselves. Exits 1 if not, and 2 if it cannot tell."""
    with reporting_errors():
        from bfi_adapt.cli.output import write_output
        from bfi_adapt.report.check import render_check, render_undecided
        from bfi_adapt.stored.checking import check_stored_run
        from bfi_adapt.stored.loading import load_run

        try:
            runs = load_run(run), load_run(against) if against else None
            result = check_stored_run(*runs, tolerance)
        except InputError as error:
            if form != "table":
                write_output(render_undecided(error, form))
            raise
        write_output(render_check(result, form))
    if not result.passed:
        raise typer.Exit(FAILED)


def compare(
    first: RunPath,
    second: RunPath,
    priors: Priors = None,
    resample: Resample = "persona",
    study: ScoringStudy = None,
    given_form: Format = None,
    output: Output = None,
) -> None:
    """Compare two runs, on the personas that they have in common."""
    with reporting_errors():
        from bfi_adapt.cli.output import chosen_format, write_output
        from bfi_adapt.report.rendering import render_comparison
        from bfi_adapt.stored.scoring import Scorer

        _check_output(output, [first, second], priors, study)
        scorer = Scorer(priors, resample, study)
        comparison = scorer.compare(scorer.load(first), scorer.load(second))
        write_output(render_comparison(comparison, chosen_format(given_form, output)), output)


def leaderboard(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Runs, or folders of runs. Default: results/."),
    ] = None,
    priors: Priors = None,
    resample: Resample = "persona",
    study: ScoringStudy = None,
    no_published: Annotated[
        bool,
        option("Options", "", "Leave out the results published in the paper.", "--no-published"),
    ] = False,
    given_form: Format = None,
    output: Output = None,
    figures: Figures = None,
    site: Annotated[
        Path | None, option("Options", "DIR", "Also write a static website, with a page per run.")
    ] = None,
    check: Annotated[
        bool,
        option("Options", "", "Write nothing; exit 1 if the --output file is outdated.", "--check"),
    ] = False,
) -> None:
    """Rank runs, next to the paper's published results."""
    # The matrices are so small that more BLAS threads only slow it down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with reporting_errors():
        from bfi_adapt.cli.output import chosen_format, is_up_to_date, write_output
        from bfi_adapt.report.formats import writing
        from bfi_adapt.report.rendering import render_leaderboard
        from bfi_adapt.report.site import write_site
        from bfi_adapt.stored.scoring import Scorer, find_runs, rank_runs

        if check and (figures or site or not output):
            raise InputError("--check needs --output, and cannot be used with --figures or --site")
        _check_output(output, paths or [], priors, study)
        scorer = Scorer(priors, resample, study)
        runs = find_runs(paths or [], scorer)
        standings = rank_runs(runs, scorer, published=not no_published)
        if figures:
            from bfi_adapt.report.figures import draw_figures

            _save_figures(draw_figures(standings), figures)
        if site:
            with writing("--site", site):
                write_site(site, standings, lambda run: scorer.load(runs[run.name]).texts())
            print_message(f"Wrote the site. Open {site / 'index.html'}")
        result = render_leaderboard(standings, chosen_format(given_form, output))
        problems = [f"Left out: {problem}" for problem in standings.problems.values()]
        if not check:
            write_output(result, output)
        elif output and not is_up_to_date(output, result):
            problems.append(f"{output} is out of date; run this again without --check")
        if problems:
            exit_with(FAILED, "\n".join(problems))


def export(
    run: RunPath,
    study: Annotated[
        Path | None,
        option("Scoring", "NAME|FILE", "The study of a ratings file. A run folder has its own."),
    ] = None,
    changes: Annotated[
        bool,
        option(
            "Options",
            "",
            "Export trait scores before and after each event instead, with the reflections and the"
            " personas' columns.",
            "--changes",
        ),
    ] = False,
    output: Output = None,
) -> None:
    """Export the ratings as CSV. Each row is one rating, before and after reverse scoring."""
    with reporting_errors():
        from bfi_adapt import api
        from bfi_adapt.cli.output import write_output
        from bfi_adapt.report.document import as_csv
        from bfi_adapt.stored.change_table import change_table
        from bfi_adapt.stored.loading import load_run
        from bfi_adapt.study.study import load_study

        _check_output(output, [run], None, study)
        if changes:
            given_study = load_study(study, for_scoring=True) if study else None
            text = as_csv(*change_table(load_run(run, given_study)))
        else:
            tidy = api.load(run, study=study).tidy
            text = as_csv(tidy.columns, tidy.to_numpy(object, na_value=""))
        write_output(text, output)


def _check_output(
    output: Path | None, runs: list[Path], priors: str | None, study: Path | None
) -> None:
    from bfi_adapt.report.overwriting import check_output, input_files

    if output:
        check_output(output, "--output", input_files(runs, priors, study))


def _save_figures(figures: "dict[str, Figure]", folder: Path) -> None:
    from bfi_adapt.report.figure_files import save_figures

    if not figures:
        raise InputError("--figures: this run has no figure. Its page has the courses' charts")
    save_figures(folder, figures, "--figures")
    print_message(f"Saved the figures {', '.join(figures)} in {folder}")
