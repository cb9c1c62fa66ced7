"""Planar sections of diagrams in three or more dimensions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.polyhedral.hull import Envelope, Lift
from dualflat.polyhedral.hull.lift import ROUNDING, Indices, rounded
from dualflat.runtime.errors import InputError, one_per_row
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram


class Plane:
    """In a slice, (s, t) stands for ``origin + s * u + t * v`` in η, or θ if primal."""

    def __init__(self, diagram: Diagram, origin: Any, u: ArrayLike, v: ArrayLike) -> None:
        self.space, self.straight = diagram.sites.space, diagram.frame.straight
        if isinstance(origin, Points):
            origin = origin.get(self.straight)
        given = {"origin": origin, "u": u, "v": v}
        self.origin, *axes = (one_per_row(x, self.space.dim, name) for name, x in given.items())
        self.axes = np.array(axes)
        areas = np.outer(*self.axes)
        if (np.abs(areas - areas.T) <= 4 * ROUNDING * np.abs(areas)).all():
            raise InputError("u, v", "must span a plane, but are parallel")


class Slice:
    """The planar diagram that a plane cuts from a larger one. Make it with `Diagram.slice`.

    It needs no hull in the full dimension, so it works for any number of sites in any dimension.
    """

    def __init__(self, diagram: Diagram, origin: Any, u: ArrayLike, v: ArrayLike) -> None:
        self.diagram, self.frame = diagram, Plane(diagram, origin, u, v)

    def __repr__(self) -> str:
        return f"<Slice of {self.diagram!r}>"

    @functools.cached_property
    def envelope(self) -> Envelope:
        """The sites' functions, restricted to the plane."""
        lift = self.diagram.lift
        values, errors = rounded(self._balls(np.arange(len(lift)), lift.bits))
        restricted = Lift(values, errors, self._balls, lift.keys)
        restricted.bits = max(restricted.bits, lift.bits)
        return Envelope(restricted)

    def points(self, coordinates: ArrayLike) -> Points:
        """The points of the space at an array (..., 2) of (s, t)."""
        plane = self.frame
        return plane.space.points(
            plane.origin + np.asarray(coordinates, float) @ plane.axes, plane.straight
        )

    def cells(self, window: Any = None, *, tolerance: float = 1e-5) -> Any:
        """Shapely polygons in (s, t), as from `Diagram.cells`. A cell off the plane is empty."""
        from dualflat.diagrams import planar

        return planar.cells(self, window, "eta", tolerance)

    def _balls(self, rows: Indices, bits: int) -> Any:
        functions = self.diagram.frame.user_functions(self.diagram.lift.balls(rows, bits), bits)
        with precision(bits):
            slopes, heights = functions[:, :-1], functions[:, -1]
            heights = heights - slopes @ to_balls(self.frame.origin)
            return np.column_stack([slopes @ to_balls(self.frame.axes).T, heights])
