"""Ways to get a usable answer from a model: asking again, and making closed choices."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from bfi_adapt.agents.reply_text import plain_lines, reading_text, split_caption
from bfi_adapt.models.chat import Chat, Message, Reply, as_reply
from bfi_adapt.statuses import Status, UnusableReplyError
from bfi_adapt.study.agents import Choosing, Question
from bfi_adapt.study.plain_text import LETTER, PUNCTUATION, UNSPACED_LETTER, plain

Value = TypeVar("Value")

Questions = Mapping[str, list[Message]]

YES_NO = ("Yes", "No")
_ATTEMPTS_PER_ROUND = 3


@dataclass(frozen=True)
class Asked(Generic[Value]):
    """What came of asking a question.

    `value` is None if no attempt could be read, and `status` then says why the last one failed.
    `error` has the details, if a reader gave any.
    """

    value: Value | None
    status: Status
    attempts: int
    error: UnusableReplyError | None = None


def user_turn(text: str) -> list[Message]:
    return [{"role": "user", "content": text}]


async def ask(
    chat: Chat,
    messages: list[Message],
    read: Callable[[Reply], Value],
    reminder: str,
    rounds: int = 1,
) -> Asked[Value]:
    """Asks until `read` takes a reply without raising `UnusableReplyError`.

    Each round asks, asks again, and asks once more with the `reminder` of the format.
    """
    *context, last = messages
    for attempt in range(1, _ATTEMPTS_PER_ROUND * rounds + 1):
        addition = "" if attempt % _ATTEMPTS_PER_ROUND else f"\n\n{reminder}"
        reply = as_reply(await chat([*context, {**last, "content": last["content"] + addition}]))
        try:
            return Asked(read(reply), "ok", attempt)
        except UnusableReplyError as error:
            failure = error
    return Asked(None, failure.status, attempt, failure)


async def all_answers(asking: Iterable[Awaitable[Value]]) -> list[Value]:
    """Awaits every call even if one fails, so that none is paid for and then lost."""
    results = await asyncio.gather(*asking, return_exceptions=True)
    answers = []
    for result in results:
        if isinstance(result, BaseException):
            raise result
        answers.append(result)
    return answers


def share_of_first(reply: Reply, words: Sequence[str]) -> float | None:
    """P(first) / (P(first) + P(second)) of two words. None if the reply gives neither."""
    first, second = ((reply.probabilities or {}).get(word, 0.0) for word in words)
    is_usable = min(first, second) >= 0 and 0 < first + second < math.inf
    return first / (first + second) if is_usable else None


async def chances_of_yes(
    chat: Chat, questions: Questions, words: tuple[str, ...] = YES_NO
) -> dict[str, float]:
    """P(Yes) / (P(Yes) + P(No)) for each question. One that got neither word is left out."""
    asking = (chat(messages, options=words, max_tokens=1) for messages in questions.values())
    shares = [share_of_first(as_reply(reply), words) for reply in await all_answers(asking)]
    return {name: s for name, s in zip(questions, shares, strict=True) if s is not None}


def likeliest(chances: Mapping[str, float]) -> str | None:
    """The name with the highest chance. A tie is no choice."""
    best = [name for name, chance in chances.items() if chance == max(chances.values())]
    return best[0] if len(best) == 1 else None


async def choose(chat: Chat, questions: Questions, words: tuple[str, ...] = YES_NO) -> Asked[str]:
    """Makes a closed choice from probabilities: each candidate is a question of Yes or No.

    A small model that is shown a lettered list mostly picks by position. It is asked only once,
    because probabilities would come back the same.
    """
    chances = await chances_of_yes(chat, questions, words)
    chosen = likeliest(chances) if len(chances) == len(questions) else None
    return Asked(chosen, "ok" if chosen else "unreadable", 1)


class Appraiser:
    """Has the model make a closed choice about the conversation so far, for an agent.

    With the words for `yes_and_no`, it reads choices from their probabilities.
    """

    def __init__(self, chat: Chat, wording: Choosing, yes_and_no: tuple[str, ...]) -> None:
        self.n_unreadable = 0
        self._chat = partial(chat, temperature=0)
        self._wording = wording
        self._yes_and_no = yes_and_no

    async def choose(
        self, context: list[Message], question: Question, options: Mapping[str, str], **facts: str
    ) -> str | None:
        """The name of the chosen option, or None. `options` maps names to meanings."""
        if self._yes_and_no:
            asked = {
                name: question.whether.format(option=meaning, **facts)
                for name, meaning in options.items()
            }
            chosen = await self._likeliest(context, asked)
        else:
            chosen = await self._named(context, question.which.format(**facts), options)
        self.n_unreadable += chosen is None
        return chosen

    async def _named(
        self, context: list[Message], question: str, options: Mapping[str, str]
    ) -> str | None:
        listed = "\n".join(f"- {name}: {meaning}" for name, meaning in options.items())
        text = "\n\n".join([question, listed, self._wording.instruction])
        messages = [*context, *user_turn(text)]
        read = reading_text(partial(read_name, names=options))
        return (await ask(self._chat, messages, read, self._wording.reminder)).value

    async def _likeliest(self, context: list[Message], questions: Mapping[str, str]) -> str | None:
        asked = {
            name: [*context, *user_turn(self._wording.yes_or_no.format(question=question))]
            for name, question in questions.items()
        }
        return (await choose(self._chat, asked, self._yes_and_no)).value


def read_name(text: str, names: Collection[str]) -> str | None:
    """The name that a reply begins with, if no word runs on from it and its line has no other."""
    first_line = "".join(plain_lines(text)[:1])
    by_spelling = {plain(name): name for name in names}
    # The longest first, because one name may be part of another.
    any_name = "|".join(map(re.escape, sorted(by_spelling, key=len, reverse=True)))
    in_a_word = rf"(?!{UNSPACED_LETTER})(?:{LETTER}|\d)"
    named = set(re.findall(rf"(?<!{in_a_word})(?:{any_name})(?!{in_a_word})", first_line))
    if len(named) != 1 or len(by_spelling) != len(names):
        return None
    [name] = named
    signs = rf"(?:{PUNCTUATION}| )"
    stands_alone = re.compile(
        rf"{signs}*+(?:(?:answer|option|choice){signs}++)?{re.escape(name)}(?! ?(?:{LETTER}|\d))"
    )
    is_chosen = stands_alone.match(first_line) or stands_alone.match(split_caption(first_line)[1])
    return by_spelling[name] if is_chosen else None
