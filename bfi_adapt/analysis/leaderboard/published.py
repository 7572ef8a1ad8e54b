"""The results that Wang et al. (2026) published."""

import csv
import statistics
from typing import Any

from bfi_adapt.bundled import bundled


def published_rows() -> list[dict[str, Any]]:
    """The paper's Tables 2 and 13, best first."""
    with bundled("configs/published.csv").open(encoding="utf-8", newline="") as file:
        rows: list[dict[str, Any]] = [
            {
                "model": row["model"],
                **{name: float(row[name]) for name in ("bfi_adapt", "kappa", "dcr")},
                "direction_agreement": round(float(row["direction_agreement_pct"]) / 100, 3),
                "pooled": {
                    name: float(row[f"pooled_{name}"]) for name in ("bfi_adapt", "kappa", "dcr")
                }
                if row["pooled_kappa"]
                else None,
            }
            for row in csv.DictReader(file)
        ]
    return sorted(rows, key=lambda row: -row["bfi_adapt"])


def published_correlation(rows: list[dict[str, Any]]) -> float:
    """Pearson's r of kappa and DCR over the paper's 11 API models, the ones with pooled scores."""
    rows = [row for row in rows if row["pooled"]]
    return statistics.correlation([row["kappa"] for row in rows], [row["dcr"] for row in rows])
