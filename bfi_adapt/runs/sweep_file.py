"""Reads a sweep file into the settings of its runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bfi_adapt.errors import InputError
from bfi_adapt.runs.backends import check_model_name
from bfi_adapt.runs.settings import RunOptions, RunSettings
from bfi_adapt.study.fields import Section, Text, UserPath, matching
from bfi_adapt.study.study import load_study
from bfi_adapt.study.yaml_file import read_yaml

_FolderName = Annotated[Text, matching(r"\w[\w.-]*", "a folder name of letters, digits, _ . and -")]


class _Entry(RunOptions):
    name: _FolderName | None = None


class _SweepFile(Section):
    out: UserPath | None = None
    max_cost: float | None = Field(None, ge=0)
    defaults: RunOptions = RunOptions()
    models: list[_Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Sweep:
    """`runs` are by the name of their folder, and `max_cost` caps their total."""

    out: Path
    runs: dict[str, RunSettings]
    max_cost: float | None


def read_sweep(path: Path, *, out: Path | None, max_cost: float | None, **flags: Any) -> Sweep:
    """`flags` come from the command line, and override the file."""
    RunSettings.of(model="any", max_cost=max_cost, **flags)  # reported as flags, not as the file's
    file = read_yaml(path, _SweepFile)
    out = out or (path.parent / file.out if file.out else Path("results"))
    runs: dict[str, RunSettings] = {}
    for number, entry in enumerate(file.models, 1):
        options = _given(file.defaults) | _given(entry) | {k: v for k, v in flags.items() if v}
        options["params"] = file.defaults.params | entry.params
        if "agent" not in entry.model_fields_set or entry.agent == file.defaults.agent:
            options["agent_options"] = file.defaults.agent_options | entry.agent_options
        else:
            options["agent_options"] = entry.agent_options
        if options.get("study"):
            options["study"] = path.parent / options["study"]
        try:
            if "model" not in options:
                raise InputError("expected the key model")
            settings = RunSettings.of(**options, relative_to=path.parent)
            check_model_name(settings)
            study = load_study(settings.study)
            settings.events_to_ask(study)
            settings.conditions_to_ask(study)
            name = entry.name or settings.folder_name(study)
            if name.casefold() in map(str.casefold, runs):
                raise InputError(f"the folder {name} is taken; give this entry a name of its own")
        except InputError as error:
            raise InputError(f"{path}: models, entry {number}: {error}") from None
        runs[name] = settings.model_copy(update={"out": out / name})
    return Sweep(out, runs, file.max_cost if max_cost is None else max_cost)


def _given(options: RunOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in options.model_fields_set - {"name"}}
