"""A fine PoissonS map whose nodes are then joined by PoissonHC: a tree for tables of any size."""

import numpy as np

from tagmine_core.arrays import Ints
from tagmine_core.clustering.base import Clustering
from tagmine_core.clustering.maps import PoissonS
from tagmine_core.clustering.profiles import cluster_sums
from tagmine_core.progress import Progress
from tagmine_core.trees.pooled import damped, pooled_tree

FEWEST_NODES = 36
NODES_PER_CLUSTER = 4


class PoissonHybrid(PoissonS):
    """The centres are the clusters'. The map is in the details, the tree over its used nodes."""

    description = "a PoissonS map whose nodes were joined by PoissonHC with pooled linkage"
    seconds_per_cell = 3e-8

    def start(self, k: int, rng: np.random.Generator, progress: Progress) -> Clustering:
        counts = self.data.matrix
        n_nodes = min(len(counts), max(FEWEST_NODES, NODES_PER_CLUSTER * k))
        nodes = super().start(n_nodes, rng, progress)
        used = np.unique(nodes.labels)
        pools = cluster_sums(damped(counts), nodes.labels, n_nodes)[used]
        tree = pooled_tree(pools)
        of_used = tree.cut(k)
        centres = self.engine.points.geometry.centres(cluster_sums(pools, of_used, k))
        details = {
            "grid": nodes.details["grid"],
            "nodes": nodes.labels,
            "node_centres": nodes.centres[used],
            "node_clusters": of_used,
            "children": tree.children,
            "heights": tree.heights,
        }
        labels = of_used[np.searchsorted(used, nodes.labels)]
        return Clustering(labels, centres, nodes.objective, details=details)

    def assign(self, clustering: Clustering) -> Ints:
        details = clustering.details
        nodes = super().assign(Clustering(details["nodes"], details["node_centres"], 0))
        return np.asarray(details["node_clusters"][nodes])
