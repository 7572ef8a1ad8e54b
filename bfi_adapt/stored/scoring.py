"""Scores stored runs: one run, a comparison of two, or a leaderboard."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike, fspath
from os.path import abspath
from pathlib import Path
from typing import Any, TypeVar

from bfi_adapt.analysis.comparison import ComparedRuns, Side, compare_sides
from bfi_adapt.analysis.course_score import has_only_courses, score_courses
from bfi_adapt.analysis.inference import Resample
from bfi_adapt.analysis.leaderboard import (
    Standings,
    group_runs,
)
from bfi_adapt.analysis.names import distinct_names
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import NamedScore, Origin, ScoredRun, score_sheets
from bfi_adapt.benchmark.procedure import TOKEN_LIMITS
from bfi_adapt.deviations import describe_deviations
from bfi_adapt.errors import CodedWarning, InputError, some_of, warn
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.jpaf_experiments.records import FOLDERS
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.runs.options import flag_of
from bfi_adapt.stored.folder import RunFolder
from bfi_adapt.stored.labels import call_history, origin_of, problem_with_files
from bfi_adapt.stored.loading import RunSource, StoredRun, load_run
from bfi_adapt.stored.manifest import RunManifest
from bfi_adapt.stored.study_changes import refuse_other_size, study_for_rescoring
from bfi_adapt.study.priors import OtherPriors, load_priors, priors_from_mapping, with_priors
from bfi_adapt.study.study import Study, load_study
from bfi_adapt.text import utf8

_Score = TypeVar("_Score", bound=NamedScore)
_Path = str | PathLike[str]
Priors = _Path | Mapping[str, Mapping[str, Any]]

_NAMES_SHOWN = 3
# The similarity, from 0 to 1, from which an unknown name counts as a typo of a known one.
_TYPO_SIMILARITY = 0.85


class Scorer:
    """Scores runs with the given --priors, --resample and --study."""

    def __init__(self, priors: Priors | None, resample: Resample, study: _Path | None) -> None:
        if resample not in ("persona", "type"):
            raise InputError(f"--resample: expected persona or type; found {resample!r}")
        self.resample = resample
        if isinstance(priors, Mapping):
            self._priors = priors_from_mapping(priors) if priors else OtherPriors({})
            self._are_users_priors = True
        elif not isinstance(priors, str | PathLike | None):
            raise InputError(f"priors: expected a name, a path or a mapping; found {priors!r}")
        else:
            self._priors = load_priors(fspath(priors)) if priors else OtherPriors({})
            self._are_users_priors = expand_user(fspath(priors or "")).is_file()
        self._study = load_study(Path(study), for_scoring=True) if study else None

    def load(self, run: RunSource) -> StoredRun:
        return load_run(run, self._study)

    def study_of(self, run: StoredRun) -> Study:
        study = self._study or run.study
        refuse_other_size(run.study, study, run.path)
        if self._study and (run.manifest or run.taken_from):
            study = study_for_rescoring(run.study, study, run.path)
        events = {sheet.key.event for sheet in run.sheets if not sheet.key.step}
        return with_priors(study, self._priors, events)

    def score(self, run: StoredRun) -> NamedScore:
        """Scores any run. It is a `ScoredRun` unless the run has only life courses."""
        if has_only_courses(run.sheets):
            return self._scored_with(score_courses, run, run.name)
        return self.score_main(run)

    def score_main(self, run: StoredRun, name: str | None = None) -> ScoredRun:
        """Scores a run for a comparison or a ranking. Reports call it `name`, if one is given."""
        if has_only_courses(run.sheets):
            raise InputError(
                f"{run.path} has only life courses, so it cannot be ranked or compared. Use"
                " bfi-adapt score on it"
            )
        return self._scored_with(score_sheets, run, name or run.name)

    def _scored_with(
        self, score: Callable[[Sequence[Sheet], Rules, Origin], _Score], run: StoredRun, name: str
    ) -> _Score:
        rules = Rules(self.study_of(run), self.resample)
        origin = origin_of(run, rules)
        unused = self._unused_priors_warnings(rules.study)
        origin = replace(origin, warnings=[*origin.warnings, *unused])
        origin = replace(origin, name=name, history=call_history(run))
        try:
            return score(run.sheets, rules, origin)
        except InputError as error:
            raise InputError(f"{run.path}: {error}") from None

    def compare(self, first: StoredRun, second: StoredRun) -> ComparedRuns:
        """Compares two runs by the first one's priors and threshold, but each one's scoring key."""
        rules = Rules(self.study_of(first), self.resample)
        if rules.study.inventory.traits != self.study_of(second).inventory.traits:
            raise InputError(
                f"{first.path} and {second.path} measure different traits, so their scores cannot"
                " be compared"
            )
        sides = [
            Side(str(run.path), run.sheets, self.study_of(run), self.score_main(run))
            for run in (first, second)
        ]
        differences = None  # unknown for a ratings file, which does not record its protocol
        if first.manifest and second.manifest:
            differences = _protocol_differences(first.manifest, second.manifest)
            names = distinct_names(sides[0].score, sides[1].score)
            for name, this, that in ((names[0], first, second), (names[1], second, first)):
                own = [key for key in this.deviations if key not in that.deviations]
                differences += [f"in {name}, {text}" for text in describe_deviations(own)]
        return compare_sides((sides[0], sides[1]), rules, differences)

    def _unused_priors_warnings(self, study: Study) -> list[CodedWarning]:
        """Warnings for events in --priors that the study lacks. A likely typo raises an error."""
        listed = [study.find_event(name) for name in self._priors.events]
        unlisted = [name for name in study.events if name not in listed]
        warnings = []
        for name in self._priors.events:
            if study.find_event(name) or not self._are_users_priors:
                continue
            if close := get_close_matches(name.casefold(), unlisted, n=1, cutoff=_TYPO_SIMILARITY):
                raise InputError(
                    f"--priors: there is no event {name}; did you mean {close[0]}? If not, remove"
                    f" {name} from the priors, or add {close[0]} to them"
                )
            text = f"The priors of {name} are not used: the study has no such event."
            warnings.append(CodedWarning("unused_priors", text))
        return warnings


def find_runs(given: Sequence[RunSource], scorer: Scorer) -> dict[str, Path | StoredRun]:
    """Finds the given runs and the runs in the given folders (by default `results`).

    Each run is listed once, under a unique name. Paths are not loaded yet. In a folder of runs,
    JPAF experiments and runs with only life courses are skipped.
    """
    found: dict[object, Path | StoredRun] = {}
    for source in given or ["results"]:
        if isinstance(source, str | PathLike):
            paths = _runs_at(expand_user(Path(source)))
            found |= {_location_of(path): path for path in paths}
        else:
            loaded = scorer.load(source)
            found[_location_of(loaded) if loaded.manifest else len(found)] = loaded
    locations = [_location_of(run) for run in found.values()]
    name_counts = Counter(location.name for location in locations)
    runs: dict[str, Path | StoredRun] = {}
    for location, run in zip(locations, found.values(), strict=True):
        name = location.name
        if name_counts[name] > 1 and location.exists():  # a DataFrame has no parent folder
            name = f"{location.parent.name}/{name}"
        runs[f"{name} ({len(runs) + 1})" if name in runs else name] = run
    return runs


def rank_runs(
    runs: Mapping[str, Path | StoredRun], scorer: Scorer, *, published: bool
) -> Standings:
    """Scores and ranks the runs, loading one at a time. It does not need their call logs."""
    scored, problems, identifiers = [], {}, {}
    for name, source in runs.items():
        try:
            if isinstance(source, Path) and _is_folder_of_runs(source):
                raise InputError(f"{source} is a folder of runs. Pass it as a separate path")
            run = scorer.load(source)
            if problem := problem_with_files(run):
                raise InputError(f"{run.path}: {problem}")
            identifiers[name] = _identifiers_of(run)
            scored.append(scorer.score_main(run, name))
        except (InputError, OSError) as error:
            problems[name] = str(error)
    groups = group_runs(_without_copies(scored, identifiers), scorer.resample)
    return Standings.of(groups, problems, published=published)


def _runs_at(path: Path) -> Iterator[Path]:
    """Yields `path` if it is a run. Otherwise yields its subfolders that are or contain a run."""
    if not path.exists():
        raise InputError(f"{path}: no such run or folder")
    if not _is_folder_of_runs(path):
        yield path
        return
    for inner in sorted(path.glob("*/")):
        with suppress(InputError, OSError):  # `rank_runs` reports the error
            if RunFolder(inner).kind([RunFolder.KIND, *FOLDERS]) in FOLDERS or _lacks_main(inner):
                continue
        if any(RunFolder(folder).contains_run() for folder in (inner, *inner.glob("*/"))):
            yield inner


def _lacks_main(path: Path) -> bool:
    conditions = RunFolder(path).read_manifest(RunManifest).study.conditions
    return "main" not in conditions and has_only_courses(load_run(path).sheets)


def _is_folder_of_runs(path: Path) -> bool:
    return path.is_dir() and not RunFolder(path).contains_run()


def _location_of(run: Path | StoredRun) -> Path:
    """A run's absolute path. For the ratings.csv in a run's folder, it is that folder."""
    path = run.path if isinstance(run, StoredRun) else run
    is_inside = path.is_file() and RunFolder(path.parent).keeps(path)
    return Path(abspath(path.parent if is_inside else path))  # noqa: PTH100 - a link keeps its name


def _without_copies(
    scored: list[ScoredRun], identifiers: Mapping[str, Collection[str]]
) -> list[ScoredRun]:
    """Drops copies of a run that have the same protocol and scoring, keeping the largest one."""
    owners: dict[tuple[object, ...], str] = {}
    copies = set()
    for run in sorted(scored, key=lambda run: (-run.n_units, run.name)):
        keys = [(identifier, run.protocol, run.signature) for identifier in identifiers[run.name]]
        if originals := [owners[key] for key in keys if key in owners]:
            warn(f"{run.name} is a copy of {originals[0]}, so it is left out.")
            copies.add(run.name)
        else:
            owners.update(dict.fromkeys(keys, run.name))
    return [run for run in scored if run.name not in copies]


def _identifiers_of(run: StoredRun) -> list[str]:
    """Values that identify copies of a run: the names of its logs, or a hash of its ratings."""
    if run.provenance.logs:
        return list(run.provenance.logs)
    if run.manifest is None and not run.path.is_file():
        return []  # a DataFrame never counts as a copy
    digest = hashlib.sha256(utf8(str(run.model)))
    for sheet in run.sheets:
        digest.update(ascii((sheet.key, sheet.ratings)).encode())
    return [digest.hexdigest()]


def _protocol_differences(first: RunManifest, second: RunManifest) -> list[str]:
    """Describes how the protocol options, prompts and settings of two runs differ."""
    differences = []
    common_options: dict[str, Any] = {}
    for name, ours in first.protocol_options.items():
        theirs = getattr(second, name)
        if ours != theirs:
            differences.append(f"{flag_of(name)} is {ours} versus {theirs}")
        common_options[name] = min(ours, theirs) if isinstance(ours, int) else ours
    revisions = first.agent.revision, second.agent.revision
    if first.agent_spec.is_adapting and second.agent_spec.is_adapting and len(set(revisions)) > 1:
        differences.append("the agent's revision is {} versus {}".format(*revisions))

    # Give both the same options, so that only differences between the studies remain.
    one = replace(first.procedure, **common_options)
    other = replace(second.procedure, **common_options)
    other_parts = other.shared_parts() | other.specific_parts()
    shared = one.shared_parts()
    for part in shared | other.shared_parts():
        if shared.get(part) != other_parts.get(part):
            limits = f"{first.max_tokens or 'not set'} versus {second.max_tokens or 'not set'}"
            differences.append(f"{part.name} is {limits}" if part == TOKEN_LIMITS else part.name)
    specific = one.specific_parts()
    reworded = [part.name for part, text in specific.items() if other_parts.get(part, text) != text]
    if len(reworded) > _NAMES_SHOWN:
        reworded = [some_of(reworded, _NAMES_SHOWN)]
    return differences + reworded
