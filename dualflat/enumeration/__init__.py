"""Voronoi partitions: their counts, lists and witnesses, and the check of the paper's bound."""

from dualflat.enumeration.bound import BoundRow, BoundTable, check_bound
from dualflat.enumeration.counts import Count, Estimate
from dualflat.enumeration.paper import PaperArrangement
from dualflat.enumeration.partitions import (
    AffinePartitions,
    Partitions,
    lifted_partitions,
    partitions,
)

__all__ = [
    "AffinePartitions",
    "BoundRow",
    "BoundTable",
    "Count",
    "Estimate",
    "PaperArrangement",
    "Partitions",
    "check_bound",
    "lifted_partitions",
    "partitions",
]
