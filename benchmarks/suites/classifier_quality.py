"""Classifiers: quality on real tables, and honesty on noise"""

from itertools import product
from typing import get_args

import numpy as np

from benchmarks.measure import Measurement
from benchmarks.peers.weka import weka
from tagmine_core.classification.classifiers import CLASSIFIERS
from tagmine_core.classification.resampling import Resampling
from tagmine_services.analyses.classification.classify import Classify
from tagmine_services.analyses.classification.permutations import PermutationTest
from tagmine_services.analyses.workbench import Workbench
from tests.support.data import real_table
from tests.support.labelled import (
    labelled_counts,
    labelled_genes,
    labelled_samples,
    replicated_subjects,
)

# A table, its label, and for the two large sets of genes, the stride that thins them.
REAL = [
    ("retina_crx", "class", 1),
    ("retina_dev_normalised", "class", 1),
    ("sage_cancer74", "class", 1),
    ("fission_stress", "class", 6),
    ("pickrell_lcl", "class", 8),
    ("retina_crx", "genotype", 1),
    ("sage_cancer74", "status", 1),
    ("pickrell_lcl", "sex", 1),
    ("fietz_neocortex", "tissue", 1),
]
GROUPED = {"classifier": "poisson_lda", "group": "subject"}
NOISE = {
    "`kstar` on 100 genes": (
        lambda seed: labelled_genes((75, 25), effect=0, seed=seed),
        {"classifier": "kstar"},
    ),
    "20 of 5,000 genes selected": (
        lambda seed: labelled_samples((15, 15), 5000, effect=0, seed=seed),
        {"classifier": "kstar", "select_features": 20, "folds": 5},
    ),
    "20 subjects with 4 replicates": (
        lambda seed: replicated_subjects([4] * 20, seed=seed),
        GROUPED,
    ),
    "20 subjects with 1 to 7 replicates": (
        lambda seed: replicated_subjects(np.arange(20) % 7 + 1, seed=seed),
        GROUPED,
    ),
}


def run():
    yield from real_tables()
    yield perceptron_against_weka()
    yield from noise_aucs()
    yield from noise_p_values()


def real_tables():
    aucs = []
    for table, label, stride in REAL:
        content = real_table(table)
        select = {"where": {"ids": content.features[0].to_pylist()[::stride]}}
        params = {"label": label, "classifier": list(CLASSIFIERS), "repeats": 1}
        result = Workbench(content).run(Classify, params, select=select)
        aucs.append(result.tables["comparison"]["auc"].to_numpy())
        yield Measurement(f"AUC on `{table}`, {label}", by_classifier(aucs[-1]))
    yield Measurement("Mean AUC on the real tables", by_classifier(np.mean(aucs, axis=0)))


def by_classifier(aucs):
    return ", ".join(f"{name} {auc:.3f}" for name, auc in zip(CLASSIFIERS, aucs, strict=True))


def perceptron_against_weka():
    sizes, params = (261, 63), {"classifier": "mlp", "transform": "none"}
    bench = Workbench(labelled_genes(sizes))
    ours = np.mean([bench.run(Classify, params, seed=seed).summary["auc"] for seed in range(5)])
    with weka() as peer:
        theirs = np.mean([peer(*labelled_counts(sizes), "mlp", seed=seed)[1] for seed in range(5)])
    value = f"{ours:.3f} against Weka's {theirs:.3f}"
    return Measurement("`mlp` AUC over five seeds", value, "within 0.02", abs(ours - theirs) < 0.02)


def noise_aucs():
    """The shuffles of a permutation test are labels of pure noise."""
    bench, means = Workbench(labelled_genes((160, 40))), {}
    for name, resampling in product(CLASSIFIERS, get_args(Resampling)):
        params = {"classifier": name, "resampling": resampling, "permutations": 30, "folds": 5}
        means.setdefault(resampling, []).append(
            bench.run(PermutationTest, params).summary["null_mean"]
        )
    for resampling, aucs in means.items():
        what = f"Mean AUC on noise, resampling {resampling}"
        yield Measurement(what, by_classifier(aucs), "0.5 ± 0.03", np.allclose(aucs, 0.5, 0, 0.03))


def noise_p_values(n_tables=150):
    for what, (table, params) in NOISE.items():
        summaries = [
            Workbench(table(seed))
            .run(PermutationTest, params | {"permutations": 19}, seed=seed)
            .summary
            for seed in range(n_tables)
        ]
        aucs, p = np.array([(summary["score"], summary["p_value"]) for summary in summaries]).T
        yield Measurement(
            f"{n_tables} noise tables, {what}",
            f"AUC {aucs.mean():.3f}, mean p {p.mean():.3f}, p ≤ 0.05 in {np.mean(p <= 0.05):.0%}",
            "uniform: mean p 0.525 ± 0.07, at most 10%",
            abs(p.mean() - 0.525) < 0.07 and np.mean(p <= 0.05) <= 0.1,
        )
