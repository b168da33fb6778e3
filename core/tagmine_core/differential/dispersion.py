"""How much replicates vary: a trend over abundance, and each feature shrunk toward it.

After Lund et al. (2012), a count's variance is scale × (μ + trend × μ²). The trend depends on
abundance alone; the scale is the feature's own, moderated by its neighbours in abundance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from tagmine_core.arrays import Floats, Ints
from tagmine_core.differential.comparison import Comparison, in_blocks
from tagmine_core.differential.glm import TOLERANCE, NegativeBinomial
from tagmine_core.progress import Progress, between

TRIED_DISPERSIONS = np.geomspace(1e-4, 10, 11)
TRIED_PRIOR_DF = np.geomspace(1, 1000, 100)
N_WINDOWS = 60
SAMPLED_PER_WINDOW = 60
LEAST_NEIGHBOURS = 100
LEAST_WIDTH = 0.5
# A mean below this is a fitted zero, which says nothing about the variance.
FITTED_ZERO = 1e-4
# Nor does a row of one repeated count, if that is larger than this.
LARGEST_CHANCE_TIE = 5
ROUNDING_VARIANCE = 1 / 12


@dataclass(frozen=True)
class Variation:
    """What the full model finds for each feature."""

    rates: Floats
    deviance: Floats
    trend: Floats
    scale: Floats
    df: Floats
    """The degrees of freedom behind `scale`: the feature's own, and those it borrows."""
    mean_count: Floats

    @property
    def dispersion(self) -> Floats:
        """The negative-binomial dispersion that gives the same variance at the mean count."""
        return np.maximum(self.scale * self.trend + (self.scale - 1) / self.mean_count, 0)


