"""Scores stored runs, alone, side by side or as a leaderboard, and labels how they came about."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from os import PathLike, fspath
from os.path import abspath
from pathlib import Path
from typing import Any

from bfi_adapt.analysis.comparison import Comparison, Side, compare_sides
from bfi_adapt.analysis.inference import Resample
from bfi_adapt.analysis.labels import DEVIATION, SIMULATION, Label
from bfi_adapt.analysis.leaderboard import Standings, group_runs, published_rows
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import CallHistory, Origin, Score, ScoredRun, score_sheets
from bfi_adapt.benchmark.experiment import suspect_reflections
from bfi_adapt.benchmark.options import Departure, RunManifest, RunOptions
from bfi_adapt.benchmark.procedure import TOKEN_LIMITS
from bfi_adapt.benchmark.run import AnyRun, Run, load_run
from bfi_adapt.benchmark.stored_run import RunFolder
from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.keys import without_secrets
from bfi_adapt.runs.options import Role, flag_of
from bfi_adapt.runs.routes import FULL_PRECISION, route_of
from bfi_adapt.study.fields import at_home
from bfi_adapt.study.priors import load_priors, priors_of, with_priors
from bfi_adapt.study.study import Study, default_study, load_study

_Path = str | PathLike[str]
Priors = _Path | Mapping[str, Mapping[str, Any]]

_OTHER_SCORING = Label("other scoring", "the priors, key or threshold differ")
_NAMES_SHOWN = 3
# Keys of a state that say what happened in a turn, and not what the agent has become.
_BOOKKEEPING = ("appraisal", "unreadable")


class Scorer:
    """Scores runs under one choice of priors, resampling and study."""

    def __init__(self, priors: Priors | None, resample: Resample, study: _Path | None) -> None:
        if resample not in ("persona", "type"):
            raise InputError(f"--resample: expected persona or type; found {resample!r}")
        self.resample = resample
        if isinstance(priors, Mapping):
            self._priors, self._are_users_priors = priors_of(priors) if priors else {}, True
        elif not isinstance(priors, str | PathLike | None):
            raise InputError(f"priors: expected a name, a path or a mapping; found {priors!r}")
        else:
            self._priors = load_priors(fspath(priors)) if priors else {}
            self._are_users_priors = at_home(fspath(priors or "")).is_file()
        self._study = load_study(Path(study)) if study else None

    def load(self, run: AnyRun) -> Run:
        return load_run(run, self._study)

    def study_of(self, run: Run) -> Study:
        study = self._study or run._study
        own, other = run._study.inventory, study.inventory
        if (own.size, own.highest) != (other.size, other.highest):
            raise InputError(
                f"--study: {run.path} has {own.size} items on {own.highest} points, but the study"
                f" {study.name} has {other.size} on {other.highest}"
            )
        return with_priors(study, self._priors, {sheet.key.event for sheet in run._sheets})

    def score(self, run: Run) -> Score:
        rules = Rules(self.study_of(run), self.resample)
        origin = self._origin(run, rules)
        try:
            return score_sheets(run._sheets, rules, origin)
        except InputError as error:
            raise InputError(f"{run.path}: {error}") from None

    def scored_run(self, run: Run, name: str) -> ScoredRun:
        return ScoredRun(name, self.score(run), _call_history(run))

    def compare(self, first: Run, second: Run) -> Comparison:
        """Compares two runs, each by its own key, under the first's priors and threshold."""
        rules = Rules(self.study_of(first), self.resample)
        sides = [
            Side(
                str(run.path), run._name, run._sheets, self.study_of(run).inventory, self.score(run)
            )
            for run in (first, second)
        ]
        differences = None  # a bare file does not say how it was asked
        if first._manifest and second._manifest:
            differences = _protocol_differences(first._manifest, second._manifest)
        comparison = compare_sides((sides[0], sides[1]), rules, differences)
        if comparison.paired and differences is None:
            comparison.warnings.append(
                "Equal ids in the two runs are taken for the same people. If they are not, change"
                " the ids in one file."
            )
        own_rules = Rules(self.study_of(second), self.resample)
        if own_rules.signature != Rules(sides[1].keying(rules.study), self.resample).signature:
            comparison.warnings.append(
                "The two studies have different priors or thresholds; the first's are used."
            )
        return comparison

    def _origin(self, run: Run, rules: Rules) -> Origin:
        origin, events = _origin_of(run, rules), rules.study.events
        unused = [
            f"The priors of {name} are not used: there is no such event; {suggest(name, events)}"
            for name in self._priors
            if self._are_users_priors and not rules.study.find_event(name)
        ]
        return replace(origin, warnings=[*origin.warnings, *unused])


