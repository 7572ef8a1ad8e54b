"""The backend for `a2a/`: an agent that speaks the A2A protocol, as a session without `fork`."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import AgentCard, GetTaskRequest, Role, SendMessageRequest, Task, TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from a2a.utils.errors import A2AError, InternalError, InvalidParamsError
from google.protobuf.json_format import ParseError

from bfi_adapt.chat import Reply, Request
from bfi_adapt.models.backend import Completion, Requirements
from bfi_adapt.models.faults import (
    BadRequestError,
    CallError,
    LostReplyError,
    RejectedError,
    UnreachableError,
    excerpt,
    http_fault,
)
from bfi_adapt.models.keys import Keys, public_address, refuse_login_in_address
from bfi_adapt.models.sessions import SessionBackend

_SECONDS_BETWEEN_POLLS = 0.5
_UNFINISHED = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class _Connection:
    """The client of one A2A agent, which all its conversations share."""

    def __init__(self, api_base: str, keys: Keys, metadata: Mapping[str, Any]) -> None:
        self.endpoint = public_address(api_base)
        self.agent_id: str | None = None
        self.accepts_our_context_ids = True
        self._api_base = api_base.removesuffix(AGENT_CARD_WELL_KNOWN_PATH)
        self._keys = keys
        self._metadata = metadata
        self._http: httpx.AsyncClient | None = None
        self._client: Client | None = None

    async def send(self, text: str, context_id: str | None) -> tuple[Reply, str]:
        """Sends a message and waits for its result. Returns the reply and the agent's contextId."""
        message = new_text_message(text, context_id=context_id, role=Role.ROLE_USER)
        request = SendMessageRequest(message=message, metadata=self._metadata or None)
        with self._translating_errors():
            client = self._client or await self._connect()
            [response] = [event async for event in client.send_message(request)]
            if response.HasField("message"):
                text = get_message_text(response.message)
                return Reply(self._keys.redact(text)), response.message.context_id
            task = response.task
            while task.status.state in _UNFINISHED:
                await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
                task = await client.get_task(GetTaskRequest(id=task.id))
        return self._reply_of(task), task.context_id

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
        self._http = self._client = None

    async def _connect(self) -> Client:
        # No timeout or connection limit here, because the caller applies both.
        self._http = self._http or httpx.AsyncClient(
            timeout=None, limits=httpx.Limits(max_connections=None)
        )
        if self._keys.named:
            self._http.headers["Authorization"] = f"Bearer {self._keys.named}"
        card = await A2ACardResolver(self._http, self._api_base).get_agent_card()
        self._adapt_to(card, self._http)
        bindings: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]
        config = ClientConfig(
            streaming=False, httpx_client=self._http, supported_protocol_bindings=bindings
        )
        self._client = ClientFactory(config).create(card)
        self.agent_id = excerpt(self._keys.redact(f"{card.name} {card.version}")) or None
        return self._client

    def _adapt_to(self, card: AgentCard, http: httpx.AsyncClient) -> None:
        """Sends the key in the header that the card names, and keeps all calls at --api-base."""
        for scheme in card.security_schemes.values():
            if self._keys.named and scheme.api_key_security_scheme.location == "header":
                http.headers[scheme.api_key_security_scheme.name] = self._keys.named
        # A staging server's card may name production, which must get neither calls nor the key.
        own = urlsplit(self._api_base)
        for interface in card.supported_interfaces:
            address = urlsplit(interface.url)._replace(scheme=own.scheme, netloc=own.netloc)
            interface.url = address.geturl()

    def _reply_of(self, task: Task) -> Reply:
        """The reply in a completed task. A task in any other state is never read as a reply."""
        state, note = task.status.state, get_message_text(task.status.message)
        if state == TaskState.TASK_STATE_COMPLETED:
            # An agent that streams adds each few characters to its artifact as a new part.
            texts = [get_artifact_text(artifact, delimiter="") for artifact in task.artifacts]
            text = "\n".join(filter(None, texts)) or note
            if not text and task.history and task.history[-1].role == Role.ROLE_AGENT:
                text = get_message_text(task.history[-1])
            return Reply(self._keys.redact(text))
        if state == TaskState.TASK_STATE_REJECTED:
            return Reply("", "content_filter")
        note = excerpt(self._keys.redact_fault(note))
        if state == TaskState.TASK_STATE_INPUT_REQUIRED:
            raise BadRequestError(f"the agent asked for input instead of replying ({note!r})")
        if state == TaskState.TASK_STATE_AUTH_REQUIRED:
            raise RejectedError(f"the agent asked for a login; check --api-key-env ({note!r})")
        raise LostReplyError("the task failed", note)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (A2AError, ParseError, ValueError, TypeError) as error:
            raise self._fault(error) from error

    def _fault(self, error: Exception) -> CallError:
        cause, detail = error.__cause__, excerpt(self._keys.redact_fault(str(error)))
        if isinstance(cause, httpx.ConnectError):
            return UnreachableError("no connection", f"{self.endpoint}: {detail}")
        if isinstance(cause, httpx.RequestError):
            return LostReplyError("connection lost", detail)
        status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else None
        if self._client is None and status in (None, 404):
            return RejectedError(
                f"{self.endpoint} has no usable A2A agent card; check --api-base ({detail})"
            )
        if isinstance(cause, httpx.HTTPStatusError) and not isinstance(error, InvalidParamsError):
            body = self._keys.redact_fault(cause.response.text)
            return http_fault(cause.response.status_code, body, cause.response.headers)
        if isinstance(error, InternalError):
            return LostReplyError("internal error", detail)
        return BadRequestError(f"the agent rejected the message ({detail})")


