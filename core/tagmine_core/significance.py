"""Whether a finding beats chance."""

import numpy as np

from tagmine_core.arrays import Floats

SIGNIFICANCE = 0.05
"""The level against which p-values and q-values are judged."""


def permutation_p_value(observed: float, null: Floats) -> float:
    """Return the upper-tail p-value. The observed score counts as one draw, so it is never 0."""
    as_high = (null > observed) | np.isclose(null, observed, rtol=1e-12, atol=0)
    return (int(np.count_nonzero(as_high)) + 1) / (null.size + 1)
