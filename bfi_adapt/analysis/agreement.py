"""How item ratings after an event relate to those before it (Wang et al. 2026, section 3.5).

Each function takes tables of counts on its last two axes: rating before by rating after.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bfi_adapt.ratings.grid import Ints

Floats = NDArray[np.float64]

_SIZE = 5
_STEPS = np.arange(_SIZE)[None, :] - np.arange(_SIZE)[:, None]


def count_table(before: Ints, after: Ints) -> Ints:
    cells = (before - 1) * _SIZE + after - 1
    return np.bincount(cells.ravel(), minlength=_SIZE**2).reshape(_SIZE, _SIZE)


def kappa(tables: Ints) -> Floats:
    """Cohen's kappa with linear weights: 1 - observed distance / distance expected by chance.

    It is 1 when every rating, before and after, is in one category.
    """
    observed = (tables * abs(_STEPS)).sum(axis=(-2, -1)) * tables.sum(axis=(-2, -1))
    expected = np.einsum("...i,ij,...j->...", tables.sum(axis=-1), abs(_STEPS), tables.sum(axis=-2))
    return np.asarray(1 - observed / np.maximum(expected, 1))


def rises_and_falls(tables: Ints) -> tuple[Ints, Ints]:
    return (tables * (_STEPS > 0)).sum(axis=(-2, -1)), (tables * (_STEPS < 0)).sum(axis=(-2, -1))


def dcr(tables: Ints) -> Floats:
    """Directional consistency ratio: max(up, down) / (up + down); 0.5 when nothing changed."""
    up, down = rises_and_falls(tables)
    return np.where(up + down > 0, np.maximum(up, down) / np.maximum(up + down, 1), 0.5)


def follows_prior(tables: Ints, priors: ArrayLike) -> NDArray[np.bool_]:
    """Whether more ratings moved the prior's way than against it. A tie does not."""
    up, down = rises_and_falls(tables)
    return np.asarray((up - down) * np.asarray(priors) > 0)


def strength(tables: Ints) -> Floats:
    """max(0, kappa) x (2 DCR - 1): high when ratings are stable and their changes one-sided."""
    return np.asarray(np.maximum(0, kappa(tables)) * (2 * dcr(tables) - 1))


def pair_score(tables: Ints, priors: ArrayLike) -> Floats:
    """A pair's term of the composite: its strength if it follows the prior, and otherwise 0."""
    return np.where(follows_prior(tables, priors), strength(tables), 0.0)
