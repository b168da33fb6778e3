"""The number of clusters in a table of counts: the ICL, with a floor under the price of a cluster.

Real profiles form a continuum, so each further cluster gains likelihood and the plain ICL never
stops. Here a cluster must also gain a multiple of what the finest ones gain. Where the gains do
stop, at a sharp elbow, the BIC's choice stands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from tagmine_core.arrays import Floats
from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.nb_mixture import merged_down, search_sample
from tagmine_core.clustering.negative_binomial import shared_log_likelihood
from tagmine_core.clustering.posteriors import bic
from tagmine_core.progress import Progress, between, unreported
from tagmine_core.seeds import stream

N_PASSES = 4
FINEST_K = 30
SPARE_CLUSTERS = 4
SLOPE_FACTOR = 3
ELBOW_RATIO = 5
# The BIC charges a tiny table too little for a cluster, so it is priced as if it had this size.
LEAST_PRICED_CELLS = 2000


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
    finest = max(k_max, FINEST_K)
    sample = search_sample(data, finest, rng)
    n_rows, n_columns = sample.matrix.shape
    ks = np.arange(min(finest, (2 * n_rows + 2) // 3)) + 1
    shared = shared_log_likelihood(sample.matrix)
    scores = [
        (
            step.log_likelihood + shared(step.mixture.dispersion),
            step.entropy,
            step.mixture.dispersion,
        )
        for step in merged_down(sample, len(ks) + SPARE_CLUSTERS, 1, rng, progress)
    ]
    log_likelihood, entropy, dispersion = np.array(scores)[-ks].T.copy()
    n_priced = max(n_rows, LEAST_PRICED_CELLS // n_columns)
    bics = np.array([bic(log_likelihood[k - 1], k, n_priced, n_columns) for k in ks])
    price = max(_bic_price(log_likelihood, bics), SLOPE_FACTOR * _final_slope(log_likelihood))
    score = price * ks + entropy - log_likelihood
    return LikelihoodCurve(log_likelihood, dispersion, bics, bics + entropy, score)


def chosen_k(
    curves: Sequence[LikelihoodCurve], k_min: int = 1, k_max: int | None = None
) -> ChosenK:
    """Average the passes, and choose a k within the limits."""
    curve = LikelihoodCurve(*np.mean([list(vars(curve).values()) for curve in curves], axis=0))
    ks = np.arange(len(curve.score))[:k_max] + 1
    ks = ks[min(k_min, len(ks)) - 1 :]
    bic_k = int(ks[curve.bic[ks - 1].argmin()])
    slope = _final_slope(curve.log_likelihood)
    steepness = SLOPE_FACTOR * slope / _bic_price(curve.log_likelihood, curve.bic)
    if _has_elbow(curve) and (abs(steepness) <= 1 or curve.bic.argmin() == curve.icl.argmin()):
        return ChosenK(bic_k, bic_k, False, replace(curve, score=curve.bic))
    if steepness <= 1:
        return ChosenK(int(ks[curve.score[ks - 1].argmin()]), bic_k, False, curve)
    # A table that goes on gaining is not one cluster, and its scores form a wide, uneven trough.
    ks = ks[ks >= min(2, ks[-1])]
    middle = float(ks @ softmax(-curve.score[ks - 1] / slope))
    return ChosenK(round(middle), bic_k, True, curve)


def _bic_price(log_likelihood: Floats, bics: Floats) -> float:
    """Return what the BIC charges for a cluster."""
    penalties = bics + log_likelihood
    return float(penalties[1] - penalties[0]) if len(bics) > 1 else 1.0


def _final_slope(log_likelihood: Floats) -> float:
    """Return the mean gain of a cluster over the last third of the way to 30."""
    early = log_likelihood[:FINEST_K]
    span = len(early) // 3
    return float(early[-1] - early[-1 - span]) / span if span else 0.0


def _has_elbow(curve: LikelihoodCurve) -> bool:
    """Whether the BIC's last cluster gains far more than any of at least three after it."""
    best = int(curve.bic.argmin())
    gains = np.abs(np.diff(curve.log_likelihood))
    return 0 < best <= len(gains) - 3 and gains[best - 1] > ELBOW_RATIO * gains[best:].max()
