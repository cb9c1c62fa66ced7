"""Spaces made from a user's own potential."""

from dualflat.spaces.potential.building import from_potential

__all__ = ["from_potential"]
