import pytest

from tagmine import Study, StudyError

JOBS = "jobs: {a: {analysis: qc}}\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "study.yaml").write_text(text)
        return Study.read(tmp_path / "study.yaml")

    return read


def test_names_that_yaml_would_alter_stay_text(read):
    study = read("jobs: {1: {in: [007, no, on, 2020-01-01, 10:30, 1_0, 1e-5, 3, .5, true, null]}}")
    names = ["007", "no", "on", "2020-01-01", "10:30", "1_0"]
    assert study.jobs == {"1": {"in": [*names, 1e-5, 3, 0.5, True, None]}}


def test_merged_keys_may_be_overridden(read):
    study = read("jobs: {a: &a {k: 1, seed: 2}, b: &b {<<: *a, k: 3}, c: {<<: *b, k: 4}}")
    assert study.jobs["c"] == {"k": 4, "seed": 2}


def test_paths_are_relative_to_the_study(read, tmp_path):
    files = [tmp_path / "a.tsv", tmp_path / "b.tsv"]
    for file in files:
        file.touch()
    assert read(JOBS + "datasets: {d: {file: [a.tsv, b.tsv]}}").datasets == {"d": {"file": files}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no jobs"),
        ("- a", "must be a mapping"),
        ("jobs: {a: [", "not valid YAML"),
        ("jobs:\n  a: {}\n  a: {}", "Line 3 repeats the key 'a'"),
        (JOBS + "dataset: {}", "unknown key 'dataset'"),
        (JOBS + "datasets: {d: {file: x, sample: y}}", "unknown key 'sample'"),
        (JOBS + "datasets: {d: {kind: counts}}", "'d' in `datasets` has no `file`"),
        (JOBS + "gene_sets: {go: {file: go.gmt}}", "go.gmt, which is no file"),
        ("jobs: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_fault_is_named(read, text, cause):
    with pytest.raises(StudyError, match=cause):
        read(text)
