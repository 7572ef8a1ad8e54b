"""A hosted model, as litellm's catalogue knows it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from bfi_adapt.errors import InputError
from bfi_adapt.models.hosted.library import load_litellm
from bfi_adapt.models.price import Price


@dataclass(frozen=True)
class Route:
    provider: str
    model: str
    address: str | None

    @classmethod
    def of(cls, model: str, api_base: str | None) -> Self:
        litellm = load_litellm()
        with suppress(litellm.BadRequestError):
            name, provider, _, address = litellm.get_llm_provider(model, api_base=api_base)
            if name:
                return cls(provider, name, api_base or address)
        raise InputError(
            f"--model: unknown model {model!r}. Name it with its provider, as in"
            " openai/gpt-4.1-mini, anthropic/claude-haiku-4-5, server/NAME, hf/REPO or sim/noise"
        )

    @cached_property
    def facts(self) -> dict[str, Any]:
        # For Ollama, litellm would ask the server.
        if not self.provider.startswith("ollama"):
            with suppress(Exception):  # raised for a model that the catalogue lacks
                return dict(load_litellm().get_model_info(self.model, self.provider))
        return {}

    @property
    def price(self) -> Price | None:
        """The catalogue gives zero where it does not know."""
        per_token = [self.facts.get(f"{side}_cost_per_token") or 0 for side in ("input", "output")]
        return Price(*(1e6 * amount for amount in per_token)) if any(per_token) else None

    def keep_system_message(self) -> None:
        """litellm moves it into the user's turn for a Gemini model that its catalogue lacks."""
        if self.provider in ("gemini", "vertex_ai") and not self.facts:
            entry = {"litellm_provider": self.provider, "supports_system_messages": True}
            load_litellm().register_model(
                {f"{self.provider}/{self.model}": entry | {"mode": "chat"}}
            )