def find_runs(
    given: Iterable[AnyRun], scorer: Scorer, other_kinds: Collection[str] = ()
) -> dict[str, Path | Run]:
    """The runs that are given, or are in the given folders, each once and by a name of its own.

    Runs of the `other_kinds` in a folder are passed over. A stored run is left unopened.
    """
    found: dict[object, Path | Run] = {}
    for each in given:
        if isinstance(each, str | PathLike):
            paths = _runs_at(at_home(Path(each)), other_kinds)
            found |= {_place_of(path): path for path in paths}
        else:
            run = scorer.load(each)
            found[_place_of(run.path) if run._manifest else len(found)] = run
    places = [_place_of(each.path if isinstance(each, Run) else each) for each in found.values()]
    times_named = Counter(place.name for place in places)
    runs: dict[str, Path | Run] = {}
    for place, each in zip(places, found.values(), strict=True):
        name = place.name
        if times_named[name] > 1 and place.exists():  # a DataFrame is in no folder
            name = f"{place.parent.name}/{name}"
        runs[f"{name} ({len(runs) + 1})" if name in runs else name] = each
    return runs


def rank_runs(runs: Mapping[str, Path | Run], scorer: Scorer, *, published: bool) -> Standings:
    """Scores and ranks the runs. It reads only the files that git keeps, and one run at a time."""
    scored, problems = [], {}
    for name, source in runs.items():
        try:
            if isinstance(source, Path) and source.is_dir() and not RunFolder(source).holds_a_run():
                raise InputError(f"{source} is a folder of runs; give it as a path of its own")
            scored.append(scorer.scored_run(_of_its_own_study(scorer.load(source)), name))
        except (InputError, OSError) as error:
            problems[name] = str(error)
    rows = published_rows() if published else []
    return Standings(group_runs(scored, scorer.resample), rows, problems)


def _runs_at(path: Path, other_kinds: Collection[str]) -> Iterator[Path]:
    """The path if it is a run, and otherwise all in it that is a run or hides one."""
    if not path.exists():
        raise InputError(f"{path}: no such run or folder")
    if not path.is_dir() or RunFolder(path).holds_a_run():
        yield path
        return
    for inner in sorted(path.glob("*/")):
        with suppress(InputError, OSError):  # it is reported when it is scored
            if RunFolder(inner).kind(other_kinds) in other_kinds:
                continue
        if any(RunFolder(each).holds_a_run() for each in (inner, *inner.glob("*/"))):
            yield inner


def _place_of(path: Path) -> Path:
    """A run's own ratings.csv stands for its folder."""
    is_inside = path.is_file() and RunFolder(path.parent).keeps(path)
    return Path(abspath(path.parent if is_inside else path))  # noqa: PTH100 - a link keeps its name


def _of_its_own_study(run: Run) -> Run:
    """`score` takes any respondents, but a run folder's rank has to be earned on its study."""
    strangers = {sheet.key.persona for sheet in run._sheets} - set(run._study.personas)
    if strangers and run._manifest:
        raise InputError(f"{run.path}: its study has no persona {min(strangers)!r}")
    return run


def _origin_of(run: Run, rules: Rules) -> Origin:
    """Who gave a run's ratings, with a label for each way in which it departs from the paper."""
    if (manifest := run._manifest) is None:
        is_of_the_study = {sheet.key.persona for sheet in run._sheets} <= {*rules.study.personas}
        labels = [
            Label("imported", "a ratings file does not say how it was asked", is_of_the_study)
        ]
        if Rules(rules.study).signature != Rules(default_study()).signature:
            labels.append(_OTHER_SCORING)
        return Origin(run.model, labels=labels)

    labels, reflections = _labels(manifest, rules), [r for r in run._reflections() if r.is_scored]
    warnings = manifest.agent_spec.warnings(manifest.turns)
    if SIMULATION in labels:
        warnings.append("These answers are simulated. No language model gave them.")
    if manifest.deviations:
        warnings.append(f"The model broke the protocol: {'; '.join(manifest.deviations)}.")
    if len(model_ids := run._folder.read_provenance().total.model_ids) > 1:
        warnings.append(f"The answers came from more than one model id: {', '.join(model_ids)}.")
    if SIMULATION not in labels:
        warnings += suspect_reflections(reflections)
    return Origin(
        model=manifest.model.name,
        name=manifest.name,
        agent=manifest.agent.name,
        agent_options=manifest.agent.options,
        turns=manifest.turns,
        agent_states=_agent_states(run._folder),
        protocol=manifest.procedure.fingerprint,
        labels=labels,
        warnings=warnings,
        n_truncated_reflections=sum(r.truncated for r in reflections) if reflections else None,
    )


