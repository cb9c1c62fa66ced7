"""Voronoi partitions: their counts, lists and witnesses, and the check of the paper's bound."""

from dualflat.enumeration.counts import Count, Estimate
from dualflat.enumeration.partitions import (
    AffinePartitions,
    Partitions,
    lifted_partitions,
    partitions,
)

__all__ = ["AffinePartitions", "Count", "Estimate", "Partitions", "lifted_partitions", "partitions"]
