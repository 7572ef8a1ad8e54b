"""Hosted models, of any provider that litellm knows."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, partial
from ssl import SSLCertVerificationError
from typing import Any, Self

from bfi_adapt.deviations import Deviation
from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.backend import Backend, Completion, Needs, Setup
from bfi_adapt.models.chat import Request
from bfi_adapt.models.cost import Price
from bfi_adapt.models.faults import (
    BrokenReplyError,
    CallError,
    DeclinedError,
    LostReplyError,
    RejectedError,
    UnreachableError,
    excerpt,
    http_fault,
    untrusted_certificate,
)
from bfi_adapt.models.keys import Keys, public_address
from bfi_adapt.models.openai_format import (
    LOGPROBS,
    Dialect,
    Fields,
    merged,
    read_completion,
    switch_beside,
)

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

# Ways to switch reasoning off.
_NO_EFFORT = {"reasoning_effort": "none"}
_THINKING_DISABLED = {"extra_body": {"thinking": {"type": "disabled"}}}
# On these routes litellm's reasoning_effort is refused, or forwarded without effect.
_OWN_REASONING_SWITCH: dict[str, dict[str, Any]] = {
    "dashscope": {"extra_body": {"enable_thinking": False}},
    "hosted_vllm": {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}},
    "moonshot": _THINKING_DISABLED,
    "volcengine": _THINKING_DISABLED,
    "zai": _THINKING_DISABLED,
}
# These accept the switch for any model, and serve many that litellm's catalogue lacks.
_ALWAYS_SWITCHED = ("ollama_chat", "openrouter")

# Arguments that litellm takes but does not list among a model's parameters.
_ROUTE_PARAMS = (
    "api_version",
    "aws_region_name",
    "extra_body",
    "extra_headers",
    "num_ctx",
    "safety_settings",
    "top_k",
    "vertex_location",
    "vertex_project",
)

# These also find credentials in files and roles, where litellm's check does not look.
_OWN_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "azure", "ollama", "ollama_chat")


@dataclass(frozen=True)
class CatalogueEntry:
    """A hosted model as litellm knows it: its provider, its address, its price and its limits."""

    provider: str
    model: str
    address: str | None

    @classmethod
    def of(cls, model: str, api_base: str | None) -> Self:
        litellm = _load_litellm()
        with suppress(litellm.BadRequestError):
            name, provider, _, address = litellm.get_llm_provider(model, api_base=api_base)
            if name:
                return cls(provider, name, api_base or address)
        raise InputError(
            f"--model: unknown model {model!r}. Name it with its provider, as in"
            " openai/gpt-6-luna, anthropic/claude-haiku-4-5, server/NAME, hf/REPO or sim/noise"
        )

    @cached_property
    def facts(self) -> dict[str, Any]:
        # For Ollama, litellm would ask the server.
        if not self.provider.startswith("ollama"):
            with suppress(Exception):  # raised for a model that the catalogue lacks
                return dict(_load_litellm().get_model_info(self.model, self.provider))
        return {}

    def price(self, input_tokens: int = 0) -> Price | None:
        """The catalogue's price for a prompt of that size. It gives zero where it does not know."""
        tiers = self.facts.get("tiered_pricing") or [self.facts]
        tier = next((t for t in tiers if input_tokens <= t.get("range", [0, 0])[1]), tiers[-1])
        per_token = [tier.get(f"{side}_cost_per_token") or 0 for side in ("input", "output")]
        return Price(*(1e6 * amount for amount in per_token)) if any(per_token) else None

    def warnings(self) -> list[str]:
        """Warnings that the route cannot keep to the protocol, or the model is being retired."""
        if self.provider == "ollama":
            return [
                "litellm's ollama/ route makes one flat prompt of each conversation, so this run is"
                f" labelled as a deviation. Use ollama_chat/{self.model} to follow the protocol."
            ]
        entry = _load_litellm().model_cost.get(self.facts.get("key"), {})
        if not (day := entry.get("deprecation_date")):
            return []
        tense = "was" if day <= date.today().isoformat() else "will be"
        return [f"By litellm's catalogue, {self.model} {tense} retired on {day}."]

    @property
    def without_retries(self) -> dict[str, Any]:
        """The arguments that stop litellm from dropping `max_retries`, and then retrying."""
        litellm = _load_litellm()
        listed = litellm.get_supported_openai_params(self.model, self.provider) or []
        if self.provider in litellm.openai_compatible_providers and "max_retries" not in listed:
            return {"allowed_openai_params": ["max_retries"]}
        return {}

    def keep_system_message(self) -> None:
        """Stops litellm from moving an unknown Gemini model's system message to the user."""
        if self.provider in ("gemini", "vertex_ai") and not self.facts:
            entry = {"litellm_provider": self.provider, "supports_system_messages": True}
            _load_litellm().register_model(
                {f"{self.provider}/{self.model}": entry | {"mode": "chat"}}
            )


