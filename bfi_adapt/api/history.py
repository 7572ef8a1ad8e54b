"""What a run's folder holds beside its ratings: when and how it was made, and its reflections."""

from bfi_adapt.analysis.scored_run import History
from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.reflections import read_reflections
from bfi_adapt.runs.run import Run


def history_of(run: Run) -> History:
    if run._manifest is None:
        return History()
    provenance = _folder_of(run).read_provenance()
    logs, total = provenance.logs.values(), provenance.total
    times = [log.ended or log.started for log in logs]
    return History(
        date=max(times).partition("T")[0] if times else None,
        cost_usd=total.cost_usd if times else None,
        calls=total.calls,
        input_tokens=total.input_tokens,
        output_tokens=total.output_tokens,
        model_ids=total.model_ids,
        params=run._manifest.model.params,
        versions=sorted({" ".join(each) for log in logs for each in log.versions.items()}),
    )


def scored_reflections(run: Run) -> dict[tuple[str, str], tuple[str, bool]]:
    """By persona and event, the text that came before each scored sheet, and if it was cut off."""
    if run._manifest is None:
        return {}
    return {
        (each.persona, each.event): (each.text, each.truncated)
        for each in read_reflections(_folder_of(run).reflections)
        if (each.condition, each.repeat) == ("main", 1)
    }


def _folder_of(run: Run) -> RunFolder:
    return RunFolder(run.path if run.path.is_dir() else run.path.parent)
