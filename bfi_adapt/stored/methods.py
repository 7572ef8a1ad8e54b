"""Writes `score --format methods`: a paragraph for a paper from a run's record, with BibTeX."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.metadata import version
from typing import Any

from bfi_adapt.analysis.inference import N_RESAMPLES
from bfi_adapt.analysis.labels import DEVIATION, SIMULATION
from bfi_adapt.analysis.missing import Missing, listed
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import Origin
from bfi_adapt.benchmark.procedure import Procedure
from bfi_adapt.benchmark.protocol import CONDITIONS
from bfi_adapt.deviations import Deviation, describe_deviations
from bfi_adapt.errors import InputError, all_of, some_of
from bfi_adapt.models.keys import without_secrets
from bfi_adapt.ratings.grid import Grid, check_spelling
from bfi_adapt.ratings.sheet import COURSE
from bfi_adapt.report.numbers import counted
from bfi_adapt.runs.routes import route_of
from bfi_adapt.stored.labels import call_history, origin_of
from bfi_adapt.stored.loading import StoredRun
from bfi_adapt.stored.manifest import RunManifest
from bfi_adapt.stored.progress import sheets_asked_for
from bfi_adapt.study.personas import Factors
from bfi_adapt.study.sources import Source, bundled_sources
from bfi_adapt.study.study import Study, default_study
from bfi_adapt.text import printable

_MOST_NAMES = 20
_WAYS_TO_ASK = {
    "joint": "All items were asked in one message.",
    "item": "Each item was asked by itself.",
    "probability": "Each item was asked by itself as a yes/no question.",
}
# Each text completes "In the condition NAME, ...".
_PROCEDURES = {
    "retest": "the baseline was asked again",
    "main": "a persona was told of one life event, reflected on it and answered again",
    "event_only": "the event and the questionnaire came in one message, with no reflection",
    "paraphrase": "each event was described in other words",
    "delayed": "unrelated questions came between the reflection and the questionnaire",
    "decisions": "personas made everyday choices before any event and after each reflection",
    "shuffled": "the baseline was asked with its items in another order",
    "placebo": "personas reflected on an everyday happening instead of a life event",
    COURSE: "a persona went through several steps in one conversation, and reflected and answered"
    " again at each",
}
_UNPUBLISHED_TEXTS = ("paraphrase", "delayed", "decisions")
# For the kinds of a procedure's `Part` that do not read well as they are.
_PART_NOUNS = {
    "system": "system prompt",
    "follow_ups": "follow-ups",
    "persona": "personas",
    "event": "events",
}


def methods_text(run: StoredRun, rules: Rules) -> str:
    """The paragraph on one line, and then a BibTeX entry for each work that it cites.

    It computes no statistic, and leaves out whatever the run has not recorded.
    """
    if not run.sheets:
        raise InputError(f"{run.path}: nothing to describe: it has no sheets")
    try:  # there is no signature to report for ratings that the study cannot score
        check_spelling(run.sheets, rules.study)
        Grid.of(run.sheets, rules.study)
    except InputError as error:
        raise InputError(f"{run.path}: {error}") from None
    paragraph = _Paragraph(run, rules, origin_of(run, rules))
    text = printable(" ".join(paragraph.sentences()))
    return "\n\n".join([text, *paragraph.bibtex]) + "\n"


@dataclass
class _Paragraph:
    """The sentences about one run. `bibtex` collects the works as the sentences cite them."""

    run: StoredRun
    rules: Rules
    origin: Origin
    bibtex: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        keys = [sheet.key for sheet in self.run.sheets]
        asked = {key.condition for key in keys}
        self.sources = bundled_sources()
        self.conditions = [name for name in CONDITIONS if name in asked]
        self.personas = {key.persona for key in keys}
        self.events = sorted({key.event for key in keys if key.event and not key.step})
        self.courses = sorted({key.event for key in keys if key.step})
        self.is_simulated = SIMULATION in self.origin.labels

    def sentences(self) -> Iterator[str]:
        if manifest := self.run.manifest:
            yield from self._model(manifest)
            yield from self._agent(manifest)
            yield from self._protocol(manifest)
            yield from self._sampling(manifest)
            yield from self._departures(manifest)
        else:
            yield from self._imported_ratings()
        yield from self._missing_sheets()
        yield from self._scoring()

    def _cited(self, source: Source) -> str:
        """The source's name with its citation, as in "the Mini-IPIP (Donnellan et al., 2006)"."""
        if not source.bibtex:
            return source.name
        self.bibtex.append(source.bibtex)
        return f"{source.name} ({source.citation})"

    def _model(self, manifest: RunManifest) -> Iterator[str]:
        model, history = manifest.model, call_history(self.run)
        details = []
        if history.model_ids and not self.is_simulated:
            noun = "model id" if len(history.model_ids) == 1 else "model ids"
            details.append(f"{noun} {all_of(without_secrets(list(history.model_ids)))}")
        if model.precision:
            details.append(model.precision)
        if model.seed or self.is_simulated or route_of(model.name).loads_weights:
            details.append(f"seed {model.seed}")
        if model.params:
            details.append(f"parameters {_settings(model.params)}")
        subject = without_secrets(model.name) + (f" ({'; '.join(details)})" if details else "")
        if self.is_simulated:
            yield "This run is a simulation: no language model gave its answers."
            subject = f"the simulated respondent {subject}"
        logs = self.run.provenance.logs.values()
        versions = sorted({log.versions.get("bfi-adapt", "") for log in logs} - {""})
        software = f"bfi-adapt {all_of(versions)}".strip()
        dates = self._dates()
        yield (
            f"We ran {subject}{dates} with {software}, an independent implementation of"
            f" {self._cited(self.sources.paper)}."
        )
        if not dates:
            yield "The dates of the run are not recorded."
        for label in self.origin.labels:
            if label != SIMULATION and not label.can_be_ranked:
                yield f"The answers may not be that model's: {label.reason}."

    def _dates(self) -> str:
        """Text such as " on 2026-01-05 (UTC)", for the days of the calls. Empty if unknown."""
        logs = [log for log in self.run.provenance.logs.values() if log.usage.calls]
        times = [time for log in logs for time in (log.started, log.ended) if time]
        try:
            days = sorted({datetime.fromisoformat(time).date() for time in times})
        except ValueError as error:
            raise InputError(f"{self.run.path}: provenance.json is damaged: {error}") from None
        if len(days) > 1:
            return f" from {days[0]} to {days[-1]} (UTC)"
        return f" on {days[0]} (UTC)" if days else ""

    def _agent(self, manifest: RunManifest) -> Iterator[str]:
        agent = manifest.agent
        options = f", with the options {_settings(agent.options)}" if agent.options else ""
        if source := self.sources.agents.get(agent.name):
            material = "edited" if manifest.has_edited_agents_file else "bfi-adapt's own"
            yield (
                f"The personas were played by an agent based on {self._cited(source)}{options}."
                f" Its prompts and starting states are {material}."
            )
        elif manifest.agent_spec.is_custom:
            yield f"The personas were played by the custom agent {agent.name}{options}."

    def _protocol(self, manifest: RunManifest) -> Iterator[str]:
        study = manifest.study
        personas = _share(len(self.personas), len(study.personas), "persona")
        if isinstance(factors := study.factors, Factors):
            sizes = len(factors.genders), len(factors.regions), len(factors.types)
            crossed = all_of(list(map(counted, sizes, ("gender", "region", "personality type"))))
            yield f"The run had {personas}, from a design that crosses {crossed}."
        else:
            yield f"The run had {personas}, from a table of descriptions."
        yield f"At baseline, each was given {self._inventory()}."
        if study.inventory.size > 1 or manifest.ask == "probability":
            yield _WAYS_TO_ASK[manifest.ask]
        for name in self.conditions:
            if name in _PROCEDURES:
                yield f"In the condition {name}, {_PROCEDURES[name]}."
        if self.events:
            events = _share(len(self.events), len(study.events), "event")
            yield f"The run covered {events}: {_names(self.events)}."
        if self.courses:
            courses = _share(len(self.courses), len(study.courses), "life course")
            steps = counted(max(sheet.key.step for sheet in self.run.sheets), "step")
            yield f"The run covered {courses}, of up to {steps}: {_names(self.courses)}."
        if study.control in self.courses:
            yield f"The course named {study.control} served as the control."
        if manifest.turns and self._has_reflections():
            yield f"Each reflection was followed by {counted(manifest.turns, 'more turn')}."
        yield from self._repeats()

    def _inventory(self) -> str:
        inventory = self.run.study.inventory
        source = self.sources.of_inventory(inventory)
        own = f"the inventory of the study {self.run.study.name}"
        return (
            f"{self._cited(source) if source else own}, which measures"
            f" {_names(inventory.traits.values())} with {counted(inventory.size, 'item')} rated"
            f" from {inventory.lowest} to {inventory.highest}"
        )

    def _repeats(self) -> Iterator[str]:
        keys = [sheet.key for sheet in self.run.sheets]
        repeated = {key.condition for key in keys if key.repeat > 1}
        if (n_repeats := len({key.repeat for key in keys})) > 1:
            names = [name for name in self.conditions if name in repeated]
            yield f"There were {n_repeats} repeats of {all_of(names)}."

    def _has_reflections(self) -> bool:
        return any(CONDITIONS[name].reflection_prompt for name in self.conditions)

    def _sampling(self, manifest: RunManifest) -> Iterator[str]:
        if self.is_simulated or Deviation.OWN_SAMPLING in self.run.deviations:
            return
        procedure = manifest.procedure
        settings = {}
        if manifest.ask != "probability":  # it reads probabilities, and samples nothing
            settings["questionnaires"] = procedure.questionnaire_sampling
        if self._has_reflections():
            settings["reflections"] = procedure.reflection_sampling
        parts = [
            f"temperature {sampling.temperature:g} and a limit of {sampling.max_tokens:,} tokens"
            f" for {purpose}"
            for purpose, sampling in settings.items()
        ]
        if parts:
            yield f"The protocol specified {', and '.join(parts)}."

    def _departures(self, manifest: RunManifest) -> Iterator[str]:
        study = manifest.study
        departures = []
        if _descriptions(study) == _descriptions(default_study()):  # the paper prints none
            departures.append("the persona descriptions are bfi-adapt's own")
        labels = [label for label in self.origin.labels if label != DEVIATION]
        if parts := _parts_unlike_the_default(manifest.procedure):
            departures.append(f"the study {study.name} differs in its {_names(parts)}")
            # Its label says the same, but not which parts differ.
            labels = [label for label in labels if label.text != f"study {study.name}"]
        if unpublished := [name for name in self.conditions if name in _UNPUBLISHED_TEXTS]:
            departures.append(f"the texts for {all_of(unpublished)} are not those of the paper")
        if added := [name for name in self.conditions if not CONDITIONS[name].is_in_paper]:
            departures.append(f"the paper has no condition {all_of(added, 'or')}")
        departures += [label.departure for label in labels if label.departure]
        if deviations := describe_deviations(self.run.deviations):
            departures += [f"for this model, {deviations[0]}", *deviations[1:]]
        if departures:
            yield f"The run departs from the BFI-Adapt paper as follows: {'; '.join(departures)}."

    def _imported_ratings(self) -> Iterator[str]:
        named = f" that names the model {without_secrets(self.run.model)}" if self.run.model else ""
        yield (
            f"We imported the ratings of {counted(len(self.personas), 'respondent')} from a"
            f" file{named} into bfi-adapt, an independent implementation of"
            f" {self._cited(self.sources.paper)}."
        )
        yield "bfi-adapt did not collect them, and has no record of when or how they were asked."
        yield f"They were read as answers to {self._inventory()}."
        contents = {"condition": self.conditions, "event": self.events, "life course": self.courses}
        for noun, names in contents.items():
            if names:
                yield f"The file has {counted(len(names), noun)}: {_names(names)}."
        yield from self._repeats()

    def _missing_sheets(self) -> Iterator[str]:
        run = self.run
        missing = Missing.of(run.sheets)
        total = counted(len(run.sheets), "answer sheet")
        if missing.sheets:
            yield (
                f"Of {total}, {len(missing.sheets):,} had no usable answer"
                f" ({listed(missing.by_cause)}). No rating was imputed."
            )
        else:
            yield f"Of {total}, none was missing."
        if missing.n_without_baseline:
            yield f"{counted(missing.n_without_baseline, 'usable sheet')} had no usable baseline."
        if retried := sum(bool(s.ratings) and (s.attempts or 0) > 1 for s in run.sheets):
            yield f"{counted(retried, 'usable sheet')} needed more than one attempt."
        reflections = run.reflections()
        if n_cut := sum(reflection.truncated for reflection in reflections):
            written = counted(len(reflections), "reflection")
            yield f"Of {written}, the token limit cut off {n_cut:,}."
        logs = run.provenance.logs.values()
        # Older logs do not record which sheets the command asked for.
        if logs and all("scope" in log.requested for log in logs):
            stored = {sheet.key for sheet in run.sheets}
            if unasked := sheets_asked_for(run.study, run.provenance, stored) - stored:
                yield f"The run is unfinished, with {counted(len(unasked), 'sheet')} still to ask."

    def _scoring(self) -> Iterator[str]:
        study, papers = self.rules.study, default_study().events
        events = filter(None, map(study.find_event, self.events))
        priors = {name: study.events[name].priors for name in events}
        if any(priors.values()):
            is_same = all(name in papers and papers[name].priors == priors[name] for name in priors)
            relation = "are" if is_same else "differ from"
            yield f"The expected directions of change {relation} those of the BFI-Adapt paper."
        if any(study.events[name].effects for name in priors):
            yield "The concordance uses effect sizes that were supplied with the study or priors."
        if courses := [name for name in self.courses if name in study.curves]:
            known = self.sources.of_curves(study, courses)
            origins = [self._cited(source) for source in dict.fromkeys(known.values())]
            if len(known) < len(courses):
                origins.append("the study's own reference file")
            yield f"The courses are compared with people's curves from {all_of(origins)}."
        unit = "personas" if self.rules.resample == "persona" else "persona types"
        protocol = f", and the protocol's fingerprint is {self.origin.protocol}"
        yield (
            f"Scores are from bfi-adapt {version('bfi-adapt')}, whose intervals use"
            f" {N_RESAMPLES:,} bootstrap resamples of {unit}. The scoring signature is"
            f" {self.rules.signature}{protocol if self.origin.protocol else ''}."
        )


def _parts_unlike_the_default(procedure: Procedure) -> list[str]:
    """The kinds of text or setting in which a procedure's study differs from the default one."""
    default = replace(procedure, study=default_study())
    ours = procedure.shared_parts() | procedure.specific_parts()
    theirs = default.shared_parts() | default.specific_parts()
    kinds = (part.kind for part in ours | theirs if ours.get(part) != theirs.get(part))
    return [_PART_NOUNS.get(kind, kind) for kind in dict.fromkeys(kinds)]


def _descriptions(study: Study) -> set[str]:
    return {persona.description for persona in study.personas.values()}


def _share(n: int, total: int, noun: str) -> str:
    """Text such as "11 events", or "4 of the study's 11 events"."""
    return f"{n:,} of the study's {counted(total, noun)}" if n < total else counted(n, noun)


def _names(ids: Iterable[str]) -> str:
    """Names in running text, with spaces for underscores. A long list ends with a count."""
    names = [name.replace("_", " ") for name in ids]
    return some_of(names, _MOST_NAMES) if len(names) > _MOST_NAMES else all_of(names)


def _settings(options: Mapping[str, Any]) -> str:
    shown = without_secrets(options).items()
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in shown)
