"""One conversation with a persona: puts the questions, and asks again when a reply is no use."""

import asyncio
from collections.abc import Awaitable, Callable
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

Reading = TypeVar("Reading")


class Interview:
    """Its methods raise `UnusableReplyError` when the last attempt at a question fails.

    `attempts` is the most answers that one question has needed; every third had the reminder.
    Each of the `rounds` allows three.
    """

    def __init__(self, persona: Persona, procedure: Procedure, send: Send, rounds: int = 1) -> None:
        self.attempts = 0
        self.reflection: Reply | None = None
        self._procedure = procedure
        self._send = send
        self._rounds = rounds
        self._in_questionnaire = False
        self._agent: Agent = PromptedAgent(persona, self._chat)

    async def experience(self, text: str) -> None:
        self._in_questionnaire = False
        await self._agent.experience(text)

    async def questionnaire(self) -> list[int]:
        self._in_questionnaire = True
        procedure = self._procedure
        inventory, questions = procedure.study.inventory, procedure.questions
        if procedure.ask == "joint":
            return await self._ask(questions[0], partial(replies.sheet, inventory=inventory))

        readers = [
            partial(replies.probability_rating, options=procedure.options)
            if procedure.options
            else partial(replies.item_rating, item=item, scale=inventory.scale)
            for item in inventory.items.values()
        ]
        # Every call is awaited even if one fails, so that none is paid for and then lost.
        results = await asyncio.gather(*map(self._ask, questions, readers), return_exceptions=True)
        if errors := [result for result in results if isinstance(result, BaseException)]:
            raise next((e for e in errors if not isinstance(e, UnusableReplyError)), errors[0])
        return [result for result in results if isinstance(result, int)]

    async def _ask(self, question: str, read: Callable[[Reply], Reading]) -> Reading:
        async def attempt(addition: str) -> Reading:
            return read(as_reply(await self._agent.answer(question + addition)))

        procedure = self._procedure
        return await self._insist(attempt, procedure.study.prompts.reminder(procedure.ask))

    async def _chat(self, messages: list[Message], /, **settings: Any) -> Reply:
        """The model as the agent sees it, with the protocol's settings preset."""
        procedure = self._procedure
        if self._in_questionnaire:
            sampling = procedure.questionnaire_sampling
            request = Request(
                messages, sampling.temperature, sampling.max_tokens, procedure.options
            )
            return await self._send(replace(request, **settings))

        # Free text is asked again below the agent, so a failed try never enters its memory.
        async def attempt(addition: str) -> Reply:
            *context, last = messages
            turns = [*context, {**last, "content": last["content"] + addition}]
            sampling = procedure.reflection_sampling
            request = Request(turns, sampling.temperature, sampling.max_tokens)
            return replies.free_text(await self._send(replace(request, **settings)))

        self.reflection = await self._insist(attempt, procedure.study.prompts.reminders.reflection)
        return self.reflection

    async def _insist(self, attempt: Callable[[str], Awaitable[Reading]], reminder: str) -> Reading:
        """Asks, asks again, and asks once more with a reminder of the format."""
        *additions, last = ["", "", f"\n\n{reminder}"] * self._rounds
        self.attempts = max(self.attempts, 1)
        for next_attempt, addition in enumerate(additions, 2):
            try:
                return await attempt(addition)
            except UnusableReplyError:
                self.attempts = max(self.attempts, next_attempt)
        return await attempt(last)
