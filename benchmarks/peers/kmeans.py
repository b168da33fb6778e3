"""Times Euclidean k-means in scikit-learn and faiss, each at its best.

They run in processes of their own, because OpenBLAS reads its settings once. The copy inside
faiss picks a slow kernel on processors newer than itself, so the fast ones are tried by name too.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.measure import cpu_seconds, wall_seconds

STARTS = 10
LARGE = 100_000
"""From this many rows, one start is timed and multiplied."""


def fastest(jobs, threads=1):
    """Return the name and seconds of the faster peer for each (rows, k)."""
    times = {
        "scikit-learn `KMeans`, float32": _timed("sklearn", jobs, threads, None),
        "faiss `Kmeans`": _timed("faiss", jobs, threads, _best_faiss_kernel()),
    }
    return [
        min(zip(times, seconds, strict=True), key=lambda entry: entry[1])
        for seconds in zip(*times.values(), strict=True)
    ]


@cache
def _best_faiss_kernel():
    flags = Path("/proc/cpuinfo").read_text()
    named = [name for name, flag in (("Haswell", "avx2"), ("SkylakeX", "avx512f")) if flag in flags]
    probe = [(np.random.default_rng(0).random((5000, 48)), 50)]
    return min([None, *named], key=lambda kernel: _timed("faiss", probe, 1, kernel))


def _timed(peer, jobs, threads, kernel):
    settings = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
    settings |= {"OPENBLAS_CORETYPE": kernel} if kernel else {}
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file, *(rows.astype(np.float32) for rows, _ in jobs))
        command = [sys.executable, "-m", __name__, peer, file.name, *(str(k) for _, k in jobs)]
        return json.loads(subprocess.check_output(command, env=os.environ | settings))


def _sklearn(rows, k, starts):
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, n_init=starts, random_state=0).fit(rows)


def _faiss(rows, k, starts):
    import faiss

    def fit():
        model = faiss.Kmeans(rows.shape[1], k, nredo=starts, max_points_per_centroid=len(rows))
        model.train(rows)
        model.assign(rows)

    return fit


def _seconds(peer, rows, k):
    clock = cpu_seconds if os.environ["OMP_NUM_THREADS"] == "1" else wall_seconds
    starts = 1 if len(rows) >= LARGE else STARTS
    peer(rows[:2000], k, 1)()
    return clock(peer(rows, k, starts), warm_up=False, budget=0.3) * STARTS / starts


if __name__ == "__main__":
    name, path, *ks = sys.argv[1:]
    peer = {"sklearn": _sklearn, "faiss": _faiss}[name]
    tables = np.load(path).values()
    print(json.dumps([_seconds(peer, rows, int(k)) for rows, k in zip(tables, ks, strict=True)]))
