"""Two labellings of the same rows, set against each other."""

import numpy as np

from tagmine_core.arrays import Ints


def contingency(labels: Ints, others: Ints) -> Ints:
    """Count the rows in each group of `labels` and each of `others`, both numbered from 0."""
    k, k_other = labels.max() + 1, others.max() + 1
    return np.bincount(labels * k_other + others, minlength=k * k_other).reshape(k, k_other)
