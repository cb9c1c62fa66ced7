"""Balls and circles of a divergence."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.geometry.kinds import facing, require_interior, single
from dualflat.runtime.errors import InputError, real_array, whole_number
from dualflat.spaces import Points, common_space, divergence
from dualflat.spaces.points import Array


@dataclass(frozen=True, eq=False)
class Ball:
    """The points x with D(centre‖x) ≤ radius. It is convex in η, and its rim is a ∇*-circle.

    Parameters
    ----------
    centre : Points
        One point.
    radius : float
    kind : {"dual", "primal"}
        The primal ball has D(x‖centre) ≤ radius, and is convex in θ.

    Examples
    --------
    >>> line = dualflat.Euclidean(1)
    >>> ball = Ball(line(0), 2)
    >>> ball.contains(line([1, 3])).tolist(), ball.boundary().params.round(9).tolist()
    ([True, False], [[-2.0], [2.0]])
    """

    centre: Points
    radius: float
    kind: str = field(default="dual", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "centre", single(self.centre, "centre"))
        facing(self.centre, self.kind)
        if np.ndim(self.radius) or not 0 <= real_array(self.radius, "radius") < np.inf:
            raise InputError("radius", f"must be finite and not negative, but is {self.radius!r}")

    def divergence(self, points: Points) -> Array:
        """How far the points are from the centre, in this ball's direction."""
        common_space(centre=self.centre, points=points)
        return divergence(facing(self.centre, self.kind), facing(points, self.kind))

    def contains(self, points: Points) -> NDArray[np.bool_]:
        """Which points lie in the closed ball."""
        return self.divergence(points) <= self.radius

    def boundary(self, directions: int | ArrayLike = 256) -> Points:
        """Where geodesics from the centre leave the ball: on its circle, or on the domain's edge.

        Parameters
        ----------
        directions : int or array_like, shape (n, d)
            In the plane, how many points to spread around the ball, in order; a line has two.
            Otherwise the directions themselves, in η for the dual kind and in θ for the primal.
        """
        require_interior(self.centre, "centre", "no geodesic starts in every direction")
        offset = self.centre.middle
        centre = facing(self.centre.shifted(-offset), self.kind)
        if np.ndim(directions):
            rays = real_array(directions, "directions").reshape(-1, centre.space.dim)
            if offset.any():  # The shift turns directions in η by a linear map.
                original = facing(self.centre, self.kind)
                rays = rays @ np.linalg.solve(_eta_by_params(original), _eta_by_params(centre))
        else:
            rays = _around(centre, whole_number(directions, "directions"))
        return facing(self._reach(centre, rays), self.kind).shifted(offset)

    def circle(self, directions: int | ArrayLike = 256) -> Points:
        """The points of `boundary` that lie on the circle, and not short of it at an edge."""
        rim = self.boundary(directions)
        return rim[self.divergence(rim) >= self.radius * (1 - 1e-6)]

    def _reach(self, centre: Points, rays: Array) -> Points:
        """Bisect along each ray. Positive floats are ordered as their bits, so 63 steps do it."""
        space = centre.space

        @np.errstate(all="ignore")
        def at(bits: NDArray[np.int64]) -> tuple[Array, NDArray[np.bool_]]:
            eta = centre.eta + bits.view(float)[:, None] * rays
            params = space.convert(eta, "eta", "params")
            return params, space.contains(eta, "eta") & space.contains(params)

        near = np.zeros(len(rays), dtype=np.int64)
        far = np.full(len(rays), 1e150).view(np.int64)
        for _ in range(63):
            middle = near + (far - near) // 2
            params, inside = at(middle)
            inside[inside] = divergence(centre, Points(space, params[inside])) <= self.radius
            near, far = np.where(inside, middle, near), np.where(inside, far, middle)
        return Points(space, at(near)[0])


def _around(centre: Points, count: int) -> Array:
    """Directions in η that are evenly spread in the Fisher metric."""
    if centre.space.dim > 2:
        raise InputError("directions", "must be an array (n, d) in three or more dimensions")
    if centre.space.dim == 1:
        return np.array([[-1.0], [1.0]])
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.cholesky(centre.metric).T


def _eta_by_params(point: Points) -> Array:
    space = point.space
    jacobian = space.trace(point.params, "params", ("eta",), jacobian=True)[0].tangent
    return jacobian[:, list(space.free)].T