class _Context:
    """One conversation with the agent, under one contextId."""

    def __init__(self, system_prompt: str, connection: _Connection) -> None:
        self._system_prompt = system_prompt
        self._connection = connection
        self._id: str | None = None

    async def send(self, text: str) -> Reply:
        if self._id:
            reply, _ = await self._connection.send(text, self._id)
            return reply
        # A2A has no system role, so the persona opens the first message.
        text = f"{self._system_prompt}\n\n{text}" if self._system_prompt else text
        # Propose an id, because an agent that answers with a plain message may not state its own.
        proposed = str(uuid4()) if self._connection.accepts_our_context_ids else None
        try:
            reply, stated = await self._connection.send(text, proposed)
        except BadRequestError as error:
            if not (proposed and isinstance(error.__cause__, InvalidParamsError)):
                raise
            proposed = None
            reply, stated = await self._connection.send(text, None)
            self._connection.accepts_our_context_ids = False
        self._id = stated or proposed
        if not self._id:
            raise RejectedError("the agent gives no contextId, so a conversation cannot continue")
        return reply


class A2aBackend(SessionBackend):
    """The agent at `api_base`. `params` are sent as the metadata of each request."""

    def __init__(
        self,
        model: str,
        needs: Requirements,
        *,
        api_base: str,
        api_key_env: str | None,
        params: Mapping[str, Any],
    ) -> None:
        keys = Keys(api_key_env, params, api_base=api_base, model=model)
        refuse_login_in_address(api_base)
        self._connection = _Connection(api_base, keys, params)
        arguments = {"connection": self._connection}
        super().__init__(_Context, model, needs, arguments, keys=keys)
        self.endpoint = self._connection.endpoint
        self.setup = replace(
            self.setup, effective={"endpoint": self.endpoint}, libraries=["a2a-sdk"]
        )

    def check_access(self) -> None:
        self._keys.require_named()

    async def complete(self, request: Request, seed: int) -> Completion:
        completion = await super().complete(request, seed)
        return replace(completion, model_id=self._connection.agent_id)

    async def close(self) -> None:
        await super().close()
        await self._connection.close()
