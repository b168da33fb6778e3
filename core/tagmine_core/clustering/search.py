"""Finding a good k-means partition: seed, race, relocate, converge."""

import math

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.clustering.geometries import Reals
from tagmine_core.clustering.lloyd import Partitions, Points
from tagmine_core.jit import fast_kernel, kernel

LEAST_SAMPLE = 3000
SAMPLE_PER_CLUSTER = 200
STEPS_PER_LAP = 3
STILL = 0.002
MOST_STEPS = 30
MOST_ROUNDS = 30
BORDER = 0.125


def sample(points: Points, k: int, rng: np.random.Generator) -> Points:
    """Return weighted points that stand for all. The costlier a row, the likelier it is drawn."""
    size = max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * k)
    if len(points) < 1.5 * size:
        return points
    pilot = points.take(rng.choice(len(points), size, replace=False))
    centres = seeded(pilot, np.empty((1, 0, 0)), min(k, 8), rng)
    costs = points.costs(points.nearest(centres).scores[0]) + 1e-300
    importance = costs / costs.mean() + 0.25
    chances = np.zeros(len(points))
    for _ in range(4):
        certain = chances == 1
        chances = np.minimum(importance * (size - certain.sum()) / importance[~certain].sum(), 1)
    drawn = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0))
    return points.take(drawn, 1 / chances[drawn])


def seeded(
    points: Points,
    centres: Floats,
    more: int,
    rng: np.random.Generator,
    scores: Reals | None = None,
) -> Floats:
    """Add `more` centres to each set by greedy k-means++: the best of a few costly rows."""
    n_sets, k, _ = centres.shape
    trials = 2 + int(math.log(k + more))
    added = []
    if scores is None:
        added.append(points.centres_at(rng.integers(len(points), size=n_sets)))
        scores = points.scores(added[0])
    else:
        scores = scores.copy()
    weights = points.weights.astype(scores.dtype)
    while len(added) < more:
        drawn = np.empty((n_sets, trials), np.int64)
        _draw(scores, points.offsets, points.weights, np.sort(rng.random(drawn.shape)), drawn)
        candidates = points.centres_at(drawn)
        winners = _adopt_best(points.scores(candidates), weights, scores)
        added.append(candidates[np.arange(n_sets), winners])
    new = np.stack(added, axis=1)
    return np.concatenate([centres, new], axis=1) if k else new


def race(points: Points, centres: Floats) -> Partitions:
    """Step all the sets of centres, dropping the worse half after every lap."""
    rivals = Partitions.around(points, centres)
    while len(rivals) > 1:
        rivals = rivals.settle(STEPS_PER_LAP).best((len(rivals) + 1) // 2)
    return rivals.settle(MOST_STEPS, STILL)


def converged(partition: Partitions) -> Partitions:
    """Step until no row moves. Between steps on all rows, those near a border step alone."""
    points = partition.points
    if len(points) < LEAST_SAMPLE:
        return partition.settle(10 * MOST_STEPS)
    for _ in range(MOST_ROUNDS):
        if not partition.step():
            break
        best, second = partition.nearest.scores[0], partition.nearest.runners_up[0]
        margins = (second - best) / (np.abs(second + points.offsets) + 1e-300)
        border = np.flatnonzero(margins <= np.quantile(margins[:: len(points) // 1000], BORDER))
        partition.labels[:, border] = partition.among(border).settle(MOST_STEPS).labels
    return partition


@kernel
def _draw(scores: Reals, offsets: Floats, weights: Floats, uniforms: Floats, drawn: Ints) -> None:
    """Draw rows in proportion to their costs, given sorted uniform numbers."""
    for rival in range(len(scores)):
        total = 0.0
        for row in range(len(offsets)):
            total += max(scores[rival, row] + offsets[row], 0.0) * weights[row]
        row, passed = -1, 0.0
        for trial in range(drawn.shape[1]):
            while passed <= uniforms[rival, trial] * total and row < len(offsets) - 1:
                row += 1
                passed += max(scores[rival, row] + offsets[row], 0.0) * weights[row]
            drawn[rival, trial] = row


@fast_kernel
def _adopt_best(candidates: Reals, weights: Reals, scores: Reals) -> Ints:
    """Lower each set's scores by the candidate that lowers them most, and say which that is."""
    winners = np.zeros(len(scores), np.int64)
    for rival in range(len(scores)):
        current, most = scores[rival], -1.0
        for trial in range(candidates.shape[1]):
            offered, gain = candidates[rival, trial], 0.0
            for row in range(len(current)):
                gain += (current[row] - min(current[row], offered[row])) * weights[row]
            if gain > most:
                winners[rival], most = trial, gain
        offered = candidates[rival, winners[rival]]
        for row in range(len(current)):
            current[row] = min(current[row], offered[row])
    return winners
