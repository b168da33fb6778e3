"""The `validate` analysis."""

from tagmine_services.analyses.validate.analysis import Validate

__all__ = ["Validate"]
