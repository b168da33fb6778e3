"""Count mixtures, library sizes and quality control: speed and memory"""

import tracemalloc
from functools import partial

from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.measure import Measurement, Race, cpu_seconds
from benchmarks.peers.r import run_r
from tagmine_core.clustering.confidence import confidence
from tagmine_core.clustering.methods import METHODS
from tagmine_core.clustering.transforms import coordinates
from tagmine_core.normalization import effective_sizes
from tagmine_services.analyses.cluster import Cluster
from tagmine_services.analyses.qc import Qc
from tagmine_services.analyses.workbench import Workbench
from tests.support.data import real_table
from tests.support.planted import planted, real_counts

MIXTURES = ("nb_mixture", "poisson_mixture")


def fit(method, data, k):
    return METHODS[method](data).fit(k, seed=0).labels


def against_k_means(name, data, k, truth=None, target=None):
    shares, peer = coordinates(data), KMeans(k, n_init=10, random_state=0)
    peer_seconds = cpu_seconds(lambda: peer.fit(shares), warm_up=len(shares) < 50_000)
    for method in MIXTURES:
        remark = ""
        if truth is not None:
            ours, theirs = (
                adjusted_rand_score(truth, found) for found in (fit(method, data, k), peer.labels_)
            )
            remark = f"adjusted Rand {ours:.2f} against {theirs:.2f}"
        seconds = cpu_seconds(partial(fit, method, data, k))
        work = f"`{method}`, {name}, {shares.shape[0]:,} × {shares.shape[1]}, k {k}"
        yield Race(work, seconds, "scikit-learn KMeans, 10 starts", peer_seconds, target, remark)


def against_edger(counts):
    work = f"TMM, {counts.shape[0]:,} × {counts.shape[1]}"
    setup = "library(edgeR); x <- as.matrix(x)"
    peer_seconds, _ = run_r("calcNormFactors(x)", setup=setup, x=counts)
    seconds = cpu_seconds(lambda: effective_sizes(counts, "tmm"))
    return Race(work, seconds, "edgeR calcNormFactors", peer_seconds, 2)


def peak_memory(method, data, k):
    tracemalloc.start()
    fit(method, data, k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    share = 1 + peak / data.matrix.nbytes
    what = f"`{method}`, 200,000 × 48, k {k}: the table and the most allocated beside it"
    return Measurement(what, f"{share:.1f} tables", "under 4", share < 4)


def whole_jobs(name):
    content = real_table(name)
    for analysis in (Cluster, Qc):
        seconds = cpu_seconds(lambda kind=analysis: Workbench(content).run(kind))
        yield Measurement(f"`{analysis.name}` with no parameters, {name}", f"{seconds:.2f} s")


def run():
    for n_genes, n_samples, k, target in [(1118, 14, 10, None), (10_000, 24, 20, 0.5)]:
        table = planted(n_genes, n_samples, k)
        yield from against_k_means("planted", table.data, k, table.labels, target)
    retina = real_counts("retina_crx")
    yield from against_k_means(
        "retina_crx", retina.rows(range(10_000)).columns(range(24)), 20, target=0.5
    )
    large = planted(200_000, 48, 50)
    yield from against_k_means("planted", large.data, 50, large.labels)
    yield from (peak_memory(method, large.data, 50) for method in MIXTURES)
    seconds = cpu_seconds(lambda: confidence(large.data, large.labels, 50))
    yield Measurement("Confidence of given labels, 200,000 × 48, k 50", f"{seconds:.2f} s")
    yield from (against_edger(data.matrix) for data in (retina, large.data))
    for name in ("sage_cancer74", "retina_crx", "fly_dev"):
        yield from whole_jobs(name)
