"""The `classify` and `permutation_test` analyses."""

from tagmine_services.analyses.classification.classify import Classify
from tagmine_services.analyses.classification.permutations import PermutationTest

__all__ = ["Classify", "PermutationTest"]
