"""From pandas' NaN to the None that results carry."""

from typing import Any

import pandas as pd


def number(value: Any) -> float | None:
    return None if pd.isna(value) else float(value)


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def share(condition: "pd.Series[bool]", among: "pd.Series[Any]") -> float | None:
    """The share of the defined values of `among` for which `condition` holds."""
    return number(condition[among.notna()].mean())
