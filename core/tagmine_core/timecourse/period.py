"""The period of an experiment: the shift after which its genes' curves repeat."""

from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.jit import fast_kernel
from tagmine_core.progress import Progress, unreported
from tagmine_core.timecourse.series import Series

FEWEST_TIMES = 10
FEWEST_PAIRS = 10
FEWEST_CYCLES = 1.75
SINE_SHARE = 0.85
"""How much of the first two principal components a sine wave has to account for."""
N_SHUFFLED = 1000
STANDARD_ERRORS = 4.5
"""How far above the shuffled series' correlation a peak has to stand."""
NEARLY_HIGHEST = 0.7
STRONGEST_SHARE = 0.1


@dataclass(frozen=True)
class Periodicity:
    period: float | None
    """That of a sine wave where one fits the genes; otherwise the first peak of the curve."""
    strongest_period: float | None
    """A second estimate, from the tenth of the genes that vary most."""
    shifts: Floats
    correlations: Floats
    """For each shift, the mean over genes of a curve's correlation with its shifted self."""
    thresholds: Floats
    """For each shift, a correlation that series shuffled in time do not reach."""
    is_sine: bool = False
    """Only a sine wave is firm evidence: a few large groups of genes can make a peak by chance."""


def find_period(
    series: Series, rng: np.random.Generator, progress: Progress = unreported
) -> Periodicity:
    """Estimate the period, or None where no shift makes the curves repeat.

    Each array is centred and each gene detrended first, since offsets and drifts repeat too.
    """
    step = series.step
    lags = np.arange(round(2 * series.interval / step), int(series.span / 1.5 / step) + 1)
    if len(series.times) < FEWEST_TIMES or not len(lags):
        return Periodicity(None, None, np.empty(0), np.empty(0), np.empty(0))
    by_array = _residuals(series).sum(axis=0) / np.maximum(series.observed.sum(axis=0), 1)
    level = series.holding(series.centred - by_array)
    shuffled = level.genes(rng.integers(len(level.values), size=N_SHUFFLED)).shuffled(rng)
    by_chance = _correlations(_detrended(shuffled), lags, unreported)

    order = np.argsort(-np.sum(level.centred**2, axis=1), kind="stable")
    strongest, others = np.split(order, [round(STRONGEST_SHARE * len(order))])
    detrended = _detrended(level)
    of_strongest = _correlations(detrended.genes(strongest), lags, unreported)
    of_all = of_strongest + _correlations(detrended.genes(others), lags, progress)
    shifts = np.round(lags * step, 12)
    correlations, thresholds = _against_chance(of_all, by_chance)
    of_sine = _sine_period(detrended)
    period = of_sine or _first_peak(shifts, correlations, thresholds)
    second = _first_peak(shifts, *_against_chance(of_strongest, by_chance))
    return Periodicity(period, second, shifts, correlations, thresholds, is_sine=bool(of_sine))


def _sine_period(series: Series) -> float | None:
    """Return the period of the sine wave that is the genes' leading pattern, if one is.

    This needs no interpolation, so it stays exact where long gaps blur the shifted curves.
    """
    values, observed = series.centred, series.observed.astype(float)
    covariance = values.T @ values / np.maximum(observed.T @ observed, 1)
    variances = np.linalg.eigvalsh(covariance)
    noise, n_times = np.median(variances), len(series.times)
    if variances[-1] <= max(2 * noise * (1 + np.sqrt(n_times / len(values))) ** 2, 1e-10):
        return None
    times = (series.times - series.times[0]) / series.span
    cycles = np.geomspace(0.5, (n_times - 1) / 2.5, 400 + 10 * n_times)
    angles = 2 * np.pi * cycles[:, None] * times
    terms = np.stack(np.broadcast_arrays(1, times, np.cos(angles), np.sin(angles)), axis=2)
    waves = np.linalg.qr(terms).Q[..., 2:]
    powers = np.sum(waves * (covariance @ waves), axis=(1, 2)) - 2 * noise
    best = powers.argmax()
    share = powers[best] / (variances[-2:].sum() - 2 * noise)
    if share < SINE_SHARE or cycles[best] < FEWEST_CYCLES:
        return None
    return float(f"{series.span / cycles[best]:.3g}")


