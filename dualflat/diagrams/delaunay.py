"""The Delaunay triangulation, dual to a diagram."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from dualflat.diagrams.interior import Interior
from dualflat.polyhedral.hull import INFINITE
from dualflat.polyhedral.hull.lift import Floats
from dualflat.spaces import Points, divergence


class Delaunay:
    """A triangulation of the sites, straight in θ for a dual diagram and in η for a primal one.

    Where more than d + 1 cells meet, the face of their sites is cut into simplices with one ball.
    Sites that span fewer than d dimensions have no simplices.

    Attributes
    ----------
    simplices : (m, d + 1) array
        Site indices, positively oriented.
    inside : (m,) array of bool
        The simplices whose vertex lies inside the domain. Only these have a circumscribed ball.
    """

    def __init__(self, interior: Interior, additive: Floats | None) -> None:
        envelope, self._interior, self._additive = interior.envelope, interior, additive
        full = (envelope.simplices != INFINITE).all(axis=1) & (envelope.rank == envelope.dim)
        self.simplices = envelope.simplices[full].astype(np.intp).reshape(-1, envelope.dim + 1)
        self.inside = interior.vertices[corners := envelope.corner_of[full]]
        self._corners = corners[self.inside]

    def __repr__(self) -> str:
        inside = f"{self.inside.sum():,} with a ball inside the domain"
        return f"<Delaunay triangulation: {len(self.simplices):,} simplices, {inside}>"

    @cached_property
    def centres(self) -> Points:
        """The centres of the balls of ``simplices[inside]``: vertices of the diagram."""
        return self._interior.points(self._corners)

    @cached_property
    def radii(self) -> Floats:
        """D(site‖centre), or D(centre‖site) if primal, plus the site's weight, for each ball."""
        frame, first = self._interior.frame, self.simplices[self.inside, 0]
        pair = frame.sites[first], self.centres
        radii = np.asarray(divergence(*(pair if frame.kind == "dual" else pair[::-1])))
        return radii if self._additive is None else radii + self._additive[first]
