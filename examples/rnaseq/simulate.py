"""Writes this folder's files: a simulated RNA-seq time course of a stress response.

No count is measured, and no gene is real. Each of four times has three replicates, one from each
batch. 480 of the 3,000 genes respond, in four patterns, and one gene set goes with each pattern.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

TIMES, BATCHES = ("0h", "2h", "8h", "24h"), ("a", "b", "c")
LOG2_RESPONSES = {
    "early_induced": [0, 2.5, 1, 0],
    "late_induced": [0, 0, 1, 2.5],
    "briefly_repressed": [0, -2, -1.5, 0],
    "lastingly_repressed": [0, -0.5, -2, -2.5],
    "steady": [0, 0, 0, 0],
}
N_GENES = [150, 130, 110, 90, 2_520]
N_RANDOM_SETS = 30

rng = np.random.default_rng(8)


def counts_of(genes, samples):
    """Return negative-binomial counts, whose dispersion falls as expression rises."""
    responses = np.array([LOG2_RESPONSES[pattern] for pattern in genes["pattern"]])
    responses = responses * rng.uniform(0.6, 1.4, (len(genes), 1))
    batches = rng.normal(0, 0.15, (len(genes), len(BATCHES)))
    log2_changes = (responses[:, :, None] + batches[:, None, :]).reshape(len(genes), -1)
    levels = rng.lognormal(5, 1.4, (len(genes), 1))
    means = levels * 2**log2_changes * rng.uniform(0.7, 1.4, len(samples))
    dispersions = 0.02 + 1 / levels
    counts = rng.poisson(rng.gamma(1 / dispersions, means * dispersions))
    return pd.DataFrame(counts, genes.index, samples.index)


def gene_sets(genes):
    """Yield a set for each response, with 40 of its genes among 20 others, then random sets."""
    for pattern, members in genes[genes["pattern"] != "steady"].groupby("pattern")["symbol"]:
        chosen = {*rng.choice(members, 40, replace=False), *rng.choice(genes["symbol"], 20)}
        yield f"{pattern}_pathway", sorted(chosen)
    for number in range(1, N_RANDOM_SETS + 1):
        yield f"random_{number}", sorted({*rng.choice(genes["symbol"], rng.integers(20, 120))})


def main():
    samples = pd.DataFrame(product(TIMES, BATCHES), columns=["time", "batch"])
    samples.index = pd.Index("t" + samples["time"] + "_" + samples["batch"], name="sample")
    patterns = rng.permutation(np.repeat(list(LOG2_RESPONSES), N_GENES))
    numbers = range(1, len(patterns) + 1)
    genes = pd.DataFrame(
        {"symbol": [f"Sim{number}" for number in numbers], "pattern": patterns},
        pd.Index([f"G{number:04}" for number in numbers], name="gene"),
    )

    folder = Path(__file__).parent
    counts_of(genes, samples).to_csv(folder / "counts.tsv", sep="\t")
    samples.to_csv(folder / "samples.tsv", sep="\t")
    genes.to_csv(folder / "genes.tsv", sep="\t")
    lines = ("\t".join([name, "simulated", *members]) + "\n" for name, members in gene_sets(genes))
    (folder / "pathways.gmt").write_text("".join(lines))


if __name__ == "__main__":
    main()
