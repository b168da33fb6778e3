"""The `timecourse` analysis."""

from tagmine_services.analyses.timecourse.analysis import Timecourse

__all__ = ["Timecourse"]
