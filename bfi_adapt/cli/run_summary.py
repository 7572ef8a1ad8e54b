"""The line that `run` ends with."""

from collections import Counter

from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.progress import describe_bill
from bfi_adapt.runs.run import Run


def summarise(run: Run) -> str:
    statuses = Counter(sheet.status for sheet in run._sheets)
    sheets = f"{statuses.pop('ok', 0):,} sheets"
    if statuses:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in statuses.most_common())
        sheets += f" and {statuses.total():,} missing ({causes})"
    total = RunFolder(run.path).read_provenance().total
    return f"{run.path} holds {sheets}, from {total.calls:,} calls ({describe_bill(total)})"
