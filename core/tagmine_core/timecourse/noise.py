"""Noise as what fails to repeat: half the difference between one cycle and the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats
from tagmine_core.timecourse.period import FEWEST_PAIRS
from tagmine_core.timecourse.series import Series


@dataclass(frozen=True)
class Noise:
    """Each gene's root mean squares over the first half cycle; NaN where they cannot be had."""

    noise: Floats
    signal: Floats

    @property
    def ratios(self) -> Floats:
        return self.noise / self.signal


@dataclass(frozen=True)
class Moments:
    mean: float
    sd: float
    skewness: float
    kurtosis: float
    """3 for a Gaussian."""


def measure_noise(series: Series, period: float, *, spline: bool = False) -> Noise:
    """Compare each gene's centred curve with itself one period later."""
    blocks = []
    for early, halved in _cycles(series, period, spline=spline):
        paired = ~np.isnan(halved)
        sums = [np.sum(part**2, axis=1, where=paired) for part in (halved, early)]
        blocks.append([paired.sum(axis=1), *sums])
    n, noise, signal = np.concatenate(blocks, axis=1)
    n[(n < FEWEST_PAIRS) | (signal == 0)] = np.nan
    return Noise(np.sqrt(noise / n), np.sqrt(signal / n))


def noise_moments(series: Series, period: float) -> Moments | None:
    """Describe the noise of all genes together, along straight lines since splines overshoot."""
    sums = np.zeros(5)
    for _, halved in _cycles(series, period, spline=False):
        noise = halved[~np.isnan(halved)]
        squares = noise**2
        sums += np.r_[noise.size, noise.sum(), squares.sum(), squares @ noise, squares @ squares]
    mean, second, third, fourth = (sums[1:] / max(sums[0], 1)).tolist()
    if (variance := second - mean**2) <= 1e-12 * second:
        return None
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    return Moments(mean, variance**0.5, skewness, kurtosis)


def _cycles(series: Series, period: float, *, spline: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield blocks of curves over the first half cycle, with half their lead over the next."""
    half = series.grid(min(period / 2, series.span))
    for block in series.holding(series.centred).blocks():
        early, late = np.hsplit(block.curves(np.r_[half, half + period], spline=spline), 2)
        yield early, (early - late) / 2
