"""Puts a personality's state into the prompts. An answer is shown no weight and no type."""

from collections.abc import Sequence
from dataclasses import dataclass

from bfi_adapt.agents.asking import alone
from bfi_adapt.agents.jpaf_mind.replies import Exchange
from bfi_adapt.jpaf.changes import DEFAULT_PROPOSALS, RANGES, Change
from bfi_adapt.jpaf.functions import auxiliaries
from bfi_adapt.jpaf.personality import Personality
from bfi_adapt.models.chat import Message
from bfi_adapt.study.jpaf.prompts import MindPrompts


@dataclass(frozen=True)
class Wording:
    prompts: MindPrompts
    persona: str
    personality: Personality

    def answer(self, history: Sequence[Exchange], scene: str, question: str) -> list[Message]:
        prompts, facts = self.prompts.answer, self._facts()
        messages = [{"role": "system", "content": prompts.system.format(scene=scene, **facts)}]
        for exchange in history:
            messages += [
                {"role": "user", "content": self._situation(exchange)},
                {"role": "assistant", "content": exchange.reply or exchange.answer},
            ]
        asked = prompts.question.format(question=question, **facts)
        return [*messages, {"role": "user", "content": asked}]

    def reflection(self, history: Sequence[Exchange], change: Change) -> str:
        """Ends in the question whether to make the change. The format is left to follow."""
        prompts, facts = self.prompts.reflection, self._facts() | {"function": change.function}
        base, boost = self.personality.base, self.personality.boost
        weights = [
            prompts.weight_line.format(
                function=name,
                meaning=meaning,
                base=f"{base[name]:.2f}",
                boosted=f"{base[name] + boost[name]:.2f}",
            )
            for name, meaning in self.prompts.functions.items()
        ]
        transcript = [
            prompts.transcript_entry.format(
                situation=self._situation(each), function=each.function, answer=each.answer
            )
            for each in history
        ]
        proposed: str = getattr(prompts.changes, change.event)
        return prompts.question.format(
            weights="\n".join(weights),
            transcript="\n\n".join(transcript),
            change=proposed.format(candidates=self._candidates(change), **facts),
            **facts,
        )

    def verdict_format(self, change: Change) -> str:
        prompts, candidates = self.prompts.reflection, self._candidates(change)
        holders, fields = change.roles(candidates), []
        if change.event == "reorganization":
            fields.append(prompts.auxiliary_field.format(candidates=candidates))
        for role in DEFAULT_PROPOSALS[change.event]:
            least, most = (f"{end:.2f}" for end in RANGES[role])
            fields.append(
                prompts.weight_field.format(
                    role=role, function=holders[role], least=least, most=most
                )
            )
        return prompts.format.format(fields=", ".join(fields))

    def function_questions(self, scene: str, question: str) -> dict[str, list[Message]]:
        """For each function, whether it is the one to use."""
        system, _ = self.answer([], scene, question)
        return {
            name: [system, *alone(self._about(name, self.prompts.yes_no.function, question))]
            for name in self.prompts.functions
        }

    def approval_question(self, reflection: str) -> list[Message]:
        return alone(self.prompts.yes_no.approval.format(question=reflection))

    def auxiliary_questions(self, reflection: str, change: Change) -> dict[str, list[Message]]:
        """Only a reorganization leaves the auxiliary open."""
        names = auxiliaries(change.function) if change.event == "reorganization" else ()
        template = self.prompts.yes_no.auxiliary
        return {name: alone(self._about(name, template, reflection)) for name in names}

    def _about(self, function: str, template: str, question: str) -> str:
        meaning = self.prompts.functions[function]
        return template.format(question=question, function=function, meaning=meaning)

    def _facts(self) -> dict[str, str]:
        meanings = self.prompts.functions
        dominant, auxiliary = self.personality.dominant, self.personality.auxiliary
        return {
            "persona": self.persona,
            "dominant": dominant,
            "auxiliary": auxiliary,
            "others": ", ".join(name for name in meanings if name not in (dominant, auxiliary)),
            "functions": "\n".join(f"{name}: {meaning}" for name, meaning in meanings.items()),
            "codes": ", ".join(meanings),
        }

    def _situation(self, exchange: Exchange) -> str:
        remembered = self.prompts.answer.remembered
        return remembered.format(scene=exchange.scene, question=exchange.question).strip()

    def _candidates(self, change: Change) -> str:
        first, second = auxiliaries(change.function)
        return self.prompts.reflection.either.format(first=first, second=second)
