"""Differential expression"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.measure import Measurement, Race, cpu_seconds
from benchmarks.peers.r import run_r
from tagmine_core.differential.methods import METHODS
from tagmine_services.analyses.differential import Differential
from tagmine_services.analyses.workbench import Workbench
from tests.support.comparisons import two_groups
from tests.support.data import content_of, real_table

EDGER = """
suppressMessages(library(edgeR))
x <- as.matrix(x); group <- factor(sheet$group); design <- model.matrix(~group)
if (!is.null(sheet$batch)) design <- model.matrix(~group + factor(sheet$batch))
"""
DISPERSIONS = "y <- estimateDisp(calcNormFactors(DGEList(x, group = group)), design, tagwise = {})"
QUASI_LIKELIHOOD = "p <- glmQLFTest(glmQLFit(y, design), coef = 2:nlevels(group))$table$PValue"
# edgeR is run in the quickest way that gives each test its usual answer.
EDGER_TESTS = {
    "nb_glm": f"{DISPERSIONS.format('FALSE')}; {QUASI_LIKELIHOOD}",
    "nb_exact": f"{DISPERSIONS.format('TRUE')}; p <- exactTest(y)$table$PValue",
}
# Table, condition, covariate, and which samples.
REAL_COMPARISONS = [
    ("fietz_neocortex", "tissue", None, "tissue != 'CP'"),
    ("retina_crx", "genotype", None, "age == 'P10' and genotype in ('WT', 'E80A/+')"),
    ("fission_stress", "minute", None, "strain == 'wt'"),
    ("fission_stress", "minute", "replicate", "strain == 'wt' and minute in ('0', '180')"),
    ("pickrell_lcl", "sex", None, "sex == sex"),
    ("sage_zhang_colon", "status", None, "status == status"),
]
PEER_SHARE = 10


def analyse(content, select=None, **params):
    """Run a whole job on a fresh dataset: normalisation, test, table and figures."""
    return Workbench(content).run(Differential, params, select=select).tables["tests"]


def called(table):
    return table["q"].to_numpy() < 0.05


def edger(test, counts, sheet):
    """Return edgeR's CPU seconds, and which features it calls."""
    seen = counts.any(axis=1).to_numpy()
    after = 'q <- p.adjust(p, "BH")'
    seconds, tables = run_r(
        EDGER_TESTS[test], setup=EDGER, after=after, outputs=["q"], x=counts[seen], sheet=sheet
    )
    hits = np.zeros(len(counts), dtype=bool)
    hits[seen] = tables["q"].iloc[:, 0] < 0.05
    return seconds, hits


def retina_races():
    content = real_table("retina_crx")
    sheet = content.samples.to_pandas()
    groups = pd.DataFrame({"group": sheet.genotype + ", " + sheet.age})
    pair = sorted(set(groups.group))[:2]
    for test, contrast in [("nb_glm", None), ("nb_exact", pair)]:
        params = {"condition": ["genotype", "age"], "contrast": contrast, "test": test}
        seconds = cpu_seconds(partial(analyse, content, **params))
        peer_seconds, hits = edger(test, content.matrix.to_pandas(), groups)
        remark = f"finds {called(analyse(content, **params))[hits].mean():.1%} of edgeR's hits"
        yield Race(f"{test}, retina_crx, 12 groups", seconds, "edgeR", peer_seconds, 5, remark)


