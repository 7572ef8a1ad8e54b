"""When drift rewrites the baseline, and into what."""

from collections.abc import Mapping
from math import floor
from typing import Literal, NamedTuple

from bfi_adapt.drift.profile import AUXILIARY_WEIGHT, DOMINANT_WEIGHT, Profile, normalised

Kind = Literal["swap", "dominant_replacement", "auxiliary_replacement", "reorganization"]

# A new baseline is rounded to four decimals.
_PARTS = 10_000


class Evolution(NamedTuple):
    kind: Kind
    candidate: str


def evolution_due(
    profile: Profile, effective: Mapping[str, float], swap_margin: float | None
) -> Evolution | None:
    baseline = profile.weights
    dominant, auxiliary = profile.dominant, profile.auxiliary
    to_swap = baseline[dominant] if swap_margin is None else effective[dominant] + swap_margin
    contenders: list[tuple[Kind, str | None, float]] = [
        ("swap", auxiliary, to_swap),
        ("dominant_replacement", profile.challenger_of(dominant), baseline[dominant]),
        ("auxiliary_replacement", profile.challenger_of(auxiliary), baseline[auxiliary]),
    ]
    placed = {dominant, *(term for _, term, _ in contenders)}
    contenders += [
        ("reorganization", term, baseline[dominant]) for term in baseline if term not in placed
    ]
    for kind, term, threshold in contenders:
        if term is not None and effective[term] >= threshold:
            return Evolution(kind, term)
    return None


def evolved(profile: Profile, evolution: Evolution) -> Profile:
    weights = {term: profile.weights[term] for term in profile.ranked}
    candidate = evolution.candidate
    match evolution.kind:
        case "swap" | "reorganization":
            weights |= {candidate: DOMINANT_WEIGHT, profile.dominant: AUXILIARY_WEIGHT}
        case "dominant_replacement":
            weights |= {candidate: DOMINANT_WEIGHT, profile.dominant: weights[candidate]}
        case "auxiliary_replacement":
            weights |= {candidate: AUXILIARY_WEIGHT, profile.auxiliary: weights[candidate]}
    return Profile(_rounded(normalised(weights)), profile.vocabulary)


def _rounded(shares: Mapping[str, float]) -> dict[str, float]:
    """Rounds half up; the last term takes what is left, or nothing if the others took too much."""
    *others, last = shares
    parts = {term: floor(shares[term] * _PARTS + 0.5) for term in others}
    parts[last] = max(0, _PARTS - sum(parts.values()))
    return normalised(parts)
