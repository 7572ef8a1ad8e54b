"""One conversation with a persona: puts the questions, and asks again when a reply is no use."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bfi_adapt.agents.agent import Agent
from bfi_adapt.agents.prompted import PromptedAgent
from bfi_adapt.models.chat import Message, Reply, Request, Send, as_reply
from bfi_adapt.protocol import replies
from bfi_adapt.protocol.procedure import Procedure
from bfi_adapt.protocol.replies import UnusableReplyError
from bfi_adapt.study.personas import Persona
from bfi_adapt.study.validation import OPTIONS

Reading = TypeVar("Reading")


class Interview:
    """Its methods raise `UnusableReplyError` when the last attempt at a question fails.

    `attempts` is the most answers that one question has needed; every third had the reminder.
    Each of the `rounds` allows three. `send_as_main` answers from the `main` conversation.
    """

    def __init__(
        self, persona: Persona, procedure: Procedure, send: Send, send_as_main: Send, rounds: int
    ) -> None:
        self.attempts = 0
        self.reflection: Reply | None = None
        self._procedure = procedure
        self._send = send
        self._send_as_main = send_as_main
        self._rounds = rounds
        self._serve: Callable[..., Awaitable[Reply]] = self._serve_free_text
        self._last_free_text: Reply | None = None
        self._agent: Agent = PromptedAgent(persona, self._chat)

    async def experience(self, text: str) -> None:
        self._serve = self._serve_free_text
        await self._agent.experience(text)

    async def reflect(self, text: str) -> None:
        await self.experience(text)
        self.reflection = self._last_free_text

    async def recall(self, text: str) -> None:
        """Takes the agent through `main`'s event again, with the very replies that it got."""
        self._serve = self._serve_recalled_text
        await self._agent.experience(text)

    async def questionnaire(self, preface: str = "") -> list[int]:
        procedure = self._procedure
        inventory, options = procedure.study.inventory, procedure.options
        questions = [f"{preface}\n\n{each}" if preface else each for each in procedure.questions]
        reminder = procedure.study.prompts.reminder(procedure.ask)
        self._serve = partial(self._serve_answer, options)
        if procedure.ask == "joint":
            return await self._ask(
                questions[0], partial(replies.sheet, inventory=inventory), reminder
            )
        readers = [
            partial(replies.probability_rating, options=options)
            if options
            else partial(replies.item_rating, item=item, scale=inventory.scale)
            for item in inventory.items.values()
        ]
        return await self._ask_at_once(questions, readers, reminder)

    async def decisions(self, form: str) -> list[int]:
        """The position of each chosen option, from 1."""
        ask, material = self._procedure.ask, self._procedure.study.required_validation.decisions
        questions, reminder = material.questions(form, ask), material.reminder_for(ask)
        choices = material.choices(form)
        self._serve = partial(self._serve_answer, OPTIONS if ask == "probability" else ())
        if ask == "joint":
            return await self._ask(questions[0], partial(replies.choices, form=choices), reminder)
        readers = [
            replies.probable_choice if ask == "probability" else partial(replies.choice, of=choice)
            for choice in choices
        ]
        return await self._ask_at_once(questions, readers, reminder)

    async def _ask_at_once(
        self, questions: Sequence[str], readers: Sequence[Callable[[Reply], int]], reminder: str
    ) -> list[int]:
        asking = map(partial(self._ask, reminder=reminder), questions, readers)
        # Every call is awaited even if one fails, so that none is paid for and then lost.
        results = await asyncio.gather(*asking, return_exceptions=True)
        if errors := [result for result in results if isinstance(result, BaseException)]:
            raise next((e for e in errors if not isinstance(e, UnusableReplyError)), errors[0])
        return [result for result in results if isinstance(result, int)]

    async def _ask(self, question: str, read: Callable[[Reply], Reading], reminder: str) -> Reading:
        async def attempt(addition: str) -> Reading:
            return read(as_reply(await self._agent.answer(question + addition)))

        return await self._insist(attempt, reminder)

    async def _insist(self, attempt: Callable[[str], Awaitable[Reading]], reminder: str) -> Reading:
        *additions, last = _additions(reminder) * self._rounds
        self.attempts = max(self.attempts, 1)
        for next_attempt, addition in enumerate(additions, 2):
            try:
                return await attempt(addition)
            except UnusableReplyError:
                self.attempts = max(self.attempts, next_attempt)
        return await attempt(last)

    async def _chat(self, messages: list[Message], /, **settings: Any) -> Reply:
        """The model as the agent sees it, with the settings of the current turn preset."""
        return await self._serve(messages, settings)

    async def _serve_answer(
        self, options: tuple[str, ...], messages: list[Message], settings: dict[str, Any]
    ) -> Reply:
        sampling = self._procedure.questionnaire_sampling
        request = Request(messages, sampling.temperature, sampling.max_tokens, options)
        return await self._send(replace(request, **settings))

    async def _serve_free_text(self, messages: list[Message], settings: dict[str, Any]) -> Reply:
        """Free text is asked again below the agent, so a failed try never enters its memory."""
        attempt = partial(self._try_free_text, self._send, messages, settings)
        reminder = self._procedure.study.prompts.reminders.reflection
        self._last_free_text = await self._insist(attempt, reminder)
        return self._last_free_text

    async def _serve_recalled_text(
        self, messages: list[Message], settings: dict[str, Any]
    ) -> Reply:
        """Goes through as many attempts as `main` took; sending fails at the end of its logs."""
        while True:
            for addition in _additions(self._procedure.study.prompts.reminders.reflection):
                try:
                    return await self._try_free_text(
                        self._send_as_main, messages, settings, addition
                    )
                except UnusableReplyError:
                    continue

    async def _try_free_text(
        self, send: Send, messages: list[Message], settings: dict[str, Any], addition: str
    ) -> Reply:
        *context, last = messages
        turns = [*context, {**last, "content": last["content"] + addition}]
        sampling = self._procedure.reflection_sampling
        request = Request(turns, sampling.temperature, sampling.max_tokens)
        return replies.free_text(await send(replace(request, **settings)))


def _additions(reminder: str) -> list[str]:
    """Ask, ask again, and ask once more with a reminder of the format."""
    return ["", "", f"\n\n{reminder}"]
