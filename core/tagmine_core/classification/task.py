"""What every classifier is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.progress import Progress, tracked, unreported


@dataclass(frozen=True)
class Options:
    hidden_units: int = 8
    epochs: int = 500
    neighbors: int = 5


@dataclass(frozen=True)
class Task:
    """Training rows under one labelling or many, and the rows to classify. Nothing is missing."""

    train: Floats
    labellings: Ints
    """Labellings by training rows. What ignores the labels is computed once for all of them."""
    queries: Floats
    class_sizes: Ints
    """The sizes that the classes would have if no labelled row were held out."""
    rng: np.random.Generator
    options: Options = Options()
    progress: Progress = unreported

    @property
    def n_classes(self) -> int:
        return len(self.class_sizes)

    def each_labelling(self) -> Iterator[Ints]:
        """Yield the labellings, reporting progress after each."""
        return tracked(list(self.labellings), self.progress)


Predict = Callable[[Iterable[Task]], Iterator[Floats]]
"""Yields the evidence for each labelling of each task in turn.

Evidence is queries by classes: log-probabilities, up to a constant for each query.
"""


def one_by_one(predict: Callable[[Task], Iterable[Floats]]) -> Predict:
    """Adapt a classifier that gains nothing from seeing several tasks at once."""
    return lambda tasks: (evidence for task in tasks for evidence in predict(task))


def memberships(labels: Ints, n_classes: int) -> Floats:
    """Add a last axis that is 1 at each label's class and 0 elsewhere."""
    return np.eye(n_classes).take(labels, axis=0)


def log_shares(votes: Floats) -> Floats:
    """Turn votes into evidence. A class without votes gets minus infinity."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(votes / votes.sum(axis=-1, keepdims=True)))
