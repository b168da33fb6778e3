"""From the genes' features to their clusters: the sphere, the merging and a last polish."""

from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.clustering.base import Observations, cluster_numbers
from tagmine_core.clustering.kmeans import KMeans
from tagmine_core.clustering.profiles import cluster_means
from tagmine_core.progress import Progress, between
from tagmine_core.projection.pca import principal_components
from tagmine_core.seeds import stream
from tagmine_core.timecourse.negentropy import Merging, merge
from tagmine_core.timecourse.sphere import Sphere, fit_sphere

FEWEST_DIMENSIONS, MOST_DIMENSIONS = 4, 32
GENES_PER_NODE = 5
CLUSTERS_PER_GROUP = 56 / 98
"""The paper's resolution, for when no number of clusters is stable."""


@dataclass(frozen=True)
class Settings:
    n_nodes: int
    k: int | None = None
    threshold: float | None = None
    """The highest cost of a merge. With neither it nor `k`, the widest plateau decides."""
    refine: bool = True


@dataclass(frozen=True)
class GeneClusters:
    sphere: Sphere
    merging: Merging
    labels: Ints
    """From 0, largest cluster first."""

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def of_nodes(self) -> Ints:
        """The cluster that holds most of each node's genes."""
        counts = np.zeros((len(self.sphere.nodes), self.k))
        np.add.at(counts, (self.sphere.winners, self.labels), 1)
        return np.asarray(counts.argmax(axis=1))


def condensed(features: Floats) -> Floats:
    """Return the features with as many columns as the sphere takes, by principal components."""
    n = min(max(features.shape[1], FEWEST_DIMENSIONS), MOST_DIMENSIONS)
    return features if n == features.shape[1] else principal_components(features, n).scores


def cluster_genes(
    genes: Floats, settings: Settings, seed: int, start: int, progress: Progress
) -> GeneClusters:
    """Cluster `condensed` features. Start 0 is not random; later ones turn the sphere first."""
    n_nodes = min(settings.n_nodes, len(genes) // GENES_PER_NODE)
    rng = stream(seed, start) if start else None
    sphere = fit_sphere(genes, n_nodes, rng, between(progress, 0, 0.7))
    merging = merge(genes, sphere.winners, between(progress, 0.7, 1))
    k = _chosen_k(merging, settings)
    kmeans = KMeans(Observations(genes))
    if k > merging.n_groups:
        labels = kmeans.fit(k, seed).labels
    else:
        labels = merging.labels(k)
        if settings.refine:
            labels = kmeans.assign(cluster_means(genes, labels, k))
    return GeneClusters(sphere, merging, cluster_numbers(labels, k)[labels] - 1)


def _chosen_k(merging: Merging, settings: Settings) -> int:
    if settings.threshold is not None:
        return merging.k_at(settings.threshold)
    return settings.k or merging.stable_k() or round(CLUSTERS_PER_GROUP * merging.n_groups)
