import numpy as np
import pytest
from scipy.special import softmax

from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.confidence import confidence, poor_fit
from tests.support.planted import planted


def test_confidence_of_counts_is_low_for_wrong_labels_and_allows_for_overdispersion():
    table = planted(3000, 12, 6, spread=0.4)
    labels = table.ideal_labels()
    found = confidence(table.data, labels, 6)
    assert found.mean() == pytest.approx(np.mean(labels == table.labels), abs=0.04)
    labels[:50] = (labels[:50] + 1) % 6
    assert confidence(table.data, labels, 6)[:50].mean() < 0.15


def test_confidence_of_values_is_the_gaussian_posterior_over_the_cells_present():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=1100)
    values = 1e6 + rng.normal(size=(3, 5))[labels] + rng.normal(size=(1100, 5))
    values[:, 1:][rng.random((1100, 4)) < 0.2] = np.nan
    means = np.array([np.nanmean(values[labels == k], axis=0) for k in range(3)])
    squares = np.nansum((values[:, None] - means) ** 2, axis=2)
    variance = squares[np.arange(1100), labels].sum() / (np.isfinite(values).sum() - 15)
    expected = softmax(np.log(np.bincount(labels)) - squares / (2 * variance), axis=1)
    found = confidence(Observations(values), labels, 3)
    assert found == pytest.approx(expected[np.arange(1100), labels], abs=1e-5)


def test_values_with_no_spread_are_certain():
    values = np.array([[1, np.nan], [1, np.nan], [5, 2], [5, 2]])
    assert confidence(Observations(values), np.array([0, 0, 1, 1]), 2) == pytest.approx(1)


def test_poor_fit_marks_spiked_rows_and_few_others():
    table = planted(3000, 12, 4, overdispersed=False)
    counts = table.data.matrix
    counts[:20, 3] += 2 * counts[:20].sum(axis=1) + 50
    flagged = poor_fit(table.data, table.labels, 4)
    assert flagged[:20].all()
    assert flagged[20:].mean() < 0.01