def _call_history(run: Run) -> CallHistory:
    if run._manifest is None:
        return CallHistory()
    provenance = run._folder.read_provenance()
    logs, total = provenance.logs.values(), provenance.total
    try:
        days = [datetime.fromisoformat(log.ended or log.started).date() for log in logs]
        if not 0 <= (total.cost_usd or 0) < math.inf:
            raise ValueError(f"a cost of {total.cost_usd}")
    except ValueError as error:
        raise InputError(f"{run.path}: provenance.json is damaged: {error}") from None
    return CallHistory(
        date=str(max(days)) if days else None,
        cost_usd=total.cost_usd if days else None,
        calls=total.calls,
        input_tokens=total.input_tokens,
        output_tokens=total.output_tokens,
        model_ids=total.model_ids,
        params=without_secrets(run._manifest.model.params),
        versions=sorted({" ".join(each) for log in logs for each in log.versions.items()}),
    )


def _protocol_differences(first: RunManifest, second: RunManifest) -> list[str]:
    """The ways in which two runs were asked differently."""
    differences, alike = [], dict[str, Any]()
    for name, ours in first.protocol_options.items():
        if ours != (theirs := getattr(second, name)):
            differences.append(f"{flag_of(name)} is {ours} and {theirs}")
        alike[name] = min(ours, theirs) if isinstance(ours, int) else ours

    # Under the same options, so that only the studies' own differences show.
    one, other = (replace(each.procedure, **alike) for each in (first, second))
    other_parts = other.shared_parts() | other.own_parts()
    for part, content in one.shared_parts().items():
        if content != other_parts[part]:
            limits = " and ".join(str(each.max_tokens or "not set") for each in (first, second))
            differences.append(f"{part.name} is {limits}" if part == TOKEN_LIMITS else part.name)
    reworded = [p.name for p, text in one.own_parts().items() if other_parts.get(p, text) != text]
    differences += reworded[:_NAMES_SHOWN]
    if hidden := reworded[_NAMES_SHOWN:]:
        differences.append(f"{len(hidden)} more personas or events")
    for ordinal, this, that in (("first", first, second), ("second", second, first)):
        for deviation in sorted({*this.deviations} - {*that.deviations}):
            differences.append(f"in the {ordinal}, {deviation}")
    return differences


def _labels(manifest: RunManifest, rules: Rules) -> list[Label]:
    procedure, labels, usual = manifest.procedure, [], default_study()
    if route_of(manifest.model.name).is_simulation:
        labels.append(SIMULATION)
    if replace(procedure, study=usual).fingerprint != procedure.fingerprint:
        usual = manifest.study
        labels.append(
            Label(f"study {usual.name}", "the study's personas, events or prompts differ")
        )
    if Rules(rules.study).signature != Rules(usual).signature:
        labels.append(_OTHER_SCORING)
    labels += sorted(_labels_of_options(manifest))
    if manifest.agent_spec.is_adapting and manifest.study.agents != default_study().agents:
        labels.append(Label("own agents file"))
    if manifest.model.precision not in (None, FULL_PRECISION):
        labels.append(Label(str(manifest.model.precision)))
    if manifest.deviations:
        labels.append(DEVIATION)
    return labels


def _labels_of_options(manifest: RunManifest) -> list[Label]:
    labels = []
    for name, default in RunOptions.defaults(Role.PROTOCOL).items():
        if (value := getattr(manifest, name)) != default:
            text = f"{flag_of(name).removeprefix('--')} {value}"
            labels.append(
                Label(text, (RunOptions.mark(name, Departure) or Departure(text)).of(value))
            )
    if manifest.procedure.cuts_short:
        limit = manifest.max_tokens
        labels.append(Label(f"max-tokens {limit}", f"replies are cut at {limit} tokens"))
    return labels


def _agent_states(folder: RunFolder) -> dict[str, int | None] | None:
    """How often an agent's state really moved in the scored conversations.

    A count is None if the states lack the key behind it.
    """
    scored = (step for step in folder.read_trajectories() if step.is_scored)
    ends = []
    for _, trajectory in groupby(scored, key=lambda step: step.key):
        states = [step.state for step in trajectory]
        ends.append((states[0], states[-1]))
    if not ends:
        return None
    prompts = [first.get("prompt") != last["prompt"] for first, last in ends if "prompt" in last]
    unreadable = [n for _, last in ends if isinstance(n := last.get("unreadable"), int)]
    return {
        "n_conversations": len(ends),
        "n_state_moved": sum(_lasting(first) != _lasting(last) for first, last in ends),
        "n_prompt_moved": sum(prompts) if prompts else None,
        "n_unreadable_appraisals": sum(unreadable) if unreadable else None,
    }


def _lasting(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name not in _BOOKKEEPING}
