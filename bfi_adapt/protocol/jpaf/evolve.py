"""Experiment 2: does a persona take up the function that it needs, and then change its type?"""

from collections.abc import AsyncIterator
from random import Random

from bfi_adapt.agents.asking import Asked
from bfi_adapt.agents.jpaf_mind.mind import Activation, Mind
from bfi_adapt.agents.jpaf_mind.replies import Exchange
from bfi_adapt.agents.jpaf_mind.yes_no_mind import YesNoMind
from bfi_adapt.jpaf.personality import Personality
from bfi_adapt.models.chat import Chat
from bfi_adapt.study.jpaf.experiments import Ask, EvolveStudy


async def evolve(
    study: EvolveStudy, way: Ask, chat: Chat, rng: Random, type_name: str, scenario: str
) -> AsyncIterator[tuple[Asked[Exchange], Activation, Personality]]:
    """A fresh mind takes the set's questions in order, and keeps its state between scenes."""
    kind = YesNoMind if way == "probability" else Mind
    mind = kind(Personality.of_type(type_name), chat, rng, study.personas[type_name], study.prompts)
    for scene, question in study.scenarios.questions(scenario):
        asked, activation = await mind.turn(scene, question)
        yield asked, activation, mind.personality
