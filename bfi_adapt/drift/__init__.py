"""Bounded drift, after Mark Proctor, "The Drift That Stays in Bounds" (2026).

The names below are public. The modules that hold them are internal.
"""

from bfi_adapt.drift.cases import Case
from bfi_adapt.drift.engine import BoundedDrift, Tick
from bfi_adapt.drift.events import Behaviour, Goals, Relationship, Role
from bfi_adapt.drift.probe import Probe
from bfi_adapt.drift.profile import jungian_profile
from bfi_adapt.drift.vocabulary import BIG_FIVE, DISC, JUNGIAN, Vocabulary

__all__ = [
    "BIG_FIVE",
    "DISC",
    "JUNGIAN",
    "Behaviour",
    "BoundedDrift",
    "Case",
    "Goals",
    "Probe",
    "Relationship",
    "Role",
    "Tick",
    "Vocabulary",
    "jungian_profile",
]
