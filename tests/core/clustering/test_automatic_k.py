import numpy as np
import pytest

from tagmine_core.clustering.automatic_k import chosen_k, likelihood_curve
from tagmine_core.clustering.base import Observations
from tagmine_core.seeds import stream
from tests.support.planted import automatic_k, planted, real_counts


@pytest.mark.parametrize("overdispersed", [True, False])
@pytest.mark.parametrize(
    ("n_genes", "n_samples", "k"),
    [(1500, 4, 1), (1500, 4, 3), (2000, 12, 8), (2500, 20, 25), (60, 10, 3)],
)
def test_finds_the_planted_k(n_genes, n_samples, k, overdispersed):
    table = planted(n_genes, n_samples, k, overdispersed=overdispersed, seed=21)
    assert automatic_k(table.data, seed=0).k == k


@pytest.mark.parametrize("name", ["sage_cancer74", "sage_zhang_colon", "sage_mouse_brain"])
def test_k_of_a_real_table_is_steady_and_above_one(name):
    data = real_counts(name)
    ks = [automatic_k(data, seed).k for seed in range(5)]
    assert min(ks) > 1
    assert max(ks) - min(ks) <= 2


def test_two_pooled_conditions_are_not_one_cluster():
    data = real_counts("sage_zhang_colon")
    pooled = (each.reshape(*each.shape[:-1], 2, 2).sum(axis=-1) for each in vars(data).values())
    assert automatic_k(Observations(*pooled), seed=0).k > 1


def test_genes_of_one_pattern_stay_together_whatever_their_amplitude():
    rng = np.random.default_rng(0)
    patterns = np.array([[-3, -1, 1, 3], [3, 1, -1, -3], [-3, 3, 1, -1], [2, -3, -2, 3]]) / 3
    logs = patterns.repeat(3, axis=1)[rng.integers(4, size=500)] * rng.uniform(0.6, 1.4, (500, 1))
    counts = rng.poisson(rng.gamma(50, rng.lognormal(5, 1, (500, 1)) * np.exp(logs) / 50))
    assert automatic_k(Observations(counts.astype(float), np.ones(12)), seed=0).k == 4


def test_more_clusters_than_are_tried_give_the_most_and_not_a_few():
    chosen = automatic_k(planted(2500, 24, 50, overdispersed=False).data, seed=0)
    assert (chosen.k, chosen.is_resolution) == (30, True)


def test_only_a_continuum_makes_k_a_choice_of_resolution():
    waves = 1000 * np.exp(np.sin(np.linspace(0, 6, 1500)[:, None] + np.arange(6))).round(3)
    assert automatic_k(Observations(waves, np.ones(6)), seed=0).is_resolution
    assert not automatic_k(planted(1500, 8, 4).data, seed=0).is_resolution


@pytest.mark.parametrize(
    ("rows", "k"),
    [
        ([[1, 2]], 1),
        ([[1, 2]] * 5, 1),
        ([[1], [2], [5]], 1),
        ([[90, 10], [180, 22], [10, 90], [21, 170]], 2),
        (np.kron(np.eye(3) * 80 + 10, [[1], [2], [3]]), 3),
    ],
)
def test_tiny_tables(rows, k):
    counts = np.array(rows, dtype=float)
    assert automatic_k(Observations(counts, np.ones(counts.shape[1])), seed=0).k == k


def test_limits_bind_the_choice_and_extend_the_curve():
    curves = [likelihood_curve(planted(600, 10, 5).data, stream(0), k_max=36)]
    assert len(curves[0].bic) == 36
    assert [chosen_k(curves, *limits).k for limits in [(1, 36), (1, 3), (7, 9)]] == [5, 3, 7]
