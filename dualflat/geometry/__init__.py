"""Geodesics, flats, balls, centroids and distances.

Wherever there is a `kind`, ``"dual"`` is the connection ∇*: its lines are straight in η, and it
measures D(centre‖x). ``"primal"`` is ∇: straight in θ, with D(x‖centre).
"""

from dualflat.geometry.balls import Ball
from dualflat.geometry.centroids import Decomposition, centroid, decompose, geodesic
from dualflat.geometry.chernoff import Chernoff, chernoff
from dualflat.geometry.distance import fisher_rao
from dualflat.geometry.enclosing import EnclosingBall, enclosing_ball
from dualflat.geometry.flats import Flat, bisector
from dualflat.geometry.jeffreys import jeffreys_centroid

__all__ = [
    "Ball",
    "Chernoff",
    "Decomposition",
    "EnclosingBall",
    "Flat",
    "bisector",
    "centroid",
    "chernoff",
    "decompose",
    "enclosing_ball",
    "fisher_rao",
    "geodesic",
    "jeffreys_centroid",
]
