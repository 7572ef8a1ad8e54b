"""Answers a conversation's requests from the logs where it can, and from the model otherwise."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping

from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Request
from bfi_adapt.models.dispatch import Dispatcher
from bfi_adapt.runs.call_log import CallKey, CallLog, Conversation


class Replay:
    """A conversation is deterministic given its replies, so running it again resumes it."""

    def __init__(
        self,
        conversation: Conversation,
        saved: Mapping[CallKey, Completion],
        dispatcher: Dispatcher,
        log: CallLog,
        seed: int,
    ) -> None:
        self.new_calls = 0
        self._conversation = conversation
        self._saved = saved
        self._dispatcher = dispatcher
        self._log = log
        self._seed = seed
        self._sent: Counter[str] = Counter()

    async def complete(self, request: Request) -> Completion:
        # The token limit is left out: within one folder it can change only as headroom.
        request_hash = _digest([request.messages, request.temperature, request.options])
        key = request_hash, self._sent[request_hash]
        self._sent[request_hash] += 1
        if key in self._saved:
            return self._saved[key]
        seed = int(_digest([self._seed, self._conversation, key]), 16)
        completion = await self._dispatcher.complete(request, seed)
        self._log.append(self._conversation, key, request, completion)
        self.new_calls += 1
        return completion


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:15]
