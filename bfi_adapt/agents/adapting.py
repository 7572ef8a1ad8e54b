"""The built-in agents whose personality changes during a conversation. Each plays a `Character`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import product
from random import Random
from typing import Any, ClassVar

from bfi_adapt.agents.agent import PromptedAgent
from bfi_adapt.character.appraiser import Appraisal, AppraisalError
from bfi_adapt.character.character import Character
from bfi_adapt.character.drift_rules import DriftRules
from bfi_adapt.character.jpaf_rules import JpafRules
from bfi_adapt.character.rules import Observation
from bfi_adapt.chat import Chat, Message, Reply
from bfi_adapt.errors import spelling_in
from bfi_adapt.jpaf.functions import FUNCTIONS, TYPES
from bfi_adapt.study.agents import Agents, DriftMaterial
from bfi_adapt.study.personas import Persona

_Options = Mapping[str, Any]


class AdaptingAgent(PromptedAgent, ABC):
    """An agent that keeps the transcript, and has a `Character` observe each exchange.

    If `profile` is None, because the model's choice of one was unreadable, the agent never changes.
    """

    engine: ClassVar[str]

    def __init__(
        self,
        persona: Persona,
        chat: Chat,
        rng: Random,
        agents: Agents,
        yes_and_no: tuple[str, ...],
        options: _Options,
        profile: Any,
    ) -> None:
        super().__init__(persona, chat, rng)
        self._rng = rng
        self._agents = agents
        self._yes_and_no = yes_and_no
        self._appraisal: dict[str, Any] = {}
        self._n_unreadable = 0
        self._has_profile = profile is not None
        self._character = self._new_character(profile, **options)

    @classmethod
    @abstractmethod
    def profile_of(cls, persona_type: str, agents: Agents) -> Any:
        """The profile that the agents file gives this type, or that the type names, or None."""

    @classmethod
    async def find_profile(
        cls, persona: Persona, chat: Chat, agents: Agents, yes_and_no: tuple[str, ...]
    ) -> str | None:
        """Asks the model for the name of a profile that fits the persona. None if unreadable."""
        character = Character(
            persona.system_prompt,
            _with_the_runs_token_limit(chat),
            cls.engine,
            agents_file=agents,
            answer_words=yes_and_no,
        )
        try:
            await character.start()
        except AppraisalError:
            return None
        return cls._name_of(character.profile)

    async def experience(self, text: str) -> str:
        earlier = list(self._history)
        response = await super().experience(text)
        if not self._has_profile:  # `observe` would find one for this conversation alone
            self._n_unreadable += 1
            return response
        try:
            observation = await self._character.observe(text, response, earlier=earlier)
        except AppraisalError as error:
            self._n_unreadable += list(error.appraisal.values()).count(None)
            self._appraisal = self._after_unreadable(error.appraisal)
        else:
            self._appraisal = self._record_of(observation)
        return response

    def state(self) -> dict[str, Any]:
        engine = self._character.profile
        added = self._system_prompt()[len(self._persona.system_prompt) :].removeprefix("\n\n")
        return {
            **({} if engine is None else self._state_of(engine)),
            "prompt": added,
            "appraisal": self._appraisal,
            "unreadable": self._n_unreadable,
        }

    def _system_prompt(self) -> str:
        return self._character.system_prompt

    def _new_character(self, profile: Any, **options: Any) -> Character:
        return Character(
            self._persona.system_prompt,
            _with_the_runs_token_limit(self._chat),
            self.engine,
            profile=profile,
            agents_file=self._agents,
            answer_words=self._yes_and_no,
            **options,
        )

    def _after_unreadable(self, appraisal: Appraisal) -> dict[str, Any]:
        """The appraisal to store for a turn that did not move the character."""
        return appraisal

    @classmethod
    @abstractmethod
    def _name_of(cls, engine: Any) -> str:
        """The `profile` that gives a `Character` this newly found engine."""

    @abstractmethod
    def _record_of(self, observation: Observation) -> dict[str, Any]:
        """The appraisal to store in `trajectories.jsonl`."""

    @abstractmethod
    def _state_of(self, engine: Any) -> dict[str, Any]:
        """The engine's figures to store in `trajectories.jsonl`."""


