"""Runs a sweep's models concurrently. If one fails, the others continue."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from bfi_adapt.benchmark.options import RunOptions
from bfi_adapt.bfi_experiment import Benchmark
from bfi_adapt.errors import BfiAdaptError
from bfi_adapt.models.cost import Budget
from bfi_adapt.models.pacing import RateLimit
from bfi_adapt.runs.calls import NoBackend
from bfi_adapt.runs.dry_run import Estimate
from bfi_adapt.runs.event_loop import Job
from bfi_adapt.runs.folder import Folder
from bfi_adapt.runs.routes import route_of
from bfi_adapt.runs.runner import Runner, shared_rate_limit
from bfi_adapt.runs.shards import allowance
from bfi_adapt.sweeps.sweep_file import Sweep


def endpoint_of(options: RunOptions) -> str:
    """The host and port, or provider: runs with the same one share rate limits. Empty if none."""
    if not route_of(options.model).has_provider:
        return ""
    return (
        urlsplit(options.api_base).netloc if options.api_base else options.model.partition("/")[0]
    )


def _with_strictest_limits(options: RunOptions, sweep: Iterable[RunOptions]) -> RunOptions:
    """The options with the lowest --concurrency and --rpm of all runs on the same endpoint.

    So a limit still applies after the run that set it has finished.
    """
    endpoint = endpoint_of(options)
    if not endpoint:
        return options
    runs = [run for run in sweep if endpoint_of(run) == endpoint]
    concurrency = min((run.concurrency for run in runs if run.concurrency), default=None)
    rpm = min((run.rpm for run in runs if run.rpm), default=None)
    return options.model_copy(update={"concurrency": concurrency, "rpm": rpm})


class SweepRunner:
    """Runs a sweep. `failures` maps the name of each failed run to its error."""

    def __init__(self, sweep: Sweep) -> None:
        self.failures: dict[str, Exception] = {}
        self.finished: set[str] = set()
        self.runners: dict[str, Runner[Benchmark]] = {}
        self._sweep = sweep
        for name, options in sweep.runs.items():
            with self.recording_failure(name):
                limited = _with_strictest_limits(options, sweep.runs.values())
                self.runners[name] = Runner(Benchmark(limited))

    @contextmanager
    def recording_failure(self, name: str) -> Iterator[None]:
        """Catches any error in the block, and records it as the failure of the run `name`."""
        try:
            yield
        except Exception as error:  # including unexpected ones, such as running out of memory
            known = isinstance(error, BfiAdaptError)
            self.failures.setdefault(name, error if known else BfiAdaptError(repr(error)))

    def active_runners(self) -> dict[str, Runner[Benchmark]]:
        """The runs that have not failed."""
        return {name: runner for name, runner in self.runners.items() if name not in self.failures}

    def estimates(self) -> dict[str, Estimate]:
        estimates = {}
        for name, runner in self.active_runners().items():
            with self.recording_failure(name):
                estimates[name] = runner.dry_run()
        total = sum(estimate.cost or 0 for estimate in estimates.values())
        for budget in self.shared_budgets():
            for estimate in estimates.values():
                estimate.warnings += budget.warnings(total)
        return estimates

    def shared_budgets(self) -> list[Budget]:
        """What is left of the sweep's cost cap, after the spending of all runs, even failed ones.

        If there is a cap, an unfinished run without a known price is marked as failed.
        """
        cap = self._sweep.max_cost
        if cap is None or not self.runners:
            return []
        logs = [
            (log, options.price)
            for name, options in self._sweep.runs.items()
            if name not in self.runners
            for log in Folder(self._sweep.out / name).logs_so_far()
        ]
        for name, runner in self.runners.items():
            with self.recording_failure(name):
                logs += runner.priced_logs()
                if runner.plan.pending:
                    runner.require_price()
        shard = next(iter(self.runners.values())).options.shard
        return [Budget(allowance(cap, shard, logs), f"the sweep's --max-cost {cap:g}")]

    def run(self) -> None:
        """Does the remaining work of every run, in this process."""
        budgets = self.shared_budgets()
        for name, runner in self.active_runners().items():
            if not route_of(runner.options.model).loads_weights:
                with self.recording_failure(name):
                    runner.open()
        Job(self._run_concurrently(budgets)).wait()

    async def _run_concurrently(self, budgets: list[Budget]) -> None:
        local: dict[str, Runner[Benchmark]] = {}
        by_endpoint = defaultdict[str, dict[str, Runner[Benchmark]]](dict)
        for name, runner in self.active_runners().items():
            if route_of(runner.options.model).loads_weights:
                local[name] = runner
            else:
                # Unlike `endpoint_of`, this includes an address that is set in the environment.
                endpoint = runner.backend.endpoint
                by_endpoint[urlsplit(endpoint).netloc or endpoint or name][name] = runner

        async def run_local_models_in_turn() -> None:
            for name, runner in local.items():
                with self.recording_failure(name):
                    await asyncio.to_thread(runner.open)
                    await runner.finish(budgets=budgets, name=name)
                    self.finished.add(name)
                runner.backend = NoBackend()  # frees the memory for the next model

        async def run(name: str, runner: Runner[Benchmark], rate_limit: RateLimit) -> None:
            with self.recording_failure(name):
                await runner.finish(rate_limit, budgets, name)
                self.finished.add(name)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(run_local_models_in_turn())
            for group in by_endpoint.values():
                rate_limit = shared_rate_limit(list(group.values()))
                for name, runner in group.items():
                    tasks.create_task(run(name, runner, rate_limit))