def large_races():
    counts, groups, changed = two_groups(60_000, 50)
    content = content_of(counts, samples={"group": groups})
    share = pd.DataFrame(counts[: len(counts) // PEER_SHARE])
    for test in EDGER_TESTS:
        seconds = cpu_seconds(partial(analyse, content, test=test), warm_up=False)
        peer_seconds, _ = edger(test, share, pd.DataFrame({"group": groups}))
        false = 1 - changed[called(analyse(content, test=test))].mean()
        remark = f"edgeR on 1/{PEER_SHARE} of the rows, scaled up; {false:.1%} of our calls false"
        yield Race(f"{test}, 60,000 × 100", seconds, "edgeR", peer_seconds * PEER_SHARE, 5, remark)


def other_tests():
    """Time the tests that have no installable peer, beside the default."""
    counts, groups, _ = two_groups(60_000, 10)
    large = content_of(counts, samples={"group": groups})
    small = content_of(counts[:1000], samples={"group": groups})
    for test in METHODS:
        first = cpu_seconds(partial(analyse, small, test=test), runs=3)
        second = cpu_seconds(partial(analyse, large, test=test), warm_up=False, runs=1)
        yield Measurement(f"{test}: 1,000 and 60,000 × 20", f"{first:.3f} s and {second:.2f} s")


def fisher_race():
    content = real_table("sage_zhang_colon")
    params = {"groups": [["NC1"], ["Tu98"]], "normalization": "total"}
    pairs = content.matrix.select(["NC1", "Tu98"]).to_pandas().to_numpy()
    tables = [[pair, pairs.sum(axis=0) - pair] for pair in pairs[::PEER_SHARE]]
    expected = []
    peer_seconds = cpu_seconds(
        lambda: expected.extend(stats.fisher_exact(table).pvalue for table in tables),
        warm_up=False,
        runs=1,
    )
    gap = np.nanmax(np.abs(analyse(content, **params)["p"].to_numpy()[::PEER_SHARE] / expected - 1))
    remark = (
        f"scipy on 1/{PEER_SHARE} of the tags, scaled up; p differs by at most {gap:.0e} of itself"
    )
    seconds = cpu_seconds(lambda: analyse(content, **params))
    peer = "loop over scipy's fisher_exact"
    return Race("fisher, 55,209 tags", seconds, peer, peer_seconds * PEER_SHARE, 100, remark)


def agreement(name, condition, covariate, which):
    content = real_table(name)
    sheet = content.samples.to_pandas().query(which)
    samples = sheet["sample"].tolist()
    columns = {condition: "group"} | ({covariate: "batch"} if covariate else {})
    design = sheet[list(columns)].rename(columns=columns)
    _, hits = edger("nb_glm", content.matrix.select(samples).to_pandas(), design)
    params = {"condition": condition, "covariates": list(columns)[1:]}
    ours = called(analyse(content, {"samples": samples}, **params))
    what = f"edgeR's quasi-likelihood hits found: {name}, {' + '.join(columns)}, n = {len(samples)}"
    value = f"{ours[hits].mean():.1%} of {hits.sum():,} (we call {ours.sum():,})"
    return Measurement(what, value, "90%", bool(ours[hits].mean() >= 0.9))


def false_discoveries():
    for replicates, log_mean in [(2, 4), (3, 4), (3, 1), (10, 4), (30, 1), (2, -1)]:
        counts, groups, changed = two_groups(20_000, replicates, log_mean=log_mean, dispersion=0.05)
        hits = called(analyse(content_of(counts, samples={"group": groups})))
        false = 1 - changed[hits].mean()
        what = f"False calls of nb_glm, {replicates} a group, median count {np.exp(log_mean):.2g}"
        met = stats.binomtest((hits & ~changed).sum(), hits.sum(), 0.05, "greater").pvalue > 0.05
        yield Measurement(what, f"{false:.1%} of {hits.sum():,}", "5%, within chance", bool(met))


def random_splits(n_splits=50):
    bench, rng = Workbench(real_table("pickrell_lcl")), np.random.default_rng(0)
    n_empty = 0
    for _ in range(n_splits):
        groups = rng.choice(bench.dataset.sample_names, (2, 4), replace=False).tolist()
        n_empty += not bench.run(Differential, {"groups": groups}).summary["n_significant"]
    what = "Random 4-against-4 splits of pickrell_lcl with no call"
    return Measurement(what, f"{n_empty} of {n_splits}", "most", n_empty > n_splits / 2)


def run():
    yield from retina_races()
    yield from large_races()
    yield fisher_race()
    yield from other_tests()
    yield from (agreement(*comparison) for comparison in REAL_COMPARISONS)
    yield from false_discoveries()
    yield random_splits()
