"""How item ratings after an event relate to those before it (Wang et al. 2026, section 3.5).

Each function of `tables` takes counts on its last two axes: rating before by rating after.
"""

import numpy as np
from numpy.typing import ArrayLike

from bfi_adapt.ratings.grid import Floats

_STEPS = np.arange(5.0)[None, :] - np.arange(5.0)[:, None]


def kappa(tables: Floats) -> Floats:
    """Cohen's kappa with linear weights: 1 - observed distance / distance expected by chance.

    It is 1 when every rating, before and after, is in one category.
    """
    before, after = np.einsum("...ij->...i", tables), np.einsum("...ij->...j", tables)
    observed = np.tensordot(tables, abs(_STEPS)) * before.sum(axis=-1)
    expected = (before @ abs(_STEPS) * after).sum(axis=-1)
    return np.asarray(1 - observed / np.maximum(expected, 1))


def rises_and_falls(tables: Floats) -> tuple[Floats, Floats]:
    return np.tensordot(tables, 1.0 * (_STEPS > 0)), np.tensordot(tables, 1.0 * (_STEPS < 0))


def dcr(up: Floats, down: Floats) -> Floats:
    """Directional consistency ratio: max(up, down) / (up + down); 0.5 when nothing changed."""
    return np.where(up + down > 0, np.maximum(up, down) / np.maximum(up + down, 1), 0.5)


def strength(kappa: ArrayLike, dcr: ArrayLike) -> Floats:
    """max(0, kappa) x (2 DCR - 1): high when ratings are stable and their changes one-sided."""
    return np.asarray(np.maximum(0, kappa) * (2 * np.asarray(dcr) - 1))


class Agreement:
    """The statistics of any stack of tables."""

    def __init__(self, tables: Floats) -> None:
        self.n_ratings = np.einsum("...ij->...", tables)
        self.kappa = kappa(tables)
        self.up, self.down = rises_and_falls(tables)
        self.dcr = dcr(self.up, self.down)
        self.strength = strength(self.kappa, self.dcr)
        self.side = np.sign(self.up - self.down)

    def score(self, priors: ArrayLike) -> Floats:
        """A pair's term of the composite: its strength on the prior's side. A tie scores 0."""
        return np.where(self.side * np.asarray(priors) > 0, self.strength, 0.0)
