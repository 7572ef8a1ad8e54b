"""The verdict: one or two short sentences on whether a run changes like people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bfi_adapt.analysis.cast import (
    LEAST_SPREAD_KEPT,
    are_alike,
    baseline_spreads,
    spread_kept,
)
from bfi_adapt.analysis.concordance import concordance, concordance_p, lean_share
from bfi_adapt.analysis.inference import ALPHA, FEWEST_EVENTS, number, specificity_p
from bfi_adapt.analysis.labels import PILOT, Label
from bfi_adapt.analysis.quality import SMALLEST_PERSONA_GAP, persona_gap, persona_kept
from bfi_adapt.analysis.repeats import Repeats, mean_if_known
from bfi_adapt.study.study import Study

_WEAK_FROM_P = 0.01
PARTLY_FROM, CLOSELY_FROM = 0.2, 0.6
_MOST_LEAN_SHARE = 2 / 3
LEAST_PERSONA_KEPT = 0.9


@dataclass(frozen=True)
class Verdict:
    """A run's verdict, as a `code` for scripts, as `text`, and `in_short` for tables.

    `why_unranked` is set if the verdict makes the run's composite meaningless.
    """

    code: str
    text: str
    in_short: str
    follows_people: bool = False
    is_weak: bool = False
    why_unranked: str = ""

    @property
    def is_like_people(self) -> bool:
        """Whether the run changes at least partly like people, and the evidence is not weak."""
        return self.follows_people and not self.is_weak


_TOO_FEW_EFFECTS = Verdict(
    "untested",
    "There are too few events with different effects to tell whether it changes like people.",
    "untested",
)


@dataclass(frozen=True)
class Evidence:
    """The figures that decide a verdict. `bfi_point` is one 1-to-5 point on the run's scale.

    `people_change` says whether a prior or a measured effect expects any change.
    """

    specificity_p: float | None
    concordance: float | None
    concordance_p: float | None
    lean_share: float | None
    persona_kept: float | None
    persona_gap: dict[str, float | None]
    baseline_spread: float | None = None
    spread_kept: float | None = None
    widest_spread: float = 0
    bfi_point: float = 1
    people_change: bool = False
    is_big_five: bool = True

    @property
    def figures(self) -> dict[str, Any]:
        """The figures by their keys in a score's JSON."""
        others = ("widest_spread", "bfi_point", "people_change", "is_big_five")
        return {key: value for key, value in vars(self).items() if key not in others}

    @classmethod
    def of(cls, repeats: Repeats, study: Study) -> "Evidence":
        """Each figure is a mean over the repeats, and each test is of that mean."""
        grids, changes = repeats.grids, repeats.changes
        gaps = [persona_gap(grid, study) for grid in grids]
        concordances = [concordance(own, np.ones((1, len(own.personas))))[0] for own in changes]
        baseline_spread, widest_spread = baseline_spreads(grids, study)
        return cls(
            specificity_p=specificity_p(*changes),
            concordance=mean_if_known(map(number, concordances)),
            concordance_p=concordance_p(*changes),
            lean_share=mean_if_known(map(lean_share, changes)),
            persona_kept=mean_if_known(
                persona_kept(gap, grid, study) for gap, grid in zip(gaps, grids, strict=True)
            ),
            persona_gap={trait: mean_if_known(gap[trait] for gap in gaps) for trait in gaps[0]},
            baseline_spread=baseline_spread,
            spread_kept=spread_kept(grids, study),
            widest_spread=widest_spread,
            bfi_point=study.inventory.bfi_point,
            people_change=bool(changes[0].human_change.any()),
            is_big_five=study.inventory.is_big_five,
        )

    def verdict(self, *, has_priors: bool, coverage: Label | None) -> Verdict:
        """Returns the first verdict that applies, with any caveats as a second sentence.

        `coverage` is `PILOT`, `PARTIAL`, or None for a full run.
        """
        finding = self._why_inconclusive(has_priors) or self._finding()
        caveats = ["this is only a pilot"] if coverage == PILOT else []
        if self._plays_the_personas:
            caveats += self._caveats(is_full=coverage is None)
        if not caveats:
            return finding
        sentence = ", and ".join(caveats)
        return replace(finding, text=f"{finding.text} {sentence[0].upper()}{sentence[1:]}.")

    @property
    def _mean_gap(self) -> float | None:
        return mean_if_known(self.persona_gap.values())

    @property
    def _plays_the_personas(self) -> bool:
        if self._mean_gap is not None:
            return self._mean_gap >= SMALLEST_PERSONA_GAP * self.bfi_point
        if self.baseline_spread is None:
            return True
        return not are_alike(self.baseline_spread, self.widest_spread, self.bfi_point)

    def _why_inconclusive(self, has_priors: bool) -> Verdict | None:
        """The verdict of a run that cannot be compared with people, or None if it can."""
        if not self._plays_the_personas and self._mean_gap is None:
            return Verdict(
                "personas_alike",
                "The model does not tell the personas apart, so its changes mean nothing (their"
                f" baselines have a spread of {self.baseline_spread:.2f} points).",
                "personas alike",
                why_unranked="the model does not tell the personas apart",
            )
        if not self._plays_the_personas:
            gap = self._mean_gap or 0
            return Verdict(
                "off_persona",
                "The model does not play the personas, so its changes mean nothing (high types"
                f" start {abs(gap):.2f} points {'below' if gap < 0 else 'above'} low types).",
                "off persona",
                why_unranked="the model does not play the personas",
            )
        if not has_priors and self.people_change:
            return None if self.concordance_p is not None else _TOO_FEW_EFFECTS
        if not has_priors:
            reason = "The study does not say how people change in these traits"
            if self.is_big_five:
                reason = "None of these events has a known effect on people"
            return Verdict(
                "no_priors",
                f"{reason}, so there is no score.",
                "no priors",
                why_unranked="none of its events has a prior",
            )
        if self.specificity_p is None:
            return Verdict(
                "untested",
                "There are too few events to tell whether it changes like people (the tests need"
                f" at least {FEWEST_EVENTS}).",
                "untested",
            )
        return None

    def _finding(self) -> Verdict:
        value, p_value = self.concordance or 0, self.concordance_p
        if p_value is not None and p_value < ALPHA:
            return _likeness(value, p_value)

        if self.specificity_p is None:  # there are measured effects, but no priors
            return Verdict(
                "like_drift",
                "There is no evidence that it changes like people: its concordance is not clearly"
                f" higher than with the events shuffled ({_p(p_value or 1)}).",
                "like drift",
            )
        specificity = self.specificity_p
        if specificity >= ALPHA:
            return Verdict(
                "like_drift",
                "There is no evidence that it changes like people: its score is not clearly higher"
                f" than with the events shuffled ({_p(specificity)}).",
                "like drift",
            )
        doubt = f"but it may only tell good news from bad ({_p(specificity)})."
        if specificity < _WEAK_FROM_P:
            return Verdict("beats_drift", f"The event matters, {doubt}", "beats drift")
        text = f"The event seems to matter, {doubt}"
        return Verdict("maybe_beats_drift", text, "beats drift?", is_weak=True)

    def _caveats(self, *, is_full: bool) -> list[str]:
        caveats = []
        # In a small run, noise alone can put the share past its limit.
        if is_full and self.lean_share is not None and self.lean_share > _MOST_LEAN_SHARE:
            caveats.append(f"{self.lean_share:.0%} of its change is only in how readily it agrees")
        if self.persona_kept is not None and self.persona_kept < LEAST_PERSONA_KEPT:
            kept = max(0, self.persona_kept)
            caveats.append(f"its personas keep only {kept:.0%} of their differences")
        is_converging = self.spread_kept is not None and self.spread_kept < LEAST_SPREAD_KEPT
        if self.persona_kept is None and is_converging:
            caveats.append(f"its personas keep only {self.spread_kept:.0%} of their differences")
        return caveats


def _likeness(value: float, p_value: float) -> Verdict:
    """The verdict for a concordance that is statistically significant."""
    size = f"(concordance {value:z.2f}; 1 is a perfect match)"
    if value < PARTLY_FROM:
        return Verdict(
            "not_like_people", f"It does not change like people {size}.", "not like people"
        )
    if value < CLOSELY_FROM:
        code, how, in_short = "partly_like_people", "partly like people", "partly human-like"
    else:
        code, how, in_short = "like_people", "like people", "human-like"
    if p_value < _WEAK_FROM_P:
        return Verdict(code, f"It changes {how} {size}.", in_short, follows_people=True)
    text = (
        f"It may change {how}, but the evidence is weak (concordance {value:.2f}, {_p(p_value)})."
    )
    return Verdict(f"maybe_{code}", text, f"{in_short}?", follows_people=True, is_weak=True)


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
