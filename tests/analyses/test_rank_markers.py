import numpy as np
import pytest

from tagmine_core.patterns.markers import SHARPNESS, rank, shapes
from tagmine_services.analyses.rank_markers import RankMarkers
from tagmine_services.analyses.workbench import Workbench
from tagmine_services.errors import InputError
from tests.support.data import content_of, real_table, shuffled

N_GENES, N_MODULE = 1000, 60
IDS = [f"g{row}" for row in range(N_GENES)]


@pytest.fixture(scope="module")
def planted():
    """The first genes share a profile, and the last has no counts."""
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.5, (N_GENES, 12))
    logs[:N_MODULE] = rng.normal(0, 1, 12) + logs[:N_MODULE] / 2
    counts = rng.poisson(np.exp(logs + rng.normal(4, 1, (N_GENES, 1))))
    counts[-1] = 0
    return content_of(counts, ids=IDS, features={"symbol": [f"Sym{n}" for n in range(N_GENES)]})


def run(content, markers, **request):
    return Workbench(content).run(RankMarkers, {"markers": markers, "random_lists": 99}, **request)


def test_held_out_ranks_equal_ranking_again_without_the_marker():
    points = shapes(np.random.default_rng(1).normal(size=(200, 6)))
    ranking = rank(points, np.arange(5), np.arange(5))
    for marker in range(5):
        scores = np.exp(SHARPNESS * points @ np.delete(points[:5], marker, 0).T).sum(axis=1)
        assert ranking.held_out_ranks[marker] == 1 + (scores[5:] >= scores[marker]).sum()


def test_the_rest_of_a_module_ranks_first_and_each_marker_is_accounted_for(planted):
    markers = [*IDS[:10], "sym10", "Sym0", "g500", "g998", "g999", "Nobody"]
    result = run(planted, markers, select={"where": {"ids": [*IDS[:998], "g999"]}})
    status = {row["id"]: row for row in result.tables["markers"].to_pylist()}
    candidates = result.tables["candidates"].to_pylist()

    assert (result.summary["p_value"], result.summary["n_found"]) == (0.01, 12)
    assert result.summary["recall"] == pytest.approx(11 / 12)
    assert len({row["id"] for row in candidates[:49]} & set(IDS[11:N_MODULE])) >= 47
    assert f"Most like them are {candidates[0]['id'].replace('g', 'Sym')}," in result.finding
    assert (candidates[-1]["id"], candidates[-1]["reason"]) == ("g999", "all_zero")
    assert [status[name]["status"] for name in markers[-6:]] == [
        *["found"] * 3,
        *["filtered"] * 2,
        "unknown",
    ]
    assert [name for name, row in status.items() if row["agrees"] is False] == ["g500"]


def test_the_order_of_the_file_and_of_the_list_changes_nothing(planted):
    first, second = run(planted, IDS[55:70]), run(shuffled(planted), IDS[55:70][::-1])
    assert first.summary == second.summary
    assert first.tables["candidates"] == second.tables["candidates"]


def test_unrelated_markers_share_no_pattern(planted):
    rng = np.random.default_rng(2)
    results = [run(planted, rng.choice(IDS[:-1], 20, replace=False).tolist()) for _ in range(30)]
    assert sum("share no pattern" in result.finding for result in results) >= 27


def test_too_few_usable_markers_are_refused_by_name(planted):
    with pytest.raises(InputError, match=r"unknown: 'Nobody'.*'g999'"):
        run(planted, ["g1", "Sym1", "Nobody", "g999"])


def test_known_photoreceptor_genes_find_the_others():
    content = real_table("retina_crx")
    sheet = content.features.to_pandas()
    known = sheet[sheet["class"] == "photoreceptor"]
    result = run(content, known["symbol"][:25].tolist())
    best = result.tables["candidates"]["id"].to_pylist()[:1500]
    assert result.summary["p_value"] == 0.01
    assert known["feature"][25:].isin(best).mean() > 0.4


def test_flat_counts_share_no_pattern():
    result = run(content_of(np.full((20, 4), 7), ids=IDS[:20]), IDS[:3])
    assert result.summary["p_value"] == 1
    assert result.tables["candidates"]["score"].to_pylist() == [0] * 17


def test_a_normalisation_that_falls_back_is_noted():
    counts = np.random.default_rng(0).poisson(50, (40, 4)) * np.tile(1 - np.eye(4), (10, 1))
    params = {"markers": IDS[:3], "normalization": "median_ratio", "random_lists": 19}
    result = Workbench(content_of(counts, ids=IDS[:40])).run(RankMarkers, params)
    assert "total counts are used" in result.notes[-1]
