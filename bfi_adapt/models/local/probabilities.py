"""Reads the probabilities of a few words after each of many prompts that begin alike."""

from collections.abc import Sequence

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.local.engine import Engine


class OptionReader:
    def __init__(self, engine: Engine, options: Sequence[str]) -> None:
        self._engine = engine
        self._checkpoint = engine.checkpoint
        self._tokens = {option: self._spellings(option) for option in options}

    def read(self, requests: Sequence[Request]) -> list[Completion]:
        prompts = [self._checkpoint.encode(request.messages, 1) for request in requests]
        if self._engine.fits(prompts):
            logits = self._engine.shared_logits(prompts, keep_endings=False)
        else:
            logits = self._engine.plain_logits(prompts)
        for option in {name for each in requests for name in each.options} - self._tokens.keys():
            self._tokens[option] = self._spellings(option)
        completions = []
        rows = logits.cpu().double().softmax(dim=-1)
        for request, prompt, row in zip(requests, prompts, rows, strict=True):
            chances = {name: row[self._tokens[name]].sum().item() for name in request.options}
            text = self._checkpoint.tokenizer.decode([row.argmax().item()])
            reply = Reply(text, probabilities=chances)
            completions.append(Completion(reply, self._checkpoint.id, len(prompt), 1, cost=0))
        return completions

    def _spellings(self, option: str) -> list[int]:
        """The tokens that spell `option`, in any case, with or without a space before it."""
        tokenizer = self._checkpoint.tokenizer
        words = {option, option.lower(), option.upper(), option.capitalize()}
        encodings = [
            tokenizer.encode(space + word, add_special_tokens=False)
            for word in words
            for space in ("", " ")
        ]
        if tokens := sorted({encoding[0] for encoding in encodings if len(encoding) == 1}):
            return tokens
        raise InputError(
            f"--ask probability: {option!r} is not one token for this model;"
            " choose another word in the study's prompts"
        )
