"""How well clusters agree with known classes: Datta and Datta's BHI and BSI.

Each takes `members`, annotated rows by classes, and `orders`, in each of which the i-th
annotation goes to the row at place i. It returns one score for each order.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tagmine_core.arrays import Floats, Ints, Mask
from tagmine_core.contingency import contingency
from tagmine_core.jit import kernel
from tagmine_core.progress import Progress, tracked, unreported

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SHUFFLES = 200
_BLOCK_ROWS = 256


def shuffled_orders(rows: Ints, rng: np.random.Generator) -> Ints:
    """Return `rows` as they are, and then `SHUFFLES` permutations of them."""
    return np.vstack([rows, rng.permuted(np.tile(rows, (SHUFFLES, 1)), axis=1)])


def homogeneity(
    members: "csr_array[np.bool_]", labels: Ints, orders: Ints, progress: Progress = unreported
) -> Floats:
    """BHI: the share of a cluster's annotated pairs that share a class, averaged over clusters."""
    drawn = np.ascontiguousarray(labels[orders].T, dtype=np.int16)
    k = int(labels.max()) + 1
    pairs = np.zeros((k, len(orders)))
    by_class = members.T.tocsr()
    for start in tracked(range(0, len(drawn), _BLOCK_ROWS), progress):
        sharing = (members[start : start + _BLOCK_ROWS] @ by_class).toarray()
        _count_pairs(sharing, start, drawn, pairs)
    sizes = np.bincount(drawn[:, 0], minlength=k)[:, None]
    return np.asarray((2 * pairs / np.maximum(sizes * (sizes - 1), 1)).mean(axis=0))


@kernel
def _count_pairs(sharing: Mask, start: int, drawn: NDArray[np.int16], pairs: Floats) -> None:
    """Count, by cluster and order, the pairs that share both a class and a cluster."""
    for row in range(len(sharing)):
        own = drawn[start + row]
        mates = np.zeros(len(own), dtype=np.int32)
        for other in range(start + row):
            if sharing[row, other]:
                theirs = drawn[other]
                for order in range(len(own)):
                    mates[order] += own[order] == theirs[order]
        for order in range(len(own)):
            pairs[own[order], order] += mates[order]


def class_stability(
    members: "csr_array[np.bool_]",
    labels: Ints,
    refits: Ints,
    orders: Ints,
    progress: Progress = unreported,
) -> Floats:
    """BSI: for two rows of a class, the share of the one's cluster in the other's refitted one."""
    k = int(labels.max()) + 1
    # For each row, the share of every cluster that its refitted cluster holds, over the refits.
    shares = np.zeros((len(labels), k))
    for refitted in refits:
        table = contingency(labels, refitted)
        shares += (table / table.sum(axis=1, keepdims=True).clip(1)).T[refitted] / len(refits)
    sizes = members.sum(axis=0)
    per_pair = (sizes > 1) / np.maximum(sizes * (sizes - 1), 1) / np.count_nonzero(sizes)
    by_class, with_itself = members.T.tocsr().astype(np.float64), members @ per_pair
    rows, classes = members.nonzero()

    def score(order: Ints) -> float:
        own, held = labels[order], shares[order]
        pairs = np.asarray(by_class @ held)[classes, own[rows]] @ per_pair[classes]
        return float(pairs - shares[order, own] @ with_itself)

    return np.array([score(order) for order in tracked(list(orders), progress)])
