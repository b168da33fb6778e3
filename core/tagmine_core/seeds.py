"""Random streams that do not depend on how the work was split."""

import numpy as np


def stream(seed: int, *replicate: int) -> np.random.Generator:
    """Return the generator of one start, fold or permutation of the job seeded with `seed`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=replicate))
