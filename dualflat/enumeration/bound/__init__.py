"""Check the bound on the number of Voronoi partitions against exact counts."""

from dualflat.enumeration.bound.check import check_bound
from dualflat.enumeration.bound.table import BoundRow, BoundTable

__all__ = ["BoundRow", "BoundTable", "check_bound"]
