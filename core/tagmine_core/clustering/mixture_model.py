"""A negative-binomial mixture, and the two ways in which it changes: an EM step and a merge."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagmine_core.arrays import Floats, Ints, Singles
from tagmine_core.clustering.negative_binomial import BlockFit
from tagmine_core.clustering.posteriors import Posteriors
from tagmine_core.clustering.profiles import POOLED_PRIOR, cluster_sums, pooled_profiles

FIRST_DISPERSION = 0.1
LEAST_DISPERSION = 1e-4
MOST_DISPERSION = 5.0
# A row's Pearson statistic counts for at most this many times its expected value.
MOST_MISFIT = 4


@dataclass(frozen=True)
class Mixture:
    profiles: Floats
    """Each cluster's shares of the columns, depth included."""
    weights: Floats
    dispersion: float

    @classmethod
    def of_labels(cls, counts: Floats, labels: Ints, k: int) -> "Mixture":
        """Pool each cluster's rows, damping the large ones so that they do not decide alone."""
        damping = 1 / (1 + FIRST_DISPERSION * counts.mean(axis=1, keepdims=True))
        profiles = pooled_profiles(cluster_sums(counts * damping, labels, k))
        return cls(profiles, _weights(np.bincount(labels, minlength=k)), FIRST_DISPERSION)

    @property
    def k(self) -> int:
        return len(self.weights)

    def fit(self, block: Singles) -> BlockFit:
        return BlockFit.of(block, self.profiles, self.dispersion)

    def log_joints(self, blocks: Iterable[Singles]) -> Iterator[Singles]:
        return (self.fit(block).log_joints(self.weights) for block in blocks)

    def step(self, blocks: Sequence[Singles]) -> "Step":
        """Score this mixture, and improve it by one round of EM."""
        sums, sizes = np.zeros((2, *self.profiles.shape)), np.zeros(self.k)
        log_likelihood = entropy = 0.0
        labels, misfits = [], []
        for block in blocks:
            fit = self.fit(block)
            log_joints = fit.log_joints(self.weights)
            posteriors = Posteriors.of(log_joints)
            log_likelihood += posteriors.log_likelihood
            entropy += posteriors.entropy
            sizes += posteriors.probabilities.sum(axis=1)
            sums += fit.weighted_sums(posteriors.probabilities)
            labels.append(log_joints.argmax(axis=0))
            misfits.append(fit.misfits(labels[-1]))
        observed, expected = sums + POOLED_PRIOR / self.profiles.shape[1]
        profiles = self.profiles * observed / expected
        profiles /= profiles.sum(axis=1, keepdims=True)
        improved = Mixture(profiles, _weights(sizes), self.next_dispersion(np.hstack(misfits)))
        return Step(self, log_likelihood, entropy, np.concatenate(labels), improved, expected)

    def next_dispersion(self, misfits: Singles) -> float:
        """Take a Newton step towards the dispersion at which the rows fit as well as expected.

        The step is on the reciprocal of the Pearson statistic, which is nearly linear.
        """
        statistics, slopes = misfits.astype(np.float64)
        degrees = self.profiles.shape[1] - 1
        if len(statistics) <= self.k or not degrees * slopes.sum():
            return LEAST_DISPERSION
        kept = 1 / np.maximum(1, statistics / (MOST_MISFIT * degrees))
        excess = statistics @ kept / ((len(statistics) - self.k) * degrees) - 1
        found = self.dispersion + excess * (statistics @ kept) / (slopes @ kept)
        return float(np.clip(found, LEAST_DISPERSION, MOST_DISPERSION))


@dataclass(frozen=True)
class Step:
    mixture: Mixture
    log_likelihood: float
    """Without the terms of `shared_log_likelihood`."""
    entropy: float
    labels: Ints
    improved: Mixture
    information: Floats
    """The precision of the logarithm of each cell of the profiles."""

    def merged(self) -> Mixture:
        """Join the two improved clusters whose union is expected to cost the least likelihood."""
        logs, weights = np.log(self.improved.profiles), self.improved.weights
        first, second = np.triu_indices(len(weights), 1)
        precisions = 1 / (1 / self.information[first] + 1 / self.information[second])
        gaps = logs[first] - logs[second]
        gaps -= np.average(gaps, axis=1, weights=precisions, keepdims=True)
        cheapest = (precisions * gaps**2).sum(axis=1).argmin()
        pair = [first[cheapest], second[cheapest]]
        union = np.exp(np.average(logs[pair], axis=0, weights=weights[pair]))
        return replace(
            self.improved,
            profiles=np.vstack([np.delete(self.improved.profiles, pair, 0), union / union.sum()]),
            weights=np.append(np.delete(weights, pair), weights[pair].sum()),
        )


def _weights(sizes: Floats | Ints) -> Floats:
    return np.asarray((sizes + 1) / (sizes + 1).sum())
