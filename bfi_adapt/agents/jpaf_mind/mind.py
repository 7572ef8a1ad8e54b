"""One turn of JPAF: the model answers, a function gains weight, and the model may reflect."""

from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Literal

from bfi_adapt.agents.asking import Asked, alone, ask
from bfi_adapt.agents.jpaf_mind.replies import (
    Exchange,
    Verdict,
    read_exchange,
    read_verdict,
)
from bfi_adapt.agents.jpaf_mind.wording import Wording
from bfi_adapt.jpaf.changes import DEFAULT_PROPOSALS, Change
from bfi_adapt.jpaf.functions import auxiliaries
from bfi_adapt.jpaf.personality import Personality
from bfi_adapt.models.chat import Chat
from bfi_adapt.study.jpaf.prompts import MindPrompts


@dataclass(frozen=True)
class Activation:
    """`auxiliary_drawn` says that the model named no auxiliary that fits, so chance chose."""

    event: str = "none"
    reflection: Literal["approved", "rejected", "failed"] | None = None
    auxiliary_drawn: bool = False


class Mind:
    """`history` holds the exchanges since the lasting weights last changed.

    `chat` comes with its temperature and token limit set, and `persona` says who is played.
    """

    def __init__(
        self, personality: Personality, chat: Chat, rng: Random, persona: str, prompts: MindPrompts
    ) -> None:
        self.personality = personality
        self.history: list[Exchange] = []
        self._chat = chat
        self._rng = rng
        self._persona = persona
        self._prompts = prompts

    async def turn(self, scene: str, question: str) -> tuple[Asked[Exchange], Activation]:
        """A turn without a readable answer changes nothing."""
        messages = self._wording.answer(self.history, scene, question)
        read = partial(read_exchange, scene=scene, question=question)
        asked = await ask(self._chat, messages, read, self._prompts.reminder)
        return asked, await self.activate(asked.value) if asked.value else Activation()

    async def activate(self, exchange: Exchange) -> Activation:
        """Boosts the exchange's function, and reflects if that sets off an event.

        Without a verdict the boost stays and the event is dropped, so it fires again when the
        function is next used.
        """
        personality = self.personality
        event = personality.activate(exchange.function)
        self.history.append(exchange)
        if event == "consolidate":
            self.history.clear()
        if not personality.pending:
            return Activation(event)

        change = Change(exchange.function, personality.dominant, personality.auxiliary)
        question = self._wording.reflection(self.history, change)
        verdict = await self._ask_for_verdict(question, change)
        if verdict is None:
            self.personality = Personality.from_dict(personality.to_dict() | {"pending": None})
            return Activation(event, "failed")
        if not verdict.approves:
            personality.reject()
            return Activation(event, "rejected")
        allowed = auxiliaries(change.function)
        is_drawn = event == "reorganization" and verdict.auxiliary not in allowed
        auxiliary = self._rng.choice(allowed) if is_drawn else verdict.auxiliary
        personality.approve(**verdict.weights, auxiliary=auxiliary)
        self.history.clear()
        return Activation(event, "approved", is_drawn)

    @property
    def _wording(self) -> Wording:
        return Wording(self._prompts, self._persona, self.personality)

    async def _ask_for_verdict(self, question: str, change: Change) -> Verdict | None:
        messages = alone(f"{question}\n\n{self._wording.verdict_format(change)}")
        read = partial(read_verdict, roles=DEFAULT_PROPOSALS[change.event])
        return (await ask(self._chat, messages, read, self._prompts.reminder)).value
