"""The default method: a negative-binomial mixture, split too finely and then merged down."""

from collections.abc import Iterator

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.clustering.base import Clustering, Method, Observations
from tagmine_core.clustering.kmeans import WeightedPoissonL
from tagmine_core.clustering.mixture_model import Mixture, Step, informative_rows
from tagmine_core.clustering.negative_binomial import blocks, shared_log_likelihood
from tagmine_core.clustering.posteriors import Memberships, in_blocks, likeliest
from tagmine_core.progress import Progress, between, tracked, unreported
from tagmine_core.seeds import stream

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
        *_, last = self._search(range(k, k + 1), rng, between(progress, 0, 0.5))
        n_settling = max(SETTLING_ROWS, SEARCH_ROWS_PER_CLUSTER * k)
        settling = counts[rng.permutation(informative_rows(counts, k))[:n_settling]]
        mixture = _settled(last.improved, settling, between(progress, 0.5, 1))
        found = Memberships.of(lambda: mixture.log_joints(blocks(counts)), k)
        shared = sum(shared_log_likelihood(part)(mixture.dispersion) for part in in_blocks(counts))
        details = {"weights": mixture.weights, "dispersion": np.array(mixture.dispersion)}
        objective = -found.log_likelihood - shared
        return Clustering(found.labels, mixture.profiles, objective, found.confidence, details)

    def sweep(
        self, ks: range, seed: int, starts: range | None = None, progress: Progress = unreported
    ) -> list[Ints]:
        """Take every k from one descent."""
        descent = self._search(ks, stream(seed, starts[0] if starts else 0), progress)
        rows = list(blocks(self.data.matrix))
        wanted = (step.improved for step in descent if step.improved.k in ks)
        return [likeliest(mixture.log_joints(rows)) for mixture in wanted][::-1]

    def assign(self, clustering: Clustering) -> Ints:
        weights, dispersion = clustering.details["weights"], clustering.details["dispersion"]
        mixture = Mixture(clustering.centres, weights, float(dispersion))
        return likeliest(mixture.log_joints(blocks(self.data.matrix)))

    def _search(self, ks: range, rng: np.random.Generator, progress: Progress) -> Iterator[Step]:
        n_first = ks[-1] + min(ks[-1] + 4, MOST_SPARE_CLUSTERS)
        return merged_down(search_sample(self.data, n_first, rng), n_first, ks[0], rng, progress)


def search_sample(data: Observations, k: int, rng: np.random.Generator) -> Observations:
    """Draw enough rows to find k profiles. Long rows tell more, so fewer of them will do."""
    by_width = int(np.clip(SEARCH_CELLS // data.matrix.shape[1], *SEARCH_ROWS))
    rows = rng.permutation(informative_rows(data.matrix, k))
    return data.rows(rows[: max(by_width, SEARCH_ROWS_PER_CLUSTER * k)])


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
