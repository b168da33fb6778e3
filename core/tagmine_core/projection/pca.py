"""Principal components, from the smaller of a table's two cross-product matrices."""

from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats

MOST_PATTERNS = 12
MOST_FILLING_ROUNDS = 30
SETTLED = 0.01
"""Filling ends when its mean squared change is this share of the noise."""


@dataclass(frozen=True)
class Components:
    """The leading components. Those past the table's rank are zero."""

    scores: Floats
    """Rows by components."""
    axes: Floats
    """Components by columns, of unit length. The largest entry of each is positive."""
    variances: Floats
    total_variance: float

    @property
    def explained(self) -> Floats:
        return self.variances / (self.total_variance or 1)


def principal_components(rows: Floats, n: int) -> Components:
    """Return the first `n` components of `rows`, which have no missing cell."""
    from scipy.linalg import eigh

    centred = rows - rows.mean(axis=0)
    is_tall = len(rows) >= rows.shape[1]
    products = centred.T @ centred if is_tall else centred @ centred.T
    size, total = len(products), float(np.trace(products))
    squares, vectors = eigh(products, subset_by_index=(max(size - n, 0), size - 1))
    vectors = vectors[:, squares > 1e-13 * total].T[::-1]
    found = vectors if is_tall else vectors @ centred
    largest = found[np.arange(len(found)), np.abs(found).argmax(axis=1)]
    axes = np.zeros((n, rows.shape[1]))
    axes[: len(found)] = found * (np.sign(largest) / np.linalg.norm(found, axis=1))[:, None]
    scores = centred @ axes.T
    degrees = max(len(rows) - 1, 1)
    return Components(scores, axes, np.sum(scores**2, axis=0) / degrees, total / degrees)


def filled(rows: Floats) -> Floats:
    """Return `rows` with each missing cell predicted from the patterns that rows share.

    This is regularised iterative PCA, after Josse and Husson: each round refills the cells from
    the leading components, each shrunk by its share of noise. Every column needs an observed cell.
    """
    missing = np.nonzero(np.isnan(rows))
    if not len(missing[0]):
        return rows
    complete = rows.copy()
    complete[missing] = np.nanmean(rows, axis=0)[missing[1]]
    n = min(MOST_PATTERNS, min(rows.shape) // 2)
    for _ in range(MOST_FILLING_ROUNDS if n else 0):
        found = principal_components(complete, n)
        noise = (found.total_variance - found.variances.sum()) / (min(rows.shape) - n)
        signal = 1 - noise / np.where(found.variances > 0, found.variances, np.inf)
        patterns = (found.scores * signal @ found.axes)[missing]
        change = complete.mean(axis=0)[missing[1]] + patterns - complete[missing]
        complete[missing] += change
        if np.mean(change**2) <= SETTLED * noise * min(rows.shape[0] / rows.shape[1], 1):
            break
    return complete
