"""`Run`: a run folder, a ratings file or a table of ratings, opened for reading."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bfi_adapt.benchmark.checksums import Edits
from bfi_adapt.benchmark.frame_origin import (
    FrameOrigin,
    record_origin,
    recorded_origin,
    refuse_lost_origin,
)
from bfi_adapt.benchmark.options import RunManifest
from bfi_adapt.benchmark.protocol import CONDITIONS, condition_named, occasions_of
from bfi_adapt.benchmark.stored_run import Reflection, RunFolder, ratings_layout
from bfi_adapt.benchmark.transcript import Turn, logged_turns, missing_sheets, stored_turns
from bfi_adapt.errors import InputError, one_of, warn
from bfi_adapt.ratings import files
from bfi_adapt.ratings.full_results import read_full_results
from bfi_adapt.ratings.known_personas import refuse_unknown_personas
from bfi_adapt.ratings.sheet import (
    COURSE,
    MissingSheet,
    Sheet,
    SheetKey,
    columns_of,
    has_steps,
    item_columns,
    tidy_columns,
    tidy_rows,
)
from bfi_adapt.study.fields import at_home
from bfi_adapt.study.study import Study, default_study

if TYPE_CHECKING:
    import pandas as pd

AnyRun: TypeAlias = "Run | str | PathLike[str] | pd.DataFrame"

# The path of a run that came as a table.
_IN_MEMORY = Path("DataFrame")


@dataclass(frozen=True)
class Run:
    """A run folder, a ratings file or a table of ratings, with the sheets that it had when loaded.

    `model` is the `--model` name, or None for ratings that do not say.
    """

    path: Path
    model: str | None
    _sheets: list[Sheet] = field(repr=False)
    _study: Study = field(repr=False)
    _manifest: RunManifest | None = field(repr=False)
    # For a DataFrame that was taken from a run: that run's manifest, which gives it its labels.
    _taken_from: RunManifest | None = field(default=None, repr=False)
    _edits: Edits = field(default_factory=Edits, repr=False)
    # Other files are read later, when a notebook may have changed its directory.
    _loaded_from: Path = field(default_factory=Path.cwd, repr=False, compare=False)

    @cached_property
    def ratings(self) -> "pd.DataFrame":
        """One row per sheet, with the columns of `ratings.csv`. It remembers the run's study."""
        import pandas as pd

        inventory, with_step = self._study.inventory, has_steps(self._sheets)
        rows = [
            sheet.row(inventory, with_step=with_step) for sheet in self._sheets if not sheet.form
        ]
        table = pd.DataFrame(rows, columns=columns_of(inventory, with_step=with_step))
        table = _with_whole_numbers(table, [*item_columns(inventory), "attempts", "step"])
        manifest = self._manifest or self._taken_from
        record_origin(table, FrameOrigin.of(self.model, self._study, manifest, self._sheets))
        return table

    @cached_property
    def tidy(self) -> "pd.DataFrame":
        """One row per rating, raw and keyed, as `bfi-adapt export` writes them."""
        import pandas as pd

        with_step = has_steps(self._sheets)
        rows = tidy_rows(self._sheets, self._study.inventory, with_step=with_step)
        table = pd.DataFrame(rows, columns=tidy_columns(with_step=with_step))
        return _with_whole_numbers(table, ["step"])

    @cached_property
    def reflections(self) -> "pd.DataFrame":
        """One row per reflection, with its `text` and whether it was `truncated`."""
        import pandas as pd

        table = pd.DataFrame(map(dict, self._reflections()), columns=list(Reflection.model_fields))
        if not has_steps(self._sheets):
            return table.drop(columns="step")
        return _with_whole_numbers(table, ["step"])

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What `provenance.json` records of the calls. It is empty for bare ratings."""
        return self._folder.read_provenance().model_dump(mode="json") if self._manifest else {}

    def conversation(
        self, persona: str, event: str | None = None, condition: str | None = None
    ) -> list[dict[str, str]]:
        """The messages of one conversation, with every attempt, each as a `role` and `content`.

        By default it is the persona's baseline or, with an `event`, its `main` conversation. With
        the condition "course", `event` is the course, and all its steps are given.
        """
        return [turn.message for turn in self._turns(self._keys_of(persona, event, condition))]

    @property
    def _folder(self) -> RunFolder:
        return _folder_of(self._loaded_from / self.path)

    @property
    def _name(self) -> str:
        """The name of its folder or file."""
        return (self._folder.path if self._manifest else self.path).resolve().name

    def _reflections(self) -> list[Reflection]:
        return list(self._folder.read_reflections()) if self._manifest else []

    def _missing_sheets(self) -> list[MissingSheet]:
        procedure = self._manifest.procedure if self._manifest else None
        return list(missing_sheets(self._sheets, self._folder, procedure))

    def _keys_of(self, persona: str, event: str | None, condition: str | None) -> list[SheetKey]:
        """The sheet that a user means, or those of a course, by names in any letter case."""
        if self._manifest is None:
            raise InputError(f"{self.path} holds only ratings; conversations are in a run's folder")
        study, usual = self._study, "main" if event else "baseline"
        persona = one_of(persona, study.personas, "persona")
        name = one_of(condition_named(condition or usual), CONDITIONS, "condition")
        if not event and not CONDITIONS[name].before_events:
            raise InputError(f"the condition {name} needs an event")
        if event and name == COURSE:
            course = one_of(event, study.courses, "course")
            return [SheetKey(persona, each, name) for each in occasions_of(course, study)]
        if event and not CONDITIONS[name].after_events:
            raise InputError(f"the condition {name} has no event, so give none")
        return [SheetKey(persona, one_of(event, study.events, "event") if event else "", name)]

    def _turns(self, keys: list[SheetKey]) -> list[Turn]:
        if turns := logged_turns(self._folder, keys):
            return turns
        stored = [sheet.key for sheet in self._sheets if sheet.key in keys]
        if not self._manifest or not stored:
            raise InputError(f"{self.path} has no conversation of {keys[0]}")
        warn(
            f"{self._folder.calls} has no log of this conversation, so this is only what the folder"
            " holds: the study's prompts and any reflection, without the questionnaire's turns."
        )
        return stored_turns(self._folder, stored[-1], self._study)


def load_run(source: AnyRun, study: Study | None = None) -> Run:
    """Opens a run. Bare ratings are read as answers to `study`, by default the paper's."""
    if isinstance(source, Run):
        return source
    if not isinstance(source, str | PathLike):
        return _run_of_frame(source, study)
    if not (path := at_home(Path(source))).exists():
        raise InputError(f"{path}: no such run folder or ratings file")
    folder = _folder_of(path)
    # A run's own ratings.csv keeps its study and its labels.
    if path.is_dir() or (path == folder.ratings and folder.keeps(path)):
        manifest = folder.read_manifest(RunManifest)
        by_key, edits = folder.read_checked_sheets(manifest.study)
        sheets = _in_order(by_key)
        refuse_unknown_personas(sheets, manifest.study, path)
        return Run(path, manifest.model.name, sheets, manifest.study, manifest, _edits=edits)
    return _run_of_file(path, study or default_study())


