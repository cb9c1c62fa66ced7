"""Predicates, hulls, cones and arrangements. This layer knows arrays, and no statistics."""
