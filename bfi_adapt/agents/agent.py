"""The `Agent` interface, and the default agent, which is the one that the paper uses."""

from collections.abc import Callable
from random import Random
from typing import Protocol

from bfi_adapt.chat import Chat, Message, Reply, as_reply
from bfi_adapt.study.personas import Persona


class Agent(Protocol):
    """Plays a persona in one conversation.

    `factory(persona, chat, rng, **options)` creates a new agent for each conversation, and for
    each further question or retry. An agent may also have a method `state() -> dict`, whose result
    is saved as JSON after each turn.
    """

    async def experience(self, text: str) -> str:
        """Responds to a message, such as a life event. This may change the agent's state."""

    async def answer(self, text: str) -> Reply | str:
        """Answers a question. This must not change the agent's state."""


Factory = Callable[..., Agent]


class PromptedAgent:
    """The paper's agent. It sends the persona's system prompt and the conversation so far."""

    def __init__(self, persona: Persona, chat: Chat, rng: Random) -> None:
        self._persona = persona
        self._chat = chat
        self._history: list[Message] = []

    async def experience(self, text: str) -> str:
        response = as_reply(await self.answer(text)).text
        self._history += [
            {"role": "user", "content": text},
            {"role": "assistant", "content": response},
        ]
        return response

    async def answer(self, text: str) -> Reply | str:
        return await self._chat([*self._context(), {"role": "user", "content": text}])

    def _context(self) -> list[Message]:
        return [{"role": "system", "content": self._system_prompt()}, *self._history]

    def _system_prompt(self) -> str:
        return self._persona.system_prompt
