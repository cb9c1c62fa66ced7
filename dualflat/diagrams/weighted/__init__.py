"""Diagrams with multiplicative weights.

What exists is decided on the envelope: `corners` tells their sides of z = φ, `crossings` where
edges pass through it, and `faces` which faces it cuts. Curves are then followed in `flats`, where
costs tie, along the rays of `fans`. `arcs` joins the crossings, and `curves` draws them.
"""

from dualflat.diagrams.weighted.bisector import WeightedBisector
from dualflat.diagrams.weighted.diagram import WeightedDiagram

__all__ = ["WeightedBisector", "WeightedDiagram"]
