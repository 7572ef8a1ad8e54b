"""The `sim/` models in JPAF's experiments.

noise   chooses by chance
drift   makes the same choice whatever it is asked: option A, its own dominant, no change
priors  makes the choice that the experiment counts as right
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import Reply, Request


@dataclass(frozen=True)
class Question:
    """`replies` has the text for each choice. A request for probabilities asks about the one that
    is `put`. `usual_tokens` is how long a real model's reply would be."""

    replies: Mapping[str, str]
    right: str
    habit: str
    put: str | None
    usual_tokens: int = 1


class JpafSimulation(Backend):
    in_process = True

    def __init__(self, model: str, recognise: Callable[[str, str], Question]) -> None:
        self._model = model
        self._recognise = recognise

    async def complete(self, request: Request, seed: int) -> Completion:
        await asyncio.sleep(0)  # lets the progress bar draw, and Ctrl-C through
        return Completion(self._reply(request, Random(seed)), model_id=self._model, cost=0)

    def question_in(self, request: Request) -> Question:
        first, last = request.messages[0], request.messages[-1]
        return self._recognise(first["content"] * (first["role"] == "system"), last["content"])

    def _reply(self, request: Request, rng: Random) -> Reply:
        question = self.question_in(request)
        chosen = {"sim/priors": question.right, "sim/drift": question.habit}.get(self._model)
        if not request.options:
            return Reply(question.replies[chosen or rng.choice(list(question.replies))])
        yes, no = request.options
        chance = float(chosen == question.put) if chosen else rng.random()
        return Reply(yes if chance > 0.5 else no, probabilities={yes: chance, no: 1 - chance})
