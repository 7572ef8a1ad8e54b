"""Do personas differ in how they change, as people do?"""

from typing import Any

import pandas as pd

from bfi_adapt.analysis.missing_values import number, share
from bfi_adapt.ratings.grid import Grid, trait_items
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study

# The paper's band looks like the spread of trait levels, so a measured spread of change is shown
# beside it.
HUMAN_SD: dict[str, dict[str, Any]] = {
    "paper": {"low": 0.5, "high": 0.8, "source": "Wang et al. (2026), section 4.5"},
    "studentlife": {
        "low": 0.25,
        "high": 0.41,
        "source": "StudentLife (Wang et al. 2014): SD of change in 31 people over ten weeks",
    },
}


def individual_shape(pairs: pd.DataFrame, grid: Grid, study: Study) -> dict[str, Any]:
    """The spread of change over all pairs, and of the baseline between personas.

    SDs are population SDs, and None for one persona.
    """
    items = trait_items(study.inventory)
    levels = grid.baseline[grid.has_baseline] @ items.T / items.sum(axis=1)
    return {
        "sd_median": number(pairs.sd.dropna().median()),
        "iqr_median": number(pairs.iqr.dropna().median()),
        "baseline_sd": {
            trait: float(sd) if len(levels) > 1 else None
            for trait, sd in zip(TRAITS, levels.std(axis=0), strict=True)
        },
        "human_sd": {
            name: band | {"share_below": share(pairs.sd < band["low"], pairs.sd)}
            for name, band in HUMAN_SD.items()
        },
    }
