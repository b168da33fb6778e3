"""Principal components, from the smaller of a table's two cross-product matrices."""

from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats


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
    """Return `rows` with each missing cell at its column's mean plus its row's mean departure.

    Every row and column needs one observed cell.
    """
    missing = np.isnan(rows)
    if not missing.any():
        return rows
    by_column = np.nanmean(rows, axis=0)
    by_row = np.nanmean(rows - by_column, axis=1, keepdims=True)
    return np.where(missing, by_column + by_row, rows)
