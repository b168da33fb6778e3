from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tagmine_core.patterns.concepts import concepts, over_expressed
from tagmine_services.analyses.concepts import Concepts
from tagmine_services.analyses.workbench import Workbench
from tests.support.data import content_of

TABLES = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9), fill=st.nothing())


def brute_force(high, min_features, min_samples):
    closed = set()
    for size in range(min_samples, high.shape[1] + 1):
        for samples in combinations(range(high.shape[1]), size):
            features = np.flatnonzero(high[:, samples].all(axis=1))
            if len(features) >= min_features and high[features].all(axis=0).sum() == size:
                closed.add((samples, tuple(features)))
    return closed


def pairs(search):
    return [(tuple(np.flatnonzero(one.samples)), tuple(one.features)) for one in search.found]


@given(TABLES, st.integers(1, 3), st.integers(1, 4))
def test_concepts_equal_brute_force(high, min_features, min_samples):
    found = pairs(concepts(high, min_features, min_samples, most=1000))
    assert sorted(found) == sorted(brute_force(high, min_features, min_samples))


@given(TABLES)
def test_transposing_swaps_the_two_sides(high):
    swapped = {pair[::-1] for pair in pairs(concepts(high.T, 1, 1, most=1000))}
    assert set(pairs(concepts(high, 1, 1, most=1000))) == swapped


def test_a_list_that_is_cut_holds_the_largest():
    high = np.random.default_rng(0).random((60, 10)) < 0.6
    sizes = sorted((len(features) for _, features in brute_force(high, 2, 2)), reverse=True)
    search = concepts(high, 2, 2, most=25)
    assert search.is_cut
    assert [len(one.features) for one in search.found] == sizes[:25]
    assert not concepts(high, 2, 2, most=len(sizes)).is_cut


@pytest.mark.parametrize(
    ("threshold", "share", "n_high"),
    [("mid_range", None, 3), ("max_minus", 0.25, 2), ("top", 0.05, 1)],
)
def test_thresholds(threshold, share, n_high):
    values = np.array([[0, 5, 6, 8, 10, np.nan], [3] * 6, [np.nan] * 6])
    assert over_expressed(values, threshold, share).sum(axis=1).tolist() == [n_high, 0, 0]


def test_the_tables_of_a_worked_example():
    matrix = [[9, 9, 0, 0], [9, 9, 9, 0], [9, 0, 9, 0], [0, 0, 0, 0], [1, 1, 1, 1]]
    content = content_of(matrix, ids=list("abcde"), names=["L1", "L2", "L3", "L4"])
    params = {"min_features": 1, "min_samples": 1, "normalization": "none"}
    tables = Workbench(content).run(Concepts, params).tables
    found = {row["concept"]: row for row in tables["concepts"].to_pylist()}
    assert {row["samples"]: row["features"] for row in found.values()} == {
        "L1": "a, b, c",
        "L1, L2": "a, b",
        "L1, L3": "b, c",
        "L1, L2, L3": "b",
    }
    rules = {
        (found[row["antecedent"]]["features"], found[row["consequent"]]["features"]): row
        for row in tables["rules"].to_pylist()
    }
    assert len(rules) == 4
    assert rules["b", "a, b"]["confidence"] == pytest.approx(2 / 3)
    a, *_, empty, flat = tables["features"].to_pylist()
    assert found[a["concept"]]["features"] == "a, b"
    assert (empty["reason"], flat["reason"]) == ("all_zero", "never_high")


def test_forty_genes_high_together_are_one_concept():
    matrix = np.tile([50] * 5 + [1] * 7, (40, 1))
    bench = Workbench(content_of(matrix))
    result = bench.run(Concepts, {"normalization": "none"})
    assert result.summary == {"n_concepts": 1, "cut": False}
    assert bench.run(Concepts, {"min_features": 41}).summary["n_concepts"] == 0


def test_a_concept_that_holds_most_features_is_not_normalised_away():
    counts = np.tile([200] * 5 + [10] * 7, (41, 1))
    counts[-1] = 10_000 - counts[:-1].sum(axis=0)
    [found] = Workbench(content_of(counts)).run(Concepts).tables["concepts"].to_pylist()
    assert (found["n_features"], found["n_samples"]) == (40, 5)
