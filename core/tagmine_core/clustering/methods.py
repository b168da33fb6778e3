"""The one table from a method's name to its implementation."""

from tagmine_core.clustering.base import Method

METHODS: dict[str, type[Method]] = {}
