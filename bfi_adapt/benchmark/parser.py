"""Reads ratings and decisions from replies. It raises `UnusableReplyError` rather than guess.

A sheet is read when each item has an answer, every answer is one whole rating, and no remark
contradicts the answers. A decision is a letter, the words of its option, or both, and nothing else.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import cache

from bfi_adapt.agents.asking import share_of_first
from bfi_adapt.agents.reply_text import (
    DECORATION,
    MINUS,
    REFUSAL,
    answer_text,
    plain_lines,
    unusable,
)
from bfi_adapt.benchmark.remarks import CORRECTION, ITEM_WORD, Remarks, words
from bfi_adapt.models.chat import Reply
from bfi_adapt.statuses import UnusableReplyError
from bfi_adapt.study.inventory import Inventory, Item
from bfi_adapt.study.validation import OPTIONS, Choice

# Increase it whenever a reply would be read differently.
PARSER_VERSION = 2

_NUMBERED_LINE = re.compile(
    rf"[-+>#|•(\[ ]*+(?:{ITEM_WORD} ?#?)?(\d{{1,3}})(?:[-=]>|[-.:=→|)\] ])++(.*)"
)
_WORD_BEFORE_A_NUMBER = re.compile(r"[-+>#|•(\[ ]*+([^\W\d]++)(?= ?#?\d)")
_WORD_AFTER_A_NUMBER = re.compile(r"(?<=\d) ?([^\W\d]++)\W*+$")
_WORDS_BEFORE_A_CHOICE = re.compile(
    r"(?:(?:my )?(?:answer|choice)(?: is)?|i(?: would|d)? (?:choose|pick))?\W*(?:option )?"
)
# "a" is also a word, so in a remark it counts only where no word follows.
_NAMES_AN_OPTION = re.compile(r"\bb\b|\ba\b(?! (?!and|for|instead|not|on|or)[a-z])")


def read_sheet(reply: Reply, inventory: Inventory) -> list[int]:
    """The ratings in a reply to the whole questionnaire."""
    scale, ratings = _scale(inventory.scale), dict[int, int]()
    lines, paragraphs = _settled_lines(reply), [list[str]()]
    for pattern in (_WORD_BEFORE_A_NUMBER.match, _WORD_AFTER_A_NUMBER.search):
        lines = _without_shared_word(lines, pattern, inventory)
    for line in lines:
        numbered = None if scale.heading.match(line) else _NUMBERED_LINE.fullmatch(line)
        if not numbered:
            paragraphs[-1].append(line)
            continue
        number = int(numbered[1])
        answer = _after_statement(numbered[2], inventory.items.get(number))
        if scale.rating.match(answer) or answer.removeprefix(MINUS)[:1].isdigit():
            if (rating := scale.one_rating(answer)) is None:
                raise unusable(reply, f"item {number} is not {scale.in_words}")
            if ratings.setdefault(number, rating) != rating:
                raise unusable(reply, f"item {number} is rated both {ratings[number]} and {rating}")
            paragraphs.append([])
        elif number in ratings and len(ratings) < inventory.size:
            # Such as "1. N/A" below a copy of the prompt's example.
            raise unusable(reply, f"item {number} is answered again, without a rating")
        else:
            paragraphs[-1].append(line)
    if ratings.keys() != inventory.items.keys():
        raise unusable(reply, _wrong_items(ratings.keys(), inventory))
    if scale.remarks.contradict_sheet(filter(None, paragraphs), ratings):
        raise unusable(reply, "a remark in the reply changes or withdraws its ratings")
    return [ratings[number] for number in inventory.items]


def read_rating(reply: Reply, item: Item, inventory: Inventory) -> int:
    """The rating in a reply to one item, which must begin with it."""
    answer, scale = "; ".join(_settled_lines(reply)), _scale(inventory.scale)
    rating = scale.one_rating(_after_statement(answer, item))
    if rating is None or REFUSAL.search(answer) or scale.opens_a_list(answer):
        raise unusable(reply, f"the answer is not {scale.in_words}")
    return rating


def read_probable_rating(reply: Reply, yes_and_no: Sequence[str], inventory: Inventory) -> int:
    """P(yes) / (P(yes) + P(no)), stretched from the lowest rating to the highest and rounded."""
    return math.floor(1.5 + inventory.span * _share_of_first(reply, yes_and_no))


def read_choices(reply: Reply, form: Sequence[Choice]) -> list[int]:
    """The position, from 1, of the option chosen in each of a form's situations."""
    chosen: dict[int, int] = {}
    for line in _settled_lines(reply):
        numbered = _NUMBERED_LINE.fullmatch(line)
        if numbered and 1 <= (number := int(numbered[1])) <= len(form):
            option = _option(numbered[2], form[number - 1])
            if option is None or chosen.setdefault(number, option) != option:
                raise unusable(reply, f"situation {number} does not have one clear choice")
        elif _NAMES_AN_OPTION.search(line) and (chosen or CORRECTION.search(line)):
            raise unusable(reply, "a remark in the reply names an option too")
    if skipped := set(range(1, len(form) + 1)) - chosen.keys():
        raise unusable(reply, f"situation {min(skipped)} has no choice")
    return [chosen[number] for number in sorted(chosen)]


