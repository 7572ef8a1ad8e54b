"""The difference of a statistic between two runs: its margin of error, and what size would show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bfi_adapt.analysis.inference import Bootstrap, number

# These two are fitted to the simulations of benchmarks/detectable.py.
# Standard deviations from the middle of a distribution to its 80th percentile. A normal one has
# 0.84, but the bootstrap understates the composite's error a little.
_TO_FOUR_IN_FIVE = 0.9
# A margin's SD between samples, as a share of the margin, times the root of its degrees of freedom.
# A mean's has 0.71, but part of the composite's margin is the same in every sample.
_SPREAD_OF_A_MARGIN = 0.35


@dataclass(frozen=True)
class Difference:
    """The second run minus the first, and half the width of its 95% interval.

    A true difference as large as `detectable` gets an interval that excludes zero in four samples
    out of five. It and the margin are None if a run has too few personas.
    """

    value: float | None
    margin: float | None = None
    detectable: float | None = None

    @classmethod
    def of(cls, first: Bootstrap, second: Bootstrap, key: str, *, paired: bool) -> "Difference":
        """Paired runs must have gone through the same resamples."""
        value = number(second.values[key][0] - first.values[key][0])
        if paired:
            differences = Bootstrap({key: second.values[key] - first.values[key]}, first.n_clusters)
            return cls._from_independent(value, [differences], key)
        return cls._from_independent(value, [first, second], key)

    @classmethod
    def _from_independent(
        cls, value: float | None, samples: Sequence[Bootstrap], key: str
    ) -> "Difference":
        """Adds up the errors of independent samples, whose squares add.

        A difference shows when it exceeds the margin, and both vary between samples. So
        `detectable` is the margin plus 0.9 SDs of the difference minus the margin.
        """
        squared_margin = variance = variance_of_squared_margin = 0.0
        for sample in samples:
            margin, error = sample.margin(key), sample.standard_error(key)
            if margin is None or error is None:
                return cls(value)
            freedom = sample.n_clusters - 1
            squared_margin += margin**2
            # A bootstrap's variance is too small by (n - 1) / n.
            variance += error**2 * sample.n_clusters / freedom
            variance_of_squared_margin += (2 * _SPREAD_OF_A_MARGIN * margin**2) ** 2 / freedom
        if not squared_margin:
            return cls(value, 0.0, 0.0)
        margin = math.sqrt(squared_margin)
        variance_of_margin = variance_of_squared_margin / (4 * squared_margin)
        detectable = margin + _TO_FOUR_IN_FIVE * math.sqrt(variance + variance_of_margin)
        return cls(value, margin, detectable)
