"""Reads effective weights from a baseline and its counts, and changes neither."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import dist, floor
from typing import NamedTuple

from bfi_adapt.drift.checks import Amount
from bfi_adapt.drift.evolution import Evolution, evolution_due
from bfi_adapt.drift.parameters import Parameters
from bfi_adapt.drift.profile import Profile, normalised

# Decay alone never reaches zero. These two let an idle agent come to rest.
_SMALLEST_COUNT = 1e-9
_SMALLEST_DISTANCE = 1e-12


class Counts(NamedTuple):
    positive: Amount
    negative: Amount


def decayed(counts: Mapping[str, Counts], retention: float) -> dict[str, Counts]:
    def kept(count: float) -> float:
        return count * retention if count * retention >= _SMALLEST_COUNT else 0.0

    return {term: Counts(kept(each.positive), kept(each.negative)) for term, each in counts.items()}


@dataclass(frozen=True)
class Probe:
    """Where the profile stands. `raw` is `effective` before it is divided by its total."""

    raw: dict[str, float]
    effective: dict[str, float]
    displacement: float
    distance_from_original: float
    over_reinforced: bool
    most_activated: str | None
    evolution: Evolution | None


def probe(
    profile: Profile, original: Profile, counts: Mapping[str, Counts], parameters: Parameters
) -> Probe:
    """raw = baseline + delta * (positive + dampening * negative), for each term."""
    baseline = profile.weights
    pushes = {term: _dampened(counts[term], parameters) for term in baseline}
    raw = {term: baseline[term] + parameters.delta * pushes[term] for term in baseline}
    effective = normalised(raw) if any(pushes.values()) else dict(baseline)
    displacement = _distance(effective, baseline)
    over_reinforced = effective[profile.dominant] >= parameters.over_reinforcement
    # Tied weights meet an evolution's threshold at rest, so there must be some drift as well.
    may_evolve = displacement > 0 and not over_reinforced
    return Probe(
        raw=raw,
        effective=effective,
        displacement=displacement,
        distance_from_original=_distance(effective, original.weights),
        over_reinforced=over_reinforced,
        most_activated=max(pushes, key=pushes.__getitem__) if displacement else None,
        evolution=evolution_due(profile, effective, parameters.swap_margin) if may_evolve else None,
    )


def _dampened(counts: Counts, parameters: Parameters) -> float:
    negative = parameters.dampening * counts.negative
    # Not round(), which takes a half to the even neighbour.
    is_rounded = parameters.rounding == "half_up"
    return counts.positive + (floor(negative + 0.5) if is_rounded else negative)


def _distance(weights: Mapping[str, float], other: Mapping[str, float]) -> float:
    distance = dist(weights.values(), [other[term] for term in weights])
    return distance if distance > _SMALLEST_DISTANCE else 0.0