def _against_chance(sums: Floats, by_chance: Floats) -> tuple[Floats, Floats]:
    """Return the mean correlations and the thresholds that they have to pass."""
    n, n_shuffled = np.maximum(sums[0], 1), np.maximum(by_chance[0], 1)
    mean, square = by_chance[1:] / n_shuffled
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    bias = np.maximum(mean - 2 * spread / np.sqrt(n_shuffled), 0)
    return sums[1] / n, bias + STANDARD_ERRORS * spread / np.sqrt(n)


def _first_peak(shifts: Floats, correlations: Floats, thresholds: Floats) -> float | None:
    """Return the first peak nearly as high as the highest; later ones are its multiples.

    In a cycle the correlation turns negative before the peak, and falls away after it.
    """
    turned = np.where(np.logical_or.accumulate(correlations < 0), correlations, 0)
    highest = turned.max(initial=0)
    if highest <= 0:
        return None
    start = int(np.argmax(turned >= NEARLY_HIGHEST * highest))
    fallen = turned[start:] < NEARLY_HIGHEST * np.maximum.accumulate(turned[start:])
    if not fallen.any():
        return None
    peak = start + int(np.argmax(turned[start : start + np.argmax(fallen)]))
    return float(shifts[peak]) if correlations[peak] > thresholds[peak] else None


def _correlations(series: Series, lags: Ints, progress: Progress) -> Floats:
    """Return, for each lag, the number of correlations, their sum and their sum of squares.

    The first half cycle is compared, when synchrony is best; of a longer series, all but its
    last two cycles.
    """
    grid = series.grid(series.span)
    windows = np.maximum(lags // 2, len(grid) - 1 - 2 * lags)
    sums = np.zeros((3, len(lags)))
    for block in series.blocks(progress):
        _add_correlations(block.curves(grid), lags, windows, sums)
    return sums


def _detrended(series: Series) -> Series:
    """Return what each gene's straight line leaves, in units of the gene's own spread."""
    spreads = np.maximum(np.abs(series.centred).max(axis=1, keepdims=True), 1e-300)
    return series.holding(_residuals(series) / spreads)


def _residuals(series: Series) -> Floats:
    times, values = series.holding(series.times).centred, series.centred
    slopes = np.sum(times * values, axis=1) / np.maximum(np.sum(times**2, axis=1), 1e-300)
    return np.asarray(values - slopes[:, None] * times)


@fast_kernel
def _add_correlations(curves: Floats, lags: Ints, windows: Ints, sums: Floats) -> None:
    totals, squares = np.zeros(curves.shape[1] + 1), np.zeros(curves.shape[1] + 1)
    for gene in range(len(curves)):
        curve = curves[gene]
        first, stop = len(curve), 0
        for t in range(len(curve)):
            value = 0.0
            if not np.isnan(curve[t]):
                value, first, stop = curve[t], min(first, t), t + 1
            totals[t + 1], squares[t + 1] = totals[t] + value, squares[t] + value * value
        for index in range(len(lags)):
            lag = lags[index]
            end = min(windows[index] + 1, stop - lag)
            n = end - first
            if n < FEWEST_PAIRS:
                continue
            product = 0.0
            for t in range(np.uint64(first), np.uint64(end)):  # unsigned indices vectorise
                product += curve[t] * curve[t + np.uint64(lag)]
            early, late = totals[end] - totals[first], totals[end + lag] - totals[first + lag]
            early_square = squares[end] - squares[first] - early * early / n
            late_square = squares[end + lag] - squares[first + lag] - late * late / n
            if min(early_square, late_square) > 1e-10:
                r = (product - early * late / n) / np.sqrt(early_square * late_square)
                sums[0, index] += 1
                sums[1, index] += r
                sums[2, index] += r * r
