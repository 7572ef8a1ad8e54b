"""Reads ratings from text. It returns None rather than guess.

A sheet is read when each item has an answer, every answer is one whole rating, and nothing
else in the text contradicts the answers or the scale.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bfi_adapt.study.inventory import N_ITEMS, Inventory, Item

_ITEM_WORD = r"(?:item|question|statement|number|q|#)"
_NUMBERED_LINE = re.compile(
    rf"[-+>#|•(\[ ]*+(?:{_ITEM_WORD} ?#?)?(\d{{1,3}})"
    r"(?:[-=]>|[-.:=→|)\] ])++(?<![.:)] -)(.*)"  # the dash in "7. -1" is a sign
)
_RATING = re.compile(
    r"(?:(?:my )?(?:rating|answer|score)(?: is)?[ :=-]*)?[(\[]?"
    r"([1-5])(?:\.0)?(?: ?(?:/|out of) ?5)?(?!\w)(.*)"
)
# What would make a rating a fraction, a range, or one of two.
_QUALIFIER = re.compile(
    r"[.,]\d|[+?]|\W*(?:or|to|and)\b\W*(?:a )?(?:\d|half)| ?[-/\u2044~] ?[1-5]\b| ?/ ?\d|-?ish\b"
)
# A digit that stands as a rating, unlike those in "3 cousins" and "2 pm".
_LOOSE_RATING = re.compile(
    r"(?<![\w.:/])([1-5])(?![\w%]|[.,:]\d)"
    r"(?![ -](?!(?:and|as|at|because|but|for|if|in|instead|is|now|on|or|rather|really|since"
    r"|sometimes|though|when|with|would)\b)[a-z])"
)
_ITEM_LIST = re.compile(
    rf"(?:(?<!\w){_ITEM_WORD}s?|\b(?:gave|change|make))"
    r" ?#?(\d{1,2}\b(?:(?:, ?| and |, and | ?- ?)\d{1,2}\b(?! (?:is|was)\b))?"
    r"(?:(?:, ?| and |, and )\d{1,2}\b)*)"
)
_OUR_SCALE = re.compile(r"\b1 ?(?:-|to) ?5\b|(?:out of |/)5\b")
_OTHER_SCALE = re.compile(
    r"(?:out of |\d/|\b[01] ?(?:-|to) ?)(?:[4679]|10|100|four|six|seven|ten)\b|\b0 ?(?:-|to) ?5\b"
    r"|\b(?:[4679]|1[01]|four|six|seven|ten)[ -]point\b|\b(?:revers|invert|flipp)\w+ (?:the )?scale"
)
_LEGEND_ENTRY = re.compile(r"(?<!\d)([1-5])(?: ?[=:(]| means| is| being| for) ?([a-z ]+)")
_DECORATION = str.maketrans(
    dict.fromkeys("*_`\"'\u2018\u2019\u201c\u201d\u200b\ufeff", "")
    | dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u3001\u3002", ".")
)


def parse_sheet(text: str, inventory: Inventory) -> list[int] | None:
    """The 44 ratings of a reply to the whole questionnaire."""
    ratings: dict[int, int] = {}
    remarks = []
    for line in _lines(_json_as_lines(unicodedata.normalize("NFKC", text))):
        numbered = _NUMBERED_LINE.fullmatch(line)
        number = int(numbered[1]) if numbered else 0
        answer = _after_statement(numbered[2], inventory.items.get(number)) if numbered else ""
        if not _RATING.match(answer) and not answer[:1].isdigit():
            remarks.append(line)
            continue
        rating = _one_rating(answer, inventory.scale)
        if rating is None or ratings.setdefault(number, rating) != rating:
            return None
    if ratings.keys() != inventory.items.keys():
        return None
    if any(_contradicts(remark, ratings, inventory.scale) for remark in remarks):
        return None
    return [ratings[number] for number in inventory.items]


def parse_rating(text: str, item: Item, scale: Sequence[str]) -> int | None:
    """The rating in a reply to one item, which must begin with it."""
    answer = "; ".join(_lines(unicodedata.normalize("NFKC", text)))
    return _one_rating(_after_statement(answer, item), scale)


def _lines(text: str) -> list[str]:
    """The lines that say something, without case, markup or uneven spacing."""
    text = re.sub(r"```\w*|</?\w+ ?/?>", "\n", text).translate(_DECORATION).casefold()
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", text.translate(_DECORATION).casefold())


def _after_statement(text: str, item: Item | None) -> str:
    """Drops a leading copy of the item's own statement."""
    lead = re.match(r"\D*", text)
    if item and lead and lead[0]:
        said, statement = _words(lead[0]), _words(item.text)
        if said[-1:] == ["rating"]:
            said.pop()
        if said[-len(statement) :] == statement:
            return text[lead.end() :]
    return text


