"""The `map_tags` analysis."""

from tagmine_services.analyses.map_tags.analysis import MapTags

__all__ = ["MapTags"]
