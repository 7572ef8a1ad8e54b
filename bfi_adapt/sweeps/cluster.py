"""Runs a sweep on a Dask cluster, with a few personas per task.

Each task receives its plan and returns its call logs, so workers need no shared disk.
"""

import logging
import math
import secrets
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Awaitable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bfi_adapt.benchmark.options import RunOptions
from bfi_adapt.bfi_experiment import Benchmark, SheetPlan
from bfi_adapt.errors import BfiAdaptError, InputError, UnfinishedError, how_to_install
from bfi_adapt.files import replacing
from bfi_adapt.models.backend import Backend
from bfi_adapt.models.cost import FREE, Budget
from bfi_adapt.models.pacing import RateLimit
from bfi_adapt.runs.call_log import CallLog
from bfi_adapt.runs.event_loop import Job
from bfi_adapt.runs.planning import settle_precision
from bfi_adapt.runs.provenance import RESERVATION, LogSummary, now
from bfi_adapt.runs.routes import route_of
from bfi_adapt.runs.runner import Runner, SomeCallsFailedError
from bfi_adapt.sweeps.runner import SweepRunner, endpoint_of

_PERSONAS_PER_TASK = 5
# A task needs enough sheets to detect that most of a model's replies are unusable.
_MIN_SHEETS_PER_TASK = 30
_SECONDS_TO_FIND_THE_CLUSTER = 30
_SECONDS_FOR_TASKS_TO_STOP = 30

_model_cache = threading.local()


@dataclass(frozen=True)
class _Task:
    """The work that is sent to a worker: a few personas of one run.

    `share` is the task's fraction of the endpoint's rate limits, and `allowance` its budget in USD.
    `reservation` is the file that counts that budget as spent until the task returns. Setting the
    Dask event named `stop_signal` stops the task early.
    """

    name: str
    options: RunOptions
    plan: SheetPlan
    share: float
    allowance: float | None
    reservation: Path | None
    stop_signal: str


@dataclass(frozen=True)
class _TaskResult:
    logs: dict[str, str]
    spent: float
    error: BfiAdaptError | None
    ran_out_of_budget: bool


def run_on_cluster(sweep: SweepRunner, address: str) -> None:
    with ExitStack() as claims, _connected(address) as client:
        shared = sweep.shared_budgets()
        budgets: dict[str, list[Budget]] = {}
        for name, runner in sweep.active_runners().items():
            with sweep.recording_failure(name):
                if runner.plan.pending and runner.options.max_cost is not None:
                    runner.require_price()
                if runner.plan.pending:
                    settle_precision(runner.experiment)
                if runner.plan.has_work or runner.plan.manifest_is_stale:
                    claims.enter_context(runner.claimed())
                    claims.callback(_store_results, sweep, name)
                budgets[name] = [] if runner.price == FREE else [*runner.own_budgets(), *shared]
        slots = max(1, sum(client.nthreads().values()))
        while True:
            out_of_budget = _Round(client, sweep, budgets).run(slots)
            # A task can use up its share before the cap is reached. Fewer tasks get larger shares.
            slots //= 2
            if not out_of_budget or not slots:
                break
            for name in out_of_budget:
                del sweep.failures[name]
                _store_results(sweep, name)
                sweep.runners[name].plan_again()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Connects a Dask client. Raises `UnfinishedError` if the scheduler is lost."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"--scheduler needs Dask. {how_to_install('cluster')}") from None
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # they would print tracebacks
    try:
        client = Client(address, timeout=_SECONDS_TO_FIND_THE_CLUSTER)
        client.wait_for_workers(1, timeout=_SECONDS_TO_FIND_THE_CLUSTER)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no cluster with a worker at {address} ({error})") from None
    try:
        yield client
    except Exception as error:  # Dask raises many different errors for a lost connection
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise UnfinishedError(
            f"lost the connection to the scheduler at {address}. The finished tasks are saved;"
            " run the same command again to resume"
        ) from None
    finally:
        with suppress(OSError):
            client.close()


