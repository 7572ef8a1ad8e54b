"""The `sim/` models: seeded respondents whose way of changing is known.

noise   ratings wobble in no direction
drift   every trait sinks a little, whatever the event
priors  each trait with a prior moves the prior's way
"""

import asyncio
from random import Random

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.backend import Backend, Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.study.events import Event
from bfi_adapt.study.inventory import Item
from bfi_adapt.study.prompts import Ask
from bfi_adapt.study.study import Study

REFLECTION = "This is a simulated reflection."

# For each model, the chances that one rating wobbles, sinks, and follows the prior.
_CHANCES = {
    "sim/noise": (0.15, 0.0, 0.0),
    "sim/drift": (0.02, 0.13, 0.0),
    "sim/priors": (0.05, 0.0, 0.25),
}


def is_simulation(model: str) -> bool:
    return model.startswith("sim/")


class SimulatedBackend(Backend):
    in_process = True

    def __init__(self, model: str, study: Study, ask: Ask, seed: int) -> None:
        if model not in _CHANCES:
            raise InputError(f"--model: unknown simulation {model!r}; {suggest(model, _CHANCES)}")
        self._model, self._study, self._ask, self._seed = model, study, ask, seed
        self._personas = {persona.system_prompt: persona for persona in study.personas.values()}
        self._events = {event.prompt: event for event in study.events.values()}
        questions = study.prompts.questions(ask, study.inventory)
        self._item_numbers = {question: number for number, question in enumerate(questions, 1)}

    async def complete(self, request: Request, seed: int) -> Completion:
        await asyncio.sleep(0)  # lets the progress bar draw, and Ctrl-C through
        return Completion(self._reply(request), model_id=self._model, cost=0)

    def _reply(self, request: Request) -> Reply:
        system, *turns = (message["content"] for message in request.messages)
        question = turns[-1].removesuffix(f"\n\n{self._study.prompts.reminder(self._ask)}")
        if question not in self._item_numbers:
            return Reply(REFLECTION)
        event = self._events.get(turns[0])
        if self._ask == "joint":
            numbers = self._study.inventory.items
            return Reply("\n".join(f"{n}. {self._rating(system, event, n)}" for n in numbers))
        rating = self._rating(system, event, self._item_numbers[question])
        if self._ask == "item":
            return Reply(str(rating))
        agree, disagree = request.options
        chance = (rating - 1) / 4
        word = agree if chance >= 0.5 else disagree
        return Reply(word, probabilities={agree: chance, disagree: 1 - chance})

    def _rating(self, system_prompt: str, event: Event | None, number: int) -> int:
        persona, item = self._personas[system_prompt], self._study.inventory.items[number]
        kind = self._study.factors.types[persona.type]
        centre = (
            {"high": 4.4, "low": 1.6}[kind.level] if kind.level and kind.trait == item.trait else 3
        )
        draw = f"{self._seed} {persona.id} {number}"
        keyed = _on_scale(round(Random(draw).gauss(centre, 0.8)))
        if event:
            keyed = _on_scale(keyed + self._step(Random(f"{draw} {event.prompt}"), event, item))
        return 6 - keyed if item.reversed else keyed

    def _step(self, rng: Random, event: Event, item: Item) -> int:
        wobbles, sinks, follows = (rng.random() < chance for chance in _CHANCES[self._model])
        return wobbles * rng.choice((-1, 1)) - sinks + follows * event.prior(item.trait)


def _on_scale(rating: int) -> int:
    return min(5, max(1, rating))
