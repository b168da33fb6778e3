"""Tests of whether a feature's abundance differs between groups of libraries."""
