import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from tests.support.comparisons import outcome_of

SIZES = (50_000, 60_000)


def two(test, x1, x2, sizes=SIZES, **options):
    return outcome_of(test, [[x1, x2]], sizes, [0, 1], **options)


@pytest.mark.parametrize(
    ("test", "p"), [("fisher", 0.014243), ("chi_square", 0.010578), ("audic_claverie", 0.010133)]
)
def test_worked_example_either_way_round(test, p):
    assert two(test, 5, 20).p == pytest.approx([p], abs=1e-6)
    assert two(test, 20, 5, SIZES[::-1]).p == pytest.approx([p], abs=1e-6)


def test_kals_z_is_the_signed_root_of_chi_square():
    details = two("chi_square", 5, 20).details
    assert details["chi_square"] == pytest.approx([6.534819])
    assert details["z"] == pytest.approx([2.556329])


def test_chi_square_takes_many_libraries():
    counts, sizes = np.array([5, 20, 31]), np.array([500, 600, 900])
    expected = stats.chi2_contingency([counts, sizes - counts]).pvalue
    assert outcome_of("chi_square", [counts], sizes, [0, 1, 2]).p == pytest.approx([expected])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(*[st.integers(0, 300)] * 2, *[st.sampled_from([1, 7, 300, 10**6])] * 2)
def test_fisher_agrees_with_scipy(x1, x2, rest1, rest2):
    expected = stats.fisher_exact([[x1, rest1], [x2, rest2]]).pvalue
    found = two("fisher", x1, x2, (x1 + rest1, x2 + rest2)).p
    assert found == pytest.approx([expected], rel=1e-8, abs=1e-280)


def test_fisher_on_large_counts():
    table = [[1_000_000, 29_000_000], [1_003_000, 28_997_000]]
    found = two("fisher", 1_000_000, 1_003_000, (3e7, 3e7)).p
    assert found == pytest.approx([stats.fisher_exact(table).pvalue], rel=1e-6)


@pytest.mark.parametrize(
    ("x1", "x2", "sizes"), [(5, 20, SIZES), (0, 9, (1000, 9000)), (7, 3, (500, 500))]
)
def test_monte_carlo_agrees_with_dealing_the_tags(x1, x2, sizes):
    dealt = np.random.default_rng(0).hypergeometric(*sizes, x1 + x2, 100_000)
    gaps = np.abs(dealt * sizes[1] - (x1 + x2 - dealt) * sizes[0])
    expected = np.mean(gaps >= abs(x1 * sizes[1] - x2 * sizes[0]))
    assert two("monte_carlo", x1, x2, sizes).p == pytest.approx([expected], abs=expected**0.5 / 60)


def test_monte_carlo_is_never_zero():
    assert two("monte_carlo", 0, 500).p == pytest.approx([1 / 100_001])


@pytest.mark.parametrize(("fold", "rise"), [(2, 0.725483), (1, 0.991782)])
def test_bayes_worked_example(fold, rise):
    found = two("bayes", 5, 20, fold=fold).details["probability_up"]
    assert found == pytest.approx([rise], abs=1e-6)


@pytest.mark.parametrize(("x1", "x2"), [(0, 1), (0, 400), (30, 12), (100_000, 200_500)])
def test_bayes_is_a_beta_at_equal_sizes(x1, x2):
    details, beta = two("bayes", x1, x2, (1e6, 1e6)).details, stats.beta(x2 + 3, x1 + 3)
    assert details["probability_up"] == pytest.approx([beta.sf(2 / 3)], abs=1e-5)
    assert details["probability_down"] == pytest.approx([beta.cdf(1 / 3)], abs=1e-5)


def test_bayes_at_very_unequal_sizes():
    def density(u):
        return u**6 * (1 - u) ** 2 / (100 * u + 1 - u) ** 4

    expected = integrate.quad(density, 2 / 3, 1)[0] / integrate.quad(density, 0, 1, epsabs=0)[0]
    found = two("bayes", 0, 4, (1e4, 1e6)).details["probability_up"]
    assert found == pytest.approx([expected], abs=1e-5)
