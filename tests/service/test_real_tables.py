"""The real tables, as files, over HTTP."""

import pytest

from tests.support.data import shared
from tests.support.service import ok


def upload(http, name):
    folder = shared(f"data/{name}")
    paths = {"file": "counts.tsv.gz", "samples": "samples.tsv", "features": "labels.tsv"}
    files = {
        field: (path, (folder / path).read_bytes())
        for field, path in paths.items()
        if (folder / path).exists()
    }
    return ok(http.post("/v1/datasets", files=files)).json()


@pytest.mark.parametrize(
    ("name", "total"),
    [("sage_cancer74", 373_135), ("fly_dev", 2_015_363_235), ("retina_crx", 409_902_638)],
)
def test_a_real_table_clusters_with_no_parameters(http, name, total):
    dataset = upload(http, name)
    job = http.run("cluster", dataset["id"])
    rows, k = http.table(job, "assignments"), http.result(job)["summary"]["k"]
    assert (dataset["total"], len(rows)) == (total, dataset["n_features"])
    assert 2 <= k <= 30
    assert {row["cluster"] for row in rows if not row["reason"]} == set(range(1, k + 1))


def test_kstar_tells_the_photoreceptor_genes_apart(http):
    params = {"label": "class", "classifier": "kstar", "permutations": 100}
    job = http.run("permutation_test", upload(http, "retina_crx")["id"], params)
    summary = http.result(job)["summary"]
    assert summary["score"] >= 0.8
    assert summary["p_value"] == pytest.approx(1 / 101)
