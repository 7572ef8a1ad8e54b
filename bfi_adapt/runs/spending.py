"""How much of a cap on cost is left."""

from collections.abc import Iterable

from bfi_adapt.models.price import Price
from bfi_adapt.runs.provenance import LogSummary
from bfi_adapt.runs.shard import Shard


def allowance(cap: float, shard: Shard, logs: Iterable[tuple[LogSummary, Price | None]]) -> float:
    """What `shard` may still spend of its share of `cap`, given each earlier log and its price.

    Its siblings' spending is their own affair. What was spent under another split is shared out.
    """
    total = own = 0.0
    for log, price in logs:
        usage = log.usage
        cost = usage.cost_usd
        if cost is None:
            cost = price.of(usage.input_tokens, usage.output_tokens) if price else 0
        cost += usage.unconfirmed_usd
        total += cost
        if log.shard == str(shard):
            own += cost
        elif not log.shard.endswith(f"-of-{shard.of}"):
            own += cost / shard.of
    return min(cap / shard.of - own, cap - total)
