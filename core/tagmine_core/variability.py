"""Which rows vary most."""

import numpy as np

from tagmine_core.arrays import Floats, Ints

# Added before the logarithm, so that the sampling noise of small counts does not win.
PRIOR_COUNT = 4


def damped_logs(counts: Floats, size_factors: Floats) -> Floats:
    return np.log(counts / size_factors + PRIOR_COUNT)


def most_variable(matrix: Floats, n: int, size_factors: Floats | None = None) -> Ints:
    """Return the `n` rows of largest variance, in their own order. Ties go to the earlier row.

    Counts, which come with `size_factors`, are compared as logarithms at equal depth.
    """
    values = matrix if size_factors is None else damped_logs(matrix, size_factors)
    variances = np.ma.masked_invalid(values).var(axis=1).filled(-1)
    return np.sort(np.argsort(-variances, kind="stable")[:n])
