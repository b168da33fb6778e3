"""Classifiers and permutation tests: 10 folds, the true labels and 100 permutations"""

import tracemalloc
from functools import partial

from sklearn.model_selection import permutation_test_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import Measurement, Race, cpu_seconds, wall_seconds
from benchmarks.peers.weka import weka
from benchmarks.serving import running
from tagmine_services.analyses.classification.classify import Classify
from tagmine_services.analyses.classification.permutations import PermutationTest
from tagmine_services.analyses.workbench import Workbench
from tests.support.labelled import labelled_counts, labelled_genes

SMALL, LARGE = (261, 63), (2417, 583)
# Classifier, resampling, target, and for each size how many shuffles and folds Weka is timed on.
AGAINST_WEKA = [
    ("kstar", "none", 100, {SMALL: (5, 10), LARGE: (1, 2)}),
    ("kstar", "oversample", 10, {SMALL: (3, 10), LARGE: (1, 1)}),
    ("c45", "none", 3, {SMALL: (101, 10), LARGE: (20, 10)}),
    ("mlp", "none", 10, {SMALL: (1, 5), LARGE: (1, 1)}),
]
SCIKIT_LEARN = {
    "svm": make_pipeline(StandardScaler(), SVC(class_weight="balanced")),
    "naive_bayes": make_pipeline(StandardScaler(), GaussianNB()),
    "knn": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "poisson_lda": make_pipeline(MultinomialNB()),
}


def run():
    with weka() as peer, running() as service:
        yield from against_weka(peer, service.http)
    yield from against_scikit_learn()
    yield kstar_memory()


def against_weka(peer, http):
    """Both sides get the counts. Proportions would slow Weka, which caches by value."""
    datasets = {sizes: http.upload(labelled_genes(sizes)) for sizes in (SMALL, LARGE)}
    for name, resampling, target, timed in AGAINST_WEKA:
        params = {"classifier": name, "resampling": resampling, "transform": "none"}
        validate = partial(peer, name=name, oversample=resampling == "oversample")
        validate(*labelled_counts(SMALL), shuffles=timed[SMALL][0], folds=timed[SMALL][1])
        http.run("permutation_test", datasets[SMALL], params)
        for sizes, (shuffles, folds) in timed.items():
            seconds, _ = validate(*labelled_counts(sizes), shuffles=shuffles, folds=folds)
            job = partial(http.run, "permutation_test", datasets[sizes], params)
            yield Race(
                f"`{name}`, resampling {resampling}, {sum(sizes):,} × 14, over HTTP",
                wall_seconds(job, warm_up=False),
                "Weka, warm",
                seconds * 1010 / (shuffles * folds),
                target,
                f"two workers; Weka on one core, timed on {shuffles * folds:,} of 1,010 folds",
            )


def against_scikit_learn():
    for name, model in SCIKIT_LEARN.items():
        for sizes in (SMALL, LARGE):
            n = 1 if (name, sizes) == ("svm", LARGE) else 9
            bench, (counts, labels) = Workbench(labelled_genes(sizes)), labelled_counts(sizes)
            params = {"classifier": name, "transform": "none", "permutations": n}
            peer = partial(permutation_test_score, cv=10, n_permutations=n, scoring="roc_auc")
            options = {"warm_up": sizes == SMALL, "budget": 0.2}
            yield Race(
                f"`{name}`, {sum(sizes):,} × 14",
                cpu_seconds(partial(bench.run, PermutationTest, params), **options),
                "scikit-learn",
                cpu_seconds(partial(peer, model, counts, labels), **options),
                remark=f"permutations: {n}; the peer is {type(model[-1]).__name__}",
            )


def kstar_memory():
    bench = Workbench(labelled_genes((16_000, 4_000)))
    tracemalloc.start()
    bench.run(Classify, {"classifier": "kstar", "transform": "none"})
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    what = "Peak of arrays, `kstar` on 20,000 labelled rows"
    return Measurement(what, f"{megabytes:.0f} MB", "under 200 MB", megabytes < 200)
