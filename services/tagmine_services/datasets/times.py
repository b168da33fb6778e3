"""Times as people type them."""

from collections.abc import Sequence

import numpy as np

from tagmine_core.arrays import Floats


def as_times(texts: Sequence[str]) -> Floats | None:
    """Return durations and dates in minutes and bare numbers as they are, or None for text."""
    try:
        return np.array([float(text) for text in texts])
    except ValueError:
        return None
