"""Shards: how several processes share one run's personas, its folder and its cap on cost."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from math import gcd
from pathlib import Path
from typing import NamedTuple, Self

from bfi_adapt.errors import InputError
from bfi_adapt.models.cost import Price
from bfi_adapt.runs.locks import WRITE_LOCK, advice_on_stale, is_held, lock_at, write_lock
from bfi_adapt.runs.provenance import LogSummary


class Shard(NamedTuple):
    """Every `of`th persona of the study, from the `number`th."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = re.fullmatch(r" *([0-9]{1,6}) *(?:/|-of-) *([0-9]{1,6}) *", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            return None
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}-of-{self.of}"

    def select(self, personas: list[str]) -> list[str]:
        return personas[self.number - 1 :: self.of]

    def overlaps(self, other: "Shard") -> bool:
        return (self.number - other.number) % gcd(self.of, other.of) == 0


WHOLE = Shard(1, 1)


@contextmanager
def claim(calls: Path, shard: Shard, settings: str) -> Iterator[None]:
    """Locks a shard, so that no two processes pay for the same conversations.

    Shards that run together must have the same digest of their `settings`. Otherwise they would
    split different lists of personas, and each would store its own study over the other's.

    It creates the run's folder if need be, and removes it again if nothing was put in it.
    """
    created = [path for path in (calls, *calls.parents) if not path.exists()]
    own_settings = calls / f"{shard}.settings"
    try:
        calls.mkdir(parents=True, exist_ok=True)
        lock = lock_at(calls / f"{shard}.lock")
        with write_lock(calls):
            for path in calls.glob("*.lock"):
                if (other := Shard.parse(path.stem)) and is_held(path):
                    _refuse_beside(other, shard, settings, calls)
            own_settings.write_text(settings)
            lock.acquire(blocking=False)
    except OSError as error:
        raise InputError(f"--out: cannot write to {calls.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            own_settings.unlink()
            own = {Path(lock.lock_file), calls / WRITE_LOCK}
            if created and set(calls.iterdir()) <= own:
                for path in own:
                    path.unlink(missing_ok=True)
                for path in created:
                    path.rmdir()
        lock.release()


def _refuse_beside(running: Shard, new: Shard, settings: str, calls: Path) -> None:
    advice = advice_on_stale(calls / f"{running}.lock")
    if running.overlaps(new):
        raise InputError(f"another process is asking the same personas in {calls.parent}{advice}")
    with suppress(FileNotFoundError):  # that shard has just ended
        if (calls / f"{running}.settings").read_text() != settings:
            raise InputError(
                f"shard {running.number}/{running.of} is running in {calls.parent} with another"
                f" study, agent or model. Undo the edit, or wait until it has ended{advice}"
            )


def allowance(cap: float, shard: Shard, logs: Iterable[tuple[LogSummary, Price | None]]) -> float:
    """What `shard` may still spend of `cap`, given each earlier log and its price.

    Every shard may spend up to one common level, at which they would reach the cap together. A
    shard that is above that level already lowers it for the others. The level does not move while
    they spend, so they agree on it whenever each one starts.
    """
    spent = defaultdict[str, float](float)
    for log, price in logs:
        usage = log.usage
        cost = usage.cost_usd
        if cost is None:
            cost = price.of(usage.input_tokens, usage.output_tokens) if price else 0
        spent[log.shard] += cost + usage.unconfirmed_usd

    siblings = [cost for name, cost in spent.items() if name.endswith(f"-of-{shard.of}")]
    to_share, n_sharing = cap - (sum(spent.values()) - sum(siblings)), shard.of
    for cost in sorted(siblings, reverse=True):
        if n_sharing > 1 and cost > to_share / n_sharing:
            to_share, n_sharing = to_share - cost, n_sharing - 1
    return to_share / n_sharing - spent[str(shard)]