@dataclass(frozen=True)
class HostedArguments:
    """What a hosted model takes. `switch` has the arguments that turn its reasoning off."""

    switch: dict[str, Any]
    takes_temperature: bool
    deviations: list[str]


class HostedBackend(Backend):
    """The backend for a provider's model, which it calls through litellm."""

    def __init__(
        self,
        model: str,
        needs: Needs,
        *,
        api_base: str | None,
        api_key_env: str | None,
        params: Mapping[str, Any],
        timeout: float,
    ) -> None:
        provider = model.partition("/")[0]
        self._keys = Keys(api_key_env, params, api_base=api_base, model=model, provider=provider)
        self._litellm = _load_litellm()
        self._route = route = CatalogueEntry.of(model, api_base)
        if route.provider.startswith("ollama") and api_base:
            os.environ["OLLAMA_API_BASE"] = api_base  # litellm's model look-ups ignore api_base
        route.keep_system_message()

        arguments = arguments_for(route, params, needs)
        self._dialect = Dialect(
            needs,
            params,
            switch=arguments.switch,
            optional={},
            deviations=arguments.deviations,
            takes_temperature=arguments.takes_temperature,
            on_change=self._describe,
        )
        self._model, self._api_base = model, api_base
        self._transport = {
            "model": model,
            "api_base": api_base,
            "api_key": self._keys.named,
            "timeout": timeout,
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
            **route.without_retries,
        }
        address = api_base or _address_from_environment(route.provider) or route.address
        self.endpoint = public_address(address) if address else route.provider
        self.price = route.price()
        self._usual_key = f"{route.provider.upper()}_API_KEY"
        self._describe()

    def check_access(self) -> None:
        self._keys.require_named()
        if self._keys.named or self._route.provider in _OWN_CREDENTIALS:
            return
        found = self._litellm.validate_environment(self._model, api_base=self._api_base)
        if missing := found["missing_keys"]:
            raise InputError(f"{self._model} needs a key: {_how_to_give_key(' or '.join(missing))}")

    async def complete(self, request: Request, seed: int) -> Completion:
        return await self._dialect.send(request, partial(self._complete, request.options))

    def _describe(self) -> None:
        dialect, route = self._dialect, self._route
        effective = dialect.effective(self.endpoint, partial(_as_sent, route))
        self.setup = Setup(effective, ["litellm"], list(dialect.deviations), route.warnings())

    async def _complete(self, options: tuple[str, ...], fields: Fields) -> Completion:
        try:
            # litellm edits nested arguments and messages in place.
            response = await self._litellm.acompletion(**deepcopy(fields | self._transport))
        except Exception as error:  # litellm's exceptions share no base class of its own
            raise self._fault(error) from None
        cost = response._hidden_params.get("response_cost") if self.price else None
        completion = read_completion(response.model_dump(), options, self._keys, cost)
        tokens = completion.input_tokens, completion.output_tokens
        # litellm's own sum leaves out some of the catalogue's prices.
        if not completion.cost and tokens[0] and (price := self._route.price(tokens[0])):
            return replace(completion, cost=price.of(*tokens))
        return completion

    def _fault(self, error: Exception) -> CallError:
        """The fault by what the server really sent, as litellm's classes differ by route."""
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return DeclinedError()
        if isinstance(error, self._litellm.Timeout):
            return LostReplyError("timeout")
        causes: dict[str, Any] = {type(cause).__name__: cause for cause in _causes_of(error)}
        if sent := causes.get("MaskedHTTPStatusError") or causes.get("HTTPStatusError"):
            response = sent.response
            return http_fault(
                response.status_code, self._keys.redact_fault(response.text), response.headers
            )
        for cause in causes.values():
            if isinstance(cause, SSLCertVerificationError):
                return untrusted_certificate(self.endpoint, cause)
            if isinstance(cause, ImportError):
                return RejectedError(f"this route needs a package that is not installed: {cause}")
        if any(name.startswith("ClientConnector") for name in causes):
            return UnreachableError("no connection", self.endpoint)
        detail = self._keys.redact_fault(str(error))
        if isinstance(error, self._litellm.AuthenticationError):
            return http_fault(401, detail, {})
        if "Missing credentials" in detail:  # for a provider that litellm's check does not know
            return RejectedError(f"there is no key: {_how_to_give_key(self._usual_key)}")
        if getattr(error, "status_code", None) == 402:  # said within an HTTP 200
            return http_fault(402, detail, {})
        if causes.keys() & {"ReadError", "WriteError", "RemoteProtocolError"}:
            return LostReplyError("connection lost", excerpt(detail))
        if status := _status_within_a_reply(error):
            return LostReplyError(f"HTTP {status}", excerpt(detail))
        return BrokenReplyError(detail)


