"""Which genes are worth clustering."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats, Mask
from tagmine_core.timecourse.series import Series

FEWEST_GENES = 50
PAPER_FEWEST_POINTS = 11
STANDARD_ERRORS = 4
"""How far above the noise a gene's variance has to stand."""
FEWEST_PATTERNS = 8


@dataclass(frozen=True)
class Variation:
    sds: Floats
    """Each gene's standard deviation within the experiments, pooled."""
    noise_limit: float
    """The standard deviation that noise alone hardly ever reaches."""


def has_enough_points(experiments: Sequence[Series], *, strict: bool) -> Mask:
    """Say which genes were observed at half the times of every experiment, and at least twice.

    The `strict` rule is the paper's: over ten points, eased to three quarters of a short series.
    """
    lengths = np.array([len(series.times) for series in experiments])
    fewest = np.minimum(0.75 * lengths, PAPER_FEWEST_POINTS) if strict else lengths / 2
    observed = np.column_stack([series.n_observed for series in experiments])
    return np.asarray((observed >= np.maximum(fewest, 2)).all(axis=1))


def measure_variation(experiments: Sequence[Series]) -> Variation:
    """Compare the variance of each gene, which has no missing cell, with that of the noise.

    The noise is read off the median principal component, since the patterns that genes share
    lie in the first few.
    """
    centred = np.hstack([series.centred for series in experiments])
    freedom = centred.shape[1] - len(experiments)
    variances = np.sum(centred**2, axis=1) / freedom
    rank, longer_side = sorted([len(centred), freedom])
    squares = np.linalg.eigvalsh(centred.T @ centred)[::-1]
    noise = max(squares[min(max(rank // 2, FEWEST_PATTERNS), rank - 1)], 0) / longer_side
    cut = noise * (1 + STANDARD_ERRORS * np.sqrt(2 / freedom))
    return Variation(np.sqrt(variances), float(np.sqrt(cut)))
