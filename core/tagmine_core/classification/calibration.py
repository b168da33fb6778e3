"""Turning a classifier's scores into probabilities that come true as often as they say."""

import numpy as np
from scipy.special import expit

from tagmine_core.arrays import Floats, Mask

NEWTON_STEPS = 25


def calibrated(scores: Floats, held_out: Floats, is_member: Mask) -> Floats:
    """Return the chance that rows with `scores` are members, going by the held-out rows' scores.

    This is Platt's (1999) logistic fit, on a scale that tames the tails of extreme log-odds.
    """
    known, unknown = np.arcsinh(held_out), np.arcsinh(scores)
    n_members, n_others = np.count_nonzero(is_member), np.count_nonzero(~is_member)
    # Targets short of 0 and 1 keep a few well-separated rows from claiming certainty.
    targets = np.where(is_member, (n_members + 1) / (n_members + 2), 1 / (n_others + 2))
    design = np.column_stack([np.ones(len(known)), known - known.mean()])
    line = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        fitted = expit(design @ line)
        information = design.T * (fitted * (1 - fitted)) @ design
        line += np.linalg.lstsq(information, design.T @ (targets - fitted), rcond=1e-10)[0]
    intercept, slope = line
    if slope <= 0:
        return np.full(len(scores), targets.mean())
    # Nothing is known of scores beyond those that were seen.
    within_range = unknown.clip(known.min(), known.max())
    return np.asarray(expit(intercept + slope * (within_range - known.mean())))
