import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.metrics import adjusted_rand_score

from tagmine_core.timecourse.negentropy import merge
from tagmine_core.timecourse.sphere import CLAMPING, _Mixture, fit_sphere, spread_points


def blobs(k, seed=0):
    """Return 2,000 points in 32 dimensions around `k` centres that are all 8 apart."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(k, size=2000)
    return np.eye(32)[groups] * 8 / np.sqrt(2) + rng.normal(size=(2000, 32)), groups


def test_the_likelihood_is_that_of_the_oriented_gaussians():
    rng = np.random.default_rng(0)
    genes, images, tangents = (rng.normal(size=shape) for shape in [(50, 6), (7, 6), (2, 7, 6)])
    along, across = CLAMPING * 0.8, 0.8 * (6 - 2 * CLAMPING) / 4
    logs = []
    for node, image in enumerate(images):
        plane = np.linalg.qr(tangents[:, node].T).Q
        covariance = across * np.eye(6) + (along - across) * plane @ plane.T
        logs.append(stats.multivariate_normal(image, covariance).logpdf(genes))
    weights = np.exp(logs - logsumexp(logs, axis=0))

    block = np.c_[genes, np.ones(50)].astype(np.float32)
    sums, masses, likelihood = _Mixture(images, tangents, 0.8).expect([block], np.sum(genes**2))
    assert likelihood == pytest.approx(logsumexp(logs, axis=0).mean() - np.log(7), rel=1e-5)
    np.testing.assert_allclose(masses, weights.sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(sums, weights @ genes, atol=1e-4)


def test_a_sphere_hidden_in_ten_dimensions_is_recovered():
    rng = np.random.default_rng(0)
    truth = spread_points(1000)
    genes = truth @ np.linalg.qr(rng.normal(size=(10, 3))).Q.T + rng.normal(0, 0.05, (1000, 10))
    positions = fit_sphere(genes).positions
    assert np.linalg.norm(positions, axis=1).max() <= 1 + 1e-6
    assert np.corrcoef((truth @ truth.T).ravel(), (positions @ positions.T).ravel())[0, 1] > 0.95


@pytest.mark.parametrize(("apart", "negentropy"), [(2, 1.03e-4), (4, 1.03e-3), (8, 2.48e-3)])
def test_the_negentropy_of_two_gaussians_ignores_their_sizes(apart, negentropy):
    left, right = (stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (4400, 15_600))
    merging = merge(np.r_[left, right + apart][:, None], np.repeat([0, 1], [4400, 15_600]))
    assert merging.negentropies[0] == pytest.approx(negentropy, rel=0.02)
    assert merging.costs[0] == pytest.approx(merging.negentropies[0] * 4 * 4400 * 15_600 / 20_000)


@pytest.mark.parametrize("k", [5, 8, 12])
def test_the_plateau_finds_the_planted_clusters(k):
    genes, groups = blobs(k)
    merging = merge(genes, fit_sphere(genes).winners)
    assert merging.stable_k() == k
    assert adjusted_rand_score(groups, merging.labels(k)) >= 0.95
    assert merging.k_at(merging.thresholds[-k]) == k


def test_one_gaussian_has_no_plateau():
    genes, _ = blobs(1)
    assert merge(genes, fit_sphere(genes).winners).stable_k() is None


def test_a_group_of_under_five_joins_the_nearest():
    genes = np.repeat([0.0, 9, 10], [6, 2, 6])[:, None]
    assert merge(genes, np.repeat([3, 5, 8], [6, 2, 6])).groups.tolist() == [0] * 6 + [1] * 8
