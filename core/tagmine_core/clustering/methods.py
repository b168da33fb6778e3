"""The one table from a method's name to its implementation."""

from tagmine_core.clustering.base import Method
from tagmine_core.clustering.growing_map import GrowingMap
from tagmine_core.clustering.hybrid import PoissonHybrid
from tagmine_core.clustering.kmeans import (
    Aitchison,
    Arcsine,
    KMeans,
    LogClr,
    PoissonC,
    PoissonL,
    TransChisq,
)
from tagmine_core.clustering.maps import PoissonS, SelfOrganisingMap
from tagmine_core.clustering.nb_mixture import NegativeBinomialMixture
from tagmine_core.clustering.poisson_mixture import PoissonMixture
from tagmine_core.clustering.sota import SelfOrganisingTree

METHODS: dict[str, type[Method]] = {
    "nb_mixture": NegativeBinomialMixture,
    "poisson_mixture": PoissonMixture,
    "poissonc": PoissonC,
    "poissonl": PoissonL,
    "transchisq": TransChisq,
    "kmeans": KMeans,
    "logclr": LogClr,
    "aitchison": Aitchison,
    "arcsine": Arcsine,
    "som": SelfOrganisingMap,
    "poissons": PoissonS,
    "poissons_hc": PoissonHybrid,
    "pgsom": GrowingMap,
    "sota": SelfOrganisingTree,
}
