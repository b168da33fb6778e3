"""Grouping rows by their profiles."""
