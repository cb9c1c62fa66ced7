"""Searches that end at a local optimum."""
