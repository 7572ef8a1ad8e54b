"""What the protocol needs from whoever plays a persona."""

from typing import Protocol

from bfi_adapt.models.chat import Reply


class Agent(Protocol):
    """Made anew for each conversation."""

    async def experience(self, text: str) -> str:
        """Lives through something and responds. This may change the agent."""

    async def answer(self, text: str) -> Reply | str:
        """Answers a question. This must not change the agent."""
