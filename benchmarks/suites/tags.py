"""Correcting and mapping tags"""

from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks.measure import Measurement, cpu_seconds
from tagmine_core.tags.codes import unpack
from tagmine_services.analyses.correct_tags import CorrectTags
from tagmine_services.analyses.map_tags import MapTags
from tagmine_services.analyses.workbench import Workbench
from tests.support.comparisons import codes_of, distance, sequenced
from tests.support.data import content_of, real_table

CORRECTIONS = {
    "correct_tags, em": (CorrectTags, {}),
    "correct_tags, screen": (CorrectTags, {"method": "screen"}),
}
MAPPINGS = {
    "map_tags": (MapTags, {"transcriptome": "cdna"}),
    "map_tags, one mismatch and bias": (
        MapTags,
        {"transcriptome": "cdna", "one_mismatch": True, "correct_bias": True},
    ),
}


def library(codes, counts, length):
    return content_of(counts[:, None], ids=unpack(codes, length).astype(str).tolist())


def long_sage(n_tags):
    """Return a library of 17-base tags with errors, and a 1 kb transcript for every 20 tags."""
    rng = np.random.default_rng(0)
    true_codes = rng.choice(4**17, n_tags * 3 // 4, replace=False)
    codes, counts = sequenced(true_codes, np.minimum(rng.zipf(2, len(true_codes)), 1000), 17, 0.01)
    kept = rng.choice(len(codes), n_tags, replace=False)
    tags = unpack(true_codes[: n_tags // 20], 17).astype(str)
    bodies = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(len(tags), 1000), dtype="u1")]
    names = [f"t{number}" for number in range(len(tags))]
    sequences = [
        f"{body.tobytes().decode()}CATG{tag}" for body, tag in zip(bodies, tags, strict=True)
    ]
    cdna = pa.table({"id": names, "gene": names, "symbol": names, "sequence": sequences})
    return library(codes[kept], counts[kept], 17), cdna


def short_sage(n_tags):
    """Return a library of 10-base tags. A million of them are nearly all that there can be."""
    rng = np.random.default_rng(0)
    codes = rng.choice(4**10, n_tags, replace=False)
    return library(codes, np.minimum(rng.zipf(2, n_tags), 1000), 10), None


def job(content, cdna, analysis, params):
    return Workbench(content, cdna=cdna).run(analysis, params)


def growth(what, simulate, jobs):
    inputs = simulate(100_000), simulate(1_000_000)
    for name, request in jobs.items():
        small = cpu_seconds(partial(job, *inputs[0], *request))
        large = cpu_seconds(partial(job, *inputs[1], *request), runs=1)
        value = f"{small:.2f} s and {large:.2f} s: {large / small:.1f}x"
        is_linear = large <= 12 * small
        yield Measurement(f"{name}: 100,000 and 1,000,000 {what}", value, "at most 12x", is_linear)


def accuracy(n_draws=20):
    colon = real_table("sage_zhang_colon")
    truth = codes_of(colon.features[0].to_pylist()), colon.matrix["NC1"].to_numpy()
    left = []
    for seed in range(n_draws):
        codes, counts = sequenced(*truth, 10, 0.01, seed)
        result = Workbench(library(codes, counts, 10)).run(CorrectTags, {"linkers": []})
        corrected = result.dataset.matrix[0].to_numpy()
        left.append(distance(codes, corrected, *truth) / distance(codes, counts, *truth))
    what = f"Distance to library NC1 left after correcting 1% errors, {n_draws} draws"
    value = f"{np.mean(left):.2f} on average, {max(left):.2f} at worst"
    return Measurement(what, value, "0.5", bool(np.mean(left) < 0.5))


def run():
    yield from growth("17-base tags", long_sage, CORRECTIONS | MAPPINGS)
    yield from growth("10-base tags", short_sage, CORRECTIONS)
    yield accuracy()
