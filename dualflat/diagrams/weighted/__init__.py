"""Diagrams with multiplicative weights.

`cut` finds the faces of the envelope that the surface z = φ meets, `vertices` and `arcs` what it
cuts from them. All rest on `flats`, where costs tie, and on the root finding in `search`.
"""

from dualflat.diagrams.weighted.bisector import WeightedBisector
from dualflat.diagrams.weighted.diagram import WeightedDiagram

__all__ = ["WeightedBisector", "WeightedDiagram"]
