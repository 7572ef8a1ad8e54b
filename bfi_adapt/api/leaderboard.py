"""Scores every run in a folder."""

from pathlib import Path

from bfi_adapt.analysis.leaderboard.board import Leaderboard, group_runs
from bfi_adapt.analysis.leaderboard.published import published_rows
from bfi_adapt.api.running import load
from bfi_adapt.api.scoring import Scorer
from bfi_adapt.errors import InputError
from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.run import Run

_OTHER_EXPERIMENTS = ("jpaf-align", "jpaf-evolve")


def build_leaderboard(folder: Path, scorer: Scorer) -> Leaderboard:
    """Reads only the files that git keeps, and one run at a time."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if RunFolder(folder).holds_a_run():
        raise InputError(f"{folder} is one run; give the folder that holds the runs")
    runs, problems = [], {}
    for path in sorted(folder.iterdir()):
        try:
            if RunFolder(path).holds_a_run() and RunFolder(path).kind() not in _OTHER_EXPERIMENTS:
                runs.append(scorer.scored_run(_of_its_own_study(load(path)), path.name))
            elif not RunFolder(path).holds_a_run() and (inner := _run_within(path)):
                raise InputError(f"{inner} is a run; move it directly into {folder}")
        except (InputError, OSError) as error:
            problems[path.name] = str(error)
    return Leaderboard(group_runs(runs, scorer.resample), published_rows(), problems)


def _run_within(path: Path) -> Path | None:
    return next((each for each in sorted(path.glob("*/")) if RunFolder(each).holds_a_run()), None)


def _of_its_own_study(run: Run) -> Run:
    """`score` takes any respondents, but a rank has to be earned on the study's grid."""
    if strangers := {sheet.key.persona for sheet in run._sheets} - set(run._study.personas):
        raise InputError(f"{run.path}: its study has no persona {min(strangers)!r}")
    return run
