"""Rows of counts as points, between which Euclidean distance compares shapes and not levels."""

import numpy as np

from tagmine_core.arrays import Floats
from tagmine_core.clustering.base import Observations


def coordinates(data: Observations) -> Floats:
    """Return values as they are, and counts as proportions."""
    return data.matrix if data.size_factors is None else proportions(data.matrix, data.size_factors)


def proportions(counts: Floats, size_factors: Floats, prior: float = 0.0) -> Floats:
    """Return each row's shares at equal depth, after adding `prior` to every cell."""
    shares = counts / size_factors
    shares += prior
    totals = shares.sum(axis=1, keepdims=True)
    shares /= np.where(totals > 0, totals, 1)
    return shares


def arcsine(counts: Floats, size_factors: Floats) -> Floats:
    return np.arcsin(np.sqrt(proportions(counts, size_factors, prior=1)))


def clr(counts: Floats, size_factors: Floats) -> Floats:
    """Return centred log-ratios, between which Euclidean distance is Aitchison's."""
    logs = np.log1p(counts / size_factors)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def log_clr(counts: Floats, size_factors: Floats) -> Floats:
    """Return centred log-ratios with the peaks stretched and the troughs damped."""
    ratios = clr(counts, size_factors)
    return np.where(ratios > 0, ratios**2, -(np.log1p(np.abs(ratios)) ** 2))
