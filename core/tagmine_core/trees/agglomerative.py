"""Agglomeration: by SciPy while the matrix of distances is small, and then without that matrix.

A leaf's row of distances is computed when the nearest-neighbour chain reaches it. A merge updates
no other row: each replays the merges that it missed when it is next needed. So all work stays in
rows that fit the cache, where updating a column of the matrix would miss it at every cell.
"""

from typing import Literal, get_args

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.distances import Distances
from tagmine_core.jit import fast_kernel
from tagmine_core.progress import Progress, unreported
from tagmine_core.trees.tree import Tree

Rule = Literal["single", "average", "complete", "ward"]
_SINGLE, _AVERAGE, _COMPLETE, _WARD = range(4)
SCIPY_UP_TO = 1_000


def agglomerate(distances: Distances, rule: Rule, progress: Progress = unreported) -> Tree:
    """Merge the closest two groups until one is left. Ward's heights are R's ``ward.D2``."""
    if distances.n > SCIPY_UP_TO:
        return chained(distances, rule, progress)
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    merges = linkage(squareform(distances.square(progress), checks=False), rule)
    return Tree(merges[:, :2].astype(np.int64), merges[:, 2])


def chained(distances: Distances, rule: Rule, progress: Progress = unreported) -> Tree:
    """Follow nearest neighbours until two are each other's, merge them, and go on from there."""
    groups = _Groups(distances, get_args(Rule).index(rule))
    chain = {0: None}  # an ordered set
    while groups.n_merges < distances.n - 1:
        nearest = groups.nearest(next(reversed(chain)))
        if nearest not in chain:
            chain[nearest] = None
            continue
        # Links never lengthen, so a way back into the chain makes the last two mutually nearest.
        union = groups.merge(chain.popitem()[0], chain.popitem()[0])
        chain = chain or {union: None}
        progress(groups.n_merges / distances.n)
    kept, gone = groups.merges[:, :2].T
    heights = np.sqrt(groups.heights) if rule == "ward" else groups.heights
    return Tree.by_height(kept, gone, heights)


class _Groups:
    """The groups that are left, each named by its first leaf."""

    def __init__(self, distances: Distances, rule: int) -> None:
        self.distances = distances
        self.rule = rule
        self.sizes = np.ones(distances.n)
        self.merges = np.empty((distances.n - 1, 4), dtype=np.int64)
        """The group kept, the group gone, and their sizes."""
        self.heights = np.empty(distances.n - 1)
        self.n_merges = 0
        self.formed_at = [0.0] * distances.n
        self.rows: dict[int, tuple[Floats, int]] = {}
        """A group's distances, and the number of merges that they reflect."""

    def nearest(self, group: int) -> int:
        return int(self._row(group).argmin())

    def merge(self, one: int, other: int) -> int:
        kept, gone = sorted((one, other))
        row, sizes = self._row(kept), self.sizes
        # Rounding must not put a merge under those that it builds on.
        height = max(row[gone], self.formed_at[kept], self.formed_at[gone])
        self.heights[self.n_merges] = self.formed_at[kept] = height
        self.merges[self.n_merges] = kept, gone, sizes[kept], sizes[gone]
        _unite(self.rule, row, self._row(gone), kept, gone, sizes)
        self.n_merges += 1
        self.rows[kept] = row, self.n_merges
        del self.rows[gone]
        return kept

    def _row(self, group: int) -> Floats:
        row, seen = self.rows.get(group) or (self._leaf_row(group), 0)
        if seen < self.n_merges:
            missed = slice(seen, self.n_merges)
            _replay(self.rule, row, self.sizes[group], self.merges[missed], self.heights[missed])
        self.rows[group] = row, self.n_merges
        return row

    def _leaf_row(self, leaf: int) -> Floats:
        row: Floats = self.distances.rows(slice(leaf, leaf + 1))[0]
        row[leaf] = np.inf
        return row * row if self.rule == _WARD else row


@fast_kernel
def _to_union(
    rule: int, to_a: float, to_b: float, apart: float, size_a: float, size_b: float, size: float
) -> float:
    """Lance and Williams' distance from a group of `size` rows to the union of a and b."""
    if rule == _SINGLE:
        return min(to_a, to_b)
    if rule == _COMPLETE:
        return max(to_a, to_b)
    if rule == _AVERAGE:
        return (size_a * to_a + size_b * to_b) / (size_a + size_b)
    weighted = (size_a + size) * to_a + (size_b + size) * to_b - size * apart
    return weighted / (size_a + size_b + size)


@fast_kernel
def _replay(rule: int, row: Floats, size: float, merges: Ints, heights: Floats) -> None:
    for step in range(len(merges)):
        kept, gone = np.uint64(merges[step, 0]), np.uint64(merges[step, 1])
        size_a, size_b = float(merges[step, 2]), float(merges[step, 3])
        row[kept] = _to_union(rule, row[kept], row[gone], heights[step], size_a, size_b, size)
        row[gone] = np.inf


@fast_kernel
def _unite(rule: int, row: Floats, other: Floats, kept: int, gone: int, sizes: Floats) -> None:
    apart, size_a, size_b = row[gone], sizes[kept], sizes[gone]
    for group in range(len(row)):
        row[group] = _to_union(rule, row[group], other[group], apart, size_a, size_b, sizes[group])
    row[kept] = row[gone] = np.inf
    sizes[kept] += size_b
