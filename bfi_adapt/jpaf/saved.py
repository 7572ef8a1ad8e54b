"""The format in which a personality is saved."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bfi_adapt.errors import InputError
from bfi_adapt.jpaf.functions import FUNCTIONS, PAIRS

FORMAT = 1


class Saved(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    format: Literal[1]
    type: str
    base: dict[str, Annotated[float, Field(ge=0, le=1)]]
    # No boost passes a base weight by more than a step.
    boost: dict[str, Annotated[float, Field(ge=0, le=2)]]
    pending: str | None


def read_saved(state: Any) -> Saved:
    if not isinstance(state, dict):
        raise damaged(f"expected the dict that to_dict returned; found {type(state).__name__}")
    if isinstance(number := state.get("format"), int) and number > FORMAT:
        raise InputError(
            f"This personality was saved in format {number}, and this version reads up to"
            f" {FORMAT}. Upgrade bfi-adapt."
        )
    try:
        saved = Saved.model_validate(state)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if saved.type not in PAIRS:
        raise damaged(f"type: {saved.type!r} is not one of the 16 types")
    for name, weights in (("base", saved.base), ("boost", saved.boost)):
        if odd := sorted(set(weights) ^ set(FUNCTIONS)):
            raise damaged(f"{name}: expected exactly the eight functions; check {odd[0]!r}")
    # Eight roundings to two decimals move the total by 0.04 at most.
    if abs((total := sum(saved.base.values())) - 1) > 0.045:
        raise damaged(f"base: expected a total of about 1; found {total:g}")
    return saved


def damaged(cause: str) -> InputError:
    return InputError(f"This is not a saved JPAF personality: {cause}")
