"""The costs that k-means can minimise.

Each is written as ``offset(row) + features(row) · coefficients(centre)``, so that scoring every
row against every centre is one matrix product.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tagmine_core.arrays import Floats
from tagmine_core.clustering.profiles import pooled_profiles
from tagmine_core.jit import fast_kernel

Reals = NDArray[np.floating[Any]]
"""Single precision as a rule, and double where single cannot tell the centres apart."""

TILE_ROWS = 512
SINGLE_RANGE = 1e12
"""Beyond this, or its inverse, sums of squares can leave the range of single precision."""


class Geometry(ABC):
    precision: DTypeLike = np.float32

    def __init__(self, statistics: Floats) -> None:
        self.statistics = np.ascontiguousarray(statistics, np.float64)
        """For each row, the numbers whose sums over a cluster give its centre."""

    @abstractmethod
    def terms(self, statistics: Floats) -> tuple[Floats, Floats]:
        """Return the features and the offsets of some rows."""

    @abstractmethod
    def coefficients(self, centres: Floats) -> Floats: ...

    def centres(self, sums: Floats) -> Floats:
        return pooled_profiles(sums)

    def scores(self, coefficients: Reals, features: Reals) -> Reals:
        """Return the costs less their offsets. Features and scores have a column for each row."""
        return coefficients @ features


class ChiSquare(Geometry):
    """Σ (y − E)² / E, which is Σ (y² / n) / p − n."""

    def terms(self, statistics: Floats) -> tuple[Floats, Floats]:
        totals = _row_sums(statistics)
        features = np.square(statistics)
        features *= 1 / totals[:, None]
        return features, -totals

    def coefficients(self, centres: Floats) -> Floats:
        return 1 / centres


class Deviance(Geometry):
    """2 Σ y ln(y / E), which is 2 Σ y ln(y / n) − 2 Σ y ln p."""

    def terms(self, statistics: Floats) -> tuple[Floats, Floats]:
        shares = statistics / _row_sums(statistics)[:, None]
        return statistics, 2 * np.vecdot(statistics, np.log(np.maximum(shares, 1e-300)))

    def coefficients(self, centres: Floats) -> Floats:
        return -2 * np.log(centres)


class PairwiseChiSquare(Geometry):
    """Σ ((y_t − y_u) − (E_t − E_u))² / (E_t + E_u) over the pairs of columns.

    As a product it would need a feature for every pair, so it is summed as it stands.
    """

    def terms(self, statistics: Floats) -> tuple[Floats, Floats]:
        return statistics / np.sqrt(_row_sums(statistics))[:, None], np.zeros(len(statistics))

    def coefficients(self, centres: Floats) -> Floats:
        return centres

    def scores(self, coefficients: Reals, features: Reals) -> Reals:
        tiles = []
        for start in range(0, features.shape[1], TILE_ROWS):
            tile = np.ascontiguousarray(features[:, start : start + TILE_ROWS])
            tiles.append(np.zeros((len(coefficients), tile.shape[1]), tile.dtype))
            _add_pairs(coefficients, tile, tile.sum(axis=0), np.empty_like(tile), tiles[-1])
        return np.hstack(tiles)


class Euclidean(Geometry):
    """Σ (x − c)² over the cells that a row has, which is Σ x² − 2 Σ x c + Σ c².

    A row's statistics are its cells, then a 1 for each that it has (or one for all, if no row
    has a gap). They are measured from the column means, which keeps the terms small.
    """

    def __init__(self, points: Floats) -> None:
        self.width = points.shape[1]
        present = ~np.isnan(points)
        self.has_gaps = not present.all()
        if self.has_gaps:
            self.origin = points.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        else:
            self.origin, present = points.mean(axis=0), present[:, :1]
        super().__init__(np.zeros((len(points), self.width + present.shape[1])))
        self.statistics[:, self.width :] = present
        cells = self.statistics[:, : self.width]
        np.subtract(points, self.origin, out=cells, where=present if self.has_gaps else True)
        if not 1 / SINGLE_RANGE < np.ptp(cells) < SINGLE_RANGE:
            self.precision = np.float64

    def terms(self, statistics: Floats) -> tuple[Floats, Floats]:
        cells = statistics[:, : self.width]
        return statistics, np.vecdot(cells, cells)

    def centres(self, sums: Floats) -> Floats:
        members = np.maximum(sums[..., self.width :], 1e-6)
        return np.asarray(sums[..., : self.width] / members + self.origin)

    def coefficients(self, centres: Floats) -> Floats:
        shifted = centres - self.origin
        squares = shifted**2 if self.has_gaps else np.vecdot(shifted, shifted)[..., None]
        return np.concatenate([-2 * shifted, squares], axis=-1)


def _row_sums(matrix: Floats) -> Floats:
    return matrix @ np.ones(matrix.shape[1])


@fast_kernel
def _add_pairs(profiles: Reals, columns: Reals, totals: Reals, gaps: Reals, scores: Reals) -> None:
    width, n_rows = columns.shape
    for centre in range(len(profiles)):
        profile, score = profiles[centre], scores[centre]
        for t in range(width):
            share, cells, gap = profile[t], columns[t], gaps[t]
            for row in range(n_rows):
                gap[row] = cells[row] - totals[row] * share
            # Four pairs a pass spare loads and stores. A column paired with itself adds nothing.
            for u in range(0, t, 4):
                a, wa = _partner(profile, gaps, t, u)
                b, wb = _partner(profile, gaps, t, u + 1)
                c, wc = _partner(profile, gaps, t, u + 2)
                d, wd = _partner(profile, gaps, t, u + 3)
                for row in range(n_rows):
                    own = gap[row]
                    half = wa * (own - a[row]) ** 2 + wb * (own - b[row]) ** 2
                    score[row] += half + wc * (own - c[row]) ** 2 + wd * (own - d[row]) ** 2


@fast_kernel
def _partner(profile: Reals, gaps: Reals, t: int, u: int) -> tuple[Reals, float]:
    return gaps[min(u, t)], np.float32(1) / (profile[t] + profile[min(u, t)])
