"""Ranks the runs that can be compared, and sets the others apart."""

import csv
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bfi_adapt.analysis.score import Score
from bfi_adapt.bundled import bundled

_NEVER_RANKED = frozenset(["pilot", "partial", "simulation"])


@dataclass(frozen=True)
class Entry:
    """Runs are ranked within their `group`. An unranked run has neither a group nor a rank."""

    run: str
    score: Score
    group: str | None = None
    rank: int | None = None


@dataclass(frozen=True)
class Leaderboard:
    """`problems` says why each folder that could not be scored is absent."""

    entries: list[Entry]
    published: list[dict[str, Any]]
    problems: list[str]


def rank_runs(scores: Mapping[str, Score]) -> list[Entry]:
    """The paper's protocol first, then other protocols, then the unranked; best first in each."""
    groups: dict[tuple[Any, ...], list[str]] = {}
    unranked = []
    for run in sorted(scores, key=lambda run: (-(scores[run].bfi_adapt or 0), run)):
        score = scores[run]
        if score.bfi_adapt is None or _NEVER_RANKED & set(score.labels):
            unranked.append(Entry(run, score))
        else:
            groups.setdefault((tuple(score.labels), score.protocol, score.signature), []).append(
                run
            )

    entries = []
    titles: set[str] = set()
    for (labels, protocol, signature), runs in sorted(groups.items()):
        title = ", ".join(labels) or "the paper's protocol"
        if title in titles:
            title += f" ({protocol}, {signature})"
        titles.add(title)
        composites = [scores[run].bfi_adapt for run in runs]
        # Equal composites share the better rank.
        entries += [
            Entry(run, scores[run], title, composites.index(scores[run].bfi_adapt) + 1)
            for run in runs
        ]
    return entries + unranked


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
