"""Writes this folder's tables: simulated SAGE libraries of the developing mouse retina.

No count is measured, and no tag is a real gene. The design is that of Wang et al. (2006), whose
own table is not to be had: 14 libraries, and 1,118 tags that make up 0.01% of the outer nuclear
layer (ONL), of which 261 are known to be enriched in photoreceptors and 63 are known not to be.
"""

from pathlib import Path

import numpy as np
import pandas as pd

LIBRARIES = {
    "hypothalamus": "other tissue",
    "3T3": "other tissue",
    **dict.fromkeys(["E12.5", "E14.5", "E16.5", "E18.5"], "embryonic"),
    **dict.fromkeys(["P0.5", "P2.5", "P4.5", "P6.5"], "early postnatal"),
    **dict.fromkeys(["P10.5_crx_ko", "P10.5_wt", "adult", "ONL"], "late"),
}

# fmt: off
PATTERNS = {
    "photoreceptor_late":  [ 1,  1,  1,  1,  1,  1,  2,  3,  6, 12, 10, 40, 80, 110],
    "photoreceptor_early": [ 2,  1,  1,  2,  3,  6, 12, 22, 36, 50, 24, 64, 34,  46],
    "housekeeping":        [20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20,  20],
    "proliferation":       [ 3, 44, 44, 42, 38, 32, 26, 20, 12,  7,  4,  4,  3,   9],
    "neuronal":            [80,  1,  4, 10, 16, 18, 18, 18, 18, 20, 24, 24, 26,  12],
    "embryonic":           [ 5,  5, 80, 68, 40, 18, 10,  7,  6,  6,  6,  6,  5,  10],
    "perinatal":           [ 3,  3,  5, 10, 26, 52, 60, 50, 26, 12,  7,  7,  6,  10],
    "inner_retina":        [ 4,  1,  1,  1,  2,  3,  5, 10, 20, 34, 76, 44, 48,  16],
    "fibroblast":          [ 9, 130, 12, 12, 10, 10, 10, 10, 10, 10, 10, 10, 10, 14],
    "metabolic":           [50, 20,  7,  7,  7,  7,  7,  8,  9, 12, 16, 16, 52,  56],
}
# How often each kind of tag follows each pattern.
MIXES = {
    "enriched":     [48, 42,  4,  1,  0,  0,  0,  0,  0,  1],
    "not_enriched": [ 0,  1, 10,  8, 16, 12, 12, 26,  8,  7],
    "unlabelled":   [ 5,  6, 14, 11, 11, 11, 11, 10, 10, 11],
}
# The published rules fix how many enriched and other tags meet exactly each set of criteria.
CELLS = {
    "":   (5, 7),  "1":  (5, 2),  "2":   (11, 0), "3":   (2, 8),  "4":   (13, 13), "12": (11, 1),
    "13": (2, 1),  "14": (24, 8), "23":  (3, 1),  "24":  (4, 2),  "34":  (16, 10),
    "123": (28, 3), "124": (39, 2), "134": (30, 3), "234": (11, 0), "1234": (57, 2),
}
# fmt: on

N_UNLABELLED, N_SCARCE = 794, 2_882
LEAST_IN_ONL = 6
"""0.01% of a library of 50,000 to 60,000."""

rng = np.random.default_rng(2006)


def draw_tags(mix, n_tags, level=0.85):
    """Return tags with their `pattern` and their counts, which vary about it from tag to tag."""
    patterns = rng.choice(list(PATTERNS), n_tags, p=np.divide(mix, sum(mix)))
    shapes = np.array([PATTERNS[pattern] for pattern in patterns])
    levels = level * rng.lognormal(0, 0.8, (n_tags, 1))
    counts = rng.poisson(shapes * levels * rng.lognormal(0, 0.3, shapes.shape))
    return pd.DataFrame(counts, columns=list(LIBRARIES)).assign(pattern=patterns)


def criteria_met(tags):
    """Return the numbers of the study's criteria that each tag meets, such as "124"."""
    late = tags[["P10.5_wt", "adult", "ONL"]].sum(axis=1)
    criteria = {
        "1": (tags["hypothalamus"] < 2) | (tags["3T3"] < 2),
        "2": late > 10 * tags[["E12.5", "E14.5", "E16.5"]].sum(axis=1),
        "3": 10 * tags["P10.5_wt"] > 16 * tags["P10.5_crx_ko"],
        "4": tags["ONL"] >= tags["adult"],
    }
    return pd.DataFrame({n: np.where(met, n, "") for n, met in criteria.items()}).sum(axis=1)


def abundant_tags():
    """Draw many tags of each kind, and keep as many as each published cell holds."""
    pools = {kind: draw_tags(mix, 40_000) for kind, mix in MIXES.items()}
    pools = {kind: pool[pool["ONL"] >= LEAST_IN_ONL] for kind, pool in pools.items()}
    kept = [pools["unlabelled"][:N_UNLABELLED]]
    for index, label in enumerate(["enriched", "not_enriched"]):
        pool = pools[label].assign(**{"class": label})
        met = criteria_met(pool).to_numpy()
        kept += [pool[met == cell][: sizes[index]] for cell, sizes in CELLS.items()]
    return pd.concat(kept)


def scarce_tags(abundant):
    """Return the tags that are too scarce in the ONL to be kept. They fill up the libraries."""
    tags = draw_tags([0, 0, *MIXES["unlabelled"][2:]], N_SCARCE, level=5)
    for library in LIBRARIES:
        room = rng.integers(53_000, 59_000) - abundant[library].sum()
        tags[library] = rng.multinomial(room, tags[library] / tags[library].sum())
    return tags.assign(ONL=tags["ONL"].clip(upper=LEAST_IN_ONL - 1))


def main():
    abundant = abundant_tags()
    tags = pd.concat([abundant, scarce_tags(abundant)])
    codes = rng.choice(4**10, len(tags), replace=False)
    tags.index = ["".join("ACGT"[code >> 2 * base & 3] for base in range(10)) for code in codes]
    tags = tags.rename_axis("tag").sort_index()

    folder = Path(__file__).parent
    tags[list(LIBRARIES)].to_csv(folder / "counts.tsv", sep="\t")
    tags[["class", "pattern"]].to_csv(folder / "labels.tsv", sep="\t")
    stages = pd.Series(LIBRARIES, name="stage").rename_axis("sample")
    stages.to_csv(folder / "samples.tsv", sep="\t")


if __name__ == "__main__":
    main()
