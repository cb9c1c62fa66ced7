"""The partitions of points by affine functions, found by cutting cones of those functions."""

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.exact import ImpreciseError, settle, sign
from dualflat.polyhedral.cones.search import Labels, Leaves, Wanted, label_type
from dualflat.polyhedral.cones.separation import central_costs, lead_rows, separate
from dualflat.polyhedral.cones.tree import Tree

__all__ = [
    "Configuration",
    "ImpreciseError",
    "Labels",
    "Leaves",
    "Tree",
    "Wanted",
    "central_costs",
    "label_type",
    "lead_rows",
    "separate",
    "settle",
    "sign",
]
