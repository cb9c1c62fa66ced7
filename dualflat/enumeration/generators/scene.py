"""The points that generators must divide, in floating point with error bounds."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.cones import Configuration, Labels
from dualflat.runtime.rationals import rational
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_ROUNDOFF = 2.0**-53
_CELLS = 1 << 17  # Entries of an array (labellings, points) that stays in the cache.


class Scene:
    """Distinct points as x = η − `centre`, after any shift that changes no divergence.

    A generator θ is the function θ·x − h(θ), where its *height* h(θ) is ψ(θ) − θ·`centre`. A point
    goes to the largest function. Arrays of generators have shape (labellings, k, d).

    Attributes
    ----------
    x : ndarray of shape (n, d)
        The points, in the order that was asked for.
    theta : ndarray of shape (n, d)
        Their θ. Points on the edge of the domain have that of a point nearby.
    origin, metric : ndarray of shapes (d,) and (d, d)
        θ and the Hessian of ψ at the centre.
    blind : ndarray of shape (d − rank, d)
        Slopes that are level on all the points.
    """

    def __init__(self, points: Points, configuration: Configuration, order: Any) -> None:
        self.space = points.space
        self._offset = np.zeros(points.values.shape[1])
        if points.coords == "params":
            self._offset[list(self.space.location)] = points.middle
        given: Any = points.rationals(points.coords, decimal=True)
        shifted = given[configuration.rows[order]] - [rational(x) for x in self._offset]
        values = shifted.astype(float)
        eta, error, _ = self.space.trace(
            values, points.coords, ("eta",), error=_ROUNDOFF * abs(values)
        )[0]
        self.centre = self._inner(eta.mean(axis=0), self.space.anchor.eta)
        self.x = eta - self.centre
        self._reach = np.abs(self.x).max(axis=0)
        self._error = error.max(axis=0) + _ROUNDOFF * self._reach
        self.theta = self.theta_at(self._inner(eta, self.centre) - self.centre)
        self.origin = self.theta_at(np.zeros(self.space.dim))
        self.metric = self.jet(self.origin)[2]
        self.corners = np.argsort(order)[configuration.simplex]
        scale, corners = np.sqrt(np.diag(self.metric)), self.x[self.corners]
        self.inverse_metric = (
            np.linalg.pinv(self.metric / scale / scale[:, None], rtol=0) / scale / scale[:, None]
        )
        self.blind = np.linalg.svd((corners - corners[0]) / scale).Vh[configuration.rank :] / scale
        self._to_affine = affine_map(corners, scale)

    def theta_at(self, x: Floats) -> Floats:
        """The θ of points x, and NaN outside the domain."""
        theta, margins = self.space.trace(x + self.centre, "eta", ("theta", "domain"))
        return _masked(theta.value, margins.value)

    def jet(self, theta: Floats, order: int = 2) -> tuple[Floats, Floats, Floats]:
        """Heights (NaN outside the domain), their gradients x, and for order 2 their Hessians."""
        psi, eta, margins = self.space.trace(
            theta, "theta", ("psi", "eta", "domain"), jacobian=order > 1
        )
        heights = _masked((psi.value - theta @ self.centre)[..., None], margins.value)[..., 0]
        return heights, eta.value - self.centre, eta.tangent

    def functions(self, costs: Floats) -> tuple[Floats, Floats]:
        """The slopes and heights of the functions that are minus these costs."""
        affine = (costs.reshape(-1, costs.shape[-1]) @ -self._to_affine).reshape(
            *costs.shape[:-1], -1
        )
        return affine[..., :-1], -affine[..., -1]

    def sites(self, theta: Floats) -> Points:
        """Generators as points of the user's space: in its parameters, unless those lose them."""
        params = self.space.convert(theta, "theta", "params")
        if self._offset.any():
            return Points(self.space, params + self._offset)
        faithful = (
            np.abs(self.space.convert(params, "params", "theta") - theta).max()
            < 1e-12 * np.abs(theta).max()
        )
        return Points(self.space, params) if faithful else Points(self.space, theta.copy(), "theta")

    def verify(self, theta: Floats, labels: Labels) -> Mask:
        """Which generators lie in the domain and give their labels, whatever the rounding."""
        psi, margins = self.space.trace(theta, "theta", ("psi", "domain"), error=0)
        psi_value = _masked(psi.value[..., None], margins.value - margins.error)[..., 0]
        rounding = 2 * (self.space.dim + 4) * _ROUNDOFF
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
    inverse = np.linalg.pinv((corners[1:] - corners[0]) / scale, rtol=0)
    slopes = (unit[:, 1:] - unit[:, :1]) @ inverse.T / scale
    return np.column_stack([slopes, unit[0] - slopes @ corners[0]])


def _masked(values: Floats, margins: Floats) -> Floats:
    for margin in np.moveaxis(margins, -1, 0):
        values[~(margin > 0)] = np.nan
    return values
