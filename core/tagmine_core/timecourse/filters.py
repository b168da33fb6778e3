"""Which genes are worth clustering."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from tagmine_core.arrays import Floats, Mask
from tagmine_core.timecourse.series import Series

FEWEST_GENES = 50
PAPER_FEWEST_POINTS = 11
STRAY_GENES = 0.5
"""How many genes of pure noise are expected to pass the variance filter."""
FEWEST_PATTERNS = 8
QUIET_SHARE = 0.1


@dataclass(frozen=True)
class Variation:
    sds: Floats
    """Each gene's standard deviation within the experiments, pooled."""
    noise_limit: float
    """The standard deviation that hardly any of the genes of pure noise reaches."""


def has_enough_points(experiments: Sequence[Series], *, strict: bool) -> Mask:
    """Say which genes were observed at half the times of every experiment, and at least twice.

    The `strict` rule is the paper's: over ten points, eased to three quarters of a short series.
    """
    lengths = np.array([len(series.times) for series in experiments])
    fewest = np.minimum(0.75 * lengths, PAPER_FEWEST_POINTS) if strict else lengths / 2
    observed = np.column_stack([series.n_observed for series in experiments])
    return np.asarray((observed >= np.maximum(fewest, 2)).all(axis=1))


def measure_variation(experiments: Sequence[Series], replicate_noise: float = np.inf) -> Variation:
    """Compare the variance of each gene, which has no missing cell, with that of the noise.

    The noise is read off the median principal component, since the patterns that genes share
    lie in the first few. Half the genes of pure noise fall below it, which tells their number:
    the fewer there are, the lower the limit, and with none every gene passes.

    A short series can have patterns in every component. Its noise is then what the quietest genes
    imply, but at least `replicate_noise`: the variance that replicates give a time point.
    """
    centred = np.hstack([series.centred for series in experiments])
    freedom = centred.shape[1] - len(experiments)
    variances = np.sum(centred**2, axis=1) / freedom
    rank, longer_side = sorted([len(centred), freedom])
    squares = np.linalg.eigvalsh(centred.T @ centred)[::-1]
    noise = max(squares[min(max(rank // 2, FEWEST_PATTERNS), rank - 1)], 0) / longer_side
    if rank <= FEWEST_PATTERNS:
        of_quietest = (
            np.quantile(variances, QUIET_SHARE) * freedom / chdtri(freedom, 1 - QUIET_SHARE)
        )
        noise = min(noise, max(float(of_quietest), replicate_noise))
    n_noisy = 2 * int(np.sum(variances < noise))
    cut = noise * chdtri(freedom, STRAY_GENES / max(n_noisy, STRAY_GENES)) / freedom
    return Variation(np.sqrt(variances), float(np.sqrt(cut)))
