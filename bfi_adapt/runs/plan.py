"""What a run still has to do, given what its folder holds. Planning changes nothing on disk."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Completion
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.call_log import Conversation, History, read_logs
from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.manifest import Manifest, ModelIdentity
from bfi_adapt.runs.provenance import Provenance
from bfi_adapt.runs.reflections import read_reflections
from bfi_adapt.runs.settings import RunSettings
from bfi_adapt.study.study import Study

_CONFLICTS_SHOWN = 4


@dataclass(frozen=True)
class Plan:
    """`study_is_new` says that the folder lacks the manifest's study, or has another."""

    settings: RunSettings
    folder: RunFolder
    manifest: Manifest
    study_is_new: bool
    sheets: dict[SheetKey, Sheet]
    provenance: Provenance
    history: History
    pending: list[SheetKey]

    def expected_calls(self, key: SheetKey) -> int:
        """The calls that a pending conversation still needs, if none has to be asked again."""
        needed = len(self.manifest.procedure.questions) + (key.condition == "main")
        return max(0, needed - len(self.history.saved.get(key, ())))

    def restricted_to(self, personas: Collection[str]) -> "Plan":
        saved = {key: each for key, each in self.history.saved.items() if key[0] in personas}
        return replace(
            self,
            sheets={key: sheet for key, sheet in self.sheets.items() if key.persona in personas},
            history=History(saved=saved),
            pending=[key for key in self.pending if key.persona in personas],
        )


def make_plan(settings: RunSettings, study: Study) -> Plan:
    # Persona by persona, so that a run which stops early has whole units to score.
    conditions = [("", "baseline"), *((event, "main") for event in settings.events_to_ask(study))]
    wanted = [SheetKey(p, *each) for p in settings.personas_to_ask(study) for each in conditions]

    folder = RunFolder(settings.out or Path("results", settings.folder_name(study)))
    stored = folder.read_manifest() if folder.holds_a_run() else None
    manifest = Manifest(
        model=ModelIdentity(name=settings.model, params=settings.params, seed=settings.seed),
        ask=settings.ask,
        max_tokens=settings.max_tokens,
        deviations=stored.deviations if stored else (),
        study=study,
    )
    sheets = folder.read_sheets()

    pending = [
        key
        for key in wanted
        if key not in sheets or (settings.retry_missing and sheets[key].status != "ok")
    ]
    to_replay: set[Conversation] = set(pending)

    def replayable(conversation: Conversation, completion: Completion) -> bool:
        return conversation in to_replay and (settings.allow_deviation or not completion.reasoned)

    for _ in read_reflections(folder.reflections):
        pass  # damage is found now, and not after the calls are paid for
    history = read_logs(folder.calls, replayable)
    if stored:
        asked = [*sheets, *map(SheetKey._make, history.saved)]
        _refuse_conflicts(folder, stored.conflicts_with(manifest, asked))
    foreign = (n for n, log in history.summaries.items() if log.model != manifest.model.fingerprint)
    _refuse_conflicts(folder, [f"the log {name} is another model's" for name in foreign])

    return Plan(
        settings=settings,
        folder=folder,
        manifest=manifest,
        study_is_new=stored is None or stored.study.model_dump() != study.model_dump(),
        sheets=sheets,
        provenance=folder.read_provenance().including(history.summaries),
        history=history,
        pending=pending,
    )


def _refuse_conflicts(folder: RunFolder, conflicts: list[str]) -> None:
    if conflicts:
        hidden = len(conflicts) - _CONFLICTS_SHOWN
        shown = conflicts[:_CONFLICTS_SHOWN] + [f"and {hidden} more"] * (hidden > 0)
        raise InputError(f"cannot continue {folder.path}: {'; '.join(shown)}. Choose another --out")
