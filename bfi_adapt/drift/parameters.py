"""The engine's settings and their defaults."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool

from bfi_adapt.drift.checks import Amount, Number, Record, Share, checked, require_known


class Parameters(Record):
    delta: Annotated[Amount, Field(gt=0)] = 0.06
    dampening: Share = 0.5
    retention: Share = 0.8
    l2_ceiling: Annotated[Number, Field(gt=0)] = 0.15
    over_reinforcement: Annotated[Share, Field(gt=0)] = 0.5
    rejection_retention: Share = 0.2
    shadow_layer: StrictBool = True
    rounding: Literal["none", "half_up"] = "none"
    swap_margin: Share | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> Self:
        for name in keywords:
            require_known("parameter", name, cls.model_fields)
        parameters: Self = checked("", keywords, cls)
        return parameters
