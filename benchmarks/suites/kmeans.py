"""The k-means methods and the choice of k"""

import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.measure import Measurement, Race, cpu_seconds, wall_seconds
from benchmarks.peers.kmeans import LARGE, STARTS, fastest
from benchmarks.serving import running
from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.kmeans import PoissonC
from tagmine_core.clustering.lloyd import Partitions
from tagmine_core.clustering.methods import METHODS
from tagmine_core.clustering.search import seeds
from tagmine_core.clustering.transforms import coordinates
from tagmine_core.progress import unreported
from tagmine_services.analyses.cluster import ChooseK, Cluster
from tagmine_services.analyses.workbench import Workbench
from tests.support.data import content_of, real_table
from tests.support.planted import planted

SIZES = [(1000, 14, 10), (20_000, 24, 20), (200_000, 48, 50)]
OTHER_METHODS = ["poissonl", "transchisq", "kmeans", "logclr", "aitchison", "arcsine"]
MOST_STEPS, MOST_STEPS_WHEN_LARGE = 300, 60


def real_rows(n_rows, n_columns):
    """Draw genes of the fly's development. Where they are too few, redraw their counts too."""
    rng = np.random.default_rng(0)
    counts = np.array(real_table("fly_dev").matrix.to_pandas(), dtype=float)
    counts = counts[:, np.linspace(0, counts.shape[1] - 1, n_columns).astype(int)]
    counts = counts[counts.any(axis=1)]
    are_too_few = n_rows > len(counts)
    counts = counts[rng.choice(len(counts), n_rows, replace=are_too_few)]
    if are_too_few:
        counts = rng.poisson(rng.gamma(20, counts / 20)).astype(float)
        counts[~counts.any(axis=1), 0] = 1
    return Observations(counts, np.ones(n_columns))


def fit(name, data, k):
    return METHODS[name](data).fit(k, seed=0)


def plain_objective(data, k, most_steps):
    """Return the best of ten k-means++ starts, each run on all rows until none moves."""
    points = PoissonC(data).points
    starts = seeds(points, k, STARTS, np.random.default_rng(1), unreported)
    return min(
        Partitions.around(points, centres[None]).settle(most_steps).exact_objective()
        for centres in starts
    )


def engine_races(tables):
    peers = fastest([(coordinates(data), k) for data, k in tables.values()])
    for (title, (data, k)), peer in zip(tables.items(), peers, strict=True):
        is_large = len(data.matrix) >= LARGE
        for name in ["poissonc", *(OTHER_METHODS if "real" in title and not is_large else [])]:
            seconds = cpu_seconds(partial(fit, name, data, k), warm_up=not is_large, budget=0.3)
            target = 2 if name == "poissonc" else None
            yield Race(f"`{name}`, {title}", seconds, *peer, target)
        most_steps = MOST_STEPS_WHEN_LARGE if is_large else MOST_STEPS
        excess = fit("poissonc", data, k).objective / plain_objective(data, k, most_steps) - 1
        what = f"`poissonc` objective against ten full starts, {title}"
        target = f"at most +0.1% (a start ends when no row moves, or at {most_steps} steps)"
        yield Measurement(what, f"{excess:+.2%}", target, bool(excess <= 0.001))


def http_races(tables):
    """Each job is the first on its dataset, so it pays for loading it and for the size factors."""
    peers = fastest([(coordinates(data), k) for data, k in tables.values()], threads=2)
    with running() as service:
        http = service.http
        for (title, (data, k)), peer in zip(tables.items(), peers, strict=True):
            counts, params = data.matrix.astype(np.int64), {"method": "poissonc", "k": k}
            http.run("cluster", http.upload(content_of(counts[:20_000])), params)
            dataset = http.upload(content_of(counts))
            job = partial(http.run, "cluster", dataset, params)
            seconds = wall_seconds(job, warm_up=False, runs=1)
            yield Race(f"`poissonc` over HTTP, {title}", seconds, *peer, 2, "both on 2 cores")


def memory(title, data, k):
    bench = Workbench(content_of(data.matrix))
    tracemalloc.start()
    bench.run(Cluster, {"method": "poissonc", "k": k})
    peak = tracemalloc.get_traced_memory()[1] / data.matrix.nbytes
    tracemalloc.stop()
    what = f"Peak allocation of a `poissonc` job, {title}"
    return Measurement(what, f"{peak:.1f} times the table", "under 4", peak < 4)


def merit_races():
    data = real_rows(1118, 14)
    shares, began = coordinates(data), time.process_time()
    for column in range(shares.shape[1]):
        rest = np.delete(shares, column, axis=1)
        for k in range(1, 21):
            KMeans(k, n_init=5, random_state=0).fit(rest)
    peer = "scikit-learn `KMeans`, one curve", time.process_time() - began
    counts = Workbench(content_of(data.matrix))
    values = Workbench(content_of(shares, kind="values"))
    for bench, method, remark in [
        (values, "kmeans", "values: the one curve"),
        (counts, "kmeans", "counts: with the likelihood"),
        (counts, "poissonc", "counts: two curves and the likelihood"),
        (counts, "nb_mixture", "counts: two curves and the likelihood"),
    ]:
        params = {"method": method, "k_max": 20, "restarts": 5}
        seconds = cpu_seconds(partial(bench.run, ChooseK, params))
        yield Race(f"`choose_k`, `{method}`, 1,118 × 14, k 1 to 20", seconds, *peer, 5, remark)


def run():
    tables = {}
    for n_rows, n_columns, k in SIZES:
        size = f"{n_rows:,} × {n_columns}, k {k}"
        tables[f"{size}, planted"] = planted(n_rows, n_columns, k).data, k
        tables[f"{size}, real rows"] = real_rows(n_rows, n_columns), k
    largest = dict(list(tables.items())[-2:])
    yield from engine_races(tables)
    yield from merit_races()
    for title, (data, k) in largest.items():
        yield memory(title, data, k)
    yield from http_races(largest)
