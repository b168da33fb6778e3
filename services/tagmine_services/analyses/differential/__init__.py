"""The `differential` analysis."""

from tagmine_services.analyses.differential.analysis import Differential

__all__ = ["Differential"]
