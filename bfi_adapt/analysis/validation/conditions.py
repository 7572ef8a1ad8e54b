"""Each condition's changes from the persona's one baseline, as integer sums."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.grid import Grid, Ints, Mask, event_column, keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study
from bfi_adapt.study.validation import OPTIONS


@dataclass(frozen=True)
class Measured:
    """Personas are the grid's. The retest has one column in place of the events."""

    sums: Ints  # persona, event, trait; zero where not valid
    valid: Mask  # persona, event


def measure(sheets: Sequence[Sheet], grid: Grid, study: Study) -> dict[str, Measured]:
    """By condition, for those that were run. Decisions are changes of the decision score."""
    rows = {persona: row for row, persona in enumerate(grid.personas)}
    items = trait_items(study.inventory).astype(np.int64)
    by_condition: dict[str, list[Sheet]] = {}
    for sheet in sheets:
        if sheet.key.repeat == 1 and sheet.key.persona in rows:
            by_condition.setdefault(sheet.key.condition, []).append(sheet)

    def arrange(condition: str, with_event: bool) -> Measured:
        sums = np.zeros((len(rows), len(grid.events) if with_event else 1, len(TRAITS)), np.int64)
        valid = np.zeros(sums.shape[:2], dtype=bool)
        chosen = [
            s for s in by_condition[condition] if s.ratings and bool(s.key.event) == with_event
        ]
        columns = {name: event_column(name, study) for name in {s.key.event for s in chosen} - {""}}
        cells = [rows[s.key.persona] for s in chosen], [columns.get(s.key.event, 0) for s in chosen]
        if chosen and condition == "decisions":
            sums[cells] = [decision_scores(sheet, study) for sheet in chosen]
        elif chosen:
            sums[cells] = keyed(np.array([s.ratings for s in chosen]), study.inventory) @ items.T
        valid[cells] = True
        return Measured(sums, valid)

    baseline = arrange("baseline", with_event=False)
    measured: dict[str, Measured] = {}
    for condition in ("retest", "event_only", "main", "paraphrase", "delayed", "decisions"):
        if condition in by_condition:
            before = arrange(condition, with_event=False) if condition == "decisions" else baseline
            after = arrange(condition, with_event=condition != "retest")
            valid = after.valid & before.valid
            measured[condition] = Measured((after.sums - before.sums) * valid[:, :, None], valid)
    return measured


def decision_scores(sheet: Sheet, study: Study) -> list[int]:
    """Per trait, how many of its two choices were on the high side."""
    if study.validation is None:
        raise InputError(f"the study {study.name} has no validation file to score decisions by")
    choices = zip(study.validation.decisions.choices(sheet.form), sheet.ratings or (), strict=True)
    high = [choice.trait for choice, position in choices if OPTIONS[position - 1] == choice.high]
    return [high.count(trait) for trait in TRAITS]
