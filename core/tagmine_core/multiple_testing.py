"""Corrections for many tests. NaN marks a test that was not made: it stays and is not counted."""

import numpy as np

from tagmine_core.arrays import Floats


def bonferroni(p: Floats) -> Floats:
    """Return p-values that bound the chance of any false discovery."""
    return np.minimum(p * np.count_nonzero(~np.isnan(p)), 1.0)


def benjamini_hochberg(p: Floats) -> Floats:
    """Return q-values, which bound the expected share of false discoveries, in the shape of `p`."""
    n_tests = np.count_nonzero(~np.isnan(p))
    # A p-value of 1 has a q-value of 1 and lowers no other, so it need not be sorted.
    below_one = p < 1
    tested = p[below_one]
    order = np.argsort(tested)
    scaled = tested[order] * n_tests / np.arange(1, len(order) + 1)
    tested[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    q = np.array(p, dtype=np.float64)
    q[below_one] = np.minimum(tested, 1.0)
    return q
