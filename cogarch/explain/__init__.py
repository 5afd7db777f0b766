"""Explanations for `why`, `why-not` and `query`, as data with a text representation."""
