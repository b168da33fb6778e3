"""A worker's peak memory, each job on a worker that has just started"""

import numpy as np

from benchmarks.measure import Measurement
from benchmarks.serving import peak_megabytes, running
from tests.support.data import content_of
from tests.support.planted import planted

ALLOWANCE_MB = 400


def jobs():
    counts = planted(200_000, 48, 50, overdispersed=True, seed=3).data.matrix.astype(np.int64)
    large = content_of(counts)
    yield large, "cluster", {"method": "poissonc", "k": 50}
    yield large, "cluster", {}
    classes = np.random.default_rng(0).choice(["a", "b"], 20_000)
    labelled = content_of(counts[:20_000, :14], features={"class": classes})
    yield labelled, "permutation_test", {"classifier": "kstar"}


def run():
    for content, analysis, params in jobs():
        with running(workers=1, warm_up=True) as service:
            dataset = service.http.upload(content)
            job = service.http.start(analysis, dataset, params)
            service.http.ended(job)
            peak = peak_megabytes(service)
            assert service.http.job(job)["state"] == "succeeded"
        rows, columns = content.matrix.shape
        most = 4 * 8 * rows * columns / 1e6 + ALLOWANCE_MB
        what = f"`{analysis}` with {params or 'its defaults'}, {rows:,} × {columns}".replace(
            "'", ""
        )
        yield Measurement(what, f"{peak:.0f} MB", f"{most:.0f} MB", peak < most)
