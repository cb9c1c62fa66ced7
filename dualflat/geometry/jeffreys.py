"""The centroid of the symmetrised divergence."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dualflat.geometry.centroids import centroid, geodesic
from dualflat.geometry.kinds import require_interior, weighted
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

_MOST_STEPS = 200
_LENGTHS = 2.0 ** np.arange(2, -40, -1)


def jeffreys_centroid(points: Points, *, weights: ArrayLike | None = None) -> Points:
    """The point c that minimises Σ w (D(c‖point) + D(point‖c)).

    It depends only on the two one-sided centroids. Newton's iteration starts from the best point
    on the geodesics between them. The sum need not be convex for a user's potential, and the
    result is then a local minimum.

    Parameters
    ----------
    points : Points, shape (n,)
    weights : array_like, shape (n,), optional

    Examples
    --------
    >>> jeffreys_centroid(dualflat.Exponential()([1, 4])).params.round(9).tolist()
    [2.0]
    """
    points, checked = weighted(points, weights)
    require_interior(points, "points", "the symmetrised divergence is infinite")
    right, left = (centroid(points, weights=checked, kind=kind) for kind in ("dual", "primal"))
    offset, space = left.middle, points.space
    right, left = right.shifted(-offset), left.shifted(-offset)

    def cost(c: Points) -> Array:
        return divergence(c, right) + divergence(left, c)

    def slope(theta: Array) -> Array:
        eta, _, metric = space.trace(theta, "theta", ("eta",), jacobian=True)[0]
        return eta - right.eta + np.einsum("...ij,...j->...i", metric, theta - left.theta)

    t = np.concatenate([[0], _LENGTHS[2:], 1 - _LENGTHS[4:]])
    trials = Points.concatenate([geodesic(left, right, t, kind=k) for k in ("dual", "primal")])
    best = trials[np.argmin(cost(trials))].to("theta")
    for _ in range(_MOST_STEPS):
        step, size = _newton_step(slope, best)
        if size < 1e-7:  # Closer than the cost can tell, and one step from rounding.
            best = Points(space, best.values + step, "theta")
            break
        theta = best.values + np.outer([0, *_LENGTHS], step)
        trials = Points(space, theta[space.contains(theta, "theta")], "theta")
        if not (choice := np.argmin(cost(trials))):
            break
        best = trials[choice]
    return best.to("params").shifted(offset)


def _newton_step(slope: Callable[[Array], Array], at: Points) -> tuple[Array, float]:
    """A downhill step in θ, and its length in the Fisher metric."""
    frame, reach = np.linalg.inv(np.linalg.cholesky(at.metric)), 1e-2
    while not at.space.contains(at.values + reach * np.vstack([frame, -frame]), "theta").all():
        reach /= 16
    probes = 1e-3 * reach * frame
    hessian = (slope(at.values + probes) - slope(at.values - probes)) @ frame.T / (2e-3 * reach)
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    step = -axes @ (axes.T @ frame @ slope(at.values) / np.maximum(np.abs(curvatures), 1e-9))
    return step @ frame, float(np.linalg.norm(step))
