"""Changes of coordinates, each learnt from the training rows and applied to the queries too."""

from collections.abc import Callable

import numpy as np

from tagmine_core.arrays import Floats

Scaling = Callable[[Floats, Floats], tuple[Floats, Floats]]

# KStar and C4.5 take values that are closer than this for equal.
TIE = 1e-5
# A column that varies by less than this share of its size is constant, but for rounding.
ROUNDING = 1e-12


def unscaled(train: Floats, queries: Floats) -> tuple[Floats, Floats]:
    return train, queries


def standardized(train: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Give each column a mean of 0 and a standard deviation of 1."""
    return _rescaled(train, queries, train.mean(axis=0), train.std(axis=0))


def within_one(train: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Map each column's range to [-1, 1]."""
    low, high = train.min(axis=0), train.max(axis=0)
    return _rescaled(train, queries, (low + high) / 2, (high - low) / 2)


def _rescaled(
    train: Floats, queries: Floats, centre: Floats, unit: Floats
) -> tuple[Floats, Floats]:
    unit = np.where(unit > ROUNDING * np.abs(centre), unit, np.inf)
    return (train - centre) / unit, (queries - centre) / unit


def in_row_space(train: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Rotate a wide table into no more columns than it has rows, keeping every dot product."""
    if train.shape[1] <= len(train):
        return train, queries
    squares, vectors = np.linalg.eigh(train @ train.T)
    kept = squares >= 1e-10 * squares[-1]
    lengths, vectors = np.sqrt(squares[kept].clip(1e-300)), vectors[:, kept]
    return vectors * lengths, queries @ train.T @ vectors / lengths


def magnification(train: Floats) -> Floats:
    """Return the power of two that makes each varying column at least a thousand ties wide."""
    spread = np.ptp(train, axis=0)
    shortfall = 1000 * TIE / np.where(spread > ROUNDING * np.abs(train[0]) + 1e-100, spread, 1)
    return np.asarray(2 ** np.ceil(np.log2(np.maximum(shortfall, 1))))
