"""The `show` command: how far runs have got, one conversation, or the sheets that are missing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bfi_adapt.benchmark.options import RunManifest, sheets_asked_for
from bfi_adapt.benchmark.protocol import condition_named
from bfi_adapt.benchmark.run import Run, load_run
from bfi_adapt.benchmark.stored_run import RunFolder
from bfi_adapt.benchmark.transcript import Turn
from bfi_adapt.cli.exits import FAILED, leave
from bfi_adapt.cli.output import emit
from bfi_adapt.cli.run import NOT_COUNTED
from bfi_adapt.errors import InputError, one_of
from bfi_adapt.files import quoted_for_a_shell
from bfi_adapt.jpaf_experiments.records import FOLDERS
from bfi_adapt.ratings.known_personas import refuse_unknown_personas
from bfi_adapt.ratings.sheet import MissingSheet, SheetKey, occasion
from bfi_adapt.report.document import Block, Document, Note, Table, as_json
from bfi_adapt.report.numbers import NO_VALUE, cost, counted, decimal
from bfi_adapt.runs.call_log import log_files
from bfi_adapt.runs.experiment import is_valid
from bfi_adapt.study.fields import TRAITS

_COUNTS = ("done", "missing", "open", "calls")


@dataclass(frozen=True)
class _Status:
    """How far one run has got. The attributes are the keys of the JSON."""

    run: str
    done: int
    missing: int
    open: int | None
    calls: int | None
    cost_usd: float | None
    last_activity: str | None


def show(
    path: Path,
    form: str,
    *,
    persona: str | None,
    event: str | None,
    condition: str | None,
    missing: bool,
) -> None:
    if missing:
        run = load_run(path)
        sheets = _missing_of(run, persona, event, condition and condition_named(condition))
        _emit(form, [_without_empty_step(sheet) for sheet in sheets], _missing_document(sheets))
    elif persona:
        run = load_run(path)
        turns = run._turns(keys := run._keys_of(persona, event, condition))
        _emit(form, [turn.message for turn in turns], _conversation_document(run, keys, turns))
    elif event or condition:
        raise InputError(
            "--event and --condition choose a conversation; add --persona or --missing"
        )
    else:
        _show_progress(path, form)


def _emit(form: str, content: object, document: Document) -> None:
    emit(as_json(content) if form == "json" else document)


def _show_progress(path: Path, form: str) -> None:
    if not path.is_dir():
        raise InputError(f"{path}: expected a run's folder, or a folder of runs")
    is_one_run = _has_begun(path)
    statuses, faults = [], []
    for each in [path] if is_one_run else filter(_has_begun, sorted(path.iterdir())):
        try:
            statuses.append(_status_of(each))
        except (InputError, OSError) as error:
            if is_one_run:
                raise
            faults.append(f"Left out: {error}")
    if not statuses and not faults:
        raise InputError(f"{path} is not a run's folder, and contains no runs")
    document: list[Block] = [_progress_table(statuses)]
    if is_one_run and statuses[0].missing and (path / RunFolder.FILES[0]).exists():
        document.append(Note(f"To see why: bfi-adapt show {quoted_for_a_shell(path)} --missing"))
    _emit(form, [vars(status) for status in statuses], document)
    if faults:
        leave(FAILED, "\n".join(faults))


def _has_begun(path: Path) -> bool:
    """Until its first reply, a run's folder has only a lock."""
    return RunFolder(path).holds_a_run() or RunFolder(path).calls.is_dir()


def _status_of(path: Path) -> _Status:
    folder, name = RunFolder(path), path.resolve().name
    if not folder.holds_a_run():
        return _Status(name, 0, 0, None, 0, 0, None)
    provenance, n_open, is_counted = folder.read_provenance(), None, True
    if (kind := folder.kind([RunFolder.KIND, *FOLDERS])) in FOLDERS:
        records = FOLDERS[kind](path).read_records().values()
        is_done = Counter(map(is_valid, records))
    else:
        manifest = folder.read_manifest(RunManifest)
        study, is_counted = manifest.study, not manifest.has_uncounted_cost(provenance)
        sheets = folder.read_sheets(study.inventory)
        refuse_unknown_personas(sheets.values(), study, path)
        is_done = Counter(sheet.status == "ok" for sheet in sheets.values())
        if sheets or provenance.logs:
            n_open = len(sheets_asked_for(study, provenance, sheets) - sheets.keys())
    times = [log.ended or log.started for log in provenance.logs.values()]
    for log in log_files(folder.calls).values():
        if log.name not in provenance.logs:
            times.append(datetime.fromtimestamp(log.stat().st_mtime, UTC).isoformat("T", "seconds"))
    total = provenance.total
    last = max(times, default=None)
    calls, cost_usd = (total.calls, total.cost_usd) if is_counted else (None, None)
    return _Status(name, is_done[True], is_done[False], n_open, calls, cost_usd, last)


