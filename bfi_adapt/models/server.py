"""The `server/` route, which calls an OpenAI-compatible server directly over HTTP."""

import ipaddress
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from bfi_adapt.chat import Reply, Request
from bfi_adapt.deviations import Deviation
from bfi_adapt.models import dialect, faults
from bfi_adapt.models.backend import Backend, Completion, EffectiveSettings, Requirements
from bfi_adapt.models.catalogue import closed_model
from bfi_adapt.models.hosted_arguments import makers_deviations
from bfi_adapt.models.keys import Keys, public_address, refuse_login_in_address
from bfi_adapt.models.openai_format import read_completion

# vLLM and llama.cpp obey the first, Ollama and proxies the second.
_REASONING_OFF: dialect.Fields = {
    "chat_template_kwargs": {"enable_thinking": False},
    "reasoning_effort": "none",
}
# Far above the longest allowed reply, so that the usage at the end of a longer one is still read.
_LONGEST_BODY = 8_000_000


class ServerBackend(Backend):
    def __init__(
        self,
        model: str,
        needs: Requirements,
        *,
        api_base: str,
        api_key_env: str | None,
        params: Mapping[str, Any],
    ) -> None:
        self._keys = Keys(api_key_env, params, api_base=api_base, model=model)
        refuse_login_in_address(api_base)
        address = urlsplit(api_base)
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._url = address._replace(path=f"{path}/chat/completions").geturl()
        self._proxy = _proxy_for(api_base)
        self._session: aiohttp.ClientSession | None = None

        fields = {"model": model, **params}
        headers = fields.pop("extra_headers", {})
        self._headers = {name: str(value) for name, value in headers.items()}
        # Send only the key from --api-key-env, so that no provider's key leaks to another address.
        if self._keys.named:
            self._headers["Authorization"] = f"Bearer {self._keys.named}"
        fields |= fields.pop("extra_body", {})
        arguments = _arguments_for(model, fields, needs)
        for name in dialect.SAMPLING_FIELDS:
            if fields.get(name) is None:  # --param NAME=null means that it is not sent
                fields.pop(name, None)
        self._dialect = dialect.Dialect(needs, fields, arguments, on_change=self._update_setup)
        self.endpoint = public_address(api_base)
        self._update_setup()

    def check_access(self) -> None:
        self._keys.require_named()

    async def complete(self, request: Request, seed: int) -> Completion:
        return await self._dialect.send(request, partial(self._complete, request.options))

    def token_limit(self, request: Request) -> int:
        return self._dialect.token_limit(request)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _update_setup(self) -> None:
        effective = self._dialect.effective(self.endpoint)
        self.setup = EffectiveSettings(effective, ["aiohttp"], list(self._dialect.deviations))

    async def _complete(self, options: tuple[str, ...], fields: dialect.Fields) -> Completion:
        response, raw = await self._post(fields)
        body = raw.decode(errors="replace")
        if response.status != 200:
            raise faults.http_fault(
                response.status, self._keys.redact_fault(body), response.headers
            )
        if len(raw) > _LONGEST_BODY:
            return Completion(Reply(body, "length"))  # too long, and its cost is unknown
        try:
            content = json.loads(body)
        except (ValueError, RecursionError):
            raise faults.BrokenReplyError(self._keys.redact_fault(body)) from None
        completion = read_completion(content, options, self._keys)
        self._dialect.note_ignored_fields(content)
        return completion

    async def _post(self, content: dialect.Fields) -> tuple[aiohttp.ClientResponse, bytes]:
        # No timeout or connection limit here, because the caller applies both.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        )
        target = self.endpoint
        if self._proxy:
            target += f" through the proxy {public_address(self._proxy)}"
        try:
            async with self._session.post(
                self._url,
                json=content,
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                while len(body) <= _LONGEST_BODY and (chunk := await response.content.readany()):
                    body += chunk
                return response, bytes(body)
        except aiohttp.ClientSSLError as error:
            raise faults.untrusted_certificate(target, error.__cause__ or error) from None
        except aiohttp.ClientConnectorError as error:
            raise faults.UnreachableError("no connection", f"{target}, {error.strerror}") from None
        except aiohttp.ClientHttpProxyError as error:
            raise faults.UnreachableError(
                "no connection", f"{target}, HTTP {error.status}"
            ) from None
        except aiohttp.InvalidURL:
            raise faults.RejectedError(f"{target} is not a valid address") from None
        except aiohttp.ClientError as error:
            raise faults.LostReplyError("connection lost", type(error).__name__) from None


def _arguments_for(model: str, fields: Mapping[str, Any], needs: Requirements) -> dialect.Arguments:
    """Fields to add to the user's `fields`. A closed-weight model keeps its maker's API limits."""
    switch, deviations = dialect.reasoning_switch(_REASONING_OFF, fields)
    neutral = dialect.neutral_sampling(needs.sent_before)
    sampling = {name: value for name, value in neutral.items() if name not in fields}
    levels = ["minimal", "low"]
    maker = closed_model(model)
    if maker and maker.facts:
        deviations += makers_deviations(maker, needs)
        levels = maker.efforts
        if needs.sent_before is None:
            sampling = {}
    efforts: list[dialect.Fields] = [{"reasoning_effort": level} for level in levels]
    efforts = [effort for effort in efforts if dialect.was_sent(effort, needs)]
    if Deviation.ALWAYS_REASONS in deviations and switch and efforts:
        switch = efforts.pop(0)
    optional = [*switch, *sampling]
    return dialect.Arguments(
        switch, efforts, defaults=sampling, optional=optional, deviations=deviations
    )


def _proxy_for(url: str) -> str | None:
    """The proxy set in the environment for this URL, or None. Local servers never use one.

    aiohttp's `trust_env` would do this too, but would also send the passwords in ~/.netrc.
    """
    address = urlsplit(url)
    is_local = address.hostname == "localhost"
    with suppress(ValueError):
        host = ipaddress.ip_address(address.hostname or "")
        is_local = host.is_loopback or host.is_unspecified
    proxy = None if is_local or proxy_bypass(address.netloc) else getproxies().get(address.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