class Windows:
    """Overlapping stretches of log abundance, wider where features are few."""

    def __init__(self, abundance: Floats) -> None:
        self.abundance = abundance
        self.centres = np.linspace(abundance.min(), abundance.max(), N_WINDOWS)
        self.nearest = ((self.centres[1:] + self.centres[:-1]) / 2).searchsorted(abundance)

    def sample(self) -> Ints:
        """Return features from the whole range, a bounded number from around each centre."""
        crowds = (np.flatnonzero(self.nearest == window) for window in range(N_WINDOWS))
        return np.concatenate([crowd[:: len(crowd) // SAMPLED_PER_WINDOW + 1] for crowd in crowds])

    def means(self, values: Floats, features: Ints) -> Floats:
        """Average the `values` of `features` around each centre, with Gaussian weights."""
        crowding = np.bincount(self.nearest[features], minlength=N_WINDOWS)
        distance = np.abs(self.centres[:, None] - self.centres)
        # For each pair of windows, the features that are no further from the first than the second.
        within = (distance[:, None, :] <= distance[:, :, None]) @ crowding
        enough = within >= min(LEAST_NEIGHBOURS, len(features))
        width = np.where(enough, distance, np.inf).min(axis=1, keepdims=True)
        weights = np.exp(-0.5 * (distance / np.maximum(width, LEAST_WIDTH)) ** 2)
        sums = np.bincount(self.nearest[features], values, N_WINDOWS)
        return np.asarray(weights @ sums / (weights @ crowding))

    def spread(self, by_window: Floats) -> Floats:
        """Interpolate, from one value for each window to one for each feature."""
        return np.interp(self.abundance, self.centres, by_window)


def estimate_variation(comparison: Comparison, progress: Progress) -> Variation:
    """Fit the full model. A dispersion that the comparison gives is taken as known."""
    counts = comparison.counts
    model = NegativeBinomial(comparison.design, comparison.sizes)
    mean_count = np.maximum(counts.sum(axis=0), 1) / len(counts)  # estimated counts can be tiny

    def fit_block(counts: Floats, trend: Floats) -> tuple[Floats, ...]:
        fit = model.fit(counts, trend)
        df = model.design.residual_df_of((counts > 0) | (fit.means > FITTED_ZERO))
        df[(counts == counts[0]).all(axis=0) & (counts[0] > LARGEST_CHANCE_TIE)] = 0
        rates = model.group_rates(fit, comparison.compared)
        return rates, model.deviance(counts, fit.means, trend), df

    if comparison.dispersion is not None:
        ones = np.ones_like(mean_count)
        known = ones * comparison.dispersion
        rates, deviance, _ = in_blocks(fit_block, progress, counts, known)
        return Variation(rates, deviance, known, ones, ones * np.inf, mean_count)

    windows = Windows(np.log(mean_count))
    by_window = _trend(model, counts, windows, between(progress, 0, 0.3))
    trend = np.exp(windows.spread(np.log(by_window)))
    rates, deviance, df = in_blocks(fit_block, between(progress, 0.3, 1), counts, trend)
    # Small counts often tie. Their deviance is then all but zero, and its logarithm so extreme
    # that the features would seem to have nothing in common.
    by_rounding = df * ROUNDING_VARIANCE / np.maximum(mean_count + trend * mean_count**2, 1)
    prior_scale, prior_df = _prior(np.maximum(deviance, by_rounding), df, windows)
    scale = (prior_df * prior_scale + deviance) / (prior_df + df)
    # Replicates cannot agree better than sampling allows. Capping the trend keeps this floor up
    # for rows of mostly zeros, whose deviance understates their variance.
    scale = np.maximum(scale, 1 / (1 + np.minimum(trend, 0.5) * mean_count))
    total_df = np.minimum(prior_df + df, max(df.sum(), 1))
    return Variation(rates, deviance, trend, scale, total_df, mean_count)


def _trend(model: NegativeBinomial, counts: Floats, windows: Windows, progress: Progress) -> Floats:
    """Return the dispersion that is likeliest for the features of each window together."""
    sample = windows.sample()
    (likelihoods,) = in_blocks(partial(_adjusted_likelihoods, model), progress, counts[:, sample])
    curves = np.column_stack([windows.means(row, sample) for row in likelihoods])
    return _peaks(TRIED_DISPERSIONS, curves)


def _adjusted_likelihoods(model: NegativeBinomial, counts: Floats) -> tuple[Floats]:
    """Return Cox and Reid's profile log-likelihood of each tried dispersion, by feature."""
    rows = []
    for dispersion in TRIED_DISPERSIONS:
        means = model.fit(counts, np.full(counts.shape[1], dispersion)).means
        adjustment = model.design.log_determinant(means / model.inflation(means, dispersion)) / 2
        rows.append(model.log_probability(counts, means, dispersion).sum(axis=0) - adjustment)
    return (np.array(rows),)


def _peaks(grid: Floats, curves: Floats) -> Floats:
    """Return where each row peaks, by a parabola through its best points on a geometric grid."""
    best = curves.argmax(axis=1).clip(1, len(grid) - 2)
    below, at, above = (curves[np.arange(len(curves)), best + side] for side in (-1, 0, 1))
    shift = (above - below) / np.maximum(2 * (2 * at - above - below), 1e-12)
    return np.asarray(grid[best] * (grid[1] / grid[0]) ** shift.clip(-1, 1))


def _prior(deviance: Floats, df: Floats, windows: Windows) -> tuple[Floats, float]:
    """Return the scale that each feature's neighbours suggest, and the df that this is worth.

    They match the mean and variance of log(deviance / df) to a scaled F's (Smyth 2004).
    """
    telling = np.flatnonzero((df > 0) & (deviance > TOLERANCE))
    if len(telling) < 2:
        return np.ones_like(df), float(TRIED_PRIOR_DF[-1])
    halves, of_feature = np.unique(df[telling] / 2, return_inverse=True)
    logs = np.log(deviance[telling] / 2) - digamma(halves)[of_feature]
    centre = windows.spread(windows.means(logs, telling))
    squares = (logs - centre[telling]) ** 2 - polygamma(1, halves)[of_feature]
    # Features with under a count per library look alike whatever their dispersions, so weigh less.
    excess = np.average(squares, weights=np.exp(np.minimum(windows.abundance[telling], 0)))
    prior_df = float(np.interp(-excess, -polygamma(1, TRIED_PRIOR_DF / 2), TRIED_PRIOR_DF))
    return np.exp(centre + digamma(prior_df / 2)) / (prior_df / 2), prior_df
