"""How much of the study's grid a run has answered."""

from dataclasses import dataclass

from bfi_adapt.ratings.grid import Grid
from bfi_adapt.study.study import Study

# With a bar for each event too, leaving out a hard one earns nothing.
FULL_PERCENT_OF_GRID = 95
FULL_PERCENT_OF_EACH_EVENT = 90


@dataclass(frozen=True)
class Coverage:
    """`label` is "pilot" or "partial" for a run that is not full."""

    n_units: int
    grid_units: int
    lacks_personas: bool
    label: str | None

    @classmethod
    def of(cls, grid: Grid, study: Study) -> "Coverage":
        asked, planned = set(grid.personas), set(study.personas)
        # Ratings of other respondents altogether are measured against their own number.
        n_personas = len(asked | planned if asked & planned else asked)
        per_event = grid.is_unit.sum(axis=0)
        is_full = (
            100 * per_event.sum() >= FULL_PERCENT_OF_GRID * n_personas * len(grid.events)
            and 100 * per_event.min() >= FULL_PERCENT_OF_EACH_EVENT * n_personas
        )
        is_pilot = asked == set(study.factors.pilot_ids()) != planned
        return cls(
            n_units=int(per_event.sum()),
            grid_units=n_personas * len(grid.events),
            lacks_personas=len(asked) < n_personas,
            label="pilot" if is_pilot else None if is_full else "partial",
        )
