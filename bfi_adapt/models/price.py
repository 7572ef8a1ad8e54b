"""What tokens cost."""

from typing import NamedTuple

from bfi_adapt.models.chat import Request

_TEMPLATE_TOKENS_PER_MESSAGE = 16


class Price(NamedTuple):
    """USD per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def at_most(self, request: Request) -> float:
        """A bound for any tokenizer: a token is at least one byte."""
        input_tokens = sum(
            len(message["content"].encode()) + _TEMPLATE_TOKENS_PER_MESSAGE
            for message in request.messages
        )
        return self.of(input_tokens, request.max_tokens)


FREE = Price(0, 0)
