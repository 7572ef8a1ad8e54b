"""Calls a hosted model through litellm, once per attempt."""

import math
import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend, Completion, Needs, Setup
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.faults import CallError, TransientError, UnreachableError, http_fault
from bfi_adapt.models.hosted.arguments import LOGPROBS, Route
from bfi_adapt.models.hosted.library import load_litellm
from bfi_adapt.models.keys import Keys, public_address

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
        self._keys = Keys(api_key_env)
        self._litellm = load_litellm()
        route, default_base = self._find_route(model, api_base)
        if route.provider.startswith("ollama") and api_base:
            os.environ["OLLAMA_API_BASE"] = api_base  # litellm's model look-ups ignore api_base
        self._check_key(model, route, api_base)

        arguments = route.arguments(params, needs)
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
        address = api_base or _address_from_environment(route.provider) or default_base
        self._endpoint = public_address(address) if address else route.provider
        self.setup = Setup(
            effective={"endpoint": self._endpoint, "parameters": arguments.sent},
            libraries=["litellm"],
            deviations=arguments.deviations,
        )

    def _find_route(self, model: str, api_base: str | None) -> tuple[Route, str | None]:
        try:
            name, provider, _, base = self._litellm.get_llm_provider(model, api_base=api_base)
        except self._litellm.BadRequestError:
            name = None
        if not name:
            raise InputError(
                f"--model: unknown model {model!r}. Name it with its provider, as in"
                " openai/gpt-4.1-mini, anthropic/claude-haiku-4-5, hf/REPO or sim/noise"
            )
        return Route(provider, name), base

    def _check_key(self, model: str, route: Route, api_base: str | None) -> None:
        if self._keys.named or route.provider in _OWN_CREDENTIALS:
            return
        missing = self._litellm.validate_environment(model, api_base=api_base)["missing_keys"]
        if missing:
            raise InputError(
                f"{model} needs a key: set {' or '.join(missing)} in the environment or in"
                " ./.env, or name another variable with --api-key-env"
            )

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
        except self._litellm.ContentPolicyViolationError:
            return Completion(Reply("", "content_filter"), cost=0)
        except Exception as error:  # litellm's exceptions share no base class of its own
            raise self._fault(error) from None
        return self._read(response, request.options)

    def _fault(self, error: Exception) -> CallError:
        causes = {type(cause).__name__ for cause in _chain(error)}
        status = getattr(error, "status_code", None)
        if causes & {"ClientConnectorError", "ClientConnectorDNSError"}:
            return UnreachableError(f"no connection to {self._endpoint}")
        # On the gemini route, a 200 that holds no reply comes back as a 422.
        if not isinstance(status, int) or (status == 422 and "GeminiException" in str(error)):
            return TransientError("broken reply")
        body = getattr(error, "body", None)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return http_fault(
            status,
            self._keys.redact(str(error)).rpartition("Exception - ")[2],
            code=str(body.get("code")) if isinstance(body, dict) else "",
            retry_after=headers.get("retry-after", ""),
        )

    def _read(self, response: Any, options: tuple[str, ...]) -> Completion:
        if not response.choices:
            raise TransientError("broken reply")
        choice, usage = response.choices[0], response.usage
        native = getattr(choice, "provider_specific_fields", None) or {}
        if native.get("native_finish_reason") in ("error", "abort"):
            raise TransientError("aborted reply")  # litellm reports these as "stop"

        message = choice.message
        refusal = getattr(message, "refusal", None)
        reply = Reply(
            text=self._keys.redact(message.content or refusal or ""),
            finish_reason="content_filter" if refusal else str(choice.finish_reason),
            probabilities=_probabilities(choice, options) if options else None,
        )
        thoughts = getattr(message, "reasoning_content", None) or ""
        reasoning_tokens = getattr(usage.completion_tokens_details, "reasoning_tokens", None)
        return Completion(
            reply,
            model_id=self._keys.redact(response.model) if response.model else None,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            # Without usage, litellm prices a call at zero.
            cost=response._hidden_params.get("response_cost") if usage.prompt_tokens else None,
            reasoning_reported=bool(thoughts.strip() or reasoning_tokens),
        )


def _probabilities(choice: Any, options: tuple[str, ...]) -> dict[str, float] | None:
    tokens = getattr(getattr(choice, "logprobs", None), "content", None)
    if not tokens or not tokens[0].top_logprobs:
        return None
    return {
        option: sum(
            math.exp(candidate.logprob)
            for candidate in tokens[0].top_logprobs
            if candidate.token.strip().casefold() == option.casefold()
        )
        for option in options
    }


def _address_from_environment(provider: str) -> str | None:
    prefix = provider.upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
