"""The commands that read runs: `score`, `compare`, `export` and `leaderboard`."""

from pathlib import Path

from bfi_adapt.cli import result_options as options
from bfi_adapt.cli.exits import FAILED, leave, reported


def score(
    run: options.RunPath,
    priors: options.Priors = None,
    resample: options.Resample = "persona",
    study: options.ScoringStudy = None,
    pairs: options.Pairs = False,
    form: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Score a run, without a call."""
    with reported():
        from bfi_adapt.api import scoring
        from bfi_adapt.cli.output import check_output, emit_report
        from bfi_adapt.report.score import score_document, score_records

        check_output(output, [run])
        result = scoring.score(run, priors=priors, resample=resample, study=study)
        content = result.to_dict()
        document = score_document(result, str(run), each_pair=pairs)
        records = content["pairs"] if pairs else score_records(result)
        emit_report(form, output, document=document, content=content, records=records)


def compare(
    first: options.RunPath,
    second: options.RunPath,
    priors: options.Priors = None,
    resample: options.Resample = "persona",
    study: options.ScoringStudy = None,
    form: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Compare two runs on the personas that both have."""
    with reported():
        from bfi_adapt.api.running import load
        from bfi_adapt.api.scoring import Scorer
        from bfi_adapt.cli.output import check_output, emit_report
        from bfi_adapt.report.comparison import comparison_document

        check_output(output, [first, second])
        result = Scorer(priors, resample, study).compare(load(first), load(second))
        document = comparison_document(result)
        emit_report(form, output, document=document, content=vars(result), records=result.pairs)


def export(run: options.RunPath, output: options.Output = None) -> None:
    """Write one CSV row per rating, raw and keyed, for R or pandas."""
    with reported():
        from bfi_adapt.api.running import load
        from bfi_adapt.cli.output import check_output, emit
        from bfi_adapt.ratings.tidy import TIDY_COLUMNS, tidy_rows
        from bfi_adapt.report.document import as_csv

        check_output(output, [run])
        loaded = load(run)
        emit(as_csv(TIDY_COLUMNS, tidy_rows(loaded._sheets, loaded._study.inventory)), output)


def leaderboard(
    folder: options.RunsFolder = Path("results"),
    priors: options.Priors = None,
    resample: options.Resample = "persona",
    study: options.ScoringStudy = None,
    form: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Rank the runs in a folder, beside the paper's results."""
    with reported():
        from bfi_adapt.api.scoring import Scorer
        from bfi_adapt.cli.output import check_output, emit_report
        from bfi_adapt.report import leaderboard as report

        check_output(output)
        board = Scorer(priors, resample, study).leaderboard(folder)
        emit_report(
            form,
            output,
            document=report.leaderboard_document(board),
            content=report.leaderboard_content(board),
            records=report.leaderboard_records(board),
        )
        if board.problems:
            leave(FAILED, "\n".join(f"Left out: {problem}" for problem in board.problems))
