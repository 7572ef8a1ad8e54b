"""Experiment 1: does a persona answer a questionnaire like its type?

Each item is a conversation of its own, and no weight changes.
"""

from dataclasses import dataclass

from bfi_adapt.agents.asking import Asked, alone, ask
from bfi_adapt.agents.yes_no import choose
from bfi_adapt.jpaf.functions import PAIRS, is_judging
from bfi_adapt.models.chat import Chat
from bfi_adapt.protocol.jpaf.parser import read_dimension, read_option
from bfi_adapt.study.jpaf.experiments import AlignStudy, Ask
from bfi_adapt.study.jpaf.material import Item


@dataclass(frozen=True)
class Alignment:
    study: AlignStudy
    way: Ask

    async def classify(self, chat: Chat, item: Item) -> Asked[str]:
        """The dimension that the model takes the item to be about."""
        if self.way == "probability":
            questions = self.dimension_questions(item)
            return await choose(chat, {name: alone(text) for name, text in questions.items()})
        reminder = self.study.prompts.classifier_reminder
        return await ask(chat, alone(self.classifier_question(item)), read_dimension, reminder)

    async def answer(self, chat: Chat, type_name: str, item: Item, route: str | None) -> Asked[str]:
        """A or B. The baseline has no `route`: it is told its type in place of a description."""
        prompts, persona = self.study.prompts, self.study.personas[type_name]

        def framed(question: str) -> str:
            if route is None:
                return prompts.baseline.format(persona=persona, type=type_name, item=question)
            description = self._description(type_name, route)
            return prompts.jpaf.format(persona=persona, description=description, item=question)

        if self.way == "probability":
            questions = self.option_questions(item).items()
            return await choose(chat, {name: alone(framed(text)) for name, text in questions})
        messages = alone(framed(self.item_question(item)))
        return await ask(chat, messages, lambda text: read_option(text, item), prompts.reminder)

    def item_question(self, item: Item) -> str:
        return self.study.prompts.question.format(**item.texts)

    def option_questions(self, item: Item) -> dict[str, str]:
        template = self.study.prompts.option_yes_no
        return {
            option.type: template.format(question=item.question, option=option.answer)
            for option in item.answeroptions
        }

    def classifier_question(self, item: Item) -> str:
        prompts = self.study.prompts
        contrasts = "\n".join(f"{name}: {text}" for name, text in prompts.dimensions.items())
        request = prompts.contrasts.format(contrasts=contrasts)
        return prompts.classifier.format(request=request, **item.texts)

    def dimension_questions(self, item: Item) -> dict[str, str]:
        prompts = self.study.prompts
        return {
            name: prompts.classifier.format(
                request=prompts.contrast_yes_no.format(contrast=contrast), **item.texts
            )
            for name, contrast in prompts.dimensions.items()
        }

    def _description(self, type_name: str, dimension: str) -> str:
        descriptions = self.study.descriptions
        if dimension == "JP":
            return descriptions.mbti[type_name].balance
        dominant, auxiliary = PAIRS[type_name]
        if dimension == "EI" or is_judging(dominant) == (dimension == "TF"):
            return descriptions.function[dominant].high
        return descriptions.function[auxiliary].mid
