"""What the members of each cluster amount to."""

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.jit import kernel

POOLED_PRIOR = 0.5


def cluster_sums(matrix: Floats, labels: Ints, k: int) -> Floats:
    sums = np.zeros((k, matrix.shape[1]))
    _add_rows(np.ascontiguousarray(matrix, np.float64), labels.astype(np.int64), sums)
    return sums


def cluster_means(matrix: Floats, labels: Ints, k: int) -> Floats:
    """Average the cells that are not missing. Where a cluster has none, the mean is NaN."""
    missing = np.isnan(matrix)
    present = np.bincount(labels, minlength=k)[:, None].astype(np.float64)
    if missing.any():
        matrix = np.where(missing, 0, matrix)
        present = present - cluster_sums(missing.astype(np.float64), labels, k)
    return cluster_sums(matrix, labels, k) / np.where(present > 0, present, np.nan)


def pooled_profiles(sums: Floats) -> Floats:
    """Turn pooled counts into shares along the last axis, none of which is zero."""
    padded = sums + POOLED_PRIOR / sums.shape[-1]
    return np.asarray(padded / np.add.reduce(padded, axis=-1, keepdims=True))


@kernel
def _add_rows(matrix: Floats, labels: Ints, sums: Floats) -> None:
    for row in range(len(labels)):
        total, cells = sums[labels[row]], matrix[row]
        for column in range(len(cells)):
            total[column] += cells[column]
