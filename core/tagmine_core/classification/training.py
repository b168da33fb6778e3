"""The one place where anything is learnt from data, and always from training rows alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tagmine_core.arrays import Floats, Ints
from tagmine_core.classification.classifiers import CLASSIFIERS, ClassifierName
from tagmine_core.classification.resampling import Resampling, resample, resampled_sizes
from tagmine_core.classification.scaling import standardized
from tagmine_core.classification.task import Options, Task, memberships
from tagmine_core.progress import Progress, steps
from tagmine_core.seeds import stream

FOLDS, PERMUTATIONS, TRAINING, INTERVALS = range(4)
"""The job's random streams."""


@dataclass(frozen=True)
class Rows:
    """What is to be classified, as rows by attributes."""

    values: Floats
    """NaN where a cell is missing."""
    counts: Floats | None = None
    """For the classifiers that take counts, which find each row's size in a last column."""


@dataclass(frozen=True)
class Recipe:
    classifier: ClassifierName
    resampling: Resampling = "none"
    ratio: float = 1.0
    n_selected: int | None = None
    options: Options = field(default_factory=Options)

    @property
    def prepares_by_label(self) -> bool:
        return self.resampling != "none" or self.n_selected is not None

    def seconds(self, sizes: Ints, n_queries: int, n_attributes: int) -> tuple[float, float]:
        """Estimate a split's cost, from its class sizes: once, and for each labelling."""
        n_rows = int(resampled_sizes(sizes, self.resampling, self.ratio).sum())
        n_used = self.n_selected or n_attributes
        once, each = CLASSIFIERS[self.classifier].cost(n_rows, n_queries, n_used, self.options)
        once += 1e-8 * n_rows * n_used + 2e-4
        if self.prepares_by_label:
            return 1e-8 * n_rows * n_attributes, once + each + 1e-9 * n_rows * n_attributes
        return once, each


@dataclass(frozen=True)
class Split:
    train: Ints
    labellings: Ints
    """Labellings by training rows. Each has every class."""
    queries: Ints
    progress: Progress
    key: tuple[int, ...] = ()
    """Names the split's random stream."""


@dataclass(frozen=True)
class Trainer:
    rows: Rows
    recipe: Recipe
    class_sizes: Ints
    seed: int

    def predict(self, splits: Iterable[Split]) -> Floats:
        """Return the evidence for the queries of each labelling of each split, end to end."""
        tasks = (task for split in splits for _, task in self.tasks(split))
        return np.concatenate(list(CLASSIFIERS[self.recipe.classifier].predict(tasks)))

    def tasks(self, split: Split) -> Iterator[tuple[Ints, Task]]:
        """Impute, select, resample and scale. Yield the attributes kept, and the task on them."""
        recipe, classifier = self.recipe, CLASSIFIERS[self.recipe.classifier]
        train, queries = _imputed(self.rows.values[split.train], self.rows.values[split.queries])
        z_scores = standardized(train, queries)[0] if recipe.n_selected else None
        if classifier.takes_counts and self.rows.counts is not None:
            train, queries = self.rows.counts[split.train], self.rows.counts[split.queries]
        sizes = resampled_sizes(self.class_sizes, recipe.resampling, recipe.ratio)
        batches = split.labellings[:, None] if recipe.prepares_by_label else split.labellings[None]
        for labellings, share in steps(list(batches), split.progress):
            rng = stream(self.seed, TRAINING, *split.key)
            kept, rows, asked = np.arange(train.shape[1]), train, queries
            if z_scores is not None:
                ranking = np.argsort(-chi_square(z_scores, labellings[0]), kind="stable")
                kept = np.delete(kept, ranking[recipe.n_selected :])
                rows, asked = rows[:, kept], asked[:, kept]
            if recipe.resampling != "none":
                rows, labels = resample(rows, labellings[0], recipe.resampling, recipe.ratio, rng)
                labellings = labels[None]
            rows, asked = classifier.scaling(rows, asked)
            yield kept, Task(rows, labellings, asked, sizes, rng, recipe.options, share)


def chi_square(scores: Floats, labels: Ints) -> Floats:
    """Return how far each standardised column's class totals lie from what chance would give.

    Scaling by the column's own variance, not Poisson's, keeps abundant genes from always winning.
    """
    members = memberships(labels, int(labels.max()) + 1)
    return np.asarray((1 / members.sum(axis=0)) @ (members.T @ scores) ** 2)


def _imputed(train: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Fill the missing cells with their column's mean over the training rows."""
    present = ~np.isnan(train)
    if present.all() and not np.isnan(queries).any():
        return train, queries
    means = train.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, train, means), np.where(np.isnan(queries), means, queries)
