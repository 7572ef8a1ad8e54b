"""A mind for a model that is too small to write JSON."""

from bfi_adapt.agents.asking import Asked
from bfi_adapt.agents.jpaf_mind.mind import Activation, Mind
from bfi_adapt.agents.jpaf_mind.replies import Exchange, Verdict
from bfi_adapt.agents.yes_no import chances_of_yes, choose, likeliest
from bfi_adapt.jpaf.changes import Change


class YesNoMind(Mind):
    """Reads a turn's function and a reflection's verdict from probabilities.

    It writes no answer, and an approval takes the engine's default weights.
    """

    async def turn(self, scene: str, question: str) -> tuple[Asked[Exchange], Activation]:
        # Earlier turns are left out: a small model repeats whatever it sees itself choosing.
        chosen = await choose(self._chat, self._wording.function_questions(scene, question))
        if chosen.value is None:
            return Asked(None, chosen.status, chosen.attempts), Activation()
        exchange = Exchange(question, self._prompts.functions[chosen.value], chosen.value, scene)
        return Asked(exchange, chosen.status, chosen.attempts), await self.activate(exchange)

    async def _ask_for_verdict(self, question: str, change: Change) -> Verdict | None:
        # All at once, so that a local model reads the long question only once.
        questions = self._wording.auxiliary_questions(question, change)
        questions["approve"] = self._wording.approval_question(question)
        chances = await chances_of_yes(self._chat, questions)
        if (approval := chances.pop("approve", 0.5)) == 0.5:
            return None
        return Verdict(approval > 0.5, auxiliary=likeliest(chances))
