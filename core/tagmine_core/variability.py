"""Which rows vary most."""

from collections.abc import Iterable

import numpy as np

from tagmine_core.arrays import Floats, Ints

# Added before the logarithm, so that the sampling noise of small counts does not win.
PRIOR_COUNT = 4


def damped_logs(counts: Floats, size_factors: Floats | float) -> Floats:
    return np.log(counts / size_factors + PRIOR_COUNT)


def most_variable(columns: Iterable[Floats], n_rows: int, n: int) -> Ints:
    """Return the `n` rows of largest variance, in their own order. Ties go to the earlier row.

    Welford's update takes one column at a time, so the matrix is never held. NaN is passed over.
    """
    seen, mean, squares = np.zeros((3, n_rows))
    for column in columns:
        present = ~np.isnan(column)
        seen += present
        step = np.where(present, column - mean, 0)
        shift = step / np.maximum(seen, 1)
        mean += shift
        squares += step * (step - shift)
    return np.sort(np.argsort(-squares / np.maximum(seen, 1), kind="stable")[:n])