class _Round:
    """One pass over a sweep's pending work: submits it as tasks and collects their results."""

    def __init__(self, client: Any, sweep: SweepRunner, budgets: dict[str, list[Budget]]) -> None:
        from distributed import Event, as_completed

        self._client = client
        self._sweep = sweep
        self._budgets = budgets
        names = [name for name in sweep.active_runners() if name not in sweep.finished]
        self._waiting = [
            (name, part) for name in names for part in _split(sweep.runners[name].plan)
        ]
        self._unfinished = Counter(name for name, _ in self._waiting)
        sweep.finished.update(name for name in names if name not in self._unfinished)
        self._running: dict[Any, _Task] = {}
        self._completed = as_completed()
        self._stop = Event(f"bfi-adapt-{secrets.token_hex(8)}", client=client)
        self._out_of_budget: set[str] = set()
        self._with_failed_calls: dict[str, Exception] = {}

    def run(self, slots: int) -> set[str]:
        """Runs up to `slots` tasks at a time. Returns the names of runs that ran out of budget."""
        slots = min(slots, len(self._waiting))
        interval = 0.1 if sys.stderr.isatty() else 30
        try:
            with tqdm(total=len(self._waiting), unit="task", mininterval=interval) as bar:
                while self._start_tasks(slots):
                    self._collect(next(self._completed))
                    bar.update()
        finally:
            if self._running and self._client.status == "running":
                self._stop_tasks()
        self._sweep.failures = self._with_failed_calls | self._sweep.failures
        return self._out_of_budget

    def _start_tasks(self, slots: int) -> bool:
        """Submits tasks for the free slots. Returns whether any task is running."""
        for name, plan in list(self._waiting):
            if len(self._running) == slots:
                break
            runner = self._sweep.runners[name]
            options = runner.experiment.options
            endpoint = endpoint_of(options)
            # Each task on an endpoint needs at least one of its concurrent calls.
            max_tasks = min(slots, options.concurrency or slots) if endpoint else slots
            n_tasks = sum(endpoint_of(task.options) == endpoint for task in self._running.values())
            if n_tasks < max_tasks and name not in self._sweep.failures:
                self._waiting = [entry for entry in self._waiting if entry[1] is not plan]
                usd = _take_allowance(self._budgets[name], slots - len(self._running))
                reservation = _write_reservation(runner, usd)
                task = _Task(name, options, plan, 1 / max_tasks, usd, reservation, self._stop.name)
                future = self._client.submit(_run_task, task, pure=False)
                self._running[future] = task
                self._completed.add(future)
        return bool(self._running)

    def _collect(self, future: Any) -> None:
        if future.cancelled():
            raise CancelledError
        task = self._running[future]
        runner = self._sweep.runners[task.name]
        with self._sweep.recording_failure(task.name):
            result: _TaskResult = future.result()
            for budget in self._budgets[task.name]:
                budget.left += (task.allowance or 0) - result.spent
            for name, text in result.logs.items():
                runner.save_manifest()
                with replacing(runner.folder.calls / Path(name).name) as file:
                    file.write(text)
            if task.reservation:
                task.reservation.unlink(missing_ok=True)
            self._note_outcome(task.name, result)
        del self._running[future]

    def _note_outcome(self, name: str, result: _TaskResult) -> None:
        if result.ran_out_of_budget:
            self._out_of_budget.add(name)
        if isinstance(result.error, SomeCallsFailedError):
            self._with_failed_calls[name] = result.error  # the run's other tasks continue
        elif result.error:
            raise result.error
        else:
            self._unfinished[name] -= 1
            if not self._unfinished[name]:
                self._sweep.finished.add(name)

    def _stop_tasks(self) -> None:
        """Stops the running tasks and collects their logs, so that paid replies are not lost."""
        from distributed import wait

        with suppress(OSError, CancelledError):  # a timeout is an OSError too
            self._stop.set()
            wait(list(self._running), timeout=_SECONDS_FOR_TASKS_TO_STOP)
        for future in [future for future in self._running if future.status == "finished"]:
            self._collect(future)


