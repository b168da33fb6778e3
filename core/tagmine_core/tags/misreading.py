"""Sequencing errors turn a tag into a neighbour: a tag that differs in one base.

Codes are distinct and ascending, and `error_rates` has one rate for each position in the tag.
"""

from collections.abc import Callable
from functools import partial
from operator import matmul
from typing import TYPE_CHECKING

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.jit import fast_kernel
from tagmine_core.progress import Progress
from tagmine_core.tags.codes import find, substitutions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Above this share of all possible tags, a sweep over them all costs less than the pairs do.
CROWDED = 0.4


def misreadings_to_rarer(
    codes: Ints, counts: Floats, error_rates: Floats, progress: Progress
) -> "csr_array[np.float64]":
    """Return the chance that each column's tag is read as each row's, if the row's is rarer."""
    from scipy.sparse import csr_array

    pairs, chances = [], []
    for position, changed in substitutions(codes, len(error_rates)):
        lower = np.flatnonzero(changed > codes)  # each pair once
        found, higher = find(codes, changed[lower])
        pair = np.array([lower[found], higher], dtype=np.int32)
        excess = counts[higher] - counts[pair[0]]
        pairs += [pair.compress(excess > 0, axis=1), pair[::-1].compress(excess < 0, axis=1)]
        chances.append(np.full(np.count_nonzero(excess), error_rates[position] / 3))
        progress(position / len(error_rates))
    return csr_array((np.concatenate(chances), tuple(np.hstack(pairs))), shape=(len(codes),) * 2)


def misreader(codes: Ints, error_rates: Floats, progress: Progress) -> Callable[[Floats], Floats]:
    """Return the function from the tags' counts to the misreadings that each receives."""
    if len(codes) > CROWDED * 4 ** len(error_rates):
        return partial(_sweep, codes, error_rates / 3)
    half = misreadings_to_rarer(codes, np.arange(len(codes), dtype=float), error_rates, progress)
    return partial(matmul, half + half.T)


def _sweep(codes: Ints, chances: Floats, counts: Floats) -> Floats:
    sent, received = np.zeros((2, 4 ** len(chances)))
    sent[codes] = counts
    for position, chance in enumerate(chances):
        by_base = (4**position, 4, -1)
        _exchange(sent.reshape(by_base), chance, received.reshape(by_base))
    return np.asarray(received[codes])


@fast_kernel
def _exchange(sent: Floats, chance: float, received: Floats) -> None:
    """Pass misreadings among the four bases of the middle axis."""
    for head in range(sent.shape[0]):
        for tail in range(sent.shape[2]):
            a, c = sent[head, 0, tail], sent[head, 1, tail]
            g, t = sent[head, 2, tail], sent[head, 3, tail]
            received[head, 0, tail] += chance * (c + g + t)
            received[head, 1, tail] += chance * (a + g + t)
            received[head, 2, tail] += chance * (a + c + t)
            received[head, 3, tail] += chance * (a + c + g)
