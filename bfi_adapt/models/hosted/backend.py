"""Calls a hosted model through litellm, once per attempt."""

import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend, Completion, Needs, Setup
from bfi_adapt.models.chat import Request
from bfi_adapt.models.faults import (
    CallError,
    DeclinedError,
    LostReplyError,
    RejectedError,
    UnreachableError,
    excerpt,
    http_fault,
)
from bfi_adapt.models.hosted.arguments import arguments_for
from bfi_adapt.models.hosted.library import load_litellm
from bfi_adapt.models.hosted.route import Route
from bfi_adapt.models.keys import Keys, public_address
from bfi_adapt.models.openai_format import LOGPROBS, read_completion

# These also find credentials in files and roles, where litellm's check does not look.
_OWN_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "azure", "ollama", "ollama_chat")


class HostedBackend(Backend):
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
        self._keys = Keys(api_key_env, params)
        self._litellm = load_litellm()
        route = Route.of(model, api_base)
        if route.provider.startswith("ollama") and api_base:
            os.environ["OLLAMA_API_BASE"] = api_base  # litellm's model look-ups ignore api_base
        self._check_key(model, route, api_base)
        route.keep_system_message()

        arguments = arguments_for(route, params, needs)
        self._takes_temperature = arguments.takes_temperature
        self._arguments = {
            **arguments.shared,
            "model": model,
            "api_base": api_base,
            "api_key": self._keys.named,
            "timeout": timeout,
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
        }
        address = api_base or _address_from_environment(route.provider) or route.address
        self.endpoint = public_address(address) if address else route.provider
        self.price = route.price
        self._usual_key = f"{route.provider.upper()}_API_KEY"
        self.setup = Setup(
            effective={"endpoint": self.endpoint, "parameters": arguments.sent},
            libraries=["litellm"],
            deviations=arguments.deviations,
        )

    def _check_key(self, model: str, route: Route, api_base: str | None) -> None:
        if self._keys.named or route.provider in _OWN_CREDENTIALS:
            return
        missing = self._litellm.validate_environment(model, api_base=api_base)["missing_keys"]
        if missing:
            raise InputError(f"{model} needs a key: {_where_to_put(' or '.join(missing))}")

    async def complete(self, request: Request, seed: int) -> Completion:
        # litellm edits nested arguments and messages in place.
        arguments = deepcopy(self._arguments)
        arguments["messages"] = [dict(message) for message in request.messages]
        if self._takes_temperature:
            arguments["temperature"] = request.temperature
        if request.options:
            arguments |= LOGPROBS
        try:
            response = await self._litellm.acompletion(max_tokens=request.max_tokens, **arguments)
        except Exception as error:  # litellm's exceptions share no base class of its own
            raise self._fault(error) from None
        cost = response._hidden_params.get("response_cost") if self.price else None
        return read_completion(response.model_dump(), request.options, self._keys, cost)

    def _fault(self, error: Exception) -> CallError:
        """Goes by what the server really sent: litellm's own classes differ from route to route."""
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return DeclinedError()
        if isinstance(error, self._litellm.Timeout):
            return LostReplyError("timeout")
        causes: dict[str, Any] = {type(cause).__name__: cause for cause in _chain(error)}
        if sent := causes.get("MaskedHTTPStatusError") or causes.get("HTTPStatusError"):
            response = sent.response
            return http_fault(
                response.status_code, self._keys.redact_fault(response.text), response.headers
            )
        if any(name.startswith("ClientConnector") for name in causes):
            return UnreachableError("no connection", self.endpoint)
        detail = self._keys.redact_fault(str(error))
        if isinstance(error, self._litellm.AuthenticationError):
            return http_fault(401, detail, {})
        if "Missing credentials" in detail:  # for a provider that litellm's check does not know
            return RejectedError(f"there is no key: {_where_to_put(self._usual_key)}")
        if getattr(error, "status_code", None) == 402:  # said within an HTTP 200
            return http_fault(402, detail, {})
        lost = causes.keys() & {"ReadError", "WriteError", "RemoteProtocolError"}
        return LostReplyError("connection lost" if lost else "broken reply", excerpt(detail))


def _where_to_put(name: str) -> str:
    return f"set {name} in the environment or in ./.env, or name another with --api-key-env"


def _address_from_environment(provider: str) -> str | None:
    prefix = provider.upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
