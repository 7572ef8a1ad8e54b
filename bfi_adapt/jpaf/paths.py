"""Where steady use of one function should take a type.

The paper does not define this. The rule follows its worked examples, and gives its figures.
"""

from bfi_adapt.jpaf.changes import Change
from bfi_adapt.jpaf.functions import PAIRS, auxiliaries, type_of


def first_event(type_name: str, function: str) -> str:
    dominant, auxiliary = PAIRS[type_name]
    return "none" if function == dominant else Change(function, dominant, auxiliary).event


def valid_end_types(type_name: str, function: str) -> list[str]:
    """The function must end as the dominant, supported by one of the old pair if either fits."""
    allowed = auxiliaries(function)
    kept = [name for name in allowed if name in PAIRS[type_name]]
    return sorted(type_of(function, auxiliary) for auxiliary in kept or allowed)
