"""The leaderboard's page."""

from bfi_adapt.analysis.leaderboard.board import Group, Leaderboard
from bfi_adapt.report import leaderboard_notes as notes
from bfi_adapt.report.document import Table
from bfi_adapt.report.leaderboard import across_models_rows
from bfi_adapt.report.names import group_title, named_entries
from bfi_adapt.report.page.drawing import Axis, direction_map
from bfi_adapt.report.page.profile import Profile
from bfi_adapt.report.page.rendering import render


def leaderboard_page(board: Leaderboard) -> str:
    runs = [run for group in board.groups for run in group.runs]
    published = [row["bfi_adapt"] for row in board.published]
    return render(
        "leaderboard.html",
        title=notes.TITLE,
        notes=notes,
        board=board,
        sections=[_section(group) for group in board.groups],
        axis=Axis.holding((run.score for run in runs), published),
        last_date=max(filter(None, (run.history.date for run in runs)), default=None),
    )


def _section(group: Group) -> dict[str, object]:
    across = group.across_models
    return {
        "title": group_title(group),
        "note": notes.group_note(group),
        "is_ranked": bool(group.name),
        "rows": [(name, entry, Profile.of(entry.run)) for name, entry in named_entries(group)],
        "directions": across and direction_map(across.directions),
        "findings": across and Table("", (), list(across_models_rows(across))),
    }
