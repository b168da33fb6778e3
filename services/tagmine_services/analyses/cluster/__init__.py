"""The `cluster` and `choose_k` analyses."""

from tagmine_services.analyses.cluster.choose_k import ChooseK
from tagmine_services.analyses.cluster.cluster import Cluster

__all__ = ["ChooseK", "Cluster"]
