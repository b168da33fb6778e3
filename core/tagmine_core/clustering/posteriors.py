"""From a mixture's log joint probabilities, as clusters by rows, to memberships."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats, Ints, Singles

# Lower posteriors count as this much. That keeps subnormal numbers, which are slow, out of sums.
LOWEST_LOG = -40

LogJoints = Iterable[Singles | Floats]
"""One array for each block of rows."""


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
    found = np.empty(len(labels))
    stop = 0
    for block in log_joints:
        start, stop = stop, stop + block.shape[1]
        found[start:stop] = Posteriors.of(block).probabilities[
            labels[start:stop], np.arange(stop - start)
        ]
    return found


def memberships(log_joints: Callable[[], LogJoints], k: int) -> tuple[Ints, Floats]:
    """Return each row's likeliest cluster and its posterior, with no cluster left empty.

    A cluster that is nobody's first choice takes the row that loses least by the move.
    """
    parts = [
        (block.argmax(axis=0), Posteriors.of(block).probabilities.max(axis=0))
        for block in log_joints()
    ]
    labels, confidence = (np.concatenate(part) for part in zip(*parts, strict=True))
    empty = np.setdiff1d(np.arange(k), labels)
    if not len(empty):
        return labels, confidence.astype(np.float64)
    losses = np.hstack([block.max(axis=0) - block[empty] for block in log_joints()])
    for cluster, loss in zip(empty, losses, strict=True):
        has_company = np.bincount(labels)[labels] > 1
        labels[np.where(has_company, loss, np.inf).argmin()] = cluster
    return labels, posteriors_of(labels, log_joints())


def information_criteria(
    log_likelihood: Floats, entropy: Floats, k: Ints, n_rows: int, n_columns: int
) -> tuple[Floats, Floats]:
    """Return the BIC and the ICL of mixtures of k profiles. Lower is better."""
    bic = (k * n_columns - 1) / 2 * np.log(n_rows) - log_likelihood
    return bic, bic + entropy
