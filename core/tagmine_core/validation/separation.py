"""How compact clusters are and how far apart: silhouette, Dunn's indices and connectivity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.clustering.profiles import cluster_sums
from tagmine_core.distances import Distances
from tagmine_core.jit import kernel
from tagmine_core.progress import Progress, unreported

NEIGHBOURS = 10
BETWEEN = ("least", "greatest", "mean", "centroids", "to_other_centroid", "hausdorff")
WITHIN = ("diameter", "mean", "to_centroid")


@dataclass(frozen=True)
class Separation:
    """All that the indices need of the distances, gathered in one pass over them."""

    labels: Ints
    """From 0, with no cluster empty."""
    sums: Floats
    """From each row to the members of each cluster. So are `least` and `greatest`."""
    least: Floats
    greatest: Floats
    neighbours: Ints
    """Each row's nearest other rows, nearest first. Ties go to the earlier row."""

    @classmethod
    def of(
        cls,
        distances: Distances,
        labels: Ints,
        n_neighbours: int = NEIGHBOURS,
        progress: Progress = unreported,
    ) -> Self:
        shape = (labels.max() + 1, distances.n)
        sums, least, greatest = np.zeros(shape), np.full(shape, np.inf), np.zeros(shape)
        neighbours = np.empty((distances.n, min(n_neighbours, distances.n - 1)), dtype=np.int64)
        for some, block in distances.blocks(progress):
            _gather(block, labels[some], sums, least, greatest)
            _find_neighbours(block, some.start, neighbours[some])
        return cls(labels, sums.T.copy(), least.T, greatest.T, neighbours)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels)

    def silhouettes(self) -> Floats:
        """Each row's silhouette width, which is 0 for a cluster of one."""
        rows, mates = np.arange(len(self.labels)), self.sizes[self.labels] - 1
        if len(self.sizes) == 1:
            return np.full(len(rows), np.nan)
        own = self.sums[rows, self.labels] / np.maximum(mates, 1)
        means = self.sums / self.sizes
        means[rows, self.labels] = np.inf
        other = means.min(axis=1)
        larger = np.maximum(own, other)
        return np.asarray((other - own) / np.where((mates > 0) & (larger > 0), larger, np.inf))

    def connectivity(self) -> float:
        """The sum of 1 / j over every j-th nearest neighbour that lies in another cluster."""
        strangers = self.labels[self.neighbours] != self.labels[:, None]
        return float((strangers / np.arange(1, strangers.shape[1] + 1)).sum())

    def dunn_indices(self, from_centroids: Floats) -> Floats:
        """Bezdek and Pal's indices, `BETWEEN` by `WITHIN`. The first is Dunn's own.

        `from_centroids` holds each centroid's distances to the centroids and then to the rows.
        """
        sizes, k = self.sizes, len(self.sizes)
        if k == 1:
            return np.full((len(BETWEEN), len(WITHIN)), np.nan)
        sums = cluster_sums(self.sums, self.labels, k)
        to_centroid = cluster_sums(from_centroids[:, k:].T, self.labels, k)
        greatest = self._by_cluster(np.maximum, self.greatest)
        worst_served = self._by_cluster(np.maximum, self.least)
        between = [
            self._by_cluster(np.minimum, self.least),
            greatest,
            sums / np.outer(sizes, sizes),
            from_centroids[:, :k],
            (to_centroid + to_centroid.T) / np.add.outer(sizes, sizes),
            np.maximum(worst_served, worst_served.T),
        ]
        within = [
            greatest.diagonal(),
            sums.diagonal() / np.maximum(sizes * (sizes - 1), 1),
            2 * to_centroid.diagonal() / sizes,
        ]
        closest = np.array(between)[:, ~np.eye(k, dtype=bool)].min(axis=1)
        widest = np.max(within, axis=1)
        return np.asarray(closest[:, None] / np.where(widest > 1e-12 * closest[1], widest, np.nan))

    def _by_cluster(self, extreme: np.ufunc, by_row: Floats) -> Floats:
        order = np.argsort(self.labels, kind="stable")
        return np.asarray(extreme.reduceat(by_row[order], np.cumsum(self.sizes) - self.sizes))


@kernel
def _gather(block: Floats, labels: Ints, sums: Floats, least: Floats, greatest: Floats) -> None:
    """Add each row's distances to its cluster's. They are symmetric, and this way vectorises."""
    for row, cluster in enumerate(labels):
        distances, total, low, high = block[row], sums[cluster], least[cluster], greatest[cluster]
        for other in range(len(distances)):
            total[other] += distances[other]
            low[other] = min(low[other], distances[other])
            high[other] = max(high[other], distances[other])


@kernel
def _find_neighbours(block: Floats, first_row: int, neighbours: Ints) -> None:
    """Keep a sorted shortlist for each row. Nearly every candidate fails its first comparison."""
    last = neighbours.shape[1] - 1
    for row in range(len(block)):
        shortlist = np.full(last + 1, np.inf)
        for other in range(block.shape[1]):
            distance = block[row, other]
            if distance < shortlist[last] and other != first_row + row:
                place = last
                while place > 0 and distance < shortlist[place - 1]:
                    shortlist[place] = shortlist[place - 1]
                    neighbours[row, place] = neighbours[row, place - 1]
                    place -= 1
                shortlist[place], neighbours[row, place] = distance, other
