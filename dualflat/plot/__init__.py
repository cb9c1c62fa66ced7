"""Pictures, on Matplotlib.

Each function takes `ax`, passes further keywords on to its main artist, and returns a `Drawing`.
`ax` may be Axes, a Figure to put axes in, None for a new pyplot figure, or ``"offscreen"`` for a
figure that pyplot knows nothing of.
"""

from dualflat.plot.arrangements import arrangement
from dualflat.plot.charts import accuracy, bound
from dualflat.plot.clustered import clusters
from dualflat.plot.curves import bisector, delaunay, geodesic
from dualflat.plot.diagrams import diagram
from dualflat.plot.drawing import FORMATS, Drawing
from dualflat.plot.explorer import Explorer, explore
from dualflat.plot.lifts import lift
from dualflat.plot.line import densities
from dualflat.plot.marks import ball, points
from dualflat.plot.matrices import matrix
from dualflat.plot.sheets import partitions

__all__ = [
    "FORMATS",
    "Drawing",
    "Explorer",
    "accuracy",
    "arrangement",
    "ball",
    "bisector",
    "bound",
    "clusters",
    "delaunay",
    "densities",
    "diagram",
    "explore",
    "geodesic",
    "lift",
    "matrix",
    "partitions",
    "points",
]
