"""Finds a scale or a number of items that a prompt states and the inventory does not have.

A prompt may be in any language, so the evidence is where a number stands and not what its words
mean. A number that could well be something else, as in "2-3 sentences", is passed over.
"""

import re
from collections.abc import Iterator

from bfi_adapt.study.inventory import Inventory
from bfi_adapt.study.plain_text import ANY_RANGE, LETTER, WIDE_LETTER, plain, without_anchors, words
from bfi_adapt.study.prompts import Prompts

# The sizes that a prompt most often keeps from another inventory.
_COMMON_TOPS = (5, 7, 10)
_BFI_ITEMS = 44

_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_LEGEND_ENTRY = re.compile(rf"(?<![\w.])(\d{{1,2}}) ?= ?{LETTER}+")
_COUNT = re.compile(rf"(?<![\w.,-])(\d{{1,3}})[ -]({LETTER}+)")
_JOINED_TO_A_WORD = re.compile(rf"(?<![\w.,-])(\d{{1,2}})-({LETTER}{{3,}})")
_POINT_SCALE = re.compile(r"(?<![\w.,-])(\d{1,2})[ -]point (?:[a-z-]+ )?scale")
_WORD_FOLLOWS = re.compile(rf"[ -]?{LETTER}")
_END_OF_A_SENTENCE = re.compile(r"[.!?]")
_SECOND_EXAMPLE = re.compile(rf"\W+(?:{LETTER}+ )?2\b")


def stated_size_errors(prompts: Prompts, inventory: Inventory) -> Iterator[tuple[str, str]]:
    """The key of each prompt that contradicts the inventory, with a message.

    The follow-ups and the reflection's reminder are not about the inventory, and are not checked.
    """
    about_ratings = {
        "questionnaire": prompts.questionnaire,
        "statement": prompts.statement,
        "item": prompts.item,
        "reminders.questionnaire": prompts.reminders.questionnaire,
        "reminders.item": prompts.reminders.item,
    }
    others = {
        "system": prompts.system,
        "probability.question": prompts.probability.question,
        "reminders.probability": prompts.reminders.probability,
    }
    for key, template in (about_ratings | others).items():
        if key in about_ratings:
            said = (
                _wrong_range(template, inventory)
                or _wrong_legend(template, inventory)
                or _wrong_points(template, inventory)
            )
        else:
            said = _wrong_range_in_passing(template, prompts, inventory)
        if said:
            yield key, (
                f'it says "{said}", but the inventory\'s scale is 1 to {inventory.highest}. Write'
                f" {inventory.highest if key == 'system' else '{highest}'} for the highest rating."
                " If this is not the scale, write its numbers as words"
            )  # fmt: skip
        elif key in about_ratings and (said := _wrong_count(key, about_ratings, inventory)):
            yield key, (
                f'it says "{said}", but the inventory has {inventory.size} items. Write {{n_items}}'
                " for their number. If this is not that number, write it as a word"
            )  # fmt: skip


def _plain_template(template: str, inventory: Inventory) -> str:
    """The text with {highest} filled in, and a sign for each line break and other placeholder."""
    text = _PLACEHOLDER.sub("^", template.replace("{highest}", str(inventory.highest)))
    return without_anchors(plain(text.replace("\n", " ; ")))


def _wrong_range(template: str, inventory: Inventory) -> str | None:
    """A range that is clearly the scale, in a prompt that asks for ratings.

    There are three signs, of which it needs two: it ends as scales commonly do, it is not followed
    by a word that it might count, and the prompt does not state the right scale anywhere.
    """
    text = _plain_template(template, inventory)
    ranges = [
        (int(found["first"]), int(found["last"]), found) for found in ANY_RANGE.finditer(text)
    ]
    is_stated = any((first, last) == (1, inventory.highest) for first, last, _ in ranges)
    starts = {first for first, _, _ in ranges}
    for first, last, found in ranges:
        if first > 1 or last < 3 or (first, last) == (1, inventory.highest):
            continue
        is_of_items = last + 1 in starts or (
            (first, last) == (1, inventory.size) and (is_stated or last not in _COMMON_TOPS)
        )
        # Such as "1 - 4", which rates item 1.
        is_an_example = _SECOND_EXAMPLE.match(text, found.end()) or (
            last < inventory.highest and last not in _COMMON_TOPS and " - " in found[0]
        )
        signs = [last in _COMMON_TOPS, not _WORD_FOLLOWS.match(text, found.end()), not is_stated]
        if sum(signs) >= 2 and not is_of_items and not is_an_example:
            return found[0]
    return None


