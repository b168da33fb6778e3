"""The one table from a method's name to its implementation."""

from tagmine_core.clustering.base import Method
from tagmine_core.clustering.nb_mixture import NegativeBinomialMixture
from tagmine_core.clustering.poisson_mixture import PoissonMixture

METHODS: dict[str, type[Method]] = {
    "nb_mixture": NegativeBinomialMixture,
    "poisson_mixture": PoissonMixture,
}
