"""Marker ranking, rules and concepts"""

from itertools import combinations

import numpy as np

from benchmarks.measure import Measurement, Race, cpu_seconds
from tagmine_core.patterns.concepts import concepts
from tagmine_services.analyses.concepts import Concepts
from tagmine_services.analyses.workbench import Workbench
from tests.support.data import real_table


def every_subset(high):
    subsets = (
        c for n in range(2, high.shape[1] + 1) for c in combinations(range(high.shape[1]), n)
    )
    shared = (high[high[:, samples].all(axis=1)] for samples in subsets)
    return {rows.all(axis=0).tobytes() for rows in shared if len(rows) >= 2}


def run():
    high = np.random.default_rng(3).random((1118, 14)) < 0.2
    ours = cpu_seconds(lambda: concepts(high, 2, 2, most=100_000))
    theirs = cpu_seconds(lambda: every_subset(high))
    yield Race("Concepts, 1,118 × 14", ours, "numpy over every subset of samples", theirs)
    for name in ("sage_cancer74", "fly_dev"):
        bench = Workbench(real_table(name))
        seconds = cpu_seconds(lambda bench=bench: bench.run(Concepts), warm_up=False, runs=1)
        summary = bench.job("concepts").summary
        value = f"{summary['n_concepts']:,} concepts{', cut,' * summary['cut']} in {seconds:.1f} s"
        yield Measurement(f"`concepts` on `{name}`", value)
