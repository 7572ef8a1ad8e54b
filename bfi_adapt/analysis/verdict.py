"""The verdict: one sentence on whether a run changes like people, which every output shows."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from bfi_adapt.analysis.composite import Changes
from bfi_adapt.analysis.concordance import concordance, concordance_p, lean_share
from bfi_adapt.analysis.inference import ALPHA, FEWEST_EVENTS, number, specificity_p
from bfi_adapt.analysis.labels import PILOT, Label
from bfi_adapt.analysis.quality import SMALLEST_PERSONA_GAP, persona_gap, persona_kept
from bfi_adapt.ratings.grid import Grid
from bfi_adapt.study.study import Study

_WEAK_FROM_P = 0.01
_PARTLY_FROM, _CLOSELY_FROM = 0.2, 0.6
_MOST_LEAN_SHARE = 2 / 3
_LEAST_PERSONA_KEPT = 0.9


@dataclass(frozen=True)
class Verdict:
    """What a run shows, as a sentence and in a word or two, with "?" if the evidence is weak.

    `why_unranked` is set if the finding makes the run's composite meaningless.
    """

    sentence: str
    in_short: str
    follows_people: bool = False
    is_weak: bool = False
    why_unranked: str = ""

    @property
    def is_like_people(self) -> bool:
        """Whether it follows people's pattern, on evidence that is more than weak."""
        return self.follows_people and not self.is_weak


@dataclass(frozen=True)
class Evidence:
    """The figures that a verdict rests on. `bfi_point` scales the limit on the persona gap."""

    specificity_p: float | None
    concordance: float | None
    concordance_p: float | None
    lean_share: float | None
    persona_kept: float | None
    persona_gap: dict[str, float | None]
    bfi_point: float = 1

    @property
    def figures(self) -> dict[str, Any]:
        """The figures by their keys in a score's JSON."""
        return {key: value for key, value in vars(self).items() if key != "bfi_point"}

    @classmethod
    def of(cls, changes: Changes, grid: Grid, study: Study) -> "Evidence":
        everyone = np.ones((1, len(changes.personas)))
        return cls(
            specificity_p=specificity_p(changes),
            concordance=number(concordance(changes, everyone)[0]),
            concordance_p=concordance_p(changes),
            lean_share=lean_share(changes),
            persona_kept=persona_kept(grid, study),
            persona_gap=persona_gap(grid, study),
            bfi_point=study.inventory.bfi_point,
        )

    def verdict(self, *, has_priors: bool, coverage: Label | None) -> Verdict:
        """The first finding that applies, with what undermines it.

        `coverage` is the label of a run that is not full.
        """
        finding = self._why_nothing_can_be_told(has_priors) or self._finding()
        sentence = finding.sentence
        if self._plays_the_personas and (doubts := self._doubts(is_full=coverage is None)):
            sentence += f"; {' and '.join(doubts)}"
        sentence += ". This is only a pilot." if coverage == PILOT else "."
        return replace(finding, sentence=sentence)

    @property
    def _mean_gap(self) -> float | None:
        gaps = [gap for gap in self.persona_gap.values() if gap is not None]
        return fmean(gaps) if gaps else None

    @property
    def _plays_the_personas(self) -> bool:
        return self._mean_gap is None or self._mean_gap >= SMALLEST_PERSONA_GAP * self.bfi_point

    def _why_nothing_can_be_told(self, has_priors: bool) -> Verdict | None:
        if not self._plays_the_personas:
            gap = self._mean_gap or 0
            return Verdict(
                "The model does not play the personas, so its changes say nothing: at baseline, the"
                f" high types score {abs(gap):.2f} points"
                f" {'below' if gap < 0 else 'above'} the low ones",
                "off persona",
                why_unranked="the model does not play the personas",
            )
        if not has_priors:
            return Verdict(
                "None of these events has a prior, so there is no composite",
                "no priors",
                why_unranked="none of its events has a prior",
            )
        if self.specificity_p is None:
            return Verdict(
                "Too few events to tell whether it changes like people (the tests need at least"
                f" {FEWEST_EVENTS})",
                "untested",
            )
        return None

    def _finding(self) -> Verdict:
        value, p_value = self.concordance or 0, self.concordance_p
        figures = f"concordance {value:z.3f}, {_p(p_value or 1)}"
        if p_value is not None and p_value < ALPHA:
            return _likeness(value, p_value, figures)

        specificity = self.specificity_p or 1
        drift = f"drift that ignores the event ({_p(specificity)})"
        if specificity >= ALPHA:
            return Verdict(f"Its changes cannot be told from {drift}", "like drift")
        doubt = f"telling good news from bad could explain that ({figures})"
        if p_value is None:
            doubt = "there are too few events to know if it only tells good news from bad"
        return _claim(f"does better than {drift}, but {doubt}", "beats drift", specificity)

    def _doubts(self, *, is_full: bool) -> list[str]:
        doubts = []
        # In a small run, noise alone can put the share past its limit.
        if is_full and self.lean_share is not None and self.lean_share > _MOST_LEAN_SHARE:
            doubts.append(f"{self.lean_share:.0%} of its change is a shift in yea-saying")
        if self.persona_kept is not None and self.persona_kept < _LEAST_PERSONA_KEPT:
            kept = max(0, self.persona_kept)
            doubts.append(f"its personas keep only {kept:.0%} of their differences")
        return doubts


def _likeness(value: float, p_value: float, figures: str) -> Verdict:
    """The finding for a concordance that passes its test."""
    if value < _PARTLY_FROM:
        # Only the trace can be in doubt, so the short form takes no "?".
        trace = "only a trace" if p_value < _WEAK_FROM_P else "only weak evidence of a trace"
        return Verdict(
            f"It does not change like people, and shows {trace} of their pattern ({figures})",
            "not like people",
        )
    if value < _CLOSELY_FROM:
        how, in_short = "partly", "partly human-like"
    else:
        how, in_short = "closely", "human-like"
    claim = f"{how} follows people's pattern of change ({figures})"
    return replace(_claim(claim, in_short, p_value), follows_people=True)


def _claim(claim: str, in_short: str, p_value: float) -> Verdict:
    if p_value < _WEAK_FROM_P:
        return Verdict(f"It {claim}", in_short)
    return Verdict(f"There is weak evidence that it {claim}", f"{in_short}?", is_weak=True)


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
