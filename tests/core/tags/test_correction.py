import numpy as np
import pytest

from tagmine_core.progress import unreported
from tagmine_core.tags import correction
from tagmine_core.tags.misreading import misreader
from tests.support.comparisons import codes_of, distance, sequenced

PAIR = codes_of(["AAAAAAAAAA", "AAAAAAAAAC"])


def em(codes, counts, rate, length=10):
    counts = np.array(counts, dtype=float)
    return correction.correct_by_em(codes, counts, np.full(length, rate), unreported)


def screen(codes, counts, rate, length=10):
    counts = np.array(counts, dtype=float)
    return correction.screen(codes, counts, np.full(length, rate), unreported)


@pytest.mark.parametrize("n_draws", [150, 1500], ids=["sparse", "crowded"])
def test_misreadings_go_to_the_tags_that_differ_in_one_base(n_draws):
    rng = np.random.default_rng(0)
    letters = np.unique(rng.choice(list("ACGT"), (n_draws, 5)), axis=0)
    rates = np.array([0.03, 0.06, 0.09, 0.12, 0.15])
    differs = letters[:, None] != letters
    chances, counts = (differs.sum(axis=2) == 1) * (differs @ rates) / 3, rng.random(len(letters))
    misread = misreader(codes_of(["".join(row) for row in letters]), rates, unreported)
    assert misread(counts) == pytest.approx(chances @ counts)


def test_em_worked_example(monkeypatch):
    assert em(PAIR, [1000, 12], 0.03) == pytest.approx([1010.081633, 1.918367], abs=0.002)
    monkeypatch.setattr(correction, "EM_ROUNDS", 1)
    assert em(PAIR, [1000, 12], 0.03) == pytest.approx([1005.363263, 6.636737], abs=1e-6)


@pytest.mark.parametrize("correct", [em, screen])
def test_nothing_changes_without_errors_or_neighbours(correct):
    assert correct(PAIR, [1000, 1], 0) == pytest.approx([1000, 1])
    assert correct(codes_of(["AAAAAAAAAA", "AAAAAAAACC"]), [1000, 1], 0.01) == pytest.approx(
        [1000, 1]
    )
    assert correct(PAIR, [1, 1], 0.01) == pytest.approx([1, 1])


def test_screen_worked_example():
    assert screen(PAIR, [1000, 4], 0.009).tolist() == pytest.approx([1004, 0])
    assert screen(PAIR, [1000, 12], 0.009).tolist() == [1000, 12]


def test_screen_passes_counts_up_a_chain_and_shares_them_in_proportion():
    chain = codes_of(["AAAAAAAAAA", "AAAAAAAAAC", "AAAAAAAACC"])
    assert screen(chain, [10_000, 30, 1], 0.01) == pytest.approx([10_031, 0, 0])
    assert screen(chain, [300, 2, 100], 0.01) == pytest.approx([301.5, 0, 100.5])


@pytest.mark.parametrize("length", [10, 17])
@pytest.mark.parametrize("correct", [em, screen])
def test_correction_halves_the_error_and_keeps_the_total(correct, length):
    rng = np.random.default_rng(0)
    true_codes, truth = rng.choice(4**length, 5000, replace=False), 3000 // np.arange(1, 5001) + 1
    codes, counts = sequenced(true_codes, truth, length, 0.01)
    corrected = correct(codes, counts, 0.01, length)
    assert corrected.min() >= 0
    assert corrected.sum() == pytest.approx(truth.sum(), abs=1e-4)
    errors = [distance(codes, each, true_codes, truth) for each in (counts, corrected)]
    assert errors[1] < errors[0] / 2
    assert correction.learn_error_rate(codes, counts, length) == pytest.approx(0.01, rel=0.1)


def test_only_a_linkers_rarer_neighbours_go_with_it():
    totals = {"TCCCTATTAA": 50, "TCCCTATTAC": 2, "TCCCTATTAG": 900, "TCCCTATTCC": 1}
    totals |= {"TCCCCGTACA": 1, "TCCCCGTACC": 1}
    counts = np.array(list(totals.values()))
    found = correction.from_linkers(codes_of(totals), counts, 10, correction.LINKERS[10])
    assert np.flatnonzero(found).tolist() == [0, 1]


def test_a_short_linker_marks_the_long_tags_that_begin_with_it():
    codes = codes_of(["TCCCTATTAAGGGGGGG", "GGGGGGGTCCCTATTAA"])
    found = correction.from_linkers(codes, np.array([5, 5]), 17, ["TCCCTATTAA"])
    assert found.tolist() == [True, False]
