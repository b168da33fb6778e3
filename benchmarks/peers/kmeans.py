"""Times Euclidean k-means in scikit-learn and faiss, each at its best.

They run in processes of their own, because OpenBLAS reads its settings once. The copy inside
faiss picks a slow kernel on processors newer than itself, so the fast ones are tried by name too.
"""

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


def fastest(jobs, threads=1):
    """Return the name and seconds of the faster peer for each (rows, k).

    On a large table one start picks the faster, and only that peer runs all ten.
    """
    peers = {
        "scikit-learn `KMeans`, float32": ("sklearn", None),
        "faiss `Kmeans`": ("faiss", _best_faiss_kernel()),
    }

    def times(starts, job, names):
        return [(name, _timed(*peers[name], job, starts, threads)) for name in names]

    def best(job):
        names = list(peers)
        if len(job[0]) >= LARGE:
            names = [min(times(1, job, names), key=lambda entry: entry[1])[0]]
        return min(times(STARTS, job, names), key=lambda entry: entry[1])

    return [best(job) for job in jobs]


@cache
def _best_faiss_kernel():
    flags = Path("/proc/cpuinfo").read_text()
    named = [name for name, flag in (("Haswell", "avx2"), ("SkylakeX", "avx512f")) if flag in flags]
    probe = np.random.default_rng(0).random((5000, 48)), 50
    return min([None, *named], key=lambda kernel: _timed("faiss", kernel, probe, STARTS, 1))


def _timed(peer, kernel, job, starts, threads):
    rows, k = job
    settings = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
    settings |= {"OPENBLAS_CORETYPE": kernel} if kernel else {}
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, rows.astype(np.float32))
        command = [sys.executable, "-m", __name__, peer, file.name, str(k), str(starts)]
        return float(subprocess.check_output(command, env=os.environ | settings))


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


def _seconds(peer, rows, k, starts):
    clock = cpu_seconds if os.environ["OMP_NUM_THREADS"] == "1" else wall_seconds
    peer(rows[:2000], k, 1)()
    return clock(peer(rows, k, starts), warm_up=False, budget=0.3)


if __name__ == "__main__":
    name, path, *numbers = sys.argv[1:]
    print(_seconds({"sklearn": _sklearn, "faiss": _faiss}[name], np.load(path), *map(int, numbers)))
