"""From a mixture's log joint probabilities, as clusters by rows, to memberships."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagmine_core.arrays import Floats, Ints, Singles

# Not a power of two, which would put a row's cells in the same few cache lines.
BLOCK_ROWS = 960
# Lower posteriors count as this much. That keeps subnormal numbers, which are slow, out of sums.
LOWEST_LOG = -40

LogJoints = Iterable[Singles | Floats]
"""One array for each block of rows."""

S = TypeVar("S", bound=np.generic)


def in_blocks(rows: NDArray[S]) -> list[NDArray[S]]:
    """The last block takes in a short remainder, which would cost nearly as much as a block."""
    edges = [0, *range(BLOCK_ROWS, len(rows) - BLOCK_ROWS // 2, BLOCK_ROWS), len(rows)]
    return [rows[start:stop] for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Posteriors:
    probabilities: Singles
    log_likelihood: float
    entropy: float

    @classmethod
    def of(cls, log_joints: Singles | Floats) -> "Posteriors":
        highest = log_joints.max(axis=0)
        logs = np.maximum(log_joints - highest, LOWEST_LOG, dtype=np.float32)
        probabilities = np.exp(logs)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        log_total = np.log(totals).sum(dtype=np.float64)
        entropy = log_total - np.vdot(probabilities, logs)
        return cls(probabilities, float(log_total + highest.sum(dtype=np.float64)), float(entropy))


def posteriors_of(labels: Ints, log_joints: LogJoints) -> Floats:
    """Return each row's posterior probability of the cluster that `labels` gives it."""
    found = [
        Posteriors.of(block).probabilities[own, np.arange(len(own))]
        for block, own in zip(log_joints, in_blocks(labels), strict=True)
    ]
    return np.concatenate(found, dtype=np.float64)


@dataclass(frozen=True)
class Memberships:
    labels: Ints
    confidence: Floats
    log_likelihood: float
    entropy: float

    @classmethod
    def of(cls, log_joints: Callable[[], LogJoints], k: int) -> "Memberships":
        """Put each row in its likeliest cluster, and leave no cluster empty."""
        choices, certainties, log_likelihood, entropy = [], [], 0.0, 0.0
        for block in log_joints():
            posteriors = Posteriors.of(block)
            choices.append(block.argmax(axis=0))
            certainties.append(posteriors.probabilities.max(axis=0))
            log_likelihood += posteriors.log_likelihood
            entropy += posteriors.entropy
        labels, confidence = np.concatenate(choices), np.concatenate(certainties, dtype=np.float64)
        if len(empty := np.setdiff1d(np.arange(k), labels)):
            _fill(empty, labels, log_joints())
            confidence = posteriors_of(labels, log_joints())
        return cls(labels, confidence, log_likelihood, entropy)


def likeliest(log_joints: LogJoints) -> Ints:
    return np.concatenate([block.argmax(axis=0) for block in log_joints])


def smoothed_weights(sizes: Floats | Ints) -> Floats:
    """Return the clusters' shares of the rows, counting one more row in each so that none dies."""
    return np.asarray((sizes + 1) / (sizes + 1).sum())


def bic(log_likelihood: float, k: int, n_rows: int, n_columns: int) -> float:
    """Return the BIC of a mixture of k profiles. Lower is better. The ICL adds the entropy."""
    return float((k * n_columns - 1) / 2 * np.log(n_rows) - log_likelihood)


def _fill(empty: Ints, labels: Ints, log_joints: LogJoints) -> None:
    """Give each empty cluster the row that loses least by the move."""
    losses = np.hstack([block.max(axis=0) - block[empty] for block in log_joints])
    for cluster, loss in zip(empty, losses, strict=True):
        has_company = np.bincount(labels)[labels] > 1
        labels[np.where(has_company, loss, np.inf).argmin()] = cluster
