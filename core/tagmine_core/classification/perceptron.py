"""A perceptron with one logistic hidden layer, trained row by row with momentum.

One small network cannot keep a processor busy, since each row waits for the one before. So many
are trained in step: the last axis of every array is the network, one to each vector lane.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from tagmine_core.arrays import Floats, Singles
from tagmine_core.classification.lanes import LANES, greater, lesser, load, store
from tagmine_core.classification.scaling import in_row_space
from tagmine_core.classification.task import Task, memberships
from tagmine_core.jit import kernel

RATE = 0.3
MOMENTUM = 0.2
# More inputs are shrunk to the joint size of this many, or the first row would saturate the units.
MOST_INPUTS = 50
WEIGHT_STEPS_PER_CALL = 1_000_000_000


@dataclass(frozen=True)
class _Network:
    """Each layer's first input is the constant 1, whose weights are the biases."""

    task: Task
    inputs: Singles
    targets: Floats
    queries: Floats
    hidden_weights: Floats
    output_weights: Floats


def predict(tasks: Iterable[Task]) -> Iterator[Floats]:
    networks = (network for task in tasks for network in _networks(task))
    while batch := list(islice(networks, LANES)):
        yield from _train_together(batch)


def _networks(task: Task) -> Iterator[_Network]:
    """Yield one network per labelling, all with the same row order and starting weights."""
    shrinkage = min(1, np.sqrt(MOST_INPUTS / task.train.shape[1]))
    train, queries = (
        np.insert(rows * shrinkage, 0, 1, axis=1) for rows in in_row_space(task.train, task.queries)
    )
    order, n_hidden = task.rng.permutation(len(train)), task.options.hidden_units
    hidden = task.rng.uniform(-0.05, 0.05, (train.shape[1], n_hidden))
    output = task.rng.uniform(-0.05, 0.05, (n_hidden + 1, task.n_classes))
    inputs = train[order].astype(np.float32)
    for labels in task.labellings:
        targets = memberships(labels[order], task.n_classes)
        yield _Network(task, inputs, targets, queries, hidden, output)


def _train_together(networks: Sequence[_Network]) -> Iterator[Floats]:
    inputs = _in_lanes([network.inputs for network in networks])
    targets = _in_lanes([network.targets for network in networks])
    hidden = _in_lanes([network.hidden_weights for network in networks])
    output = _in_lanes([network.output_weights for network in networks])
    moves = _aligned_zeros(hidden.shape), _aligned_zeros(output.shape)
    epochs = networks[0].task.options.epochs
    stride = max(1, WEIGHT_STEPS_PER_CALL // (len(inputs) * hidden.size))
    for done in range(0, epochs, stride):
        networks[len(networks) * done // epochs].task.progress(0)
        _train(inputs, targets, hidden, output, *moves, min(stride, epochs - done))
    for lane, network in enumerate(networks):
        units = expit(network.queries @ hidden[: network.queries.shape[1], :, lane])
        yield log_expit(output[0, :, lane] + units @ output[1:, :, lane])


def _in_lanes(matrices: Sequence[Floats | Singles]) -> Singles:
    """Stack matrices along a last axis, filling what they lack with zeros."""
    height, width = np.max([matrix.shape for matrix in matrices], axis=0)
    lanes = _aligned_zeros((height, width, LANES))
    for lane, matrix in enumerate(matrices):
        lanes[: len(matrix), : matrix.shape[1], lane] = matrix
    return lanes


def _aligned_zeros(shape: tuple[int, ...]) -> Singles:
    """Start on a cache line, or every vector would straddle two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + LANES, np.float32)
    n_skipped = -(spare.ctypes.data // spare.itemsize) % LANES
    return spare[n_skipped : n_skipped + size].reshape(shape)


@kernel
def _train(
    inputs: Singles,
    targets: Singles,
    hidden_weights: Singles,
    output_weights: Singles,
    hidden_moves: Singles,
    output_moves: Singles,
    epochs: int,
) -> None:
    """A network with fewer rows than the others waits on rows of zeros, which change nothing."""
    n_inputs, n_hidden, n_classes = inputs.shape[1], hidden_weights.shape[1], targets.shape[1]
    hidden = np.ones((n_hidden + 1, LANES), np.float32)
    steps = np.empty((n_classes, LANES), np.float32)
    for turn in range(epochs * len(inputs)):
        row = turn % len(inputs)
        is_live = load(inputs, row, 0)
        momentum = 1 + is_live * (MOMENTUM - 1)
        for h in range(n_hidden):
            total = load(hidden_weights, 0, h)
            for i in range(1, n_inputs):
                total = total + load(inputs, row, i) * load(hidden_weights, i, h)
            store(_logistic(total), hidden, h + 1)
        for c in range(n_classes):
            total = load(output_weights, 0, c)
            for h in range(1, n_hidden + 1):
                total = total + load(hidden, h) * load(output_weights, h, c)
            out = _logistic(total)
            store(RATE * is_live * (load(targets, row, c) - out) * out * (1 - out), steps, c)
        for h in range(n_hidden):
            blame, unit = load(steps, 0) * load(output_weights, h + 1, 0), load(hidden, h + 1)
            for c in range(1, n_classes):
                blame = blame + load(steps, c) * load(output_weights, h + 1, c)
            step = blame * unit * (1 - unit)
            for i in range(n_inputs):
                move = step * load(inputs, row, i) + momentum * load(hidden_moves, i, h)
                store(move, hidden_moves, i, h)
                store(load(hidden_weights, i, h) + is_live * move, hidden_weights, i, h)
        for h in range(n_hidden + 1):
            for c in range(n_classes):
                move = load(steps, c) * load(hidden, h) + momentum * load(output_moves, h, c)
                store(move, output_moves, h, c)
                store(load(output_weights, h, c) + is_live * move, output_weights, h, c)


@kernel
def _logistic(x: Any) -> Any:
    """The logistic function of each lane, to 1e-6, from exp(-x) = exp(-x / 32) ** 32."""
    x = greater(lesser(x, 15), -15) * (-1 / 32)
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(5):
        y = y * y
    return 1 / (1 + y)
