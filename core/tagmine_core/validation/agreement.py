"""How alike two labellings are: 1 if the same, about 0 by chance. A label of -1 is none."""

import numpy as np

from tagmine_core.arrays import Ints


def adjusted_rand(labels: Ints, others: Ints) -> float:
    from sklearn.metrics import adjusted_rand_score

    both = (labels >= 0) & (others >= 0)
    return float(adjusted_rand_score(labels[both], others[both])) if both.sum() > 1 else np.nan


def adjusted_information(labels: Ints, others: Ints) -> float:
    """Adjusted mutual information, which one large cluster sways less than it does Rand's index."""
    from sklearn.metrics import adjusted_mutual_info_score

    both = (labels >= 0) & (others >= 0)
    if both.sum() < 2:
        return np.nan
    return float(adjusted_mutual_info_score(labels[both], others[both]))
