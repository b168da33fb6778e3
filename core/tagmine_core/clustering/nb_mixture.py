"""The default method: a negative-binomial mixture, split too finely and then merged down."""

from collections.abc import Iterator, Sequence

import numpy as np

from tagmine_core.arrays import Ints, Singles
from tagmine_core.clustering.base import Clustering, Method, Observations
from tagmine_core.clustering.kmeans import WeightedPoissonL
from tagmine_core.clustering.mixture_model import Mixture, Step
from tagmine_core.clustering.negative_binomial import blocks, shared_log_likelihood
from tagmine_core.clustering.posteriors import memberships
from tagmine_core.progress import Progress, between, tracked

SAMPLE_ROWS = 5000
INFORMATIVE_TOTAL = 10
MOST_SPARE_CLUSTERS = 16
STEPS_PER_MERGE = 3
MOST_STEPS = 40
SETTLED_SHARE = 0.001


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
        sample = informative_sample(self.data, n_first, rng)
        *_, last = merged_down(sample, n_first, k, rng, between(progress, 0, 0.4))
        every_row = list(blocks(counts))
        step = _settled(last.improved, every_row, between(progress, 0.4, 1))
        mixture = step.mixture
        labels, confidence = memberships(lambda: mixture.log_joints(every_row), k)
        log_likelihood = step.log_likelihood + shared_log_likelihood(counts)(mixture.dispersion)
        details = {"weights": mixture.weights, "dispersion": np.array(mixture.dispersion)}
        return Clustering(labels, mixture.profiles, -log_likelihood, confidence, details)

    def assign(self, clustering: Clustering) -> Ints:
        weights, dispersion = clustering.details["weights"], clustering.details["dispersion"]
        mixture = Mixture(clustering.centres, weights, float(dispersion))
        log_joints = mixture.log_joints(blocks(self.data.matrix))
        return np.concatenate([block.argmax(axis=0) for block in log_joints])


def informative_sample(data: Observations, k: int, rng: np.random.Generator) -> Observations:
    """Draw enough rows to find k profiles, passing over those too sparse to have a shape."""
    rows = np.flatnonzero(data.matrix.sum(axis=1) >= INFORMATIVE_TOTAL)
    if len(rows) < 2 * k:
        rows = np.arange(len(data.matrix))
    return data.rows(np.sort(rng.permutation(rows)[: max(SAMPLE_ROWS, 20 * k)]))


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


def _settled(mixture: Mixture, rows: Sequence[Singles], progress: Progress) -> Step:
    step = mixture.step(rows)
    for _ in tracked(range(MOST_STEPS), progress):
        labels, step = step.labels, step.improved.step(rows)
        if np.mean(step.labels != labels) <= SETTLED_SHARE:
            break
    return step
