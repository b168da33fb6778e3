"""The k-means methods. They differ only in their geometry."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from tagmine_core.arrays import Ints
from tagmine_core.clustering import search, transforms
from tagmine_core.clustering.base import Clustering, Method
from tagmine_core.clustering.geometries import (
    ChiSquare,
    Deviance,
    Euclidean,
    Geometry,
    PairwiseChiSquare,
)
from tagmine_core.clustering.lloyd import Partitions, Points
from tagmine_core.progress import Progress, unreported
from tagmine_core.seeds import stream


class Engine(Method):
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @cached_property
    def points(self) -> Points:
        return Points.of(self.geometry(), np.float32)

    def start(self, k: int, rng: np.random.Generator, progress: Progress) -> Clustering:
        return self._fit(k, 1, rng)

    def fit(
        self, k: int, seed: int, starts: range | None = None, progress: Progress = unreported
    ) -> Clustering:
        starts = starts or range(self.default_restarts)
        return self._fit(k, len(starts), stream(seed, starts[0]))

    def _fit(self, k: int, n: int, rng: np.random.Generator) -> Clustering:
        few = search.sample(self.points, k, rng)
        best = search.race(few, search.seeded(few, np.empty((n, 0, 0)), k, rng))
        best = search.converged(Partitions.around(self.points, best.centres))
        return Clustering(best.labels[0].astype(np.int64), best.centres[0], best.objectives[0])

    def assign(self, clustering: Clustering) -> Ints:
        return self.points.nearest(clustering.centres[None]).labels[0].astype(np.int64)


class PoissonC(Engine):
    description = "k-means with the chi-square distance between Poisson counts (PoissonC)"
    models_counts = True

    def geometry(self) -> Geometry:
        return ChiSquare(self.data.matrix)


class PoissonL(Engine):
    description = "k-means with the Poisson likelihood (PoissonL)"
    models_counts = True

    def geometry(self) -> Geometry:
        return Deviance(self.data.matrix)


class WeightedPoissonL(PoissonL):
    def geometry(self) -> Geometry:
        weights = 1 / (1 + 0.1 * self.data.matrix.mean(axis=1, keepdims=True))
        return Deviance(self.data.matrix * weights / self.data.depths)

    def _fit(self, k: int, n: int, rng: np.random.Generator) -> Clustering:
        fit = super()._fit(k, n, rng)
        profiles = fit.centres * self.data.depths
        return replace(fit, centres=profiles / profiles.sum(axis=1, keepdims=True))


class TransChisq(Engine):
    description = "k-means with a chi-square on the differences between samples (after TransChisq)"
    models_counts = True

    def geometry(self) -> Geometry:
        return PairwiseChiSquare(self.data.matrix)


class KMeans(Engine):
    description = "Euclidean k-means"
    needs_counts = False

    def geometry(self) -> Geometry:
        return Euclidean(transforms.coordinates(self.data))
