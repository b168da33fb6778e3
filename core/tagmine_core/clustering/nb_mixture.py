"""The default method: a negative-binomial mixture, split too finely and then merged down."""

from collections.abc import Iterator

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.clustering.base import Clustering, Method, Observations
from tagmine_core.clustering.kmeans import WeightedPoissonL
from tagmine_core.clustering.mixture_model import Mixture, Step, informative_rows
from tagmine_core.clustering.negative_binomial import blocks, shared_log_likelihood
from tagmine_core.clustering.posteriors import Memberships, in_blocks, likeliest
from tagmine_core.progress import Progress, between, tracked

SEARCH_CELLS = 120_000
SEARCH_ROWS = (1920, 4800)
SETTLING_ROWS = 25_000
SEARCH_ROWS_PER_CLUSTER = 50
MOST_SPARE_CLUSTERS = 16
STEPS_PER_MERGE = 2
MOST_STEPS = 40
LEAST_GAIN_PER_ROW = 1e-5


class NegativeBinomialMixture(Method):
    description = (
        "a mixture of negative-binomial distributions with one dispersion (after Si et al. 2014), "
        "started with spare clusters that were then merged"
    )
    citations = (
        "Si Y, Liu P, Li P, Brutnell TP (2014). Model-based clustering for RNA-seq data. "
        "Bioinformatics 30:197-205.",
    )
    models_counts = True
    default_restarts = 1
    seconds_per_cell = 3e-8

    def start(self, k: int, rng: np.random.Generator, progress: Progress) -> Clustering:
        counts = self.data.matrix
        n_first = k + min(k + 4, MOST_SPARE_CLUSTERS)
        rows = rng.permutation(informative_rows(counts, n_first))
        searched = self.data.rows(rows[: n_searched(self.data, n_first)])
        *_, last = merged_down(searched, n_first, k, rng, between(progress, 0, 0.5))
        settling = counts[rows[: max(SETTLING_ROWS, len(searched.matrix))]]
        mixture = _settled(last.improved, settling, between(progress, 0.5, 1))
        found = Memberships.of(lambda: mixture.log_joints(blocks(counts)), k)
        shared = sum(shared_log_likelihood(part)(mixture.dispersion) for part in in_blocks(counts))
        details = {"weights": mixture.weights, "dispersion": np.array(mixture.dispersion)}
        objective = -found.log_likelihood - shared
        return Clustering(found.labels, mixture.profiles, objective, found.confidence, details)

    def assign(self, clustering: Clustering) -> Ints:
        weights, dispersion = clustering.details["weights"], clustering.details["dispersion"]
        mixture = Mixture(clustering.centres, weights, float(dispersion))
        return likeliest(mixture.log_joints(blocks(self.data.matrix)))


def n_searched(data: Observations, k: int) -> int:
    """Return how many rows to search for k profiles. Long rows tell more, so fewer will do."""
    by_width = np.clip(SEARCH_CELLS // data.matrix.shape[1], *SEARCH_ROWS)
    return max(int(by_width), SEARCH_ROWS_PER_CLUSTER * k)


def merged_down(
    data: Observations, n_first: int, n_last: int, rng: np.random.Generator, progress: Progress
) -> Iterator[Step]:
    """Yield a fit for every number of clusters, from `n_first` (or one a row) down to `n_last`."""
    n_first = min(n_first, len(data.matrix))
    labels = WeightedPoissonL(data).fit(n_first, int(rng.integers(2**63)), range(1)).labels
    mixture = Mixture.of_labels(data.matrix, labels, n_first)
    rows = list(blocks(data.matrix))
    for k in tracked(range(n_first, n_last - 1, -1), progress):
        for _ in range(STEPS_PER_MERGE):
            step = mixture.step(rows)
            mixture = step.improved
        yield step
        if k > n_last:
            mixture = step.merged()


def _settled(mixture: Mixture, counts: Floats, progress: Progress) -> Mixture:
    rows = list(blocks(counts))
    for _ in tracked(range(MOST_STEPS), progress):
        step = mixture.step(rows)
        mixture = step.improved
        if step.gain < LEAST_GAIN_PER_ROW * len(counts):
            break
    return mixture
