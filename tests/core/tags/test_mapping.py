import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagmine_core.tags.bias import InformativeSites, without_bias
from tagmine_core.tags.codes import letters_of, unpack
from tagmine_core.tags.mapping import find_sites
from tests.support.comparisons import codes_of

A, B, C, D = "AAAAACCCCC", "CCCCCGGGGG", "GGGGGTTTTT", "TTTTTACACA"


def sites_of(sequences, length=10, *, polyadenylated=False):
    ends = np.cumsum([len(sequence) for sequence in sequences])
    bases, anchor = letters_of("".join(sequences)), letters_of("CATG")
    return find_sites(bases, ends, anchor, length, polyadenylated=polyadenylated)


def listed(sites, length):
    tags = np.where(sites.code < 0, None, unpack(sites.code, length).astype(str))
    return list(zip(sites.transcript, sites.rank, tags, strict=True))


def test_worked_example():
    transcript = "GGCATGAAACCCGGGTTTCATGACGTACGTACGTACGTACC"
    assert listed(sites_of([transcript]), 10) == [(0, 2, "AAACCCGGGT"), (0, 1, "ACGTACGTAC")]
    assert listed(sites_of([transcript], 17), 17)[1] == (0, 1, "ACGTACGTACGTACGTA")


PIECES = st.sampled_from(["CATG", "CA", "TG", "A", "AAAA", "AAAAAAAA", "GCT", "N"])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.lists(PIECES, max_size=10).map("".join), min_size=1, max_size=4), st.booleans())
def test_sites_equal_a_plain_search(sequences, polyadenylated):
    expected = []
    for number, sequence in enumerate(sequences):
        padded = sequence + "A" * 10 * (polyadenylated or sequence.endswith("A" * 8))
        tags = [padded[found.end() :][:10] for found in re.finditer("CATG", sequence)]
        for place, tag in enumerate(tags):
            expected.append(
                (number, len(tags) - place, tag if re.fullmatch("[ACGT]{10}", tag) else None)
            )
    assert listed(sites_of(sequences, polyadenylated=polyadenylated), 10) == expected


def transcript(*tags):
    """The tags are given from the 3' end."""
    return "".join(f"CATG{tag}" for tag in reversed(tags))


def test_bias_worked_example():
    sequences = [transcript(A, D), transcript(B, D, C)]
    yields = InformativeSites.of(sites_of(sequences), 10, np.arange(2)).yields(0.6, 2)
    assert yields == pytest.approx([0.6, 0.696])
    shares = without_bias(np.array([60.0, 60.0]), yields) / 120
    assert shares == pytest.approx([0.537037, 0.462963], abs=1e-6)


def test_isoforms_share_their_genes_yield():
    sites = InformativeSites.of(sites_of([transcript(A, B), transcript(B)]), 10, np.zeros(2, int))
    assert sites.yields(0.6, 1) == pytest.approx([(0.84 + 0.6) / 2])


def test_efficiency_comes_from_the_ratio_between_sites():
    sites = InformativeSites.of(sites_of([transcript(A, B, C), transcript(D)]), 10, np.arange(2))
    codes = codes_of([A, B, C, D])
    assert sites.efficiency(codes, np.array([600, 240, 96, 5.0])) == pytest.approx(0.6, abs=1e-4)
    assert sites.efficiency(codes, np.array([600, 0, 0, 5.0])) == 1


def test_a_gene_of_almost_no_yield_is_not_blown_up():
    corrected = without_bias(np.array([60.0, 60.0, 1.0]), np.array([0.5, 1, 1e-9]))
    assert corrected == pytest.approx([80, 40, 1])
