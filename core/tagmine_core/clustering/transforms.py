"""Rows of counts as points, between which Euclidean distance compares shapes and not levels.

Each works in place on one copy, since the table may fill much of the memory.
"""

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
    shares = proportions(counts, size_factors, prior=1)
    return np.arcsin(np.sqrt(shares, out=shares), out=shares)


def clr(counts: Floats, size_factors: Floats) -> Floats:
    """Return centred log-ratios, between which Euclidean distance is Aitchison's."""
    logs = counts / size_factors
    np.log1p(logs, out=logs)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def log_clr(counts: Floats, size_factors: Floats) -> Floats:
    """Return centred log-ratios with the peaks stretched and the troughs damped."""
    ratios = clr(counts, size_factors)
    is_trough = ratios < 0
    sizes = np.abs(ratios, out=ratios)
    np.log1p(sizes, out=sizes, where=is_trough)
    sizes **= 2
    return np.negative(sizes, out=sizes, where=is_trough)
