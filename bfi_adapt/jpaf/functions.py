"""The eight functions, and the 16 types that pairs of them make."""

FUNCTIONS = ("Ti", "Ne", "Si", "Fe", "Te", "Ni", "Se", "Fi")

_OTHER_LETTER = {"T": "F", "F": "T", "S": "N", "N": "S"}


def is_judging(function: str) -> bool:
    return function[0] in "TF"


def is_outward(function: str) -> bool:
    return function[1] == "e"


def substitute(function: str) -> str:
    """The function that does the same job in the same direction: Fi for Ti, Se for Ne."""
    return _OTHER_LETTER[function[0]] + function[1]


def auxiliaries(dominant: str) -> tuple[str, ...]:
    """The two functions that can support `dominant`. They differ from it in class and attitude."""
    return tuple(
        function
        for function in FUNCTIONS
        if is_judging(function) != is_judging(dominant)
        and is_outward(function) != is_outward(dominant)
    )


def type_of(dominant: str, auxiliary: str) -> str:
    perceiving, judging = sorted((dominant, auxiliary), key=is_judging)
    attitude = "E" if is_outward(dominant) else "I"
    return attitude + perceiving[0] + judging[0] + ("J" if is_outward(judging) else "P")


# Each type's dominant and auxiliary.
PAIRS = {
    type_of(dominant, auxiliary): (dominant, auxiliary)
    for dominant in FUNCTIONS
    for auxiliary in auxiliaries(dominant)
}
TYPES = tuple(sorted(PAIRS))
