"""Checks a stored run, by itself or against an earlier one, if its files allow that."""

from dataclasses import replace

from bfi_adapt.analysis.check import check_run
from bfi_adapt.analysis.check_types import Answers, CannotTellError, CheckResult
from bfi_adapt.analysis.course_score import has_only_courses
from bfi_adapt.errors import CodedWarning, InputError, some_of
from bfi_adapt.runs.options import flag_of
from bfi_adapt.runs.routes import route_of
from bfi_adapt.stored.labels import problem_with_files
from bfi_adapt.stored.loading import StoredRun
from bfi_adapt.stored.progress import sheets_asked_for

_NAMES_SHOWN = 3


def check_stored_run(
    run: StoredRun, earlier: StoredRun | None, tolerance: float | None
) -> CheckResult:
    """Passes or fails the run. Raises `CannotTellError` if it can do neither."""
    if tolerance is not None and earlier is None:
        raise InputError(
            "--tolerance applies between two runs; give the earlier one with --against"
        )
    warnings = []
    if earlier:
        _require_same_questions(run, earlier)
        if run.manifest and run.provenance.logs.keys() & earlier.provenance.logs.keys():
            text = "The two runs share their calls, so this does not test a new release."
            warnings.append(CodedWarning("same_run", text))
        if personas := _personas_with_other_profiles(run, earlier):
            text = (
                f"The starting profile of {some_of(personas, _NAMES_SHOWN)} differs between the"
                " runs, which alone can change the answers. To keep a profile, name it in the"
                " column type of the personas file."
            )
            warnings.append(CodedWarning("profiles_differ", text))
    if any(route_of(one.model or "").is_simulation for one in (run, earlier or run)):
        text = "A run is simulated. No language model gave its answers."
        warnings.append(CodedWarning("simulated", text))
    result = check_run(_answers_of(run), _answers_of(earlier) if earlier else None, tolerance)
    return replace(result, warnings=[*warnings, *result.warnings])


def _answers_of(run: StoredRun) -> Answers:
    if problem := problem_with_files(run):
        raise CannotTellError(f"{run.path}: {problem}", ["unverified"])
    if has_only_courses(run.sheets):
        raise CannotTellError(
            f"{run.path} has only life courses. Run it again with --conditions main", ["no_main"]
        )
    if run.manifest is None:
        return Answers(run.sheets, run.study)
    stored = {sheet.key for sheet in run.sheets}
    unasked = sheets_asked_for(run.study, run.provenance, stored) - stored
    return Answers(run.sheets, run.study, len(unasked))


def _personas_with_other_profiles(run: StoredRun, earlier: StoredRun) -> list[str]:
    """The personas whose first state differs, if both runs have the same adapting agent."""
    if not (run.manifest and earlier.manifest and run.manifest.agent_spec.is_adapting):
        return []
    if run.manifest.agent.name != earlier.manifest.agent.name:
        return []
    ours, theirs = (
        {line.persona: line.state for line in one.folder.read_trajectories() if line.turn == 0}
        for one in (run, earlier)
    )
    return [persona for persona, state in ours.items() if theirs.get(persona, state) != state]


def _require_same_questions(run: StoredRun, earlier: StoredRun) -> None:
    """Raises an error if a difference between the runs could come from how they were asked."""
    if not (run.manifest and earlier.manifest) or run.study.inventory != earlier.study.inventory:
        return  # a ratings file does not say how it was asked, and `check_run` compares inventories
    ours, theirs = run.manifest.procedure, earlier.manifest.procedure
    old_options = earlier.manifest.protocol_options
    differences = [
        flag_of(name)
        for name, value in run.manifest.protocol_options.items()
        if value != old_options[name]
    ]
    if ours.token_limits[1] != theirs.token_limits[1]:
        differences.append("--max-tokens")
    if not differences and ours.questions != theirs.questions:
        differences.append("the questionnaire's wording")
    if differences:
        raise CannotTellError(
            f"the two runs differ in {' and '.join(differences)}, which alone can change the"
            " answers. Make both with the same options and study",
            ["other_protocol"],
        )
