"""Voronoi diagrams of distributions: lifts, their envelopes, and cells."""

from dualflat.diagrams.build import voronoi
from dualflat.diagrams.checks import InvariantError
from dualflat.diagrams.delaunay import Delaunay
from dualflat.diagrams.diagram import Diagram
from dualflat.diagrams.intervals import Intervals
from dualflat.diagrams.slices import Slice
from dualflat.polyhedral.hull import OutOfReachError

__all__ = [
    "Delaunay",
    "Diagram",
    "Intervals",
    "InvariantError",
    "OutOfReachError",
    "Slice",
    "voronoi",
]
