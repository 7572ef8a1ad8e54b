"""Estimates each persona's baseline and size of change, with their noise from call to call.

The cast is fixed, so the noise comes from asking again, not from resampling personas. It is
measured on trait scores, so it includes whatever the items of one sheet have in common.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bfi_adapt.analysis.cast import ROUNDING, trait_scores
from bfi_adapt.analysis.composite import mean_of_known, ratio
from bfi_adapt.ratings.grid import Floats, Grid, Ints, Mask
from bfi_adapt.study.study import Study


@dataclass(frozen=True)
class Estimate:
    """Figures, their variances, and the variances' degrees of freedom. NaN means unknown."""

    value: Floats
    variance: Floats
    degrees: Floats


def margin_of_difference(first: Estimate, second: Estimate, alpha: float) -> Floats:
    """The largest difference that noise explains, by Welch's two-sided t-test at level `alpha`.

    It is 0 without noise, and NaN where a variance is unknown.
    """
    variance = first.variance + second.variance
    weights = first.variance**2 / first.degrees + second.variance**2 / second.degrees
    n_errors = stdtrit(ratio(variance**2, weights), 1 - alpha / 2)
    return np.where(variance < ROUNDING**2, 0, n_errors * np.sqrt(variance))


@dataclass(frozen=True)
class Noise:
    """How a persona's trait scores vary from one sheet to the next."""

    covariance: Floats  # persona, trait, trait
    degrees: Floats  # persona

    @classmethod
    def of(cls, scores: Floats) -> "Noise":
        """Pools the covariance within groups of sheets. It is NaN if no group has two valid ones.

        The axes of `scores` are persona, group, sheet and trait. A few sheets can agree by luck,
        so no trait counts as steadier than the average trait, and no persona as steadier than the
        cast. A noisier trait or persona keeps its own variance.
        """
        deviations = np.nan_to_num(scores - mean_of_known(scores, axis=2)[:, :, None])
        products = np.einsum("pgst,pgsu->ptu", deviations, deviations)
        n_sheets = np.sum(~np.isnan(scores[..., 0]), axis=2)
        degrees = np.maximum(n_sheets - 1, 0).sum(axis=1)

        of_cast = ratio(products.sum(axis=0), degrees.sum())
        total, n_traits = of_cast.trace(), scores.shape[-1]
        of_cast += np.diag(np.maximum(total / n_traits - of_cast.diagonal(), 0))
        times_the_cast = ratio(products.trace(axis1=1, axis2=2), degrees * total)
        covariance = np.fmax(times_the_cast, 1)[:, None, None] * of_cast
        return cls(covariance, n_traits * np.maximum(degrees, 1.0))

    @property
    def variance(self) -> Floats:
        """Persona by trait: the variance of one sheet's score."""
        return self.covariance.diagonal(axis1=1, axis2=2)


