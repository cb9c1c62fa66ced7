"""Hyperplane arrangements: their cells, counted and listed exactly."""

from dualflat.polyhedral.arrangement.arrangement import Arrangement
from dualflat.polyhedral.arrangement.whitney import counting_seconds, most_cells

__all__ = ["Arrangement", "counting_seconds", "most_cells"]
