"""The leaderboard, for reading and for scripts."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from bfi_adapt.analysis.leaderboard import Leaderboard, published_correlation
from bfi_adapt.analysis.significance import ALPHA
from bfi_adapt.report.document import Document, Note, Table
from bfi_adapt.report.numbers import decimal, interval, percent

_SCORE_KEYS = (
    *("model", "labels", "bfi_adapt", "blind", "specificity", "specificity_p", "kappa", "dcr"),
    *("direction_agreement", "match_rate", "n_units", "coverage", "protocol", "signature"),
    "intervals",
)
_SHARED_HEADER = ("Kappa", "DCR", "Direction")
_SPECIFICITY_NOTE = f"* beats event-blind drift (p < {ALPHA})"
_PUBLISHED_NOTE = (
    "The published rows are quoted, not measured here, and come from other persona descriptions."
    " The authors' released scorer exchanges the priors of divorce and childbirth, which affects"
    " 4 of the 27 pairs and probably these figures."
)


def leaderboard_content(board: Leaderboard) -> dict[str, Any]:
    return {
        "runs": _runs(board),
        "published": board.published,
        "published_kappa_dcr_r": published_correlation(board.published),
        "published_note": _PUBLISHED_NOTE,
        "problems": board.problems,
    }


def leaderboard_records(board: Leaderboard) -> list[dict[str, Any]]:
    """The measured runs, with one value to a cell."""
    runs = _runs(board)
    for run in runs:
        run["labels"] = ", ".join(run["labels"])
        for key, ends in run.pop("intervals").items():
            if key in run:
                run[f"{key}_low"], run[f"{key}_high"] = ends or (None, None)
    return runs


def leaderboard_document(board: Leaderboard) -> Document:
    runs = _runs(board)
    blocks: list[Note | Table] = [] if runs else [Note("No run has been scored here yet.")]
    for group, members in groupby(runs, key=lambda run: run["group"]):
        blocks.append(_runs_table(group, list(members)))
    header = ["Model", "BFI-Adapt", *_SHARED_HEADER]
    rows = [[r["model"], decimal(r["bfi_adapt"]), *_shared_cells(r)] for r in board.published]
    title = "Published by Wang et al. (2026)"
    return [*blocks, Table(title, header, rows, header[1:], caption=_PUBLISHED_NOTE)]


def _runs(board: Leaderboard) -> list[dict[str, Any]]:
    return [
        {"rank": entry.rank, "group": entry.group, "run": entry.run}
        | {key: getattr(entry.score, key) for key in _SCORE_KEYS}
        for entry in board.entries
    ]


def _runs_table(group: str | None, runs: list[dict[str, Any]]) -> Table:
    times_listed = Counter(run["model"] for run in runs)
    header = ["Model", "BFI-Adapt", "95% interval", "Specificity", *_SHARED_HEADER]
    rows = []
    for run in runs:
        name = run["model"] + f" in {run['run']}" * (times_listed[run["model"]] > 1)
        is_specific = run["specificity_p"] is not None and run["specificity_p"] < ALPHA
        cells = [
            decimal(run["bfi_adapt"]),
            interval(run["intervals"]["bfi_adapt"], 2),
            "* " * is_specific + decimal(run["specificity"], sign="+"),
            *_shared_cells(run),
        ]
        if group:
            rows.append([str(run["rank"]), name, *cells])
        else:
            rows.append([f"{name} ({', '.join(run['labels']) or 'no priors'})", *cells])
    title = f"Ranked: {group}" if group else "Not ranked"
    return Table(title, ["#"] * bool(group) + header, rows, header[1:], caption=_SPECIFICITY_NOTE)


def _shared_cells(row: Mapping[str, Any]) -> list[str]:
    return [decimal(row["kappa"]), decimal(row["dcr"]), percent(row["direction_agreement"])]
