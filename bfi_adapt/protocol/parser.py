"""Reads ratings from text. It returns None rather than guess.

A sheet is read when each item has an answer, every answer is one whole rating, and nothing
else in the text contradicts the answers or the scale.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from bfi_adapt.protocol.wording import ITEM_WORD, aside_casts_doubt, remark_casts_doubt, words
from bfi_adapt.study.inventory import Inventory, Item

# Raised whenever a reply would be read differently.
PARSER_VERSION = 1

NUMBERED_LINE = re.compile(
    rf"[-+>#|•(\[ ]*+(?:{ITEM_WORD} ?#?)?(\d{{1,3}})"
    r"(?:[-=]>|[-.:=→|)\] ])++(?<![.:)] -)(.*)"  # the dash in "7. -1" is a sign
)
_SCALE_HEADING = re.compile(r"\W*1 ?- ?5 [a-z]*(?:scale|rating)")
_RATING = re.compile(
    r"(?:(?:my )?(?:rating|answer|score)(?: is)?[ :=-]*)?[(\[]?"
    r"([1-5])(?:\.0)?(?: ?(?:/|out of) ?5)?(?!\w)(.*)"
)
# What would make a rating a fraction, a range, or one of two.
_QUALIFIER = re.compile(
    r"[.,]\d|[+?]|\W*(?:or|to|and)\b\W*(?:a )?(?:\d|half)| ?[-/\u2044~] ?[1-5]\b| ?/ ?\d|-?ish\b"
)
_JSON_ITEM_KEY = re.compile(r"(?:item|question|statement)?[ _]?(?:number|no|id)?", re.IGNORECASE)
_DECORATION = str.maketrans(
    dict.fromkeys("\\*_`\"'\u2018\u2019\u201c\u201d\u200b\ufeff", "")
    | dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u3001\u3002", ".")
)


def parse_sheet(text: str, inventory: Inventory) -> list[int] | None:
    """The 44 ratings of a reply to the whole questionnaire."""
    ratings: dict[int, int] = {}
    remarks = []
    for line in plain_lines(text):
        numbered = None if _SCALE_HEADING.match(line) else NUMBERED_LINE.fullmatch(line)
        if not numbered:
            remarks.append(line)
            continue
        number = int(numbered[1])
        answer = _after_statement(numbered[2], inventory.items.get(number))
        if _RATING.match(answer) or answer[:1].isdigit():
            rating = _one_rating(answer, inventory.scale)
            if rating is None or ratings.setdefault(number, rating) != rating:
                return None
        elif number in ratings and len(ratings) < len(inventory.items):
            return None  # such as "1. N/A" below a copy of the prompt's example
        else:
            remarks.append(line)
    if ratings.keys() != inventory.items.keys():
        return None
    if any(remark_casts_doubt(remark, ratings, inventory.scale) for remark in remarks):
        return None
    return [ratings[number] for number in inventory.items]


def parse_rating(text: str, item: Item, scale: Sequence[str]) -> int | None:
    """The rating in a reply to one item, which must begin with it."""
    answer = "; ".join(plain_lines(text))
    return _one_rating(_after_statement(answer, item), scale)


def plain_lines(text: str) -> list[str]:
    """The lines that say something, without case, markup or uneven spacing."""
    text = _json_as_lines(unicodedata.normalize("NFKC", text))
    text = re.sub(r"</?\w+ ?/?>", " ", re.sub(r"```[a-z]*|<br ?/?>", "\n", text.casefold()))
    # The first answer may follow an introduction on its line.
    text = re.sub(r"(?m)^([^\d\n]*:) *(?=1[.)] )", "\\1\n", text.translate(_DECORATION))
    return [" ".join(parts) for line in text.splitlines() if (parts := line.split())]


def _after_statement(text: str, item: Item | None) -> str:
    """Drops a leading copy of the item's own statement."""
    lead = re.match(r"\D*", text)
    if item and lead and lead[0]:
        said, statement = words(lead[0]), words(item.text.translate(_DECORATION))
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
    if _QUALIFIER.match(rest) or aside_casts_doubt(rest, rating, scale):
        return None
    # In "3 boxes are still unpacked" the digit counts boxes.
    unpunctuated = re.split(r"[^\w ]", rest, maxsplit=1)[0]
    return rating if {*words(unpunctuated)} <= {*words(scale[rating - 1])} else None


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
        numbers = [v for key, v in value if _JSON_ITEM_KEY.fullmatch(key) and str(v).isdigit()]
        ratings = [v for key, v in value if key.lower() in ("rating", "score", "answer", "choice")]
        if numbers and ratings:
            yield from (f"{number}: {rating}" for number in numbers for rating in ratings)
            return
        for key, inner in value:
            yield from (
                _json_answers(inner) if isinstance(inner, list | tuple) else [f"{key}: {inner}"]
            )
