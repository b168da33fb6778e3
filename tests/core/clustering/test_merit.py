import numpy as np
import pytest

from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.merit import column_folds, figures_of_merit, knee

ROWS = Observations(np.array([[0.0, 0], [1, 2], [5, 4], [6, 10]]))


def merit(data, column, labels, k, *, by_deviance=False):
    columns, labellings = np.array([column]), np.array([labels])
    return figures_of_merit(data, columns, labellings, [k], by_deviance=by_deviance).item()


def test_worked_figure_of_merit():
    terms = [merit(ROWS, column, [0, 0, 1, 1], 2) for column in (0, 1)]
    assert terms == pytest.approx([0.707107, 3.162278], abs=1e-6)


def test_one_cluster_gives_the_standard_deviation():
    assert merit(ROWS, 1, [0, 0, 0, 0], 1) == pytest.approx(ROWS.matrix[:, 1].std(ddof=1))


def test_rows_without_a_label_are_left_out():
    assert merit(ROWS, 1, [0, 0, 0, -1], 1) == pytest.approx(2)
    assert np.isnan(merit(ROWS, 1, [0, 1, -1, -1], 2))


def test_the_deviance_vanishes_for_multiples_of_one_profile():
    counts = np.array([[1.0, 2, 3], [5, 10, 15], [6, 2, 1], [18, 6, 3]]) * 1000
    data = Observations(counts, np.ones(3))
    assert merit(data, 0, [0, 0, 1, 1], 2, by_deviance=True) < 0.01
    expected = counts[:, 1:].sum(axis=1) * (counts[:, 0].sum() + 0.5) / counts[:, 1:].sum()
    deviance = 2 * (counts[:, 0] * np.log(counts[:, 0] / expected) - counts[:, 0] + expected).sum()
    assert merit(data, 0, [0] * 4, 1, by_deviance=True) == pytest.approx(np.sqrt(deviance / 3))


@pytest.mark.parametrize(
    ("curve", "k"),
    [([10, 6, 3, 2.8, 2.7, 2.6], 3), ([5, 5.1, 5.2], 1), ([5, 4.99, 5], 1), ([9, 2], 2), ([4], 1)],
)
def test_knee(curve, k):
    assert knee(range(1, len(curve) + 1), np.array(curve, dtype=float)) == k


@pytest.mark.parametrize("n_columns", [2, 24, 150])
def test_every_column_is_left_out_once(n_columns):
    assert sorted(np.concatenate(column_folds(n_columns))) == list(range(n_columns))
