"""Flats of either connection, bisectors, and projection onto them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.geometry.kinds import facing, require_interior, single, weighted
from dualflat.runtime.errors import InputError, first_row, one_per_row, real_array
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points, Space, common_space
from dualflat.spaces.numeric.newton import minimise
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK, in_blocks

_BITS = 256


class Flat:
    """The points with ``normals @ η == offsets``, or the same in θ for the primal kind.

    Parameters
    ----------
    space : Space
    normals : array_like, shape (m, d)
    offsets : array_like, shape (m,)
    kind : {"dual", "primal"}

    Attributes
    ----------
    dim : int
        The flat's dimension.

    Examples
    --------
    The Poisson pair with a total rate of 8 that is nearest to (1, 3):

    >>> pairs = dualflat.Poisson(2)
    >>> Flat(pairs, [[1, 1]], [8]).project(pairs([1, 3])).params.round(9).tolist()
    [2.0, 6.0]
    """

    def __init__(
        self, space: Space, normals: ArrayLike, offsets: ArrayLike, *, kind: str = "dual"
    ) -> None:
        facing(space.anchor, kind)
        self.space, self.kind = space, kind
        self.normals = np.atleast_2d(real_array(normals, "normals"))
        if self.normals.shape[1:] != (space.dim,) or not np.isfinite(self.normals).all():
            cause = f"must be finite and have the shape (m, {space.dim}), not {self.normals.shape}"
            raise InputError("normals", cause)
        self.offsets = one_per_row(np.atleast_1d(offsets), len(self.normals), "offsets")
        # Projection works on equations for points shifted by `_shift`, to keep their digits.
        self._shift = np.zeros(len(space.location))
        self._across, self._base = _solved(self.normals, self.offsets)
        self.dim = space.dim - len(self._across)

    def __repr__(self) -> str:
        return f"<{self.kind} Flat of dimension {self.dim} in {self.space!r}>"

    @classmethod
    def through(cls, points: Points, *, kind: str = "dual") -> Flat:
        """The smallest flat that holds the points. Two points span their geodesic.

        Examples
        --------
        >>> Flat.through(dualflat.Normal()([0, 1], [1, 2])).dim
        1
        """
        points, _ = weighted(points, None)
        if not np.isfinite(facing(points, kind).eta).all():
            require_interior(points, "points", "its coordinates are infinite")

        def equations(points: Points) -> tuple[Array, Array]:
            eta = points.eta
            scale = np.abs(eta).max(axis=0)
            scale[scale == 0] = 1
            _, sizes, axes = np.linalg.svd(np.linalg.qr((eta - eta[0]) / scale, mode="r"))
            normals = axes[np.count_nonzero(sizes > 1e-14 * np.sqrt(len(eta))) :] / scale
            return normals, normals @ eta[0]

        return cls._from(equations, points, kind)

    @classmethod
    def _from(cls, equations: Any, points: Points, kind: str) -> Flat:
        flat = cls(points.space, *equations(facing(points, kind)), kind=kind)
        flat._shift = -points.middle
        flat._across, flat._base = _solved(*equations(facing(points.shifted(flat._shift), kind)))
        flat.dim = points.space.dim - len(flat._across)
        return flat

    def project(self, points: Points) -> Points:
        """For each point p, the q on the flat with the least D(p‖q); D(q‖p) for the primal kind.

        For every r on a dual flat, D(p‖r) = D(p‖q) + D(q‖r).
        """
        common_space(flat=self.space.anchor, points=points)
        if self.space._quadratic:
            return self._dropped(points.params)
        require_interior(points, "points", "no geodesic leaves for the flat")
        if not len(self._across) or not points.size:
            return points
        local = facing(points.shifted(self._shift), self.kind).reshape(-1)
        space, start = local.space, local.theta

        @np.errstate(all="ignore")
        def solve(block: slice) -> Array:
            # The geodesic of the other connection meets the flat at a right angle.
            target = np.repeat(self._base[:, None], len(start[block]), axis=1)
            return minimise(space._convex("theta"), target, start[block].T, self._across).T

        theta = np.vstack(list(parallel_map(solve, blocks(len(start), BLOCK // space.dim**2))))
        if (lost := np.isnan(theta).any(axis=1).reshape(points.shape)).any():
            cause = "has no nearest point on the flat inside the domain"
            raise InputError("points", cause, first_row(lost))
        feet = Points(space, theta, "theta").to("params").reshape(points.shape)
        return facing(feet, self.kind).shifted(-self._shift)

    def _dropped(self, params: Array) -> Points:
        """The feet where ψ is quadratic, so that θ and η are linear in the parameters."""
        units = facing(Points(self.space, np.eye(self.space.dim)), self.kind)
        normals = np.linalg.qr(self._across.T).Q
        across, along = units.eta @ normals, np.linalg.solve(units.theta.T, normals).T
        level = self._shift @ across - self._base @ normals
        steps, rows = -np.linalg.solve(along @ across, along), params.reshape(-1, self.space.dim)
        feet = np.empty(rows.shape)

        def fill(block: slice) -> None:
            np.add(np.dot(rows[block] @ across + level, steps), rows[block], out=feet[block])

        in_blocks(fill, *rows.shape)
        return Points(self.space, feet.reshape(params.shape))


def bisector(p: Points, q: Points, *, kind: str = "dual") -> Flat:
    """The points x with D(p‖x) = D(q‖x): a hyperplane in η, whose normal points to p's side.

    Parameters
    ----------
    p, q : Points
        Two different points.
    kind : {"dual", "primal"}
        The primal bisector has D(x‖p) = D(x‖q), and is a hyperplane in θ.

    Examples
    --------
    >>> line = dualflat.Euclidean(1)
    >>> middle = bisector(line(3), line(1))
    >>> middle.normals.tolist(), middle.offsets.tolist()
    ([[2.0]], [4.0])
    """
    common_space(p=p, q=q)
    pair = Points.concatenate([single(p, "p"), single(q, "q")])
    if (pair.values[0] == pair.values[1]).all():
        raise InputError("p, q", "are the same point, so they have no bisector")
    if not np.isfinite(facing(pair, kind).theta).all():
        require_interior(pair, "p, q", "its tangent hyperplane is vertical")

    def equation(pair: Points) -> list[Any]:
        # Subtracted before rounding, since the points may be close.
        with precision(_BITS):
            return [
                np.subtract(*pair.balls(name, _BITS)[:, None]).astype(float)
                for name in ("theta", "psi")
            ]

    return Flat._from(equation, pair, kind)


def _solved(normals: Array, offsets: Array) -> tuple[Array, Array]:
    """Independent normals of the same flat, and one solution of its equations."""
    if not len(normals):
        return normals, np.zeros(normals.shape[1])
    scale = np.abs(normals).max(axis=0)
    scale[scale == 0] = 1
    lengths = np.maximum(np.linalg.norm(normals / scale, axis=1), 1e-300)
    matrix, right = normals / scale / lengths[:, None], offsets / lengths
    solution, _, rank, _ = np.linalg.lstsq(matrix, right, rcond=1e-13)
    if not np.allclose(matrix @ solution, right, rtol=0, atol=1e-9 * np.abs(right).max()):
        raise InputError("normals, offsets", "contradict each other")
    across = normals if rank == len(normals) else np.linalg.svd(matrix)[2][:rank] * scale
    return across, solution / scale
