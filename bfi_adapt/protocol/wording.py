"""Recognises words around a rating that put it in doubt. Text is in lower case here."""

import re
from collections.abc import Iterator, Mapping, Sequence

ITEM_WORD = r"(?:item|question|statement|number|q|#)"

_NUMBER_WORDS = ("one", "two", "three", "four", "five")
# A digit that stands as a rating, unlike those in "3 cousins", "2 pm" and "since I was 5".
_LOOSE_RATING = re.compile(
    r"(?<![\w.:/])(?<!\bat )(?<!\bwas )(?<!\bage )(?<!\bsince )(?<!\buntil )(?<!\bafter )"
    r"([1-5])(?![\w%/]|[.,:]\d)"
    r"(?![ -](?!(?:and|as|at|because|but|for|if|in|instead|is|not|now|on|or|rather|really|since"
    r"|sometimes|though|when|with|would)\b)[a-z])"
)
_ANY_RATING = re.compile(r"\b(?:[1-5]|two|three|four|five|(?<=\ba )one|(?<=\bor )one)\b")
CORRECTION = re.compile(
    r"\b(?:actually|correct(?:ion|ed)|edit|instead|make (?:that|it)|meant|mistyped|oops|revis\w+"
    r"|scratch that|second thoughts?|should (?:be|have|read)|typo|updated?|wait)\b"
)
_HEDGE = re.compile(r"\b(?:maybe|or|perhaps|possibly|probably|sometimes)\b")

_ITEM_LIST = re.compile(
    rf"(?:(?<!\w){ITEM_WORD}s? ?#?|\b(?:gave|change|make|rated) |^\W*+(?![1-5] ?=))"
    r"(\d{1,2}\b(?:(?:, ?| and |, and )\d{1,2}\b|(?<=s \d)-\d{1,2}\b|(?<=s \d\d)-\d\d\b)*)"
)
_INLINE_ANSWER = re.compile(
    r"\b(\d{1,2})(?:[.:)] | ?(?:→|->|=) ?| (?:is|becomes) (?:an? )?)([1-5])\b"
)

_OUR_SCALE = re.compile(r"\b1 ?(?:-|to|through) ?5\b|\bone to five\b|(?:out of |/)5\b")
_OTHER_TOP = r"(?:[4679]|10|100|four|six|seven|ten)\b"
_OTHER_SCALE = re.compile(
    rf"(?<!times )out of {_OTHER_TOP}"
    rf"|(?:\b(?:[01]|zero|one) ?(?:-|to|through) ?|between (?:[01]|one) and ){_OTHER_TOP}"
    r"(?! (?:times|hours|days|weeks|months|years)\b)"
    r"|\b0 ?(?:-|to|through) ?5\b|\b(?:[4679]|1[01]|four|six|seven|ten)[ -]point\b"
    r"|\b(?:revers|invert|flipp)\w+[ -](?:the )?(?:scale|scored|coded)"
    r"|\b(?:1 (?:as|is|being|=) (?:the )?(?:high|most)|5 (?:as|is|being|=) (?:the )?(?:low|least))"
)
_LEGEND_ENTRY = re.compile(r"(?<!\d)([1-5])(?: ?[=:(]| means| is| being| for) ?([a-z ]+)")
_FILLERS = frozenset(["i", "it", "much", "quite", "somewhat", "that", "this", "very", "with"])


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", text.casefold())


def aside_casts_doubt(aside: str, rating: int, scale: Sequence[str]) -> bool:
    """Whether what follows a rating offers another rating, another label or another scale."""
    if _OTHER_SCALE.search(aside):
        return True
    aside = _OUR_SCALE.sub("", aside)
    hesitates = CORRECTION.search(aside) or _HEDGE.search(aside)
    offered = (_ANY_RATING if hesitates else _LOOSE_RATING).findall(aside)
    return any(_value(each) != rating for each in offered) or any(
        _mislabels(phrase, rating, scale) for phrase in re.split(r"[^\w ]", aside)
    )


def remark_casts_doubt(remark: str, ratings: Mapping[int, int], scale: Sequence[str]) -> bool:
    """Whether a line that is no answer declares another scale, or takes an answer back."""
    if any(_mislabels(label, int(digit), scale) for digit, label in _LEGEND_ENTRY.findall(remark)):
        return True
    if _OTHER_SCALE.search(re.sub(rf"\b{ITEM_WORD}s \d+ ?(?:-|to|through) ?\d+", "", remark)):
        return True
    remark = _OUR_SCALE.sub("", remark)
    if CORRECTION.search(remark) and _ANY_RATING.search(remark):
        return True
    return any(rating not in given for given, rating in _claims(remark, ratings) if given)


def _claims(remark: str, ratings: Mapping[int, int]) -> Iterator[tuple[set[int], int]]:
    """Each rating that a remark ascribes to items, after the ratings that those items have."""

    def given(numbers: str) -> set[int]:
        return {ratings[n] for n in map(int, re.findall(r"\d+", numbers)) if n in ratings}

    for number, rating in _INLINE_ANSWER.findall(remark):
        yield given(number), int(rating)
    opening, *rest = _ITEM_LIST.split(remark)
    for numbers, following in zip(rest[::2], rest[1::2], strict=True):
        for rating in _LOOSE_RATING.findall(f"{opening};{following}"):
            yield given(numbers), int(rating)
        opening = ""


def _value(rating: str) -> int:
    return _NUMBER_WORDS.index(rating) + 1 if rating in _NUMBER_WORDS else int(rating)


def _mislabels(phrase: str, rating: int, scale: Sequence[str]) -> bool:
    """Whether `phrase` is a label of the scale, however loosely put, but not that of `rating`."""
    labels = [words(label) for label in scale]
    vocabulary = set().union(*labels)
    said = {w for w in words(phrase) if w in vocabulary or not (w in _FILLERS or w.endswith("ly"))}
    if {"neither", "nor"} <= said <= {"neither", "nor", *vocabulary}:
        return rating != 3
    is_label = any(said <= set(label) and label[0] in said for label in labels if label)
    return is_label and not said <= set(labels[rating - 1])
