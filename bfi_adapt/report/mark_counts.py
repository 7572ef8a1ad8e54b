"""The counts that a pair's marks rest on, and the sentences that name their thresholds.

The paper has two thresholds. A tick or a cross counts every persona whose trait changed at all.
A match rate, its star and "drift" count only moves, which are changes beyond the study's threshold.
"""

from bfi_adapt.analysis.diagnostics import NET_SHARE_OF_A_MATCH, direction_of
from bfi_adapt.analysis.inference import ALPHA
from bfi_adapt.report.names import Pair, marks
from bfi_adapt.report.numbers import counted, probability

_LEAD = f"{NET_SHARE_OF_A_MATCH:.0%}"
_MOST_DECIMALS = 7


def rose_and_fell(pair: Pair) -> str:
    """The numbers behind a tick or a cross, such as "62:11". A pair without a prior has none."""
    return "{}:{}".format(*_n_rose_and_fell(pair)) if pair["prior"] else ""


def percent_rose_and_fell(pair: Pair) -> str:
    """The percentages of personas whose trait rose and fell, such as "62/11"."""
    decimals = _decimals(pair) if pair["prior"] else 0
    return f"{100 * pair['share_up']:.{decimals}f}/{100 * pair['share_down']:.{decimals}f}"


def percent_moved(pair: Pair) -> str:
    """The percentage behind "drift" or "stable"."""
    return f"{100 * pair['share_moved']:.{_decimals(pair)}f}"


def map_note(threshold: float) -> str:
    """What the counts and marks of a run's map of mean changes mean."""
    return (
        "Under a mean, 6:2 says that the trait rose in 6 personas and fell in 2, by any amount."
        " ✓ Those"
        f" that went people's way lead by over {_LEAD} of all the personas. ✗ They do not. * Of"
        f" those that changed by more than {threshold:g}, more went people's way than by chance"
        f" (q < {ALPHA}); score --pairs gives that count as Match."
    )


def match_note(threshold: float) -> str:
    """How the table of pairs counts, and why the map may seem to disagree."""
    return (
        f"Match counts only the personas that changed by more than {threshold:g}: those that went"
        " people's way, out of all of them. Its p tests that against chance, and q corrects p for"
        " the number of tests. The map's ✓ and ✗ rest on the counts in the map, which include"
        " smaller changes."
    )


def counts_in_words(pair: Pair, threshold: float) -> str:
    """A pair's count under each threshold, with the marks that follow from it."""
    beyond = f"{pair['n_moved']:,} changed by more than {threshold:g}"
    if not pair["prior"]:
        return f"{beyond}."
    n_with, n_against = _n_rose_and_fell(pair)[:: pair["prior"]]
    text = (
        f"{marks({'direction': pair['direction']})} Counting changes of any size, {n_with:,} went"
        f" people's way and {n_against:,} against it; a tick needs a lead of over {_LEAD} of the"
        f" {counted(pair['n'], 'persona')}. {beyond}"
    )
    if not pair["n_moved"]:
        return f"{text}."
    q_value = probability(pair["q_value"], relation=True)
    return f"{text}, and {pair['n_match']:,} of those went people's way (q {q_value})."


def _n_rose_and_fell(pair: Pair) -> tuple[int, int]:
    return round(pair["share_up"] * pair["n"]), round(pair["share_down"] * pair["n"])


def _decimals(pair: Pair) -> int:
    """The fewest decimals with which a pair's percentages still lead to its direction.

    As whole numbers, 33.4 and 23.2 would seem to lead by only 10, and yet have a tick.
    """
    prior = {1: "up", -1: "down"}.get(pair["prior"])
    shares = pair["share_up"], pair["share_down"], pair["share_moved"]
    for decimals in range(_MOST_DECIMALS):
        shown = [round(100 * share, decimals) / 100 for share in shares]
        if direction_of(prior, *shown) == pair["direction"]:
            return decimals
    return _MOST_DECIMALS