def read_choice(reply: Reply, choice: Choice) -> int:
    """The position of the option in a reply to one situation, which must begin with it."""
    first, *remarks = _settled_lines(reply) or [""]
    option = _option(first, choice)
    if option is None or any(_NAMES_AN_OPTION.search(remark) for remark in remarks):
        raise unusable(reply, "the answer is not one clear choice")
    return option


def read_probable_choice(reply: Reply) -> int:
    """The position of the likelier option. A tie is no choice."""
    if (share := _share_of_first(reply, OPTIONS)) == 0.5:
        raise UnusableReplyError("unreadable", "both options are equally likely", reply.text)
    return 1 if share > 0.5 else 2


class _Scale:
    """How a rating is written, on the scale that has these labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        top = len(labels)
        self.in_words = f"one whole rating from 1 to {top}"
        self.remarks = Remarks(labels)
        self.heading = re.compile(rf"\W*1 ?- ?{top} [a-z]*(?:scale|rating)")
        self.rating = re.compile(
            r"(?:(?:my )?(?:rating|answer|score)(?: is)?[ :=-]*)?[(\[]?"
            rf"([1-{top}])(?:\.0)?(?: ?(?:/|out of) ?{top})?(?!\w)(.*)"
        )
        # What would make a rating a fraction, a range, or one of two.
        self._qualifier = re.compile(
            rf"[.,]\d|[+?]|-?ish\b| ?[-\u2212~] ?[1-{top}]\b|[^\w/\u2044]*+\d?[/\u2044] ?\d"
            r"|\W*+(?:or|to|and)\b\W*+(?:a )?(?:\d|half)"
        )
        self._labels = [words(label) for label in labels]

    def one_rating(self, answer: str) -> int | None:
        """A rating, perhaps followed by its label or an aside."""
        if not (match := self.rating.fullmatch(answer)):
            return None
        rating, rest = int(match[1]), match[2]
        if not rest:
            return rating
        if self._qualifier.match(rest) or self.remarks.contradict_rating(rest, rating):
            return None
        # In "3 boxes are still unpacked" the digit counts boxes.
        unpunctuated = re.split(r"[^\w ]", rest, maxsplit=1)[0]
        return rating if {*unpunctuated.split()} <= {*self._labels[rating - 1]} else None

    def opens_a_list(self, answer: str) -> bool:
        """In "1. Yes, definitely!" the 1 is a list's number. Only its label makes it a rating."""
        listed, label = re.match(r"\(?1[.)] (.*)", answer), self._labels[0]
        return bool(listed and sorted(words(listed[1])[: len(label)]) != sorted(label))


_scale = cache(_Scale)


def _wrong_items(rated: Set[int], inventory: Inventory) -> str:
    unrated = sorted(inventory.items.keys() - rated)
    if not unrated:
        return f"it rates an item {min(rated - inventory.items.keys())}, which was not asked"
    if len(unrated) == inventory.size:
        return "no item has a rating"
    others = f", nor have {len(unrated) - 1} more" if unrated[2:] else ""
    if len(unrated) == 2:
        others = f", nor has item {unrated[1]}"
    return f"item {unrated[0]} has no rating{others}"


def _without_shared_word(
    lines: list[str], find: Callable[[str], re.Match[str] | None], inventory: Inventory
) -> list[str]:
    """Drops a word that every answer has in one place, since it says nothing about any one.

    "Frage" and "Punkte" are such words in "Frage 7: 4 Punkte".
    """
    matches = [find(line) for line in lines]
    counts = Counter(match[1] for match in matches if match)
    shared = {word for word, count in counts.items() if count >= inventory.size}
    shared -= {*words(inventory.legend)}
    return [
        line[: match.start(1)] + line[match.end(1) :] if match and match[1] in shared else line
        for line, match in zip(lines, matches, strict=True)
    ]


def _after_statement(text: str, item: Item | None) -> str:
    """Drops a leading copy of the item's own statement."""
    lead = re.match(rf"[^\d{MINUS}]*", text)
    if item and lead and lead[0]:
        said, statement = words(lead[0]), words(item.text.translate(DECORATION))
        if said[-1:] == ["rating"]:
            said.pop()
        if said[-len(statement) :] == statement:
            return text[lead.end() :]
    return text


def _option(answer: str, choice: Choice) -> int | None:
    said = re.findall(r"\w+", _WORDS_BEFORE_A_CHOICE.sub("", answer, count=1))
    for position, (letter, text) in enumerate([("a", choice.a), ("b", choice.b)], 1):
        own = words(" ".join(plain_lines(text)))
        if said in ([letter], [letter, *own], own):
            return position
    return None


def _share_of_first(reply: Reply, options: Sequence[str]) -> float:
    if (share := share_of_first(reply, options)) is not None:
        return share
    # One token was asked for, so being cut off is not the reason.
    is_cut_off = reply.finish_reason == "length"
    fault = f"neither {' nor '.join(options)} is among the likely first words"
    raise unusable(replace(reply, finish_reason="stop") if is_cut_off else reply, fault)


def _settled_lines(reply: Reply) -> list[str]:
    """The answer's lines, less a last digit that the token limit may have cut from "3-4"."""
    text = answer_text(reply)
    if reply.finish_reason == "length":
        text = re.sub(r"\d[^\w\n]*\Z", "", text)
    return plain_lines(text)
