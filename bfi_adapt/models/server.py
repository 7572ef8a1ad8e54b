"""The `server/` route: an OpenAI-compatible server, straight over HTTP."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import LONGEST_REPLY, Backend, Completion, Needs, Setup, too_long
from bfi_adapt.models.chat import Request
from bfi_adapt.models.faults import LostReplyError, UnreachableError, excerpt, http_fault
from bfi_adapt.models.keys import Keys, public_address
from bfi_adapt.models.openai_format import LOGPROBS, read_completion
from bfi_adapt.models.reasoning_switch import deviations_of, merged

# vLLM and llama.cpp obey the first, Ollama and proxies the second.
_REASONING_OFF: dict[str, Any] = {
    "chat_template_kwargs": {"enable_thinking": False},
    "reasoning_effort": "none",
}
# JSON may spend six bytes on a character.
_LONGEST_BODY = 8 * LONGEST_REPLY


class ServerBackend(Backend):
    def __init__(
        self,
        model: str,
        needs: Needs,
        *,
        api_base: str,
        api_key_env: str | None,
        params: Mapping[str, Any],
    ) -> None:
        self._keys = Keys(api_key_env, params)
        address = urlsplit(api_base)
        if address.username or address.password:
            raise InputError("--api-base: give a key with --api-key-env, not in the address")
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._url = address._replace(path=f"{path}/chat/completions").geturl()
        self._session: aiohttp.ClientSession | None = None

        fields = dict(params)
        self._headers = {name: str(v) for name, v in fields.pop("extra_headers", {}).items()}
        # Only a key that was named is sent, so a provider's never goes to another address.
        if self._keys.named:
            self._headers["Authorization"] = f"Bearer {self._keys.named}"
        fields |= fields.pop("extra_body", {})
        self._optional = set(_REASONING_OFF) - set(fields)
        self._fields = {"model": model, **merged(_REASONING_OFF, fields)}
        self._deviations = deviations_of(_REASONING_OFF, fields)
        self._needs = needs
        self.endpoint = public_address(api_base)
        self._describe()

    async def complete(self, request: Request, seed: int) -> Completion:
        sent = {
            **self._fields,
            **(LOGPROBS if request.options else {}),
            "messages": request.messages,
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
        }
        response, body = await self._post(sent)
        if response.status == 200:
            self._optional.clear()
            try:
                content = json.loads(body)
            except (ValueError, RecursionError):
                detail = excerpt(self._keys.redact_fault(body))
                raise LostReplyError("broken reply", detail) from None
            return read_completion(content, request.options, self._keys)

        # A strict server names the switch that it lacks. Its replies are checked all the same.
        unknown = {name for name in self._optional if name in body}
        if unknown and response.status in (400, 422):
            self._optional -= unknown
            self._fields = {name: v for name, v in self._fields.items() if name not in unknown}
            self._describe()
            return await self.complete(request, seed)
        raise http_fault(response.status, self._keys.redact_fault(body), response.headers)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _describe(self) -> None:
        sent = [{**self._fields, "temperature": each} for each in self._needs.temperatures]
        effective = {"endpoint": self.endpoint, "parameters": sent}
        self.setup = Setup(effective, ["aiohttp"], self._deviations)

    async def _post(self, content: Mapping[str, Any]) -> tuple[aiohttp.ClientResponse, str]:
        # The dispatcher has the only deadline and the only limit on calls in flight.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            headers=self._headers,
        )
        try:
            async with self._session.post(self._url, json=content, allow_redirects=False) as answer:
                body = bytearray()
                async for chunk in answer.content.iter_any():
                    body += chunk
                    if len(body) > _LONGEST_BODY:
                        raise too_long()
                return answer, body.decode(errors="replace")
        except aiohttp.ClientConnectorError as error:
            raise UnreachableError("no connection", f"{self.endpoint}, {error.strerror}") from None
        except aiohttp.ClientError as error:
            raise LostReplyError("connection lost", type(error).__name__) from None
