"""The `qc` analysis."""

from tagmine_services.analyses.qc.analysis import Qc

__all__ = ["Qc"]
