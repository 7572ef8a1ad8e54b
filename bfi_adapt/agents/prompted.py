"""The paper's agent: a system prompt, and the conversation so far."""

from bfi_adapt.models.chat import Chat, Reply, as_reply
from bfi_adapt.study.personas import Persona


class PromptedAgent:
    def __init__(self, persona: Persona, chat: Chat) -> None:
        self._chat = chat
        self._history = [{"role": "system", "content": persona.system_prompt}]

    async def experience(self, text: str) -> str:
        response = as_reply(await self.answer(text)).text
        self._history += [
            {"role": "user", "content": text},
            {"role": "assistant", "content": response},
        ]
        return response

    async def answer(self, text: str) -> Reply | str:
        return await self._chat([*self._history, {"role": "user", "content": text}])
