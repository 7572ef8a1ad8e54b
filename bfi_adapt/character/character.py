"""`Character`, which connects a description, a chat function and a personality engine."""

import os
import reprlib
import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from typing_extensions import TypedDict

from bfi_adapt.character.appraiser import Appraiser, require_readable
from bfi_adapt.character.chat_function import as_chat
from bfi_adapt.character.drift_rules import DriftRules
from bfi_adapt.character.jpaf_rules import JpafRules
from bfi_adapt.character.queue_lock import QueueLock
from bfi_adapt.character.rules import Observation, Rules
from bfi_adapt.character.saved import FORMAT, SavedCharacter, cannot_load
from bfi_adapt.chat import Message
from bfi_adapt.drift import BoundedDrift
from bfi_adapt.drift.evolution import Outcome
from bfi_adapt.drift.parameters import Parameters, Text, checked, require_known
from bfi_adapt.errors import InputError
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.inputs.yaml_file import read_yaml
from bfi_adapt.jpaf import Personality
from bfi_adapt.study.agents import Agents, bundled_agents
from bfi_adapt.text import without_lone_surrogates

_MOST_CHARACTERS = 1_000_000


class _EarlierMessage(TypedDict):
    role: Literal["user", "assistant"]
    content: str


class Character:
    """A character whose system prompt adapts to its conversations. See docs/characters.md.

    `chat` is a sync or async function from messages to a reply, which the character uses to
    appraise exchanges. `engine` is "drift" or "jpaf".

    Without a `profile`, the model chooses one from the description. For drift, give the leading
    term, a weight for each term, or a `BoundedDrift`. For JPAF, give a type or a `Personality`.
    `terms` maps your own drift terms to their meanings, and `parameters` are the drift engine's;
    JPAF takes only `min_evidence`. `agents_file` is an edited copy of agents.yaml. With
    `answer_words`, such as ("Yes", "No"), appraisals are read from those words' probabilities.
    """

    def __init__(
        self,
        description: str,
        chat: Callable[..., Any],
        engine: str = "drift",
        *,
        profile: str | Mapping[str, float] | BoundedDrift | Personality | None = None,
        terms: Mapping[str, str] | None = None,
        agents_file: str | os.PathLike[str] | Agents | None = None,
        answer_words: Sequence[str] = (),
        **parameters: Any,
    ) -> None:
        self._description = _checked_text("description", description)
        if not description.strip():
            raise InputError("description: expected text; found nothing")
        require_known("engine", engine, ("drift", "jpaf"))
        self._engine_name = engine
        self._own_agents = _read_agents(agents_file)
        agents = self._own_agents or bundled_agents()
        self._answer_words = _checked_answer_words(answer_words)
        chat = as_chat(chat, needs_options=bool(self._answer_words))
        self._appraiser = Appraiser(chat, agents.choosing, self._answer_words)
        self._rules: Rules[Any]
        if engine == "drift":
            self._rules = DriftRules(agents, terms, parameters)
        elif terms is not None:
            raise InputError("terms: the jpaf engine has no such option")
        else:
            self._rules = JpafRules(agents, parameters)
        self._engine: Any = None if profile is None else self._rules.engine_for(profile)
        # The cases that have halved the dampening. An engine may arrive with other degraded ones.
        self._tightened_by: frozenset[int] = frozenset()
        self._create_locks()

    def __repr__(self) -> str:
        return f"<Character {reprlib.repr(self._description)}: {self.profile or 'no profile yet'}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """An independent copy that uses the same chat function."""
        with self._mutex:
            duplicate: Self = copy(self)
            duplicate._engine = deepcopy(self._engine)
        duplicate._create_locks()
        return duplicate

    @property
    def system_prompt(self) -> str:
        """The description, and what the state adds to it. It has no text from any exchange."""
        with self._mutex:
            return self._prompt_with(self._engine)

    @property
    def profile(self) -> Any:
        """A copy of the engine: a `BoundedDrift` or a `Personality`. None until it is found."""
        with self._mutex:
            return None if self._engine is None else self._rules.profile_of(self._engine)

    async def start(self) -> None:
        """Finds the profile from the description, unless there is one. `observe` also does so."""
        async with self._one_at_a_time.held():
            self._engine = await self._engine_or_new()

    async def observe(
        self, heard: str, said: str, *, earlier: Sequence[Mapping[str, str]] = ()
    ) -> Observation:
        """Appraises one exchange, and moves the state. Overlapping calls take turns.

        `earlier` are user and assistant messages that the appraisal should also see. If a reply is
        unreadable three times, this raises `AppraisalError`, and an exception in `chat` is raised
        as it is. After any error or a cancellation, the state is as it was.
        """
        conversation: list[Message] = [
            *(
                {"role": message["role"], "content": _checked_text("earlier", message["content"])}
                for message in checked("earlier", earlier, list[_EarlierMessage])
            ),
            {"role": "user", "content": _checked_text("heard", heard)},
            {"role": "assistant", "content": _checked_text("said", said)},
        ]
        async with self._one_at_a_time.held():
            engine = await self._engine_or_new()
            with self._mutex:
                context = [{"role": "system", "content": self._prompt_with(engine)}, *conversation]
            appraisal = await self._rules.appraise(engine, self._appraiser, context)
            require_readable(appraisal)
            with self._mutex:
                observation = self._rules.apply(engine, appraisal)
                self._engine = engine
        return observation

    def set_outcome(self, case_id: int, outcome: Outcome) -> None:
        """Says how a lasting change turned out: "improved", "degraded", "neutral" or "unknown".

        Each change that is "degraded" halves the dampening, so negative exchanges count for less.
        The change itself stays. Correcting such a report restores the dampening.
        """
        with self._mutex:
            engine = self._engine
            if self._engine_name != "drift":
                raise InputError("set_outcome needs the drift engine; jpaf has no dampening")
            if engine is None:
                raise InputError(f"there is no case {case_id}; this character has none")
            engine.set_outcome(case_id, outcome)
            cases = {case.id: case for case in engine.cases}
            if outcome == "degraded" and case_id not in self._tightened_by:
                # A change that went badly is a lesson even if a later one has reversed it.
                case = replace(cases[case_id], superseded=False)
                engine.dampening = engine.suggest_dampening(among=[case], agent_id=case.agent_id)
                self._tightened_by = self._tightened_by.intersection(cases) | {case_id}
            elif outcome != "degraded" and case_id in self._tightened_by:
                engine.dampening = min(1.0, 2 * engine.dampening)
                self._tightened_by -= {case_id}

    def to_dict(self) -> dict[str, Any]:
        """Returns the whole character, except its chat function, as JSON-compatible data."""
        with self._mutex:
            state = None if self._engine is None else self._engine.to_dict()
            tightened_by = tuple(sorted(self._tightened_by))
        drift = self._rules if isinstance(self._rules, DriftRules) else None
        return SavedCharacter(
            format=FORMAT,
            engine=self._engine_name,
            description=self._description,
            terms=tuple(drift.terms.items()) if drift else None,
            agents_file=self._own_agents,
            answer_words=self._answer_words,
            parameters=self._rules.parameters,
            tightened_by=tightened_by,
            state=state,
        ).model_dump(mode="json")

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], chat: Callable[..., Any]) -> Self:
        """Restores a character that `to_dict` saved. Invalid data raises `BfiAdaptError`."""
        saved = SavedCharacter.of(data)
        as_chat(chat, needs_options=bool(saved.answer_words))  # its faults are not the data's
        try:
            # Checked first, so that a damaged key cannot be taken for another argument.
            parameters = Parameters.of(saved.parameters).model_dump(exclude_unset=True)
            character = cls(
                saved.description,
                chat,
                saved.engine,
                terms=None if saved.terms is None else dict(saved.terms),
                agents_file=saved.agents_file,
                answer_words=saved.answer_words,
                **parameters,
            )
            if saved.state is not None:
                character._engine = character._rules.load(saved.state)
        except InputError as error:
            raise cannot_load(error) from None
        character._tightened_by = frozenset(saved.tightened_by)
        return character

    def _create_locks(self) -> None:
        self._one_at_a_time = QueueLock()  # held while the model is asked
        self._mutex = threading.Lock()  # held while the engine is read or changed

    def _prompt_with(self, engine: Any) -> str:
        added = "" if engine is None else self._rules.prompt(engine)
        return f"{self._description}\n\n{added}" if added else self._description

    async def _engine_or_new(self) -> Any:
        if self._engine is not None:
            return self._engine
        context = [{"role": "system", "content": self._description}]
        return await self._rules.find_profile(self._appraiser, context)


def _checked_text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"{name}: expected text; found {reprlib.repr(text)}")
    if len(text) > _MOST_CHARACTERS:
        raise InputError(
            f"{name}: {len(text):,} characters are over the limit of {_MOST_CHARACTERS:,}"
        )
    return without_lone_surrogates(text)


def _checked_answer_words(words: object) -> tuple[str, ...]:
    found: tuple[str, ...] = checked("answer_words", words, tuple[Text, ...])
    if found and not len(found) == len(set(found)) == 2:
        raise InputError("answer_words: expected a word for yes and a word for no")
    return found


def _read_agents(source: object) -> Agents | None:
    if source is None or isinstance(source, Agents):
        return source
    return read_yaml(expand_user(checked("agents_file", source, Path)), Agents)
