"""Hyperplane arrangements: their cells, counted and listed exactly."""

from dualflat.polyhedral.arrangement.arrangement import Arrangement
from dualflat.polyhedral.arrangement.whitney import most_cells

__all__ = ["Arrangement", "most_cells"]
