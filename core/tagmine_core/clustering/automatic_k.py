"""The number of clusters in a table of counts: the ICL, with a floor under the price of a cluster.

Real profiles form a continuum, so each further cluster gains likelihood and the plain ICL never
stops. Here a cluster must also gain a multiple of what the finest ones gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats
from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.mixture_model import informative_rows
from tagmine_core.clustering.nb_mixture import SEARCH_ROWS, merged_down
from tagmine_core.clustering.negative_binomial import shared_log_likelihood
from tagmine_core.clustering.posteriors import bic
from tagmine_core.progress import Progress, between, unreported
from tagmine_core.seeds import stream

N_PASSES = 3
FINEST_K = 30
SPARE_CLUSTERS = 4
SLOPE_FACTOR = 3


@dataclass(frozen=True)
class LikelihoodCurve:
    """Each array holds k = 1, 2, ... Lower is better in the last three."""

    log_likelihood: Floats
    dispersion: Floats
    bic: Floats
    icl: Floats
    score: Floats


@dataclass(frozen=True)
class ChosenK:
    k: int
    bic_k: int
    is_resolution: bool
    """Whether the likelihood never levels off, so that k is a choice and not a finding."""
    curve: LikelihoodCurve


def automatic_k(data: Observations, seed: int, progress: Progress = unreported) -> ChosenK:
    curves = []
    for index in range(N_PASSES):
        watch = between(progress, index / N_PASSES, (index + 1) / N_PASSES)
        curves.append(likelihood_curve(data, stream(seed, index), progress=watch))
    return chosen_k(curves)


def likelihood_curve(
    data: Observations,
    rng: np.random.Generator,
    k_max: int = FINEST_K,
    progress: Progress = unreported,
) -> LikelihoodCurve:
    """Score every k on a sample of the rows, up to 30 or `k_max` where the rows are enough."""
    sample = data.rows(rng.permutation(informative_rows(data.matrix, FINEST_K))[:SEARCH_ROWS])
    n_rows, n_columns = sample.matrix.shape
    finest = min(max(k_max, FINEST_K), (2 * n_rows + 2) // 3)
    steps = list(merged_down(sample, finest + SPARE_CLUSTERS, 1, rng, progress))[::-1][:finest]
    shared = shared_log_likelihood(sample.matrix)
    dispersion = np.array([step.mixture.dispersion for step in steps])
    log_likelihood = np.array(
        [step.log_likelihood + shared(step.mixture.dispersion) for step in steps]
    )
    entropy, ks = np.array([step.entropy for step in steps]), np.arange(1, finest + 1)
    bics = np.array([bic(log_likelihood[k - 1], k, n_rows, n_columns) for k in ks])
    icl = bics + entropy
    floor = SLOPE_FACTOR * _final_slope(log_likelihood[:FINEST_K])
    surcharge = max(0, floor - n_columns / 2 * np.log(n_rows))
    return LikelihoodCurve(log_likelihood, dispersion, bics, icl, icl + surcharge * ks)


def chosen_k(
    curves: Sequence[LikelihoodCurve], k_min: int = 1, k_max: int | None = None
) -> ChosenK:
    """Average the passes, and take the k of the lowest score within the limits."""
    mean = LikelihoodCurve(*np.mean([list(vars(curve).values()) for curve in curves], axis=0))
    k_min = min(k_min, len(mean.score))
    k, bic_k = (k_min + int(row[k_min - 1 : k_max].argmin()) for row in (mean.score, mean.bic))
    return ChosenK(k, bic_k, bool(mean.score[0] > mean.icl[0]), mean)


def _final_slope(log_likelihood: Floats) -> float:
    """Return the mean gain of a cluster over the last third of the curve."""
    span = len(log_likelihood) // 3
    return float(log_likelihood[-1] - log_likelihood[-1 - span]) / span if span else 0.0
