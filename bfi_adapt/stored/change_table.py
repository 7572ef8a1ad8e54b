"""The table of `export --changes`: each trait's score before and after, with the reflection."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bfi_adapt.benchmark.protocol import CONDITIONS
from bfi_adapt.errors import warn
from bfi_adapt.inputs.tables import is_missing
from bfi_adapt.ratings.grid import (
    FACTORS,
    check_spelling,
    factor_levels,
    item_sums,
    keyed_ratings,
    trait_items,
)
from bfi_adapt.ratings.sheet import Sheet, SheetKey, has_steps
from bfi_adapt.stored.loading import StoredRun
from bfi_adapt.study.persona_table import PersonaTable

Cell = str | float | None

_KEY_COLUMNS = ("event", "condition", "repeat", "step")
_OWN_COLUMNS = (
    "persona", *FACTORS, *_KEY_COLUMNS, "trait", "before", "after", "change", "reflection"
)  # fmt: skip
# A code such as 007 is not a number, and neither is an id with more digits than a float keeps.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


class ChangeTable(NamedTuple):
    columns: list[str]
    rows: list[tuple[Cell, ...]]


def change_table(run: StoredRun) -> ChangeTable:
    """One row for each persona, event, condition, repeat, course step and trait.

    `before` is the trait's mean keyed rating in the baseline of the same repeat. A sheet that is
    missing, or whose baseline is, has no rows, and a warning counts those. Everyday choices are
    left out, because they are not on the inventory's scale.
    """
    sheets = [sheet for sheet in run.sheets if not sheet.form]
    check_spelling(sheets, run.study)
    inventory = run.study.inventory
    items = trait_items(inventory)
    sizes = items.sum(axis=1).tolist()
    valid = [sheet for sheet in sheets if sheet.ratings]
    totals = item_sums(keyed_ratings(valid, inventory), items).tolist()
    sums_of = {sheet.key: sums for sheet, sums in zip(valid, totals, strict=True)}

    later = [sheet.key for sheet in sheets if sheet.key.condition != "baseline"]
    paired = [key for key in later if key in sums_of and _baseline_of(key) in sums_of]
    if len(paired) < len(later):
        warn(
            f"The changes leave out {len(later) - len(paired):,} of {len(later):,} sheets, because"
            " the sheet or its baseline is missing."
        )

    key_columns = _KEY_COLUMNS if has_steps(sheets) else _KEY_COLUMNS[:-1]
    factors_of = _factors_by_persona(sheets)
    persona_columns = _persona_columns(run)
    reflections = {reflection.key: reflection.text for reflection in run.reflections()}
    rows = []
    for key in paired:
        cells = key.cells()
        first = (key.persona, *factors_of[key.persona], *map(cells.get, key_columns))
        facts = (column.get(key.persona) for column in persona_columns.values())
        last = (_reflection_before(key, reflections), *facts)
        traits = zip(inventory.traits, sizes, sums_of[_baseline_of(key)], sums_of[key], strict=True)
        for trait, size, before, after in traits:
            # Subtract the sums, so that equal changes are equal floats.
            rows.append(
                (*first, trait, before / size, after / size, (after - before) / size, *last)
            )
    own = [name for name in _OWN_COLUMNS if name in key_columns or name not in _KEY_COLUMNS]
    return ChangeTable([*own, *_distinct_names(persona_columns)], rows)


def _baseline_of(key: SheetKey) -> SheetKey:
    return SheetKey(key.persona, "", "baseline", key.repeat)


def _reflection_before(key: SheetKey, reflections: Mapping[SheetKey, str]) -> str:
    """The sheet's own reflection, or else that of the conversation which it continues, or ""."""
    earlier = CONDITIONS[key.condition].continues
    if earlier and key not in reflections:
        key = key._replace(condition=earlier)
    return reflections.get(key, "")


def _factors_by_persona(sheets: Sequence[Sheet]) -> dict[str, tuple[str, ...]]:
    """Each persona's gender, region and type, which a survey may give in only one of its rows."""
    personas = sorted({sheet.key.persona for sheet in sheets})
    levels = (factor_levels(sheets, personas, factor) for factor in FACTORS)
    return dict(zip(personas, zip(*levels, strict=True), strict=True))


def _persona_columns(run: StoredRun) -> dict[str, dict[str, Cell]]:
    """The other columns of the personas file. Each maps a persona's id to its cell."""
    table = run.study.factors
    if not isinstance(table, PersonaTable):
        if not (run.manifest or run.taken_from):
            return {}  # imported ratings may use the paper's ids with other descriptions
        return {"description": {p.id: p.description for p in run.study.personas.values()}}
    columns = dict(zip(table.columns, zip(*table.rows, strict=True), strict=True))
    return {
        name: dict(zip(columns["persona"], _as_numbers_or_text(cells), strict=True))
        for name, cells in columns.items()
        if name not in ("persona", *FACTORS)
    }


def _as_numbers_or_text(cells: Sequence[str]) -> Sequence[Cell]:
    """The cells as numbers if all that have a value are numbers, such as ages. Otherwise text."""
    values = [cell for cell in cells if not is_missing(cell)]
    if not values or not all(map(_PLAIN_NUMBER.fullmatch, values)):
        return cells
    number = float if any("." in cell for cell in values) else int
    return [None if is_missing(cell) else number(cell) for cell in cells]


def _distinct_names(persona_columns: Collection[str]) -> list[str]:
    """The columns' names, with `persona_` before any that the table itself uses."""
    taken = {*_OWN_COLUMNS, *persona_columns}
    names = []
    for name in persona_columns:
        if name in _OWN_COLUMNS:
            while name in taken:
                name = f"persona_{name}"
        names.append(name)
    return names
