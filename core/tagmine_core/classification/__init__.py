"""Classifiers, and the cross-validation and permutations that judge them."""
