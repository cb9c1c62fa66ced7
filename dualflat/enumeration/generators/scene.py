"""The points that generators must divide, in floating point with error bounds."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.enumeration.generators.recentred import BITS, Recentred, evaluate, middles, solve
from dualflat.polyhedral.cones import Configuration, Labels
from dualflat.runtime.rationals import precision, rational
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import ROUNDING, to_balls

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_CELLS = 1 << 17  # Entries of an array (labellings, points) that stays in the cache.


class Scene:
    """Distinct points as x = η − `centre`, after any shift that changes no divergence.

    A generator θ is the function θ·x − h(θ), where its *height* h(θ) is ψ(θ) − θ·`centre`. A point
    goes to the largest function. Arrays of generators have shape (labellings, k, d).

    With a type `number`, the space is `Recentred`: slower, but sharp wherever the points lie.

    Attributes
    ----------
    x : ndarray of shape (n, d)
        The points, in the order that was asked for.
    origin, metric : ndarray of shapes (d,) and (d, d)
        θ and the Hessian of ψ at the centre.
    offset : ndarray
        The shift of the parameters.
    """

    def __init__(
        self, points: Points, configuration: Configuration, order: Any, number: type | None = None
    ) -> None:
        self.space: Any = points.space
        self.offset = np.zeros(points.values.shape[1])
        if points.coords == "params":
            self.offset[list(self.space.location)] = points.middle
        given: Any = points.rationals(points.coords, decimal=True)
        shifted = given[configuration.rows[order]] - [rational(x) for x in self.offset]
        if number is None:
            self._eta, error = self._round(shifted, points.coords)
        else:
            self._eta, error = self._recentre(shifted, points.coords, number)
        self.x = self._eta - self.centre
        self._reach = np.abs(self.x.astype(float)).max(axis=0)
        self._error = error + 2 * ROUNDING * self._reach
        self.origin = middles(self.theta_at(0 * self.centre))
        self.metric = self.jet(self.origin)[2].astype(float)
        self.corners = np.argsort(order)[configuration.simplex]
        self.scale = np.sqrt(np.diag(self.metric))

    def _round(self, shifted: Any, coords: str) -> tuple[Floats, Any]:
        values = shifted.astype(float)
        eta, error, _ = self.space.trace(values, coords, ("eta",), error=ROUNDING * abs(values))[0]
        self.centre = self._inner(eta.mean(axis=0), self.space.anchor.eta)
        return eta, error.max(axis=0)

    def _recentre(self, shifted: Any, coords: str, number: type) -> tuple[Floats, Any]:
        with precision(BITS):
            eta = evaluate(self.space, to_balls(shifted), coords, ("eta",))[0].value
            mean = eta.sum(axis=0) / len(eta)
            inside = (evaluate(self.space, mean, "eta", ("domain",))[0].value > 0).all()
            centre = mean if inside else mean + (self.space.anchor.eta - mean) / 64
            self.space = Recentred(self.space, middles(centre), number)
            eta = self.space.inward(eta, "eta")
        self.centre = np.zeros(self.space.dim)
        return eta.astype(number), [max(2 * float(x.rad()) for x in axis) for axis in eta.T]

    @cached_property
    def theta(self) -> Floats:
        """The θ of the points. Those on the edge of the domain have that of a point nearby."""
        return middles(self.theta_at(self._inner(self._eta, self.centre) - self.centre))

    @cached_property
    def metrics(self) -> Floats:
        """The Hessian of ψ at each `theta`."""
        return self.jet(self.theta)[2].astype(float)

    @cached_property
    def inverse_metric(self) -> Floats:
        """The inverse of `metric`."""
        scales = np.outer(self.scale, self.scale)
        return np.linalg.pinv(self.metric / scales, rtol=0) / scales

    @cached_property
    def energy(self) -> float:
        """The sum of the points' squared distances from the centre, in its Fisher metric."""
        x = self.x.astype(float)
        return float(np.vdot(x @ self.inverse_metric, x))

    @cached_property
    def blind(self) -> Floats:
        """Slopes (d − rank, d) that are level on all the points."""
        corners = self.x[self.corners]
        edges = (corners - corners[0]).astype(float) / self.scale
        rough = np.linalg.svd(edges).Vh[len(corners) - 1 :] / self.scale
        return rough - rough @ corners.T @ self._to_affine[:, :-1]

    @cached_property
    def _to_affine(self) -> Floats:
        return affine_map(self.x[self.corners], self.scale)

    @property
    def blur(self) -> float:
        """The rounding in a height, as a fraction of a usual divergence among the points."""
        psi = self.space.trace(self.origin, "theta", ("psi",), error=0)[0]
        error = psi.error + ROUNDING * np.abs(self.origin) @ np.abs(self.centre)
        return float(error * len(self.x) / self.energy)

    def theta_at(self, x: Floats) -> Floats:
        """The θ of points x, and NaN outside the domain."""
        theta, margins = self.space.trace(x + self.centre, "eta", ("theta", "domain"))
        return _masked(theta.value, margins.value)

    def jet(self, theta: Floats, order: int = 2) -> tuple[Floats, Floats, Floats]:
        """Heights (NaN outside the domain), their gradients x, and for order 2 their Hessians."""
        psi, eta, margins = self.space.trace(
            theta, "theta", ("psi", "eta", "domain"), jacobian=order > 1
        )
        heights = _masked(np.expand_dims(psi.value - theta @ self.centre, -1), margins.value)[
            ..., 0
        ]
        return heights, eta.value - self.centre, eta.tangent

    def functions(self, costs: Floats) -> tuple[Floats, Floats]:
        """The slopes and heights of the functions that are minus these costs."""
        affine = (costs.reshape(-1, costs.shape[-1]) @ -self._to_affine).reshape(
            *costs.shape[:-1], -1
        )
        return affine[..., :-1], -affine[..., -1]

    def params(self, theta: Any) -> Any:
        """The user's parameters of generators, as balls. The scene must be recentred."""
        original = self.space.outward(theta, "theta")
        return evaluate(self.space.space, original, "theta", ("params",))[0].value + self.offset

    def divergences(self) -> Floats:
        """D(centre‖x) for each point."""
        phi = self.space.trace(self._eta, "eta", ("phi",))[0].value
        return phi - self.x @ self.origin + self.jet(self.origin, order=1)[0]

    def verify(self, theta: Floats, labels: Labels) -> Mask:
        """Which generators lie in the domain and give their labels, whatever the rounding."""
        psi, margins = self.space.trace(theta, "theta", ("psi", "domain"), error=0)
        psi_value = _masked(psi.value[..., None], margins.value - margins.error)[..., 0]
        rounding = 2 * (self.space.dim + 4) * ROUNDING
        doubt = psi.error + rounding * (np.abs(psi_value) + np.abs(theta) @ np.abs(self.centre))
        rows = np.concatenate([theta, (theta @ self.centre - psi_value)[..., None]], axis=-1)
        pairs = list(combinations(range(theta.shape[1]), 2))
        differences = np.stack([rows[:, i] - rows[:, j] for i, j in pairs])
        errors = np.abs(differences) @ np.append(self._error + rounding * self._reach, 0)
        differences /= (errors + [doubt[:, i] + doubt[:, j] for i, j in pairs])[..., None]
        points = np.vstack([self.x.T, np.ones(len(self.x))])
        good = np.isfinite(differences.sum(axis=0) @ np.ones(len(points)))
        for part in blocks(len(theta), _CELLS // len(self.x)):
            members = [labels[part] == label for label in range(theta.shape[1])]
            wrong = np.zeros_like(members[0])
            for (i, j), difference in zip(pairs, differences[:, part], strict=True):
                leads = difference @ points  # In units of their error.
                wrong |= (members[i] & (leads <= 1)) | (members[j] & (leads >= -1))
            good[part] &= ~wrong.any(axis=1)
        return good

    def _inner(self, eta: Floats, inside: Floats) -> Floats:
        """Move points on the edge of the domain a little towards one inside it."""
        on_edge = ~self.space.contains(eta, "eta")[..., None]
        return np.where(on_edge, eta + (inside - eta) / 64, eta)


def affine_map(corners: Floats, scale: Floats) -> Floats:
    """The matrix from values at some corners to the least steep (slope, value at 0) with them."""
    scale, unit = np.where(scale > 0, scale, 1), np.eye(len(corners))
    edges = (corners[1:] - corners[0]) / scale
    if edges.dtype == object:
        inverse = solve(edges @ edges.T, edges)
    else:
        inverse = np.linalg.pinv(edges, rtol=0).T
    slopes = (unit[:, 1:] - unit[:, :1]) @ inverse / scale
    return np.column_stack([slopes, unit[0] - slopes @ corners[0]])


def _masked(values: Floats, margins: Floats) -> Floats:
    for inside in np.moveaxis(margins > 0, -1, 0):
        values[~inside] = np.nan
    return values
