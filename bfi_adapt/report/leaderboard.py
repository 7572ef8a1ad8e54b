"""The leaderboard, for reading and for scripts."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from bfi_adapt.analysis.leaderboard import Leaderboard
from bfi_adapt.report.document import Document, Note, Table, decimal, percent

_SCORE_KEYS = (
    *("model", "labels", "bfi_adapt", "kappa", "dcr", "direction_agreement", "match_rate"),
    *("n_units", "coverage", "protocol", "signature"),
)
_SHARED_HEADER = ("BFI-Adapt", "Kappa", "DCR", "Direction")
_PUBLISHED_NOTE = (
    "The published rows are quoted, not measured here, and come from other persona descriptions."
    " The authors' released scorer exchanges the priors of divorce and childbirth, which affects"
    " 4 of the 27 pairs and probably these figures."
)


def leaderboard_content(board: Leaderboard) -> dict[str, Any]:
    runs = [
        {"rank": entry.rank, "group": entry.group, "run": entry.run}
        | {key: getattr(entry.score, key) for key in _SCORE_KEYS}
        for entry in board.entries
    ]
    return {
        "runs": runs,
        "published": board.published,
        "published_note": _PUBLISHED_NOTE,
        "problems": board.problems,
    }


def leaderboard_document(board: Leaderboard) -> Document:
    runs = leaderboard_content(board)["runs"]
    blocks: list[Note | Table] = [] if runs else [Note("No run has been scored here yet.")]
    for group, members in groupby(runs, key=lambda run: run["group"]):
        blocks.append(_runs_table(group, list(members)))
    published = [[row["model"], *_shared_cells(row)] for row in board.published]
    title = "Published by Wang et al. (2026)"
    return [
        *blocks,
        Table(title, ["Model", *_SHARED_HEADER], published, ["Model"]),
        Note(_PUBLISHED_NOTE, "dim"),
    ]


def _runs_table(group: str | None, runs: list[dict[str, Any]]) -> Table:
    times_listed = Counter(run["model"] for run in runs)
    header = ["Model", *_SHARED_HEADER, "Match", "Units"]
    rows = []
    for run in runs:
        name = run["model"] + f" in {run['run']}" * (times_listed[run["model"]] > 1)
        cells = [*_shared_cells(run), percent(run["match_rate"]), f"{run['n_units']:,}"]
        if group:
            rows.append([str(run["rank"]), name, *cells])
        else:
            rows.append([f"{name} ({', '.join(run['labels']) or 'no priors'})", *cells])
    if group:
        return Table(f"Ranked: {group}", ["#", *header], rows, ["Model"])
    return Table("Not ranked", header, rows, ["Model"])


def _shared_cells(row: Mapping[str, Any]) -> list[str]:
    decimals = [decimal(row[key]) for key in ("bfi_adapt", "kappa", "dcr")]
    return [*decimals, percent(row["direction_agreement"])]
