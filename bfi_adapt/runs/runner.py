"""A run from its settings to its last sheet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend
from bfi_adapt.models.budget import Budget
from bfi_adapt.models.chat import Chat
from bfi_adapt.models.gate import Gate
from bfi_adapt.models.price import Price
from bfi_adapt.runs.backends import NoBackend, open_backend, usual_price
from bfi_adapt.runs.estimate import Estimate, rehearse
from bfi_adapt.runs.event_loop import Job
from bfi_adapt.runs.execution import Execution
from bfi_adapt.runs.locks import claim
from bfi_adapt.runs.plan import Plan, make_plan
from bfi_adapt.runs.provenance import LogSummary
from bfi_adapt.runs.recorder import Recorder
from bfi_adapt.runs.settings import RunSettings
from bfi_adapt.runs.spending import allowance
from bfi_adapt.study.study import load_study


class Runner:
    """Make one, `open` it, and await `finish`. Only the last changes anything on disk."""

    def __init__(self, settings: RunSettings, chat: Chat | None = None) -> None:
        self.settings = settings
        self.plan = make_plan(settings, load_study(settings.study))
        self.backend: Backend = NoBackend()
        self._chat = chat

    @property
    def price(self) -> Price | None:
        return self.settings.price or usual_price(self.settings)

    def estimate(self) -> Estimate:
        estimate = Estimate()
        Job(rehearse(self.plan, estimate)).wait()
        estimate.price = self.price if estimate.calls else None
        return estimate

    def needs_a_model(self) -> bool:
        """Logs that were copied in become ratings without a key or a download."""
        plan = self.plan
        return any(map(plan.expected_calls, plan.pending)) or self.estimate().calls > 0

    def open(self) -> None:
        """Does the slow imports and the checks that need no call."""
        if self.needs_a_model():
            self.backend = open_backend(self.settings, self.plan.manifest.procedure, self._chat)
            if self.settings.max_cost is not None:
                self.require_price()

    def require_price(self) -> None:
        if self.price is None:
            raise InputError(
                f"--max-cost needs the price of {self.settings.model}, which is unknown; give it"
                " as --price IN,OUT, in USD per million tokens"
            )

    def priced_logs(self) -> list[tuple[LogSummary, Price | None]]:
        logs = self.plan.provenance.logs.values()
        return [(log, self.price if log.usage.cost_usd is None else None) for log in logs]

    def own_budgets(self) -> list[Budget]:
        if (cap := self.settings.max_cost) is None:
            return []
        left = allowance(cap, self.settings.shard, self.priced_logs())
        return [Budget(left, f"--max-cost {cap:g}")]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with claim(self.plan.folder.calls, self.settings.shard):
            self.plan_again()  # another process may have worked here since the first look
            yield

    def plan_again(self) -> Plan:
        self.plan = make_plan(self.settings, self.plan.manifest.study)
        return self.plan

    async def finish(
        self, gate: Gate | None = None, budgets: Sequence[Budget] = (), name: str = ""
    ) -> None:
        """A sweep passes the `gate` and the `budgets` that this run shares with others."""
        if not self.plan.pending and not self.plan.study_is_new:
            return
        try:
            with self.claimed():
                if not self.plan.pending:
                    Recorder(self.plan).save_manifest()
                    return
                gate = gate or gate_for([self])
                budgets = [*self.own_budgets(), *budgets]
                await Execution(self.plan, self.backend, gate, budgets, name).finish()
        finally:
            await self.backend.close()


def gate_for(runners: Sequence[Runner]) -> Gate:
    """The strictest limits that any of the runs on one endpoint asks for."""
    settings = [runner.settings for runner in runners]
    concurrency = min(
        (each.concurrency for each in settings if each.concurrency),
        default=runners[0].backend.default_concurrency,
    )
    return Gate(concurrency, min((s.rpm / s.shard.of for s in settings if s.rpm), default=None))
