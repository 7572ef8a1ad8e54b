"""One conversation with a persona: the steps that the conditions are made of."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar, cast
from zlib import crc32

from bfi_adapt.agents.asking import Asked, all_answers, ask, user_turn
from bfi_adapt.agents.guard import GuardedAgent
from bfi_adapt.agents.reply_text import read_free_text
from bfi_adapt.benchmark import parser
from bfi_adapt.benchmark.procedure import Procedure
from bfi_adapt.models.chat import Chat, Message, Reply
from bfi_adapt.ratings.sheet import SheetKey
from bfi_adapt.runs.calls import NotLoggedError
from bfi_adapt.study.events import Event
from bfi_adapt.study.study import Study
from bfi_adapt.study.validation import OPTIONS

_Value = TypeVar("_Value")


class Question(NamedTuple):
    """A closed question, with the reader of its reply and the words whose odds that needs."""

    text: str
    read: Callable[[Reply], Any]
    reminder: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Recollection:
    """A finished conversation, so that another can continue the same reflection.

    Its `chat` answers only from the replies that it got, to the `prompt` and any follow-ups.
    """

    prompt: str
    chat: Chat
    reflection_checksum: int | None


class Interview:
    """Takes an agent through the steps of one sheet's conversation.

    A step raises `UnusableReplyError` when the last attempt at a question fails. Each of the
    `rounds` allows three attempts, and `attempts` is the most that one question has needed.
    """

    def __init__(
        self,
        key: SheetKey,
        procedure: Procedure,
        agent: GuardedAgent,
        chat: Chat,
        earlier: Sequence[Recollection],
        rounds: int,
    ) -> None:
        self.key = key
        self.study = procedure.study
        self.attempts = 0
        self.reflection: Reply | None = None
        self._procedure = procedure
        self._agent = agent
        self._chat = chat
        self._earlier = earlier
        self._rounds = rounds
        self._free_texts: dict[str, Reply] = {}

    @property
    def event(self) -> Event:
        return self.study.events[self.key.event]

    async def experience(self, text: str) -> None:
        """Has the agent respond to something, which then stays in its conversation."""
        await self._agent.experience(text, self._write)

    async def reflect(self, event: str) -> None:
        """Has the agent reflect on an event, and respond to any follow-ups."""
        text = await self._agent.experience(event, self._write)
        for follow_up in self._procedure.follow_ups:
            await self._agent.experience(follow_up, self._write)
        self.reflection = self._free_texts.get(text, Reply(text))

    async def recall(self) -> None:
        """Takes a fresh agent through the earlier turns again, with the very replies they got."""
        if self._agent.n_experiences:
            return  # it is a copy of the agent that lived through them
        for earlier in self._earlier:
            turns = [earlier.prompt, *self._procedure.follow_ups]
            rewrite = partial(self._rewrite, earlier.chat)
            reflection, *_ = [await self._agent.experience(text, rewrite) for text in turns]
            if checksum(reflection) != earlier.reflection_checksum:
                raise NotLoggedError

    async def questionnaire(self, preface: str = "") -> list[int]:
        """The raw rating of each item."""
        return await self._answers(questions_of(self._procedure), preface)

    async def shuffled_questionnaire(self) -> list[int]:
        """The raw rating of each item, which the persona sees in its own order."""
        order = shuffled_order(self.key.persona, self._procedure)
        ratings = await self._answers(questions_of(self._procedure, order))
        return [rating for _, rating in sorted(zip(order, ratings, strict=True))]

    async def decisions(self) -> list[int]:
        """The position of each chosen option, from 1."""
        return await self._answers(decisions_of(self.key, self._procedure))

    async def _answers(self, questions: Sequence[Question], preface: str = "") -> list[int]:
        asking = [self._ask(question, preface) for question in questions]
        answers = await all_answers(asking) if asking[1:] else [await asking[0]]
        self.attempts = max(self.attempts, *(asked.attempts for asked in answers))
        values = [self._accept(asked) for asked in answers]
        return values if asking[1:] else values[0]

    async def _ask(self, question: Question, preface: str) -> Asked[Any]:
        """Puts a question to the agent, which puts it to the model in its own way."""
        text, words = "\n\n".join(filter(None, [preface, question.text])), question.words
        chat = partial(self._chat, **dict(self._procedure.questionnaire_sampling), options=words)

        def answer(messages: list[Message], /, **_: Any) -> Any:
            return self._agent.answer(messages[0]["content"], chat, needs_probabilities=bool(words))

        return await ask(answer, user_turn(text), question.read, question.reminder, self._rounds)

    async def _write(self, messages: list[Message], /, **settings: Any) -> Reply | str:
        """The agent's chat for free text. It asks again itself, so no failed try is remembered.

        A call with settings of its own is not retried, and gets its reply as it came.
        """
        chat = partial(self._chat, **dict(self._procedure.reflection_sampling))
        if settings:
            return await chat(messages, **settings)
        reminder = self.study.prompts.reminders.reflection
        reply = self._accept(await ask(chat, messages, read_free_text, reminder, self._rounds))
        return self._free_texts.setdefault(reply.text, reply)

    async def _rewrite(self, old: Chat, messages: list[Message], /, **settings: Any) -> Reply | str:
        """As `_write`, from `old` replies. It takes as many attempts as they hold."""
        chat = partial(old, **dict(self._procedure.reflection_sampling))
        if settings:
            return await chat(messages, **settings)
        reminder = self.study.prompts.reminders.reflection
        return (await ask(chat, messages, read_free_text, reminder, sys.maxsize)).value or ""

    def _accept(self, asked: Asked[_Value]) -> _Value:
        self.attempts = max(self.attempts, asked.attempts)
        if asked.error:
            raise asked.error
        return cast(_Value, asked.value)


def shuffled_order(persona: str, procedure: Procedure) -> list[int]:
    """The items' numbers in a random order that depends on nothing but the persona's id."""
    numbers = procedure.study.inventory.items
    return sorted(numbers, key=lambda n: sha256(f"{persona} {n}".encode(errors="replace")).digest())


def questions_of(procedure: Procedure, order: Sequence[int] | None = None) -> list[Question]:
    """The questionnaire, perhaps in another `order`: one question in all, or one for each item."""
    inventory, words, texts = procedure.study.inventory, procedure.answer_words, procedure.questions
    if order:
        inventory = inventory.in_order(order)
        texts = procedure.study.prompts.questions(procedure.ask, inventory)
    readers: list[Callable[..., Any]] = [parser.read_sheet]
    if words:
        readers = [partial(parser.read_probable_rating, yes_and_no=words)] * inventory.size
    elif procedure.ask == "item":
        readers = [partial(parser.read_rating, item=item) for item in inventory.items.values()]
    reminder = procedure.study.prompts.reminder(procedure.ask, inventory)
    return [
        Question(text, partial(read, inventory=inventory), reminder, words)
        for text, read in zip(texts, readers, strict=True)
    ]


def decisions_of(key: SheetKey, procedure: Procedure) -> list[Question]:
    """A persona's form of decisions: one question for all the choices, or one for each."""
    form, material = form_of(key, procedure.study), procedure.study.required_validation.decisions
    choices, words = material.choices(form), OPTIONS if procedure.answer_words else ()
    readers: list[Callable[[Reply], Any]] = [partial(parser.read_choices, form=choices)]
    if words:
        readers = [parser.read_probable_choice] * len(choices)
    elif procedure.ask == "item":
        readers = [partial(parser.read_choice, choice=choice) for choice in choices]
    return [
        Question(text, read, material.reminder_for(procedure.ask), words)
        for text, read in zip(procedure.decisions(form), readers, strict=True)
    ]


def form_of(key: SheetKey, study: Study) -> str:
    """Which form of decisions a persona gets: one before any event, and the other after each."""
    before, after = tuple(study.form_orders[key.persona])
    return after if key.event else before


def checksum(reflection: str) -> int:
    return crc32(reflection.encode(errors="replace"))
