import pytest

from tests.support.servers import until
from tests.support.service import WAIT, ok, refused
from tests.support.work import ENDLESS, QUICK, events_of


def submit(http, dataset, headers=None, **jobs):
    """Submit jobs that are each given as (analysis, params) or (analysis, params, more)."""
    body = {
        name: {"analysis": analysis, "dataset": dataset, "params": params, **dict(*more)}
        for name, (analysis, params, *more) in jobs.items()
    }
    return http.post("/v1/batches", json={"jobs": body}, headers=headers)


def rows_of(job, column="cluster"):
    return {"select": {"where": {"job": job, "table": "assignments", "column": column, "in": [1]}}}


def test_names_stand_for_a_k_a_job_and_a_dataset(http, dataset):
    answer = submit(
        http,
        dataset,
        WAIT,
        part=("cluster", QUICK, rows_of("@modules")),
        modules=("cluster", QUICK | {"k": "@knee"}, {"dataset": "@clean"}),
        knee=("choose_k", {"k_max": 6}),
        clean=("correct_tags", {}),
    )
    batch = answer.json()
    jobs = batch["jobs"]
    assert (answer.status_code, batch["state"]) == (200, "succeeded")

    modules = http.job(jobs["modules"])
    assert modules["params"]["k"] == http.result(jobs["knee"])["summary"]["k"]
    assert modules["dataset"] == http.result(jobs["clean"])["summary"]["dataset"]
    assert http.read(f"/v1/datasets/{modules['dataset']}")["parent"] == dataset
    assert http.job(jobs["part"])["select"]["where"]["job"] == jobs["modules"]
    assert len(http.read("/v1/jobs", params={"batch": batch["id"]})["items"]) == 4


@pytest.mark.parametrize(
    ("jobs", "named"),
    [
        ({"a": ("cluster", {"k": "@b"}), "b": ("cluster", {"k": "@a"})}, "cycle"),
        ({"a": ("cluster", {"k": "@a"})}, "cycle"),
        ({"a": ("cluster", {"k": "@nobody"})}, "'@nobody'"),
        ({"a": ("cluster", {}, {"dataset": "@good"})}, "gives no dataset"),
        ({"a": ("cluster", {"condition": "diet"})}, "Job 'a'"),
        ({"a": ("cluster", {"k": "@good", "condition": "diet"})}, "'diet'"),
        ({"a": ("cluster", {"condition": "diet"}, rows_of("@good"))}, "'diet'"),
        ({"a": ("cluster", {"colour": 1})}, "`jobs.a.params.colour`"),
    ],
)
def test_a_batch_is_accepted_whole_or_not_at_all(http, dataset, jobs, named):
    newest = http.read("/v1/jobs?limit=1")["items"]
    assert named in refused(submit(http, dataset, good=("cluster", QUICK), **jobs))
    assert http.read("/v1/jobs?limit=1")["items"] == newest


@pytest.mark.parametrize("analysis", ["classify", "permutation_test"])
def test_genes_that_a_test_will_pick_are_refused_for_samples_at_once(http, dataset, analysis):
    where = {"job": "@tested", "table": "tests", "column": "p", "op": "<", "value": 0.9}
    picked, tested = {"select": {"where": where}}, ("differential", {"condition": "group"})
    sources = {"tested": tested, "modules": ("cluster", QUICK, picked)}
    for genes in (picked, rows_of("@modules")):
        answer = submit(http, dataset, leak=(analysis, {"label": "group"}, genes), **sources)
        assert "`select_features`" in refused(answer)
    sound = (analysis, {"label": "class", "classifier": "kstar"}, picked)
    assert submit(http, dataset, WAIT, sound=sound, tested=tested).json()["state"] == "succeeded"


def test_a_failure_cancels_those_that_wait_and_no_others(http, dataset):
    batch = submit(
        http,
        dataset,
        WAIT,
        first=("cluster", QUICK),
        broken=("cluster", QUICK, rows_of("@first", column="nowhere")),
        child=("cluster", {"k": "@broken"}),
        grandchild=("cluster", {"k": "@child"}),
    ).json()
    jobs = {name: http.job(job) for name, job in batch["jobs"].items()}

    assert batch["state"] == "failed"
    assert [job["state"] for job in jobs.values()] == ["succeeded", "failed", *["cancelled"] * 2]
    assert "'nowhere'" in jobs["broken"]["error"]["detail"]
    assert jobs["broken"]["attempts"] == 1
    assert "'broken'" in jobs["child"]["error"]["detail"]
    assert events_of(http, jobs["grandchild"]["id"]) == ["job.cancelled"]
    assert "failed" in refused(http.submit("cluster", dataset, **rows_of(jobs["broken"]["id"])))


def test_cancelling_a_batch_ends_all_its_jobs(http, dataset):
    batch = submit(
        http, dataset, long=("permutation_test", ENDLESS), next=("cluster", {}, rows_of("@long"))
    ).json()
    path = f"/v1/batches/{batch['id']}"
    until(lambda: http.read(path)["state"] == "running")
    refused(http.delete(f"/v1/jobs/{batch['jobs']['long']}"), 409)
    refused(http.get(f"{path}/report"), 409)

    assert ok(http.post(f"{path}/cancel")).json()["state"] == "cancelled"
    assert {http.job(job)["state"] for job in batch["jobs"].values()} == {"cancelled"}


def test_what_a_waiting_job_will_select_again_cannot_be_deleted(http, dataset):
    source = http.run("cluster", dataset, QUICK)
    narrowed = http.run("cluster", dataset, QUICK, **rows_of(source))
    judge = ("validate", {"clusterings": [narrowed]}, rows_of("@long"))
    batch = ok(submit(http, dataset, long=("permutation_test", ENDLESS), judge=judge)).json()
    refused(http.delete(f"/v1/jobs/{source}"), 409)
    ok(http.post(f"/v1/batches/{batch['id']}/cancel"))
    ok(http.delete(f"/v1/jobs/{source}"))