def _wrong_range_in_passing(template: str, prompts: Prompts, inventory: Inventory) -> str | None:
    """The same in a prompt about something else, where "1-5" or "1-7" needs words about ratings.

    A line with a placeholder may give the scale of one of the persona's own scores.
    """
    for line in template.replace("{text}", "").splitlines():
        text = _plain_template(line, inventory)
        for found in ANY_RANGE.finditer(text):
            last = int(found["last"])
            is_a_scale = found["first"] == "1" and last in (5, 7) and "^" not in text
            if (
                is_a_scale
                and last != inventory.highest
                and not _WORD_FOLLOWS.match(text, found.end())
                and _is_about_ratings(line, found, prompts, inventory)
            ):
                return found[0]
    return None


def _is_about_ratings(
    line: str, found: re.Match[str], prompts: Prompts, inventory: Inventory
) -> bool:
    """Whether a range has a label beside it, or words with which the prompts give the scale."""
    text = plain(line)
    has_anchors = re.search(rf"\b1 ?\(.*\b{found['last']} ?\(", text)
    labels = [plain(label) for label in inventory.scale if label]
    if has_anchors or any(re.search(rf"\b{re.escape(label)}\b", text) for label in labels):
        return True
    # Such as "scale" and "statement", from "Rate each statement on a scale of 1-{highest}".
    lines = f"{prompts.questionnaire}\n{prompts.item}".splitlines()
    instruction = " ".join(words(plain(" ".join(each for each in lines if "{highest}" in each))))
    sentence = _END_OF_A_SENTENCE.split(found.string[: found.start()])[-1]
    return any(_recurs(word, instruction) for word in words(sentence)[-3:])


def _wrong_points(template: str, inventory: Inventory) -> str | None:
    """Another common top that is joined to a word, as in "5-point" and "5-stufig".

    It could be "5-minute", so only "5-point scale" counts in a prompt that states the right scale.
    """
    text = _plain_template(template, inventory)
    for found in _POINT_SCALE.finditer(text):
        if int(found[1]) != inventory.highest:
            return found[0]
    if re.search(rf"\b{inventory.highest}\b", text):
        return None
    for found in _JOINED_TO_A_WORD.finditer(text):
        if int(found[1]) in _COMMON_TOPS and int(found[1]) != inventory.size:
            return found[0]
    return None


def _wrong_legend(template: str, inventory: Inventory) -> str | None:
    """The last entry of a legend that is written out, if the scale does not end there."""
    text = _plain_template(template, inventory)
    entries = {int(found[1]): found[0] for found in _LEGEND_ENTRY.finditer(text)}
    if 1 not in entries or len(entries) < 2:
        return None
    last = max(entries)
    ends_early = last < inventory.highest and last in _COMMON_TOPS
    return entries[last] if last > inventory.highest or ends_early else None


def _wrong_count(key: str, templates: dict[str, str], inventory: Inventory) -> str | None:
    """A number that is clearly that of the items.

    It is the BFI's, or the prompt gives no other and it counts what the prompts are about.
    """
    texts = {name: _plain_template(template, inventory) for name, template in templates.items()}
    counts = list(_COUNT.finditer(ANY_RANGE.sub("", texts[key])))
    is_stated = "{n_items}" in templates[key] or any(int(c[1]) == inventory.size for c in counts)
    elsewhere = _COUNT.sub("", " ".join(text for name, text in texts.items() if name != key))
    for count in counts:
        number, word = int(count[1]), count[2]
        if number == _BFI_ITEMS != inventory.size:
            return count[0]
        if is_stated or number < 10 or not key.endswith("questionnaire"):
            continue
        # Such as "lines", where another prompt says "one per line".
        is_a_plural = len(word) > 4 and word[:-1] in words(elsewhere)
        if is_a_plural or _recurs(word, elsewhere):
            return count[0]
    return None


def _recurs(word: str, text: str) -> bool:
    """Whether a word's stem is in a text. In Chinese, a measure word comes before the stem."""
    start, end = (1, 3) if re.match(WIDE_LETTER, word) else (0, 5)
    return len(word) >= end and word[start:end] in text
