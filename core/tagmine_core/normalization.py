"""Effective library sizes."""

from dataclasses import dataclass
from typing import Literal

from tagmine_core.arrays import Floats

Normalization = Literal["none", "total", "tmm", "median_ratio", "upper_quartile"]


@dataclass(frozen=True)
class EffectiveSizes:
    sizes: Floats
    notes: tuple[str, ...] = ()


def effective_sizes(counts: Floats, method: Normalization) -> EffectiveSizes:
    """Return each library's depth on the scale of its total count."""
    return EffectiveSizes(counts.sum(axis=0))
