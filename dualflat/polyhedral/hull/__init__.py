"""Upper envelopes of affine functions, through the lower convex hull of their coefficients."""

from dualflat.polyhedral.hull.envelope import Envelope
from dualflat.polyhedral.hull.faces import Faces
from dualflat.polyhedral.hull.lift import INFINITE, Lift
from dualflat.polyhedral.hull.polytope import Polytopes
from dualflat.polyhedral.hull.size import OutOfReachError, upper_bound

__all__ = [
    "INFINITE",
    "Envelope",
    "Faces",
    "Lift",
    "OutOfReachError",
    "Polytopes",
    "upper_bound",
]
