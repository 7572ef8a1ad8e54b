"""Scoring one run, and every run in a folder."""

from functools import cache
from pathlib import Path

from bfi_adapt.analysis.leaderboard import Leaderboard, published_rows, rank_runs
from bfi_adapt.analysis.score import Origin, Score, score_sheets, signature
from bfi_adapt.api.running import AnyPath, load
from bfi_adapt.errors import InputError
from bfi_adapt.protocol.procedure import Procedure
from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.manifest import Manifest
from bfi_adapt.runs.reflections import read_reflections
from bfi_adapt.runs.run import Run
from bfi_adapt.simulation import is_simulation
from bfi_adapt.study.study import Study, load_study


def score(run: Run | AnyPath, *, study: AnyPath | None = None) -> Score:
    """Scores a `Run`, a run folder or a ratings CSV, without a call.

    The priors, key and threshold are those of `study`; by default the run's own, and for a bare
    CSV the paper's.
    """
    return _score(run if isinstance(run, Run) else load(run), _given(study))


def leaderboard(folder: Path, *, study: Path | None = None) -> Leaderboard:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if RunFolder(folder).holds_a_run():
        raise InputError(f"{folder} is one run; give the folder that holds the runs")
    rules = _given(study)
    scores, problems = {}, []
    for path in sorted(folder.iterdir()):
        try:
            if RunFolder(path).holds_a_run():
                scores[path.name] = _score(load(path), rules)
        except (InputError, OSError) as error:
            problems.append(str(error))
    return Leaderboard(rank_runs(scores), published_rows(), problems)


def _given(study: AnyPath | None) -> Study | None:
    return load_study(Path(study)) if study else None


@cache
def _default_study() -> Study:
    return load_study()


def _score(run: Run, study: Study | None) -> Score:
    manifest = run._manifest
    study = study or (manifest.study if manifest else _default_study())
    origin = _origin(manifest, study, run.path) if manifest else Origin()
    try:
        return score_sheets(run._sheets, study, origin)
    except InputError as error:
        raise InputError(f"{run.path}: {error}") from None


def _origin(manifest: Manifest, rules: Study, path: Path) -> Origin:
    """Labels each way in which a run departs from the paper's."""
    procedure, default = manifest.procedure, _default_study()
    labels, warnings = [], []
    if is_simulation(manifest.model.name):
        labels.append("simulation")
        warnings.append("These answers are simulated. No language model gave them.")
    if Procedure(default, manifest.ask, manifest.max_tokens).fingerprint != procedure.fingerprint:
        labels.append(f"study {manifest.study.name}")
    elif signature(rules) != signature(default):
        labels.append(f"scoring of {rules.name}")
    if manifest.ask != "joint":
        labels.append(f"ask {manifest.ask}")
    if Procedure(manifest.study, manifest.ask).fingerprint != procedure.fingerprint:
        labels.append(f"max-tokens {manifest.max_tokens}")
    if manifest.deviations:
        labels.append("deviation")
        warnings.append(f"The model broke the protocol: {'; '.join(manifest.deviations)}.")

    folder = RunFolder(path if path.is_dir() else path.parent)
    if len(model_ids := folder.read_provenance().total.model_ids) > 1:
        warnings.append(f"The answers came from more than one model id: {', '.join(model_ids)}.")
    cut_off = [reflection.truncated for reflection in read_reflections(folder.reflections)]
    return Origin(
        model=manifest.model.name,
        protocol=procedure.fingerprint,
        labels=labels,
        warnings=warnings,
        n_truncated_reflections=sum(cut_off) if cut_off else None,
    )
