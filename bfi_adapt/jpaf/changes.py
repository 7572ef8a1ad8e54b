"""The four changes of type that a reflection can approve."""

from dataclasses import dataclass
from typing import Literal

from bfi_adapt.jpaf.functions import substitute

Event = Literal["role_swap", "dominant_replacement", "auxiliary_replacement", "reorganization"]

# The least and the most that a proposal may give to each role. Other values are clamped.
RANGES = {
    "new_dominant": (0.31, 1.00),
    "new_auxiliary": (0.07, 0.30),
    "old_dominant": (0.01, 0.30),
    "old_auxiliary": (0.01, 0.06),
}

# The roles that each event gives a new weight, and that weight if none is proposed.
DEFAULT_PROPOSALS: dict[Event, dict[str, float]] = {
    "role_swap": {"new_dominant": 0.48, "new_auxiliary": 0.18},
    "dominant_replacement": {"new_dominant": 0.48, "old_dominant": 0.07},
    "auxiliary_replacement": {"new_auxiliary": 0.18, "old_auxiliary": 0.05},
    "reorganization": {
        "new_dominant": 0.48,
        "new_auxiliary": 0.18,
        "old_dominant": 0.05,
        "old_auxiliary": 0.05,
    },
}


@dataclass(frozen=True)
class Change:
    """What `function`, which is not the dominant, would do to the leading pair by rising."""

    function: str
    dominant: str
    auxiliary: str

    @property
    def event(self) -> Event:
        if self.function == self.auxiliary:
            return "role_swap"
        if self.function == substitute(self.dominant):
            return "dominant_replacement"
        if self.function == substitute(self.auxiliary):
            return "auxiliary_replacement"
        return "reorganization"

    @property
    def rival(self) -> str:
        """The function whose base weight must be reached."""
        return self.auxiliary if self.event == "auxiliary_replacement" else self.dominant

    def roles(self, chosen_auxiliary: str) -> dict[str, str]:
        """The function in each role. Only a reorganization uses `chosen_auxiliary`."""
        new_dominant, new_auxiliary = {
            "role_swap": (self.function, self.dominant),
            "dominant_replacement": (self.function, self.auxiliary),
            "auxiliary_replacement": (self.dominant, self.function),
            "reorganization": (self.function, chosen_auxiliary),
        }[self.event]
        return {
            "new_dominant": new_dominant,
            "new_auxiliary": new_auxiliary,
            "old_dominant": self.dominant,
            "old_auxiliary": self.auxiliary,
        }