def _progress_table(statuses: Sequence[_Status]) -> Table:
    def counts(each: _Status) -> list[str]:
        cells = [NO_VALUE if (n := getattr(each, key)) is None else f"{n:,}" for key in _COUNTS]
        if each.calls is None:
            return [*cells[:-1], NOT_COUNTED, NOT_COUNTED]
        return [*cells, cost(each.cost_usd)]

    rows = [[each.run, *counts(each), _minute(each.last_activity)] for each in statuses]
    if len(statuses) > 1:
        totals = [sum(getattr(each, key) or 0 for each in statuses) for key in _COUNTS]
        costs = [each.cost_usd for each in statuses]
        bill = cost(sum(filter(None, costs))) + ("+" if None in costs else "")
        rows.append(["Total", *(f"{n:,}" for n in totals), bill, ""])
    header = ["Run", "Done", "Missing", "Open", "Calls", "Cost", "Last call (UTC)"]
    caption = (
        "The counts are of questionnaires or, for JPAF, of answers or cases. A missing one was"
        " asked and got no usable answer; an open one is still to be asked."
    )
    return Table("", header, rows, header[1:], caption)


def _minute(time: str | None) -> str:
    return time[:16].replace("T", " ") if time else NO_VALUE


def _conversation_document(run: Run, keys: Sequence[SheetKey], turns: Sequence[Turn]) -> Document:
    blocks: list[Block] = [Note(str(keys[0]).removesuffix(", step 1"), "bold")]
    for turn in turns:
        remark = f" ({turn.remark})" if turn.remark else ""
        blocks += [Note(""), Note(f"[{turn.role}]{remark}", "bold cyan"), *_lines(turn.content)]
    return [*blocks, *_outcome(run, keys)]


def _outcome(run: Run, keys: Sequence[SheetKey]) -> Iterator[Block]:
    """The trait scores that the conversation's ratings give, below the baseline's."""
    sheets, inventory = {sheet.key: sheet for sheet in run._sheets}, run._study.inventory
    if (last := sheets.get(keys[-1])) and last.form:
        return
    rows = []
    for key in dict.fromkeys([SheetKey(keys[0].persona, "", "baseline"), *keys]):
        name, sheet = f"step {key.step}" if key.step else key.condition, sheets.get(key)
        if sheet and sheet.ratings:
            rows.append([name, *(decimal(x, 2) for x in inventory.trait_scores(sheet.ratings))])
        else:
            rows.append(
                [f"{name} ({sheet.status if sheet else 'open'})", *[NO_VALUE] * len(TRAITS)]
            )
    caption = f"Ratings: {' '.join(map(str, last.ratings))}" if last and last.ratings else ""
    yield Table("", ["Trait scores", *TRAITS], rows, TRAITS, caption)


def _without_empty_step(sheet: MissingSheet) -> dict[str, Any]:
    return {key: value for key, value in sheet._asdict().items() if key != "step" or value}


def _missing_of(
    run: Run, persona: str | None, event: str | None, condition: str | None
) -> list[MissingSheet]:
    """The missing sheets, or those of a persona, event or condition that the run has."""
    sheets = run._missing_sheets()
    for kind, typed in (("persona", persona), ("event", event), ("condition", condition)):
        if typed:
            names = sorted({sheet.key.cells()[kind] for sheet in run._sheets} - {""})
            name = one_of(typed, names, f"sheet with the {kind}")
            sheets = [sheet for sheet in sheets if getattr(sheet, kind) == name]
    return sheets


def _missing_document(sheets: Sequence[MissingSheet]) -> Document:
    if not sheets:
        return [Note("No questionnaire is missing.")]
    blocks: list[Block] = []
    for sheet in sheets:
        key = SheetKey(
            sheet.persona, occasion(sheet.event, sheet.step), sheet.condition, sheet.repeat
        )
        blocks += [Note(str(key), "bold")]
        blocks += [Note(f"{sheet.status.capitalize()}: {sheet.reason}.", "yellow")]
        blocks += [*_lines(sheet.reply or ""), Note("")]
    # A summary comes last, where a terminal leaves it in view.
    reasons = Counter(sheet.reason for sheet in sheets).most_common()
    rows = [[f"{n:,}", reason] for reason, n in reasons]
    no_logs = (
        "A reply, and the exact reason, can be shown only if it is in the run's calls/ folder."
    )
    caption = no_logs if any(sheet.reply is None for sheet in sheets) else ""
    title = counted(len(sheets), "missing questionnaire")
    return [*blocks[:-1], Table(title, ["Count", "Reason"], rows, ["Count"], caption)]


def _lines(text: str) -> list[Note]:
    return [Note(line) for line in text.splitlines()]
