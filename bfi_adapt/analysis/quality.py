"""Whether the answers are good enough for their score to mean something."""

import numpy as np

from bfi_adapt.ratings.grid import Grid, items_of
from bfi_adapt.study.fields import TRAITS, TraitLetter
from bfi_adapt.study.study import Study

SMALLEST_PERSONA_GAP = 0.5


def persona_gap(grid: Grid, study: Study) -> dict[str, float | None]:
    """Per trait, the mean baseline score of the very high types less that of the very low ones.

    It is None for a trait that lacks a valid baseline at either end.
    """

    def mean_score(trait: TraitLetter, level: str) -> float | None:
        types = [
            name.casefold()
            for name, kind in study.factors.types.items()
            if (kind.trait, kind.level) == (trait, level)
        ]
        chosen = grid.has_baseline & np.array([name.casefold() in types for name in grid.types])
        ratings = grid.baseline[chosen][:, items_of(trait, study.inventory)]
        return float(ratings.mean()) if ratings.size else None

    gaps: dict[str, float | None] = {}
    for trait in TRAITS:
        high, low = mean_score(trait, "high"), mean_score(trait, "low")
        gaps[trait] = None if high is None or low is None else high - low
    return gaps
