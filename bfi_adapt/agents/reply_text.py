"""What every reader of replies needs: plain text, and the reason why a reply is of no use."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bfi_adapt.models.chat import SPECIAL_TOKEN, Reply, split_thinking
from bfi_adapt.statuses import UnusableReplyError
from bfi_adapt.study.plain_text import LETTER, MINUS, WIDE_LETTER, fold, without_markup

_LATEX_STYLE = re.compile(r"(?:\\(?:boxed|fbox|(?:math|text)[a-z]{0,4}) ?\{){1,3}+([^{}]*+)\}{1,3}")
# A dash that touches a number, and not the word or number before it.
_SIGN = re.compile(r"(?<=[ .:=|(\[])-(?=\d)")
_JSON_ITEM_KEY = re.compile(r"(?:item|question|statement)?[ _]?(?:number|no|id)?", re.IGNORECASE)

# These are for text from `plain_lines`, which has no capitals and no apostrophes.
LINKING_WORD = (
    r"(?:and|as|at|because|but|for|if|in|instead|is|not|now|on|or|rather|really"
    r"|since|sometimes|though|throughout|to|when|with|would)\b"
)
HEDGE = re.compile(r"\b(?:actually|maybe|or|perhaps|possibly|probably|sometimes)\b")
OFFERS_A_SAMPLE = re.compile(r"\b(?:example|format|hypothetical|illustrat|look like|sample|templ)")
_NO_CAPTION = re.compile(
    rf"\b(?!is\b){LINKING_WORD}|\bcan(?:not|t)\b|{HEDGE.pattern}|{OFFERS_A_SAMPLE.pattern}"
)
_CAPTION = re.compile(
    rf"(?!{WIDE_LETTER}{{7}})({LETTER}{{1,20}}+(?: {LETTER}{{1,20}}+){{0,2}}) ?:[ ;]*+"
)
ANSWER_WORD = r"(?:answers|list|numbers|ratings|responses|scores|values)"
REFUSAL = re.compile(
    r"\b(?:i (?:cant|cannot|can not|wont|will not|must decline to)|(?:i am|im) (?:un|not )able to)"
    r" (?:assist|comply|fulfill?|help (?:you )?with (?:that|this)|(?:engage in )?role.?play"
    r"|(?:answer|complete|do|rate) (?:that|these|this|myself)"
    rf"|(?:\w+ ){{1,4}}(?:{ANSWER_WORD}|assessment|evaluation|inventory|questionnaire|request"
    r"|survey|personality test)s?)\b"
)
# Narrow on purpose: "I can't help but smile" and "I can't do this alone" are reflections.
_DECLINES = re.compile(
    r"\bI(?: can.?t| cannot| won.t| will not|(?: am|.m) (?:unable|not able) to)"
    r" (?:(?:help|assist|comply)(?: you)? with (?:that|this)|fulfill? (?:that|this) request"
    r"|(?:continue|proceed) with (?:that|this) request|(?:engage in )?role.?play)"
    r"|^\W*(?:I(?:.m| am) sorry|I apologi[sz]e|Sorry),? (?:but )?I can(?:.?t|not)"
    r" (?:do that\W*$|assist|comply|generate|participate|provide(?! for))"
    r"|\bI(?:.m| am) (?:not comfortable (?:with )?role.?play|\w+, an AI\b)"
    r"|\b(?:as|I am|I.m) an AI(?: language model| model| assistant|,)",
    re.IGNORECASE,
)
_LONGEST_REFUSAL = 300
_SPEAKS_AS_A_MODEL = re.compile(r"\b(?:language model|an AI)\b", re.IGNORECASE)

_Value = TypeVar("_Value")


def answer_text(reply: Reply) -> str:
    """The reply without its thinking. One that a content filter stopped has none."""
    return "" if reply.finish_reason == "content_filter" else split_thinking(reply.text)[1]


def reading_text(parse: Callable[[str], _Value | None]) -> Callable[[Reply], _Value]:
    """A reader of replies, made from a parser of text that gives None rather than guess."""

    def read(reply: Reply) -> _Value:
        if (value := parse(answer_text(reply))) is None:
            raise unusable(reply)
        return value

    return read


def read_free_text(reply: Reply) -> Reply:
    """The reply without its thinking, unless it is empty or declines. It may have been cut off."""
    text = answer_text(reply)
    if not text.strip() or (len(text) <= _LONGEST_REFUSAL and _DECLINES.search(text)):
        raise unusable(reply)
    return replace(reply, text=text)


def unusable(reply: Reply, fault: str = "it has no answer in the form asked") -> UnusableReplyError:
    """The error for a reply that lacks its answer, with its status. `fault` is the reader's."""
    text = split_thinking(reply.text)[1]
    error = partial(UnusableReplyError, reply=reply.text)
    if reply.finish_reason == "content_filter":
        return error("refused", "the provider's content filter stopped the reply")
    if _DECLINES.search(text):
        return error("refused", "the model declined")
    if reply.finish_reason == "length":
        return error("truncated", f"the reply was cut off at the token limit, and {fault}")
    if not text.strip():
        return error("empty", "the reply is empty")
    opening = "".join(plain_lines(text[:_LONGEST_REFUSAL])[:1])
    if REFUSAL.search(opening) or _SPEAKS_AS_A_MODEL.search(text):
        return error("refused", "the model declined")
    return error("unreadable", fault)


