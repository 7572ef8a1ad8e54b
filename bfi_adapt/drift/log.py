"""The entries of the event log, which keeps what decay, halting and evolution erase."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from bfi_adapt.drift.checks import Record, Share, Text
from bfi_adapt.drift.events import Activation
from bfi_adapt.drift.evolution import Evolution


class LoggedEvent(Record):
    entry: Literal["event"] = "event"
    activations: tuple[Activation, ...]
    dropped: StrictBool


class LoggedTick(Record):
    entry: Literal["tick"] = "tick"
    dampening: Share
    context: Text | None = None
    # Kept so that a replay need not ask the approver, which may answer differently or be gone.
    evolution: Evolution | None = None
    approved: StrictBool | None = None


Entry = Annotated[LoggedEvent | LoggedTick, Field(discriminator="entry")]
