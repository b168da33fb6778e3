"""The classifiers that come from scikit-learn, which is slow to import."""

from collections.abc import Iterator

import numpy as np

from tagmine_core.arrays import Floats
from tagmine_core.classification.scaling import in_row_space
from tagmine_core.classification.task import Task, log_shares, memberships
from tagmine_core.progress import tracked

# The margin's log-odds: a row on the margin has a probability of 0.88.
MARGIN = 2.0
# Added to each class's variance, so that a gene that is silent in one class has no veto.
LEAST_VARIANCE = 0.01


def support_vectors(task: Task) -> Iterator[Floats]:
    """Separate each class from the rest, giving both sides the same total weight."""
    from sklearn.svm import SVC

    is_wide = task.train.shape[1] > len(task.train)
    machine = SVC(kernel="linear" if is_wide else "rbf", class_weight="balanced")
    train, queries = in_row_space(task.train, task.queries)

    def margins(is_member: Floats) -> Floats:
        return np.asarray(machine.fit(train, is_member).decision_function(queries))

    for labels in tracked(task.labellings, task.progress):
        sides = memberships(labels, task.n_classes).T
        if task.n_classes == 2:
            yield np.outer(margins(sides[1]), [0, MARGIN])
        else:
            yield MARGIN * np.column_stack([margins(side) for side in sides])


def naive_bayes(task: Task) -> Iterator[Floats]:
    from sklearn.naive_bayes import GaussianNB

    model = GaussianNB(var_smoothing=LEAST_VARIANCE)
    for labels in tracked(task.labellings, task.progress):
        yield model.fit(task.train, labels).predict_joint_log_proba(task.queries)


def nearest_neighbors(task: Task) -> Iterator[Floats]:
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=task.options.neighbors, algorithm="brute")
    nearest = search.fit(task.train).kneighbors(task.queries, return_distance=False)
    for labels in tracked(task.labellings, task.progress):
        yield log_shares(memberships(labels[nearest], task.n_classes).sum(axis=1))