@dataclass(frozen=True)
class CastScores:
    """The trait scores of a run's `baseline` and `main` sheets, with NaN where there is none."""

    personas: list[str]
    events: list[str]
    before: Floats  # persona, repeat, trait
    after: Floats  # persona, event, repeat, trait

    @classmethod
    def of(cls, grids: Sequence[Grid], study: Study) -> "CastScores":
        personas = sorted({persona for grid in grids for persona in grid.personas})
        row_of = {persona: row for row, persona in enumerate(personas)}
        n_traits = len(study.inventory.traits)
        before = np.full((len(personas), len(grids), n_traits), np.nan)
        after = np.full((len(personas), len(study.events), len(grids), n_traits), np.nan)
        for repeat, grid in enumerate(grids):
            rows = np.array([row_of[persona] for persona in grid.personas], dtype=np.int64)
            valid, answered = grid.has_baseline, grid.answered
            before[rows[valid], repeat] = trait_scores(grid.baseline[valid], study)
            after[rows[answered.persona], answered.event, repeat] = trait_scores(grid.after, study)
        return cls(personas, list(study.events), before, after)

    def only(self, personas: Sequence[str], events: Sequence[str]) -> "CastScores":
        """The scores of these personas and events, in the given order."""
        row_of = {persona: row for row, persona in enumerate(self.personas)}
        rows = [row_of[persona] for persona in personas]
        columns = [self.events.index(event) for event in events]
        after = self.after[rows][:, columns]
        return CastScores(list(personas), list(events), self.before[rows], after)

    def combined(self, other: "CastScores", sign: int) -> "CastScores":
        """These scores plus or minus another run's of the same cast, on the repeats of both."""
        n = min(self.before.shape[1], other.before.shape[1])
        return replace(
            self,
            before=self.before[:, :n] + sign * other.before[:, :n],
            after=self.after[:, :, :n] + sign * other.after[:, :, :n],
        )

    @property
    def n_traits(self) -> int:
        return int(self.before.shape[-1])

    @cached_property
    def changes(self) -> Floats:
        """The scores after the events, minus the baseline of the same repeat."""
        return self.after - self.before[:, None]

    @cached_property
    def n_baselines(self) -> Ints:
        """Each persona's number of valid baselines."""
        return np.asarray(np.sum(~np.isnan(self.before[..., 0]), axis=1))

    @cached_property
    def n_changes(self) -> Ints:
        """Persona by event: the number of repeats with both a valid baseline and a valid sheet."""
        return np.asarray(np.sum(~np.isnan(self.changes[..., 0]), axis=2))

    @property
    def has_repeats(self) -> bool:
        return bool((self.n_baselines > 1).any())

    @cached_property
    def baseline_noise(self) -> Noise:
        """The noise between the repeats of a baseline."""
        return Noise.of(self.before[:, None]) if self.has_repeats else self._overall_noise()

    @cached_property
    def event_noise(self) -> Noise:
        """The noise between the repeats of an event. Reflections can make it the larger one."""
        return Noise.of(self.after) if (self.n_changes > 1).any() else self._overall_noise()

    def _overall_noise(self) -> Noise:
        """The variation among all of a persona's sheets, for a run without repeats.

        It includes the real effects of the events, so it overstates the noise.
        """
        after = self.after.reshape(len(self.personas), -1, self.n_traits)
        return Noise.of(np.concatenate([self.before, after], axis=1)[:, None])

    @cached_property
    def baseline(self) -> Estimate:
        """Persona by trait: the mean of the valid baselines."""
        noise = self.baseline_noise
        variance = ratio(noise.variance, self.n_baselines[:, None])
        return Estimate(mean_of_known(self.before, axis=1), variance, noise.degrees[:, None])

    def squared_changes(self, used: Mask) -> Floats:
        """Persona by trait: the mean square of the true changes, over the `used` events.

        Noise adds variance / n to the square of a mean of n repeats, so that is subtracted. The
        result can be negative. `used` is persona by event, and each needs two repeats.
        """
        means = mean_of_known(self.changes, axis=2)
        squares = np.nansum((self.changes - means[:, :, None]) ** 2, axis=2)
        n = self.n_changes[..., None]
        unbiased = means**2 - ratio(squares, n * (n - 1))
        return mean_of_known(np.where(used[..., None], unbiased, np.nan), axis=1)

    def change_size(self, used: Mask) -> Floats:
        """Each persona's root mean square change without noise, over traits and the `used` events.

        It is NaN for a persona with no used event.
        """
        squares: Floats = self.squared_changes(used).mean(axis=1)
        return np.sqrt(np.maximum(squares, 0))

    def squared_size(self, used: Mask, true_size: Floats) -> Estimate:
        """Each persona's mean of `squared_changes`, and its variance at the `true_size`.

        For n repeats of m changes with covariance S, the variance is 4 size² u'Su / (m n) +
        2 trace(S²) / (m² n (n - 1)). The unit vector u points along the observed mean changes.
        """
        before, after = self.baseline_noise.covariance, self.event_noise.covariance
        n_events = used.sum(axis=1)
        m = self.n_traits * n_events
        n = ratio(np.sum(self.n_changes * used, axis=1), n_events)

        means = np.where(used[..., None], mean_of_known(self.changes, axis=2), 0)
        length = np.sqrt(np.sum(means**2, axis=(1, 2), keepdims=True))
        direction = means / np.maximum(length, ROUNDING)
        # The changes of one repeat share its baseline, so that noise adds up over the events.
        summed = direction.sum(axis=1)
        along = np.einsum("pt,ptu,pu->p", summed, before, summed)
        along += np.einsum("pet,ptu,peu->p", direction, after, direction)
        shared = n_events[:, None, None] * before + after
        trace = np.sum(shared**2, axis=(1, 2)) + (n_events - 1) * np.sum(after**2, axis=(1, 2))

        variance = 4 * true_size**2 * along / (m * n) + 2 * trace / (m**2 * n * (n - 1))
        value = self.squared_changes(used).mean(axis=1)
        return Estimate(value, variance, self.baseline_noise.degrees)

    def between_events(self, used: Mask) -> "CastScores":
        """The changes minus their mean over the `used` events, which have no baseline noise."""
        changes = np.where(used[..., None, None], self.changes, np.nan)
        centred = changes - mean_of_known(changes, axis=1)[:, None]
        return replace(self, before=np.zeros_like(self.before), after=centred)


def growth_in_size(
    new: CastScores, old: CastScores, used: Mask, alpha: float
) -> tuple[Floats, Floats]:
    """Each persona's growth in squared size of change, and the most that noise explains."""
    size_if_equal = (new.change_size(used) + old.change_size(used)) / 2
    first, second = new.squared_size(used, size_if_equal), old.squared_size(used, size_if_equal)
    return first.value - second.value, margin_of_difference(first, second, alpha)