def _run_of_file(path: Path, study: Study) -> Run:
    if path.suffix.lower() == ".json":
        model, by_key = read_full_results(path, study.inventory)
    else:
        layout = ratings_layout(study.inventory, may_spell_out=True)
        model, by_key = None, files.import_ratings(path, layout)
    sheets = _in_order(by_key)
    _refuse_miskeyed(sheets, study, path)
    return Run(path, model, sheets, study, None)


def _run_of_frame(frame: "pd.DataFrame", given_study: Study | None) -> Run:
    """Reads a DataFrame by the rules of a file. One from `Run.ratings` keeps its run's study."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a Run, a path or a DataFrame; found {type(frame).__name__}")
    origin = recorded_origin(frame)
    study = given_study or (origin.study if origin else default_study())
    layout = ratings_layout(study.inventory, may_spell_out=True)
    sheets = _in_order(files.import_frame(frame, _IN_MEMORY, layout))
    if origin and origin.has_all(sheets):
        study = origin.study  # as for the run itself, whose items keep their places
    else:
        if not origin and not given_study:
            refuse_lost_origin(sheets)
        _refuse_miskeyed(sheets, study, _IN_MEMORY)
    if origin is None:
        return Run(_IN_MEMORY, None, sheets, study, None)
    return Run(_IN_MEMORY, origin.model, sheets, study, None, origin.manifest)


def _refuse_miskeyed(sheets: list[Sheet], study: Study, source: Path) -> None:
    from bfi_adapt.ratings.miskeyed import refuse_miskeyed  # running a model does without numpy

    refuse_miskeyed(sheets, study, source)


def _in_order(sheets: dict[SheetKey, Sheet]) -> list[Sheet]:
    return [sheets[key] for key in sorted(sheets)]


def _with_whole_numbers(table: "pd.DataFrame", columns: list[str]) -> "pd.DataFrame":
    """Keeps those of the columns that the table has as whole numbers, although some are empty."""
    return table.astype({name: "Int64" for name in columns if name in table})


def _folder_of(path: Path) -> RunFolder:
    return RunFolder(path if path.is_dir() else path.parent)
