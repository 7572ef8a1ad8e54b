"""Has the model make a closed choice about the conversation so far."""

import re
from collections.abc import Collection, Mapping
from functools import partial

from bfi_adapt.agents import yes_no
from bfi_adapt.agents.asking import alone, ask
from bfi_adapt.models.chat import Chat, Message
from bfi_adapt.study.agents import Choosing, Question


class Appraiser:
    """With the words for `yes_and_no`, it reads choices from their probabilities."""

    def __init__(self, chat: Chat, wording: Choosing, yes_and_no: tuple[str, ...]) -> None:
        self.n_unreadable = 0
        self._chat = partial(chat, temperature=0)
        self._wording = wording
        self._yes_and_no = yes_and_no

    async def choose(
        self, context: list[Message], question: Question, options: Mapping[str, str], **facts: str
    ) -> str | None:
        """`options` maps names to meanings. None, which is counted, stands for no clear choice."""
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
        messages = [*context, *alone(text)]
        read = partial(read_name, names=options)
        return (await ask(self._chat, messages, read, self._wording.reminder)).value

    async def _likeliest(self, context: list[Message], questions: Mapping[str, str]) -> str | None:
        asked = {
            name: [*context, *alone(self._wording.yes_or_no.format(question=question))]
            for name, question in questions.items()
        }
        return (await yes_no.choose(self._chat, asked, self._yes_and_no)).value


def read_name(text: str, names: Collection[str]) -> str | None:
    """The name that a reply begins with, if no word runs on from it and its line has no other."""
    first_line = text.strip().partition("\n")[0]
    named = [n for n in names if re.search(rf"\b{re.escape(n)}\b", first_line, re.IGNORECASE)]
    if len(named) != 1:
        return None
    stands_alone = rf"\W*(?:(?:answer|option|choice)\W+)?{re.escape(named[0])}(?! +\w)\b"
    return named[0] if re.match(stands_alone, first_line, re.IGNORECASE) else None
