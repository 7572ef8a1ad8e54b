"""Estimates calls and tokens by running a plan's conversations against a simulated model."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bfi_adapt.chat import ConversationKey, Request
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.cost import Price
from bfi_adapt.models.sessions import History, IdleSessions
from bfi_adapt.runs.call_log import CallKey
from bfi_adapt.runs.calls import Calls, seed_of_call
from bfi_adapt.runs.experiment import Experiment
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.planning import first_conversations
from bfi_adapt.runs.routes import session_forking

CHARACTERS_PER_TOKEN = 4
# After this many calls, a conversation is estimated from a similar one instead of being simulated.
_MOST_CALLS_SIMULATED = 2500


@dataclass
class Estimate:
    """The calls, tokens and cost that a run still needs.

    `calls` is exact unless a request has to be repeated. The token counts are approximate.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    price: Price | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def cost(self) -> float | None:
        """In USD, or None if the price is unknown."""
        if not self.calls:
            return 0
        return self.price.of(self.input_tokens, self.output_tokens) if self.price else None

    def __repr__(self) -> str:
        shown = ("calls", "input_tokens", "output_tokens", "cost", "warnings")
        return f"Estimate({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


class _Simulated(NamedTuple):
    """A simulated conversation's usage, and how many characters per prompt are specific to it."""

    usage: Estimate
    own_characters: int


class _DryRunCalls(Calls):
    """Counts calls in `usage` instead of making them. Nothing is sent or written."""

    def __init__(self, experiment: Experiment[Any, Any, Any], plan: Plan[Any, Any]) -> None:
        super().__init__(plan)
        self.usage = Estimate()
        self._experiment = experiment
        self._can_fork = session_forking(experiment.options)
        self._sessions: IdleSessions[bool] | None = None

    def begin_conversation(self) -> None:
        self.usage = Estimate()
        if self._can_fork is not None:
            self._sessions = IdleSessions(can_fork=self._can_fork)

    async def send(self, key: ConversationKey, call: CallKey, request: Request) -> Completion:
        await asyncio.sleep(0)  # lets Ctrl-C through
        seed = seed_of_call(0, self._experiment.logged_key(key), call)
        completion = await self._experiment.typical_completion(request, seed)
        if self._plan.usual_calls.get(key):
            characters = sum(len(message["content"]) for message in request.messages)
            self.usage.calls += 1 + self._count_resent_turns(request, completion)
            self.usage.input_tokens += characters // CHARACTERS_PER_TOKEN
            self.usage.output_tokens += completion.output_tokens
        return completion

    def _count_resent_turns(self, request: Request, completion: Completion) -> int:
        """The earlier turns that a session would be sent again before this request."""
        if self._sessions is None:
            return 0
        history = History.before_last(request.messages)
        self._sessions.remove_dead_ends(history)
        _, n_turns = self._sessions.nearest()
        if self._sessions.can_fork:
            for n_sent in range(n_turns + 1, len(history.turns) + 1):
                self._sessions.add(history.first(n_sent), True)
        text = request.messages[-1]["content"]
        self._sessions.add(history.followed_by(text, completion.reply.text), True)
        return len(history.turns) - n_turns


async def count_calls(experiment: Experiment[Any, Any, Any], plan: Plan[Any, Any]) -> Estimate:
    """The calls and tokens that the plan needs. The estimate has no price and no warnings yet."""
    total = Estimate()
    calls = _DryRunCalls(experiment, plan)
    simulated: defaultdict[Hashable, list[_Simulated]] = defaultdict(list)
    for index, key in enumerate(first_conversations(experiment, plan)):
        shape, own_characters = experiment.dry_run_group(key, plan)
        similar = simulated[shape]
        if similar and total.calls >= _MOST_CALLS_SIMULATED:
            # An agent's calls may vary, so cycle through the similar conversations.
            usage, their_characters = similar[index % len(similar)]
            extra = usage.calls * (own_characters - their_characters)
            total.input_tokens += round(extra / CHARACTERS_PER_TOKEN)
        else:
            calls.begin_conversation()
            usage = calls.usage
            async for _ in experiment.run_conversation(key, plan, calls):
                pass
            similar.append(_Simulated(usage, own_characters))
        total.calls += usage.calls
        total.input_tokens += usage.input_tokens
        total.output_tokens += usage.output_tokens
    return total
