"""The `tree` analysis."""

from tagmine_services.analyses.tree.analysis import HierarchicalClustering

__all__ = ["HierarchicalClustering"]