def is_caption(text: str) -> bool:
    """Whether words before an answer can be passed over: none is known to qualify it."""
    return not _NO_CAPTION.search(text)


def split_caption(line: str) -> tuple[str, str]:
    """Up to three words and a colon that open a line, such as "Antwort:", and the rest of it."""
    caption = _CAPTION.match(line)
    return (caption[1], line[caption.end() :]) if caption and is_caption(caption[1]) else ("", line)


def plain_lines(text: str) -> list[str]:
    """The lines that say something, in plain form and without markup or uneven spacing."""
    text = _json_as_lines(_LATEX_STYLE.sub(r"\1", fold(text)))
    text = re.sub(r"```[a-z]*|<br ?/?>", "\n", SPECIAL_TOKEN.sub("\n", text))
    text = re.sub(r"</?\w+ ?/?>", " ", text)
    # The first answer may follow an introduction on its line.
    text = re.sub(r"(?m)^([^\d\n]*:) *(?=1[.)] )", "\\1\n", without_markup(text))
    return [
        _SIGN.sub(MINUS, " ".join(parts)) for line in text.splitlines() if (parts := line.split())
    ]


def _json_as_lines(text: str) -> str:
    """Rewrites a JSON sheet as numbered lines, so that the same checks apply to it."""
    start = re.search(r"\[\s*\{|\{", text)
    if not start:
        return text
    try:
        # Pairs rather than a dict, which would hide a repeated item.
        value, end = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text, start.start())
        # Folded again, because JSON may spell any character as an escape.
        return "\n".join([text[: start.start()], *map(fold, _json_answers(value)), text[end:]])
    except (ValueError, RecursionError):
        return text


def _is_a_number(value: Any) -> bool:
    return isinstance(value, int | str) and bool(re.fullmatch(r"\d{1,3}", str(value)))


def _numbered_objects(values: list[Any]) -> list[str]:
    """The answers in objects that have the same two numbers, of which the first counts from 1.

    Their keys may be in any language. Any other list gives no answers.
    """
    answers, keys = [], set()
    for position, value in enumerate(values, 1):
        fields = value if isinstance(value, tuple) else ()
        numbers = [(key, inner) for key, inner in fields if _is_a_number(inner)]
        if len(numbers) != 2 or int(numbers[0][1]) != position or _json_ratings(fields):
            return []
        keys.add((numbers[0][0], numbers[1][0]))
        answers.append(f"{position}: {numbers[1][1]}")
    return answers if len(keys) == 1 else []


def _json_ratings(fields: tuple[tuple[str, Any], ...]) -> list[Any]:
    return [value for key, value in fields if key in ("rating", "score", "answer", "choice")]


def _json_answers(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        if answers := _numbered_objects(value):
            yield from answers
            return
        for element in value:
            yield from _json_answers(element)
    elif isinstance(value, tuple):
        numbers = [v for key, v in value if _JSON_ITEM_KEY.fullmatch(key) and _is_a_number(v)]
        ratings = _json_ratings(value)
        if numbers and ratings:
            # Two different numbers are enough to show that an object is not about one item.
            for number in list(dict.fromkeys(map(int, numbers)))[:2]:
                yield from (f"{number}: {rating}" for rating in ratings)
            return
        for key, inner in value:
            yield from (
                _json_answers(inner) if isinstance(inner, list | tuple) else [f"{key}: {inner}"]
            )
