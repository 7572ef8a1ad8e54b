"""The statistics of each event-trait pair."""

from typing import Any

import numpy as np
import pandas as pd

from bfi_adapt.analysis import agreement
from bfi_adapt.analysis.matches import directions, match_statistics
from bfi_adapt.ratings.grid import Grid, Ints, items_of
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study


def pair_statistics(grid: Grid, study: Study) -> tuple[pd.DataFrame, Ints]:
    """One row and one count table per pair. An event without units has neither."""
    rows, tables = [], []
    for column, event in enumerate(grid.events):
        units = grid.is_unit[:, column]
        for trait in TRAITS if units.any() else ():
            items = items_of(trait, study.inventory)
            before, after = grid.baseline[units][:, items], grid.after[units, column][:, items]
            prior = study.events[event].prior(trait)
            tables.append(agreement.count_table(before, after))
            rows.append(
                {"event": event, "trait": trait, "prior": prior, "n": len(before)}
                | _of_items(tables[-1], prior)
                | _of_personas(after - before, prior, study.threshold)
            )
    pairs = pd.DataFrame(rows).astype({"score": float, "n_match": "Int64"})
    tested = pairs[(pairs.prior != 0) & (pairs.n_moved > 0)]
    return pairs.join(match_statistics(tested.n_match, tested.n_moved)), np.array(tables)


def _of_items(table: Ints, prior: int) -> dict[str, Any]:
    up, down = agreement.rises_and_falls(table)
    return {
        "kappa": float(agreement.kappa(table)),
        "dcr": float(agreement.dcr(table)),
        "n_up": int(up),
        "n_down": int(down),
        "score": float(agreement.pair_score(table, prior)) if prior else None,
    }


def _of_personas(item_changes: Ints, prior: int, threshold: float) -> dict[str, Any]:
    moves = directions(item_changes.sum(axis=1), item_changes.shape[1], threshold)
    return {
        "mean_change": item_changes.sum() / item_changes.size,
        "n_moved": np.count_nonzero(moves),
        "share_moved": np.count_nonzero(moves) / len(moves),
        "n_match": np.count_nonzero(moves == prior) if prior else None,
    }