def _split(plan: SheetPlan) -> Iterator[SheetPlan]:
    personas = list(dict.fromkeys(key.persona for key in plan.pending))
    sheets_per_persona = len(plan.pending) / len(personas) if personas else 1
    size = max(_PERSONAS_PER_TASK, math.ceil(_MIN_SHEETS_PER_TASK / sheets_per_persona))
    for start in range(0, len(personas), size):
        own = set(personas[start : start + size])
        yield plan.restricted_to(lambda key: key[0] in own)  # noqa: B023 - it is called at once


def _take_allowance(budgets: list[Budget], free_slots: int) -> float | None:
    if not budgets:
        return None
    usd = max(0, min(budget.left for budget in budgets)) / free_slots
    for budget in budgets:
        budget.left -= usd
    return usd


def _write_reservation(runner: Runner[Benchmark], usd: float | None) -> Path | None:
    if not usd:
        return None
    summary = LogSummary(
        model=runner.experiment.manifest.model.fingerprint,
        code=runner.experiment.manifest.code,
        shard=str(runner.options.shard),
        started=now(),
        versions={},
        requested={"max_tokens": runner.options.max_tokens},
        effective={},
        deviations=[],
    )
    log = CallLog(runner.folder.calls, lambda: summary, RESERVATION)
    log.append_unconfirmed(usd)
    log.close()
    return log.path


def _store_results(sweep: SweepRunner, name: str) -> None:
    """Builds and saves a run's results by replaying the tasks' logs. Makes no model call."""
    runner = sweep.runners[name]
    runner.plan_again()
    if runner.plan.manifest_is_stale and (runner.folder.contains_run() or not runner.plan.pending):
        runner.save_manifest()
    try:
        Job(runner.work(RateLimit(1), [])).wait()
    except (UnfinishedError, InputError) as error:
        # Successful tasks can still conflict, for example if they got different model ids.
        if name in sweep.finished or isinstance(error, InputError):
            sweep.failures.setdefault(name, error)
        sweep.finished.discard(name)


def _run_task(task: _Task) -> _TaskResult:
    """Runs a task on a worker, with the API keys from the worker's environment."""
    from distributed import Event

    stop, options = Event(task.stop_signal), task.options
    budgets = [] if task.allowance is None else [Budget(task.allowance, "its share of --max-cost")]
    with tempfile.TemporaryDirectory() as scratch:
        error = None
        try:
            runner = Runner(Benchmark(options.model_copy(update={"out": Path(scratch)})), task.plan)
            runner.folder.calls.mkdir()
            runner.backend = _backend(runner)
            concurrency = (options.concurrency or runner.backend.default_concurrency) * task.share
            rpm = options.rpm / options.shard.of * task.share if options.rpm else None
            work = runner.work(RateLimit(max(1, int(concurrency)), rpm), budgets, task.name)
            Job(_then_close(work, runner.backend)).wait(cancel_if=lambda: _should_stop(stop))
        except BfiAdaptError as failure:
            error = failure
        logs = {path.name: path.read_text("utf-8") for path in Path(scratch).glob("calls/*.jsonl")}
    spent = sum((task.allowance or 0) - budget.left for budget in budgets)
    return _TaskResult(logs, spent, error, any(budget.has_refused for budget in budgets))


def _should_stop(event: Any) -> bool:
    """Whether the stop event is set, or the scheduler is lost so that results cannot be sent."""
    try:
        return bool(event.is_set())
    except Exception:
        return True


async def _then_close(work: Awaitable[None], backend: Backend) -> None:
    try:
        await work
    finally:
        if not backend.in_process:
            await backend.close()


def _backend(runner: Runner[Benchmark]) -> Backend:
    """Opens the task's backend. An `hf/` model is cached per worker thread between tasks."""
    if not route_of(runner.options.model).loads_weights:
        return runner.open_backend()
    options = runner.options.model_dump_json(exclude={"out"}, exclude_defaults=True)
    wanted = (options, runner.experiment.manifest.model_dump_json())
    if getattr(_model_cache, "identity", None) != wanted:
        _model_cache.identity = _model_cache.backend = None  # two models may not fit in memory
        _model_cache.backend = runner.open_backend()
        _model_cache.identity = wanted
    backend: Backend = _model_cache.backend
    return backend