class JpafAgent(AdaptingAgent):
    """An agent whose dominant and auxiliary JPAF functions can change.

    Unlike in the original JPAF, the history is never cleared: the questionnaire needs the event.
    """

    engine = "jpaf"

    @classmethod
    def profile_of(cls, persona_type: str, agents: Agents) -> str | None:
        return agents.jpaf.start.get(persona_type) or spelling_in(TYPES, persona_type)

    @classmethod
    def _name_of(cls, engine: Any) -> str:
        return str(engine.type)

    def _record_of(self, observation: Observation) -> dict[str, Any]:
        record = {"function": observation.appraisal["function"], "event": observation.status}
        if "verdict" in observation.appraisal:
            record["verdict"] = observation.appraisal["verdict"]
        return record

    def _state_of(self, engine: Any) -> dict[str, Any]:
        return {"type": engine.type, "base": engine.base, "boost": engine.boost}


class DriftAgent(AdaptingAgent):
    """An agent whose trait weights change within the limits of the bounded-drift engine."""

    engine = "drift"

    @classmethod
    def profile_of(cls, persona_type: str, agents: Agents) -> dict[str, float] | str | None:
        if highest := agents.drift.start.get(persona_type):
            return _start_weights(agents.drift, highest)
        return spelling_in(agents.drift.terms, persona_type)

    @classmethod
    def _name_of(cls, engine: Any) -> str:
        return str(engine.dominant)

    def _record_of(self, observation: Observation) -> dict[str, Any]:
        return observation.appraisal | {"tick": observation.status}

    def _state_of(self, engine: Any) -> dict[str, Any]:
        probe = engine.probe()
        return {
            "effective": probe.effective,
            "distance_from_original": probe.distance_from_original,
        }


def jpaf_turns_needed(agents: Agents, options: _Options, limit: int) -> int:
    """The most turns with the same Jungian function that any persona needs to trigger a change."""
    rules = JpafRules(agents, options)
    slowest = 0
    for start, function in product(agents.jpaf.start.values() or TYPES, FUNCTIONS):
        engine = rules.engine_for(start)
        is_dominant = function == engine.personality.dominant
        turns = 0
        while turns <= limit and not is_dominant and not engine.personality.pending:
            engine, _ = rules.after_use(engine, function)
            turns += 1
        slowest = max(slowest, turns)
    return slowest


def drift_turns_needed(agents: Agents, options: _Options, limit: int) -> int:
    """The most turns with the same appraisal that any persona needs before its prompt changes."""
    rules = DriftRules(agents, None, options)
    # Personas differ only in which term starts highest, so two terms cover all cases.
    highest, other = list(rules.terms)[:2]
    slowest = 0
    for term, valence in product((highest, other), ("positive", "negative")):
        engine = rules.engine_for(_start_weights(agents.drift, highest))
        turns = 0
        while turns <= limit and not rules.prompt(engine):
            rules.apply(engine, {"term": term, "valence": valence})
            turns += 1
        slowest = max(slowest, turns)
    return slowest


def _start_weights(material: DriftMaterial, highest: str) -> dict[str, float]:
    rest = (1 - material.start_weight) / (len(material.terms) - 1)
    return dict.fromkeys(material.terms, rest) | {highest: material.start_weight}


def _with_the_runs_token_limit(chat: Chat) -> Any:
    """A chat function without the parameter `max_tokens`, so that the character does not set it."""

    async def appraise(
        messages: list[Message], temperature: float, options: tuple[str, ...] = ()
    ) -> Reply | str:
        for_probabilities = {"options": options, "max_tokens": 1} if options else {}
        return await chat(messages, temperature=temperature, **for_probabilities)

    return appraise
