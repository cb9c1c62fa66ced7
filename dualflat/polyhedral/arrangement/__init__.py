"""Hyperplane arrangements: their cells, counted and listed exactly."""

from dualflat.polyhedral.arrangement.arrangement import Arrangement
from dualflat.polyhedral.arrangement.whitney import most_cells, seconds_a_cell

__all__ = ["Arrangement", "most_cells", "seconds_a_cell"]
