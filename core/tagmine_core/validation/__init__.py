"""Measures by which to judge a clustering. An undefined one is NaN."""
