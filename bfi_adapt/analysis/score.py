"""A run's score: the BFI-Adapt composite and all that is reported with it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from bfi_adapt.analysis import agreement
from bfi_adapt.analysis.coverage import Coverage
from bfi_adapt.analysis.pairs import pair_statistics
from bfi_adapt.analysis.quality import SMALLEST_PERSONA_GAP, persona_gap
from bfi_adapt.errors import InputError
from bfi_adapt.ratings.grid import Grid, Ints
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.study import Study

# Raised whenever the same ratings would get another score.
SCORER_VERSION = 1


@dataclass(frozen=True)
class Origin:
    """What is known about a run beyond its ratings."""

    model: str | None = None
    protocol: str | None = None
    labels: Sequence[str] = ()
    warnings: Sequence[str] = ()
    n_truncated_reflections: int | None = None


@dataclass(frozen=True, eq=False)
class Score:
    """The attributes are the keys of `score --format json`. An undefined value is None."""

    model: str | None
    labels: list[str]
    protocol: str | None
    signature: str
    n_units: int
    n_personas: int
    n_events: int
    coverage: float
    missing_sheets: dict[str, int]
    n_truncated_reflections: int | None
    bfi_adapt: float | None
    kappa: float | None
    dcr: float | None
    direction_agreement: float | None
    match_rate: float | None
    changed_share: float
    pooled: dict[str, float | None]
    match_rate_by_event: dict[str, float | None] = field(repr=False)
    match_rate_by_trait: dict[str, float | None] = field(repr=False)
    persona_gap: dict[str, float | None]
    warnings: list[str]
    pairs: pd.DataFrame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON's content."""
        pairs = self.pairs.astype(object).where(self.pairs.notna(), None).to_dict("records")
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"pairs": pairs}


def score_sheets(sheets: Iterable[Sheet], study: Study, origin: Origin) -> Score:
    grid = Grid.of(sheets, study)
    missing = dict(sorted(Counter(sheet.status for sheet in grid.missing).items()))
    if not grid.is_unit.any():
        raise InputError(
            "nothing to score: no persona has both a valid baseline and a valid sheet after an"
            f" event{f' (missing sheets: {_listed(missing)})' if missing else ''}"
        )
    pairs, tables = pair_statistics(grid, study)
    scored = pairs[pairs.prior != 0]
    direction_agreement = _mean(
        pd.Series(agreement.follows_prior(tables, pairs.prior))[scored.index]
    )
    coverage, gaps = Coverage.of(grid, study), persona_gap(grid, study)
    n_moved = int(scored.n_moved.sum())
    return Score(
        model=origin.model,
        labels=[*origin.labels, *filter(None, [coverage.label])],
        protocol=origin.protocol,
        signature=signature(study),
        n_units=coverage.n_units,
        n_personas=coverage.n_personas,
        n_events=coverage.n_events,
        coverage=coverage.n_units / coverage.grid_units,
        missing_sheets=missing,
        n_truncated_reflections=origin.n_truncated_reflections,
        bfi_adapt=_mean(scored.score),
        kappa=_mean(scored.kappa),
        dcr=_mean(scored.dcr),
        direction_agreement=direction_agreement,
        match_rate=int(scored.n_match.sum()) / n_moved if n_moved else None,
        changed_share=float((pairs.n_up + pairs.n_down).sum() / tables.sum()),
        pooled=_pooled(tables.sum(axis=0), direction_agreement),
        match_rate_by_event=_match_rates(pairs, "event"),
        match_rate_by_trait=_match_rates(pairs, "trait"),
        persona_gap=gaps,
        warnings=[
            *origin.warnings,
            *_warnings(coverage, missing, gaps, has_priors=len(scored) > 0),
        ],
        pairs=pairs,
    )


def signature(study: Study) -> str:
    """Equal for two scores that were computed by the same rules."""
    priors = {name: [event.prior(t) for t in TRAITS] for name, event in study.events.items()}
    key = [[item.trait, item.reversed] for item in study.inventory.items.values()]
    return (
        f"priors:{_digest(priors)}|key:{_digest(key)}"
        f"|threshold:{study.threshold:g}|scorer:{SCORER_VERSION}"
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _mean(values: "pd.Series[Any]") -> float | None:
    return float(values.mean()) if values.notna().any() else None


def _match_rates(pairs: pd.DataFrame, by: str) -> dict[str, float | None]:
    return {str(name): _mean(group.match_rate) for name, group in pairs.groupby(by, sort=False)}


def _pooled(table: Ints, direction_agreement: float | None) -> dict[str, float | None]:
    strength = float(agreement.strength(table))
    return {
        "kappa": float(agreement.kappa(table)),
        "dcr": float(agreement.dcr(table)),
        "bfi_adapt": None if direction_agreement is None else strength * direction_agreement,
    }


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.items())


def _warnings(
    coverage: Coverage, missing: dict[str, int], gaps: dict[str, float | None], *, has_priors: bool
) -> Iterator[str]:
    if coverage.label:
        yield (
            f"This is a partial run, scored on {coverage.n_units:,} of the study's"
            f" {coverage.grid_units:,} units. Its score is not comparable with a full run's:"
            " with fewer personas, noise alone scores higher."
        )
    if missing:
        yield f"Missing sheets are left out, with the units that need them: {_listed(missing)}."
    if not has_priors:
        yield "None of these events has a prior, so there is no composite."
    if weak := [t for t, gap in gaps.items() if gap is not None and gap < SMALLEST_PERSONA_GAP]:
        yield (
            f"The very high and very low personas differ by less than {SMALLEST_PERSONA_GAP} at"
            f" baseline on {', '.join(weak)}: there the model is not playing the persona."
        )
