"""The scales on which a selection's features or samples can be compared."""

from typing import Literal

from tagmine_core.arrays import Floats
from tagmine_core.clustering.transforms import proportions
from tagmine_core.normalization import Normalization, log_cpm
from tagmine_services.datasets.selection import Axis, Selection

Transform = Literal["none", "proportions", "log_cpm"]

TRANSFORM_PHRASES = {
    "none": "the values as stored",
    "proportions": "each feature's shares of its normalised counts",
    "log_cpm": "log2 counts per million",
}
NORMALIZATION_PHRASES: dict[Normalization, str] = {
    "none": "Libraries were taken to be of equal depth.",
    "total": "Libraries were normalised by their total counts.",
    "tmm": "Libraries were normalised by the trimmed mean of M values (TMM).",
    "median_ratio": "Libraries were normalised by their median ratio to the geometric mean.",
    "upper_quartile": "Libraries were normalised by their upper quartiles.",
}


def usual_transform(data: Selection, axis: Axis) -> Transform:
    """Features are compared by shape, and samples on a scale where no few features dominate."""
    if data.kind != "counts":
        return "none"
    return "proportions" if axis == "features" else "log_cpm"


def transformed(data: Selection, transform: Transform, normalization: Normalization) -> Floats:
    """Return features by samples."""
    if transform == "proportions":
        return proportions(data.matrix, data.size_factors(normalization))
    if transform == "log_cpm":
        return log_cpm(data.matrix, data.effective_sizes(normalization))
    return data.matrix