def _one_rating(answer: str, scale: Sequence[str]) -> int | None:
    """A rating, perhaps followed by its label or an aside."""
    match = _RATING.fullmatch(answer)
    if not match:
        return None
    rating, rest = int(match[1]), match[2]
    if not rest:
        return rating
    if _QUALIFIER.match(rest) or _OTHER_SCALE.search(rest):
        return None
    if any(int(digit) != rating for digit in _LOOSE_RATING.findall(_OUR_SCALE.sub("", rest))):
        return None
    phrases = re.split(r"[^\w ]", rest)
    if any(_mislabels(phrase, rating, scale) for phrase in phrases):
        return None
    # In "3 boxes are still unpacked" the digit counts boxes.
    return rating if {*_words(phrases[0])} <= {*_words(scale[rating - 1])} else None


def _mislabels(phrase: str, rating: int, scale: Sequence[str]) -> bool:
    """Whether `phrase` is a label of the scale, in any word order, but not that of `rating`."""
    labels = [_words(label) for label in scale]
    words = set(_words(phrase)) - {"i"}
    is_label = any(words <= set(label) and label[0] in words for label in labels if label)
    return is_label and not words <= set(labels[rating - 1])


def _contradicts(remark: str, ratings: Mapping[int, int], scale: Sequence[str]) -> bool:
    """Whether a line that is no answer declares another scale, or rates an item differently."""
    if any(_mislabels(label, int(digit), scale) for digit, label in _LEGEND_ENTRY.findall(remark)):
        return True
    named = re.findall(r"\d+", " ".join(_ITEM_LIST.findall(remark)))
    rest = _ITEM_LIST.sub(" ", remark)
    if _OTHER_SCALE.search(rest):
        return True
    rest = _OUR_SCALE.sub("", rest)
    if (numbered := _NUMBERED_LINE.fullmatch(rest)) and not _LEGEND_ENTRY.match(rest):
        named.append(numbered[1])
        rest = numbered[2]
    given = {ratings[int(number)] for number in named if 1 <= int(number) <= N_ITEMS}
    return bool(given) and any(int(digit) not in given for digit in _LOOSE_RATING.findall(rest))


def _json_as_lines(text: str) -> str:
    """Rewrites a JSON sheet as numbered lines, so that the same checks apply to it."""
    start = re.search(r"\[\s*\{|\{", text)
    if not start:
        return text
    try:
        # Pairs rather than a dict, which would hide a repeated item.
        value, end = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text, start.start())
        return "\n".join([text[: start.start()], *_json_answers(value), text[end:]])
    except (ValueError, RecursionError):
        return text


def _json_answers(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from _json_answers(element)
    elif isinstance(value, tuple):
        numbers = [v for key, v in value if key.lower() in ("item", "number", "id", "question")]
        ratings = [v for key, v in value if key.lower() in ("rating", "score", "answer")]
        if numbers and ratings:
            yield from (f"{number}: {rating}" for number in numbers for rating in ratings)
            return
        for key, inner in value:
            yield from (
                _json_answers(inner) if isinstance(inner, list | tuple) else [f"{key}: {inner}"]
            )
