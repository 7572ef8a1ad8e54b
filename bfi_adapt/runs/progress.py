"""The progress bar: calls, tokens, cost and time left."""

import sys
from collections import Counter
from time import monotonic

from tqdm import tqdm

from bfi_adapt.runs.provenance import Usage

_LAYOUT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} calls{postfix}, {elapsed} in, {remaining} left"
# A log file keeps every drawing.
_SECONDS_BETWEEN_DRAWINGS_IN_A_LOG = 30


def describe_bill(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens
    count = tqdm.format_sizeof(tokens) if tokens >= 1000 else tokens
    if usage.cost_usd is None:
        return f"{count} tokens, cost unknown"
    return f"{count} tokens, ${usage.cost_usd:,.{4 if 0 < usage.cost_usd < 0.1 else 2}f}"


class Progress:
    """Shows `usage` and `retries`, which their owners keep up to date."""

    def __init__(self, expected_calls: int, usage: Usage, retries: Counter[str]) -> None:
        self.expected_calls = expected_calls
        self._usage = usage
        self._retries = retries
        self._interval = 0 if sys.stderr.isatty() else _SECONDS_BETWEEN_DRAWINGS_IN_A_LOG
        self._drawn_at = monotonic()
        self._bar = tqdm(
            total=expected_calls,
            bar_format=_LAYOUT,
            smoothing=0,
            dynamic_ncols=True,
            disable=not expected_calls,
        )

    def draw(self) -> None:
        if monotonic() - self._drawn_at >= self._interval:
            self._drawn_at = monotonic()
            self._update()
            self._bar.refresh()

    def close(self) -> None:
        self._bar.leave = bool(self._usage.calls)
        self._update()
        self._bar.close()

    def _update(self) -> None:
        self._bar.n = self._usage.calls
        self._bar.total = max(self.expected_calls, self._usage.calls)
        facts = describe_bill(self._usage)
        if self._retries:
            facts += f", {self._retries.total()} retries ({self._retries.most_common(1)[0][0]})"
        self._bar.set_postfix_str(facts, refresh=False)
