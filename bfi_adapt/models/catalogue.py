"""Looks up a hosted model's price and supported parameters in litellm's offline catalogue."""

import logging
import os
import re
import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import Any, Self

from bfi_adapt.errors import InputError
from bfi_adapt.models.cost import Price

_LITELLM_ENVIRONMENT = {
    # The catalogue drives parameter rules as well as prices; a download could change a run.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    # Otherwise litellm loads a .env from beside its own installation.
    "LITELLM_MODE": "PRODUCTION",
    # Its connection pool would silently cap --concurrency. A total of 0 would mean 100.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "0",
}

# The makers of closed models, with their models' name patterns. Other hosts forward calls to them.
_MAKERS = {"anthropic": r"claude-", "openai": r"gpt-\d|o\d(-|$)", "gemini": r"gemini-"}
# The makers of open models: OpenRouter's name for each, and litellm's.
_OPEN_MAKERS = {"z-ai": "zai", "moonshotai": "moonshot", "minimax": "minimax"}
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")

# The models that `register` has added. Their entries are placeholders, and not real facts.
_registered: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class CatalogueEntry:
    """A hosted model on one provider, with its price and limits from litellm's catalogue.

    `base_model` is the model behind a deployment that has its own name, as on Azure.
    """

    provider: str
    model: str
    address: str | None = None
    base_model: str | None = None

    @classmethod
    def of(cls, model: str, api_base: str | None, base_model: object = None) -> Self:
        litellm = load_litellm()
        with suppress(litellm.BadRequestError):
            name, provider, _, address = litellm.get_llm_provider(model, api_base=api_base)
            if name:
                base = None if base_model is None else str(base_model)
                return cls(provider, name, api_base or address, base)
        raise InputError(
            f"--model: unknown model {model!r}. Name it with its provider, as in"
            " openai/gpt-6-luna, anthropic/claude-haiku-4-5, server/NAME, hf/REPO or sim/noise"
        )

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The catalogue's fields for this model, or an empty dict if it is not listed."""
        name = (self.base_model or self.model).removeprefix(f"{self.provider}/")
        # For Ollama, litellm would ask the server.
        if not self.provider.startswith("ollama") and (self.provider, name) not in _registered:
            with suppress(Exception):  # raised for a model that the catalogue lacks
                return dict(load_litellm().get_model_info(name, self.provider))
        return {}

    @property
    def at_maker(self) -> "CatalogueEntry | None":
        """The maker's own entry for a model that is reached through another provider, or None."""
        name = self.base_model or self.model
        maker = closed_model(name)
        prefix, _, rest = name.partition("/")
        if self.provider == "openrouter" and prefix in _OPEN_MAKERS:
            maker = CatalogueEntry(_OPEN_MAKERS[prefix], rest.partition(":")[0])
        if not maker or not maker.facts:
            return None
        return None if (maker.provider, maker.model) == (self.provider, name) else maker

    @property
    def is_closed(self) -> bool:
        return self.provider in _MAKERS

    @property
    def efforts(self) -> list[str]:
        """The `reasoning_effort` values to try, lowest first, not including "none"."""
        if levels := self.facts.get("reasoning_effort_levels"):
            return [effort for effort in _EFFORTS if effort in levels]
        has_minimal = not self.facts or self.facts.get("supports_minimal_reasoning_effort")
        return ["minimal", "low"] if has_minimal else ["low"]

    @property
    def always_reasons(self) -> bool | None:
        """Whether the model's reasoning cannot be switched off. None if the entry does not say."""
        if levels := self.facts.get("reasoning_effort_levels"):
            return "none" not in levels
        if self.facts.get("thinking_always_on"):
            # Some can be told to think only between tool calls, and a run makes no tool calls.
            return not self.facts.get("supports_between_tools_thinking")
        if (takes_none := self.facts.get("supports_none_reasoning_effort")) is not None:
            return not takes_none
        if self.provider == "openai" and self.facts and re.match(r"o\d", self.model):
            return True  # the catalogue has no flags for the o-series
        return None

    def price(self, input_tokens: int = 0, service_tier: str | None = None) -> Price | None:
        """The listed price for a prompt of that size, or None if the catalogue lists none or 0."""
        rows = self.facts.get("tiered_pricing") or [self.facts]
        row = next((row for row in rows if input_tokens <= row.get("range", [0, 0])[1]), rows[-1])
        per_token = [
            row.get(f"{name}_{service_tier}") or row.get(name) or 0
            for name in ("input_cost_per_token", "output_cost_per_token")
        ]
        return Price(*(1e6 * amount for amount in per_token)) if any(per_token) else None

    def warnings(self) -> list[str]:
        """Warnings for ollama/, an unknown Azure deployment, or a model with a retirement date."""
        if self.provider == "ollama":
            return [
                "litellm's ollama/ route joins all messages into a single prompt, so this run is"
                f" labelled as a deviation. Use ollama_chat/{self.model} to follow the protocol."
            ]
        if self.provider == "azure" and not self.facts and self.as_sent(temperature=0) is None:
            return [
                f"litellm does not know which model the deployment {self.model} is. Name it, as in"
                " --param base_model=gpt-5.5."
            ]
        entry = load_litellm().model_cost.get(self.facts.get("key"), {})
        if day := entry.get("deprecation_date"):
            tense = "was" if day <= date.today().isoformat() else "will be"
            return [f"According to litellm, {self.facts['key']} {tense} retired on {day}."]
        return []

    @cached_property
    def parameter_names(self) -> list[str]:
        """The OpenAI parameters that litellm lists for the model."""
        listed = load_litellm().get_supported_openai_params(
            self.model, self.provider, base_model=self.base_model
        )
        return list(listed or [])

    @property
    def takes_openai_format(self) -> bool:
        compatible = load_litellm().openai_compatible_providers
        return self.provider in ("openai", "azure", "openrouter", *compatible)

    @cached_property
    def unlisted_parameters(self) -> list[str]:
        """The parameters that the provider supports, but that litellm would reject or drop."""
        names = []
        if self.provider in load_litellm().openai_compatible_providers:
            names.append("max_retries")  # without it, litellm does its own retries
        if self.provider == "ollama_chat":
            names.append("presence_penalty")
        if self.provider == "azure" and not self.facts:
            names += ["reasoning_effort", "service_tier"]
        return [name for name in names if name not in self.parameter_names]

    @property
    def litellm_arguments(self) -> dict[str, Any]:
        """The arguments that configure litellm itself, and are not sent to the provider."""
        arguments = {
            "base_model": self.base_model,
            "allowed_openai_params": self.unlisted_parameters,
        }
        return {name: value for name, value in arguments.items() if value}

    def as_sent(self, **arguments: Any) -> dict[str, Any] | None:
        """The parameters as litellm would send them, or None if it would reject them."""
        litellm = load_litellm()
        try:
            translated = litellm.get_optional_params(
                model=self.model,
                custom_llm_provider=self.provider,
                drop_params=False,
                **deepcopy(arguments | self.litellm_arguments),
            )
        except (litellm.BadRequestError, ValueError, TypeError, AttributeError):
            return None
        return {name: value for name, value in translated.items() if value != {}}

    def register(self) -> None:
        """Adds a placeholder entry to litellm's catalogue if the model is not listed.

        Otherwise litellm searches for its price after every call, which nearly doubles the CPU
        time, and turns an unknown Gemini model's system message into a user message.
        """
        key = self.provider, self.model
        benefits = self.takes_openai_format or self.provider in ("gemini", "vertex_ai")
        if not benefits or self.facts or self.base_model or key in _registered:
            return
        _registered.add(key)
        entry = {
            "litellm_provider": self.provider,
            "mode": "chat",
            "supports_system_messages": True,
            # We never use these prices. With a price of zero, litellm would still search.
            "input_cost_per_token": 1e-12,
            "output_cost_per_token": 1e-12,
        }
        load_litellm().register_model({f"{self.provider}/{self.model}": entry})


def closed_model(name: str) -> CatalogueEntry | None:
    """The maker's entry for a closed model, given any provider's spelling of its name, or None.

    It uses only the name, and does not import litellm.
    """
    name = re.split("[:@]", name.casefold().rpartition("/")[2])[0]
    name = re.sub(r"^([\w-]+\.)*(anthropic|openai)\.|^databricks-", "", name)
    if name.startswith("claude-"):
        name = re.sub(r"-(fast|v\d)$", "", name.replace(".", "-"))
        name = re.sub(r"^claude-([\d-]+)-([a-z]+)", r"claude-\2-\1", name)  # claude-4.7-opus
    for maker, pattern in _MAKERS.items():
        if re.match(pattern, name):
            return CatalogueEntry(maker, name)
    return None


@cache
def load_litellm() -> Any:
    """Imports litellm, and configures it to download nothing and print nothing."""
    os.environ.update(_LITELLM_ENVIRONMENT)
    # On some routes, litellm's types make pydantic print this warning at the first call.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    import litellm

    litellm.drop_params = False
    litellm.suppress_debug_info = True
    # Its log lines would break the progress bar, and can quote a key that a server echoed.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
