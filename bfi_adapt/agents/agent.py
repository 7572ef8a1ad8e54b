"""What the protocol needs from whoever plays a persona."""

from collections.abc import Callable
from typing import Protocol

from bfi_adapt.models.chat import Reply


class Agent(Protocol):
    """Made anew for each conversation, by `factory(persona, chat, rng, **options)`.

    It may also have `state() -> dict`, which is saved as JSON after each turn.
    """

    async def experience(self, text: str) -> str:
        """Lives through something and responds. This may change the agent."""

    async def answer(self, text: str) -> Reply | str:
        """Answers a question. This must not change the agent."""


Factory = Callable[..., Agent]
