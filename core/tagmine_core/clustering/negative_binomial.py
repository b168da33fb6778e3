"""The negative-binomial likelihood of every row under every profile.

Row g has the mean ``level[k, g] * profile[k]`` under cluster k, and the variance
``mean + dispersion * mean**2``. The loops work with ``odds = dispersion * mean``, in which the
likelihood is ``y ln(odds / (1 + odds)) - ln(1 + odds) / dispersion`` plus terms that no cluster
changes. They run along the rows of a block, so they are vectorised whatever the table's shape.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tagmine_core.arrays import Floats, Ints, Singles
from tagmine_core.jit import fast_kernel

BLOCK_ROWS = 1024
LEVEL_STEPS = 2
ONE = np.float32(1)
# 2 atanh(s) / s as a polynomial in s**2, good to single precision for s up to 1/3.
ATANH = tuple(np.float32(2 / power) for power in (1, 3, 5, 7, 9, 10))


def blocks(counts: Floats) -> Iterator[Singles]:
    """Yield the rows a block at a time, as columns by rows."""
    for start in range(0, len(counts), BLOCK_ROWS):
        yield counts[start : start + BLOCK_ROWS].T.astype(np.float32, order="C")


def shared_log_likelihood(counts: Floats) -> Callable[[float], float]:
    """Return the sum of the terms that no cluster changes, as a function of the dispersion."""
    values, repeats = np.unique(counts, return_counts=True)
    factorials = gammaln(values + 1)
    return lambda phi: float(repeats @ (gammaln(values + 1 / phi) - gammaln(1 / phi) - factorials))


@dataclass(frozen=True)
class BlockFit:
    """A block of rows, each at its most likely level under each profile."""

    counts: Singles
    profiles: Singles
    dispersion: float
    scales: Singles
    """The levels times the dispersion, as clusters by rows."""

    @classmethod
    def of(cls, counts: Singles, profiles: Floats, dispersion: float) -> "BlockFit":
        singles = profiles.astype(np.float32, order="C")
        scales = np.tile(counts.sum(axis=0) * np.float32(dispersion), (len(profiles), 1))
        for _ in range(LEVEL_STEPS):
            _improve_scales(counts, singles, np.float32(dispersion), scales)
        return cls(counts, singles, dispersion, scales)

    def log_joints(self, weights: Floats) -> Singles:
        """Return clusters by rows, without the terms that are the same for every cluster."""
        found = np.empty_like(self.scales)
        found[:] = np.log(weights)[:, None]
        logs = np.log(self.profiles), np.log(self.scales)
        size = np.float32(1 / self.dispersion)
        _add_log_likelihoods(self.counts, self.profiles, self.scales, *logs, size, found)
        return found

    def weighted_sums(self, posteriors: Singles) -> Floats:
        """Return each cluster's observed and expected counts, which agree at the best profile."""
        sums = np.empty((2, *self.profiles.shape))
        _sum_weighted(self.counts, self.profiles, self.scales, posteriors, sums)
        sums[1] /= self.dispersion
        return sums

    def misfits(self, labels: Ints) -> Singles:
        """Return each row's Pearson statistic in its cluster, and its fall with the dispersion."""
        found = np.zeros((2, len(labels)), np.float32)
        scales = self.scales[labels, np.arange(len(labels))]
        profiles = self.profiles.T.take(labels, axis=1)
        _add_misfits(self.counts, profiles, scales, np.float32(1 / self.dispersion), found)
        return found


@fast_kernel
def _improve_scales(
    counts: Singles, profiles: Singles, dispersion: np.float32, scales: Singles
) -> None:
    """Take one fixed-point step, which is exact for very small and for very large counts."""
    n_columns, n_rows = counts.shape
    for cluster in range(len(profiles)):
        observed = np.zeros(n_rows, np.float32)
        expected = np.zeros(n_rows, np.float32)
        for column in range(n_columns):
            share = profiles[cluster, column]
            for row in range(n_rows):
                weight = ONE / (ONE + scales[cluster, row] * share)
                observed[row] += weight * counts[column, row]
                expected[row] += weight * share
        for row in range(n_rows):
            scales[cluster, row] = dispersion * observed[row] / expected[row]


@fast_kernel
def _add_log_likelihoods(
    counts: Singles,
    profiles: Singles,
    scales: Singles,
    log_profiles: Singles,
    log_scales: Singles,
    size: np.float32,
    found: Singles,
) -> None:
    """The only logarithm left is ln(1 + u) for u = min(odds, 1 / odds): a short series."""
    n_columns, n_rows = counts.shape
    for cluster in range(len(profiles)):
        for column in range(n_columns):
            share, log_share = profiles[cluster, column], log_profiles[cluster, column]
            for row in range(n_rows):
                count = counts[column, row]
                odds = scales[cluster, row] * share
                small = odds < ONE
                low, high = (odds, ONE) if small else (ONE, odds)
                s = low / (low + high + high)
                z = s * s
                tail = ATANH[3] + z * (ATANH[4] + z * ATANH[5])
                log1p = s * (ATANH[0] + z * (ATANH[1] + z * (ATANH[2] + z * tail)))
                log_odds = log_scales[cluster, row] + log_share
                power = count if small else -size
                found[cluster, row] += power * log_odds - (count + size) * log1p


@fast_kernel
def _sum_weighted(
    counts: Singles, profiles: Singles, scales: Singles, posteriors: Singles, sums: Floats
) -> None:
    n_columns, n_rows = counts.shape
    for cluster in range(len(profiles)):
        for column in range(n_columns):
            share = profiles[cluster, column]
            observed = expected = np.float32(0)
            for row in range(n_rows):
                odds = scales[cluster, row] * share
                weight = posteriors[cluster, row] / (ONE + odds)
                observed += weight * counts[column, row]
                expected += weight * odds
            sums[0, cluster, column] = observed
            sums[1, cluster, column] = expected


@fast_kernel
def _add_misfits(
    counts: Singles, profiles: Singles, scales: Singles, size: np.float32, found: Singles
) -> None:
    n_columns, n_rows = counts.shape
    for column in range(n_columns):
        for row in range(n_rows):
            odds = scales[row] * profiles[column, row]
            residual = counts[column, row] - odds * size
            damped = residual / (ONE + odds)
            found[0, row] += damped * (residual / (odds * size))
            found[1, row] += damped * damped
