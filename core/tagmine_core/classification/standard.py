"""The classifiers that come from scikit-learn, which is slow to import."""

from collections.abc import Iterator

import numpy as np

from tagmine_core.arrays import Floats
from tagmine_core.classification.scaling import in_row_space
from tagmine_core.classification.task import Task, log_shares, memberships

# The margin's log-odds: a row on the margin has a probability of 0.88.
MARGIN = 2.0
MOST_ROWS_FOR_MATRIX = 3000
BLOCK_CELLS = 1 << 21
# Added to each class's variance, so that a gene that is silent in one class has no veto.
LEAST_VARIANCE = 0.01


def support_vectors(task: Task) -> Iterator[Floats]:
    """Separate each class from the rest, giving both sides the same total weight.

    The kernel is Gaussian, or linear where there are more attributes than rows.
    """
    from sklearn.svm import SVC

    n_rows, n_attributes = task.train.shape
    kernel = _linear if n_attributes > n_rows else _gaussian
    train, queries = in_row_space(task.train, task.queries)
    blocks = np.array_split(queries, 1 + len(queries) * n_rows // BLOCK_CELLS)
    # One matrix product for all labellings is much faster than the solver's own kernel.
    if n_rows <= max(n_attributes, MOST_ROWS_FOR_MATRIX):
        machine, given = SVC(kernel="precomputed", class_weight="balanced"), kernel(train, train)
    else:
        machine, given = SVC(gamma="auto", cache_size=100, class_weight="balanced"), train

    def margins(is_member: Floats) -> Floats:
        support = train[machine.fit(given, is_member).support_]
        sums = [kernel(block, support) @ machine.dual_coef_[0] for block in blocks]
        return np.asarray(np.concatenate(sums) + machine.intercept_)

    for labels in task.each_labelling():
        sides = memberships(labels, task.n_classes).T
        if task.n_classes == 2:
            yield np.outer(margins(sides[1]), [0, MARGIN])
        else:
            yield MARGIN * np.column_stack([margins(side) for side in sides])


def _linear(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.inner(a, b))


def _gaussian(a: Floats, b: Floats) -> Floats:
    """Return exp(-mean squared difference) between rows, its exponent expanded into one product."""
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a))])
    right = np.column_stack([2 * b, -np.ones(len(b)), -(b * b).sum(axis=1)])
    exponents = left @ (right.T / a.shape[1])
    return np.asarray(np.exp(exponents, out=exponents))


def naive_bayes(task: Task) -> Iterator[Floats]:
    from sklearn.naive_bayes import GaussianNB

    model = GaussianNB(var_smoothing=0)
    for labels in task.each_labelling():
        model.fit(task.train, labels).var_ += LEAST_VARIANCE
        yield model.predict_joint_log_proba(task.queries)


def nearest_neighbors(task: Task) -> Iterator[Floats]:
    from sklearn.neighbors import NearestNeighbors

    k = min(task.options.neighbors, len(task.train))  # uneven groups can leave fewer rows
    search = NearestNeighbors(n_neighbors=k, algorithm="brute")
    nearest = search.fit(task.train).kneighbors(task.queries, return_distance=False)
    for labels in task.each_labelling():
        yield log_shares(memberships(labels[nearest], task.n_classes).sum(axis=1))