def arguments_for(
    route: CatalogueEntry, params: Mapping[str, Any], needs: Needs
) -> HostedArguments:
    """Checks a run's parameters against a model, and finds where it must leave the protocol."""
    _check_param_names(route, params)
    own_switch = _reasoning_switch(route)
    switch, deviations = switch_beside(own_switch or {}, params)
    shared = merged(switch, params)
    if _as_sent(route, **shared) is None:
        raise InputError(f"--param: {route.model} does not take these values")
    if needs.answer_words and _as_sent(route, **shared, **LOGPROBS) is None:
        raise InputError(
            f"--ask probability needs token probabilities, which {route.provider} does not"
            f" give for {route.model}; choose another --ask"
        )

    sent = [_as_sent(route, **shared, temperature=t) or {} for t in needs.temperatures]
    takes_temperature = [each.get("temperature") for each in sent] == list(needs.temperatures)
    if not takes_temperature:
        sent = [_as_sent(route, **shared) or {}]
        deviations.append(Deviation.FIXED_TEMPERATURE)
    # For Gemini 3, litellm silently turns "none" into the lowest level of thinking.
    if own_switch is None or "thinkingLevel" in sent[0].get("thinkingConfig", {}):
        deviations.append(Deviation.ALWAYS_REASONS)
    return HostedArguments(switch, takes_temperature, deviations)


def _reasoning_switch(route: CatalogueEntry) -> dict[str, Any] | None:
    """The arguments that switch reasoning off, or None if there are none."""
    if route.facts.get("thinking_always_on"):
        return None
    if route.provider in _OWN_REASONING_SWITCH:
        return _OWN_REASONING_SWITCH[route.provider]
    if not route.facts.get("supports_reasoning") and route.provider not in _ALWAYS_SWITCHED:
        return {}
    if route.facts.get("supports_none_reasoning_effort") is False:
        return None
    return _NO_EFFORT if _as_sent(route, **_NO_EFFORT) is not None else None


def _check_param_names(route: CatalogueEntry, params: Mapping[str, Any]) -> None:
    """Refuses a misspelt name, which litellm would forward or silently discard."""
    listed = _load_litellm().get_supported_openai_params(route.model, route.provider) or []
    known = sorted({*listed, *_ROUTE_PARAMS})
    for name in params:
        if name not in known:
            raise InputError(
                f"--param: {route.provider} has no parameter {name}. A provider's own fields"
                f" go inside extra_body; otherwise {suggest(name, known)}"
            )


def _as_sent(route: CatalogueEntry, **arguments: Any) -> dict[str, Any] | None:
    """The parameters as litellm would send them, or None if it would refuse to."""
    litellm = _load_litellm()
    try:
        translated = litellm.get_optional_params(
            model=route.model, custom_llm_provider=route.provider, drop_params=False, **arguments
        )
    except (litellm.BadRequestError, ValueError, TypeError, AttributeError):
        return None
    return {name: value for name, value in translated.items() if value != {}}


@cache
def _load_litellm() -> Any:
    """Imports litellm, set to stay offline and quiet."""
    os.environ.update(_LITELLM_ENVIRONMENT)
    # Its types draw this warning from pydantic on the first call of some routes.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    import litellm

    litellm.drop_params = False
    litellm.suppress_debug_info = True
    # Its log lines would break the progress bar, and can quote a key that a server echoed.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def _address_from_environment(provider: str) -> str | None:
    prefix = provider.upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")


def _how_to_give_key(name: str) -> str:
    return f"set {name} in the environment or in ./.env, or name another with --api-key-env"


def _status_within_a_reply(error: Exception) -> int | None:
    """The status of a busy provider that said so in a 200. litellm's default for a fault is 500."""
    status = getattr(error, "status_code", None)
    return status if status in (429, 502, 503, 529) else None


def _causes_of(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
