"""The progress bar: calls, tokens, cost, retries and time left."""

import sys
from contextlib import suppress
from time import monotonic

from tqdm import tqdm

from bfi_adapt.models.backend import Backend
from bfi_adapt.models.retries import Retrier
from bfi_adapt.runs.provenance import Usage
from bfi_adapt.text import printable

_COUNTS = "{n:,}/{total:,} calls{postfix}"
_SECONDS_BETWEEN_LINES_IN_A_LOG = 30
_SLOW_CALL_SECONDS = 20


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def token_count(tokens: float) -> str:
    return tqdm.format_sizeof(tokens) if tokens >= 1000 else f"{tokens:.0f}"


def describe_cost(usage: Usage, unknown: str = "cost unknown") -> str:
    cost = unknown if usage.cost_usd is None else dollars(usage.cost_usd)
    if usage.unconfirmed_usd:
        cost += f" and up to {dollars(usage.unconfirmed_usd)} unconfirmed"
    return cost


def describe_usage(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens
    if usage.calls and not tokens and usage.cost_usd != 0:  # a function, or a server without usage
        return f"tokens not counted, {describe_cost(usage)}"
    return f"{token_count(tokens)} tokens, {describe_cost(usage)}"


def calls_worth_of_work(usage: Usage, backend: Backend) -> float:
    """The finished calls, plus the share of the unfinished ones that a local model has written.

    A batch of replies ends at about the same time, so finished calls alone lag far behind the work.
    """
    if not usage.output_tokens:
        return usage.calls
    unfinished_tokens = max(0, backend.tokens_written - usage.output_tokens)
    tokens_per_call = usage.output_tokens / usage.calls
    return usage.calls + min(backend.n_unfinished, unfinished_tokens / tokens_per_call)


class Progress:
    """Shows a bar on a terminal, or else prints a line at intervals. Write errors are ignored."""

    def __init__(self, name: str, expected_calls: int, usage: Usage, retrier: Retrier) -> None:
        self.expected_calls = expected_calls
        self._prefix = f"{name}: " if name else ""
        self._usage = usage
        self._retrier = retrier
        self._transport = retrier.transport
        self._started = self._printed_at = monotonic()
        self._warned: set[str] = set()
        self._bar = None
        if expected_calls and sys.stderr.isatty():
            self._bar = tqdm(
                desc=self._prefix,
                total=expected_calls,
                bar_format="{desc}{percentage:3.0f}%|{bar}| " + _COUNTS,
                dynamic_ncols=True,
                leave=False,
            )

    def draw(self) -> None:
        self._warn_if_slowed()
        if self._bar is not None:
            self._bar.n, self._bar.total = self._usage.calls, self._total()
            self._bar.set_postfix_str(self._details())
        elif monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES_IN_A_LOG:
            self._print_line()

    def warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._print(f"Warning: {warning}")

    def close(self) -> None:
        self._warn_if_slowed()
        if self._bar is not None:
            self._bar.close()
        if self._usage.calls:
            self._print_line()

    def _warn_if_slowed(self) -> None:
        if self._retrier.retries and self._transport.rate_limit.pacer.was_slowed:
            self.warn(
                "the provider is rate limiting requests, so the run has slowed down."
                " If you know the limit, set it with --rpm or --concurrency."
            )

    def _total(self) -> int:
        return max(self.expected_calls, self._usage.calls)

    def _time_left(self) -> str:
        done = calls_worth_of_work(self._usage, self._transport.backend)
        if not done:
            return "?"
        seconds_per_call = (monotonic() - self._started) / done
        return tqdm.format_interval(max(0, self._total() - done) * seconds_per_call)

    def _details(self) -> str:
        details = [f"{self._time_left()} left", describe_usage(self._usage)]
        if written := self._transport.backend.tokens_written:
            details.append(f"{written:,} tokens written")
        if retries := self._retrier.retries:
            causes = ", ".join(f"{count} {cause}" for cause, count in retries.most_common(2))
            details.append(f"retries: {retries.total()} ({causes})")
        if self._transport.rate_limit.pacer.is_slowed:
            details.append("slowed by a rate limit (see --rpm)")
        if self._transport.longest_in_flight >= _SLOW_CALL_SECONDS:
            details.append(f"oldest call {self._transport.longest_in_flight:.0f} s")
        return ", ".join(details)

    def _print_line(self) -> None:
        self._printed_at = monotonic()
        elapsed = self._printed_at - self._started
        layout = "[{elapsed}] " + _COUNTS
        self._print(
            tqdm.format_meter(
                self._usage.calls,
                self._total(),
                elapsed,
                bar_format=layout,
                postfix=self._details(),
            )
        )

    def _print(self, line: str) -> None:
        with suppress(OSError, ValueError):  # standard error may be full or closed
            tqdm.write(printable(self._prefix + line), file=sys.stderr)
