"""The analyses `classify` and `permutation_test`, and what they share."""
