"""Divisive analysis (DIANA): split each group around a splinter, from the top down."""

import numpy as np

from tagmine_core.arrays import Floats, Ints, Mask
from tagmine_core.distances import Distances
from tagmine_core.jit import kernel
from tagmine_core.progress import Progress, between, unreported
from tagmine_core.trees.tree import Tree


def divide(distances: Distances, progress: Progress = unreported) -> Tree:
    """Split until single rows are left. A split's height is the diameter of the group split."""
    square = distances.square(between(progress, 0, 0.3))
    sums, reaches = square.sum(axis=1), square.max(axis=1)
    n_splits = distances.n - 1
    kept, gone = np.empty((2, n_splits), dtype=np.int64)
    heights = np.empty(n_splits)
    waiting = [(np.arange(distances.n), np.inf)]
    for split in reversed(range(n_splits)):
        members, ceiling = waiting.pop()
        heights[split] = height = min(_diameter(square, members, reaches), ceiling)
        splinter = _splinter(square, members, sums)
        sides = members[splinter], members[~splinter]
        kept[split], gone[split] = sorted(side[0] for side in sides)
        waiting.extend((side, height) for side in sides if len(side) > 1)
        progress(1 - 0.7 * split / n_splits)
    return Tree.by_height(kept, gone, heights)


@kernel
def _diameter(square: Floats, members: Ints, reaches: Floats) -> float:
    """`reaches` bound each row's distance within its group, so few rows need a second look."""
    diameter = 0.0
    for row in members:
        if reaches[row] > diameter:
            reach = 0.0
            for other in members:
                reach = max(reach, square[row, other])
            reaches[row] = reach
            diameter = max(diameter, reach)
    return diameter


@kernel
def _splinter(square: Floats, members: Ints, sums: Floats) -> Mask:
    """Mark the members that leave. `sums`, each row's distances within its group, is updated."""
    n = len(members)
    left = np.zeros(n, dtype=np.bool_)
    to_splinter = np.zeros(n)
    for n_left in range(n - 1):
        mover, most = -1, 0.0 if n_left else -np.inf
        per_stayer, per_leaver = 1 / (n - n_left - 1), 1 / max(n_left, 1)
        for at in range(n):
            to_rest = sums[members[at]] - to_splinter[at]
            pull = to_rest * per_stayer - to_splinter[at] * per_leaver
            if pull > most and not left[at]:
                mover, most = at, pull
        if mover < 0:
            break
        left[mover] = True
        for at in range(n):
            to_splinter[at] += square[members[mover], members[at]]
    for at in range(n):
        sums[members[at]] = to_splinter[at] if left[at] else sums[members[at]] - to_splinter[at]
    return left
