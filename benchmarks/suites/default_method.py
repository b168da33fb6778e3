"""The default clustering method: planted tables, steadiness of k and replicate agreement"""

from itertools import product

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks.measure import Measurement
from tagmine_core.clustering.base import Observations
from tagmine_core.clustering.methods import METHODS
from tests.support.planted import automatic_k, planted, real_counts, real_selection

DEFAULT = "nb_mixture"
RIVALS = ("poisson_mixture", "poissonc", "kmeans", "arcsine", "aitchison", "logclr")
PLANTED = {
    "RNA-seq": {},
    "SAGE": {"overdispersed": False},
    "RNA-seq, weak": {"spread": 0.35},
    "SAGE, weak": {"overdispersed": False, "spread": 0.35},
    "RNA-seq, messy": {"messy": True},
    "SAGE, messy": {"overdispersed": False, "messy": True},
}
CONDITIONS = {
    "retina_crx": ["genotype", "age"],
    "fission_stress": ["strain", "minute"],
    "fly_dev": ["stage"],
    "fietz_neocortex": ["tissue"],
    "pickrell_lcl": ["sex"],
    "sage_cancer74": ["tissue", "status"],
    "sage_zhang_colon": ["status"],
}
COMPARED_KS = (8, 12, 16)
LEAST_MEAN = 10


def labels(method, data, k, seed):
    return METHODS[method](data).fit(k, seed).labels


def on_planted(name, options):
    scores, ks = [], []
    for seed in range(100, 105):
        table = planted(seed=seed, **options)
        member = table.labels >= 0
        found = labels(DEFAULT, table.data, 8, seed), table.ideal_labels()
        scores.append([adjusted_rand_score(table.labels[member], each[member]) for each in found])
        ks.append(automatic_k(table.data, seed).k)
    ours, ideal = np.mean(scores, axis=0)
    value = f"{ours:.3f} against {ideal:.3f}; k = {', '.join(map(str, ks))}"
    what = f"Planted {name}, k 8: adjusted Rand against the true parameters'"
    if options.get("messy"):
        return Measurement(what, value)
    return Measurement(what, value, "within 0.02", bool(ours > ideal - 0.02))


def steadiness(name):
    data = real_counts(name)
    ks = [automatic_k(data, seed).k for seed in range(5)]
    met = max(ks) - min(ks) <= 2
    return Measurement(f"{name}: k over five seeds", ", ".join(map(str, ks)), "within 2", met)


def replicates(name):
    """Return the first and the second replicate of each condition, on the expressed genes."""
    selection = real_selection(name)
    conditions = selection.conditions(CONDITIONS[name])
    members = (np.flatnonzero(conditions.of_sample == group) for group in conditions.shown)
    columns = np.array([samples[:2] for samples in members if len(samples) > 1]).T
    counts = selection.matrix[:, columns]
    kept = (counts.mean(axis=(1, 2)) >= LEAST_MEAN) & counts.any(axis=2).all(axis=1)
    data = Observations(selection.matrix[kept], selection.size_factors("tmm"))
    return [data.columns(half) for half in columns]


def agreement(name):
    halves, scores = replicates(name), {}
    for method in (DEFAULT, *RIVALS):
        pairs = (
            [labels(method, half, k, 2 * seed + side) for side, half in enumerate(halves)]
            for k, seed in product(COMPARED_KS, range(2))
        )
        scores[method] = np.mean([adjusted_mutual_info_score(*pair) for pair in pairs])
    value = ", ".join(f"{method} {score:.3f}" for method, score in scores.items())
    what = f"{name}: adjusted mutual information between replicates"
    return Measurement(what, value, "default is best", max(scores, key=scores.get) == DEFAULT)


def run():
    yield from (on_planted(*kind) for kind in PLANTED.items())
    yield from map(steadiness, [*CONDITIONS, "sage_mouse_brain"])
    yield from map(agreement, CONDITIONS)
