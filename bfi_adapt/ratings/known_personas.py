"""Checks that a run's sheets are of its own study's personas."""

from collections.abc import Iterable
from pathlib import Path

from bfi_adapt.errors import InputError
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study


def refuse_unknown_personas(sheets: Iterable[Sheet], study: Study, place: Path) -> None:
    """Refuses the run at `place` if it has a sheet of a persona that its study lacks."""
    unknown = sorted({sheet.key.persona for sheet in sheets} - study.personas.keys())
    if not unknown:
        return
    problem = f"{place}: its study has no persona {unknown[0]!r}"
    if len(unknown) > 1:
        problem += f", nor {len(unknown) - 1:,} more of the ids in its sheets"
    originals = {_as_resaved(name): name for name in study.personas}
    for name in unknown:
        if original := originals.get(_as_resaved(name)):
            problem += f". A spreadsheet or pandas seems to have turned {original!r} into {name!r}"
            break
    raise InputError(
        f"{problem}. Restore the ids in its CSV files (pandas keeps them with dtype=str). Or delete"
        " those rows and repeat the run command, which rebuilds what the call logs hold"
    )


def _as_resaved(name: str) -> float | str:
    """What is left of an id after a program has taken it for a number or a truth value."""
    try:
        return float(name)
    except ValueError:
        return name.casefold()
