"""The centroid of the symmetrised divergence."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from dualflat.geometry.centroids import centroid, geodesic
from dualflat.geometry.kinds import require_interior, weighted
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

_MOST_STEPS = 200
_LENGTHS = np.append(0, 2.0 ** np.arange(2, -40, -1))
_TIMES = np.concatenate([[0], 2.0 ** np.arange(0, -40, -1), 1 - 2.0 ** np.arange(-2, -40, -1)])
# A step this short in the Fisher metric, and half the last at most, needs no line search.
_SAFE = 1e-3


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

    trials = Points.concatenate([geodesic(left, right, _TIMES, kind=k) for k in ("dual", "primal")])
    best, before = trials[np.argmin(cost(trials))].theta, np.inf
    for _ in range(_MOST_STEPS):
        step, size = _newton_step(best, left, right)
        if size > max(min(_SAFE, before / 2), 1e-7):
            theta = best + np.outer(_LENGTHS, step)
            theta = theta[space.contains(theta, "theta")]
            if not (choice := np.argmin(cost(Points(space, theta, "theta").to("params")))):
                break
            best = theta[choice]
        else:
            best = best + step
            if size <= 1e-7:  # Closer than the cost can tell, and one step from rounding.
                break
        before = size
    return Points(space, best, "theta").to("params").shifted(offset)


def _newton_step(theta: Array, left: Points, right: Points) -> tuple[Array, float]:
    """A downhill step in θ, and its length in the Fisher metric."""
    space, d = left.space, len(theta)
    frame = np.linalg.inv(np.linalg.cholesky(Points(space, theta, "theta").metric))
    axes, reach = np.concatenate([frame, -frame, np.zeros((1, d))]), 1e-2
    while not space.contains(theta + reach * axes[:-1], "theta").all():
        reach /= 16
    probes = theta + 1e-3 * reach * axes
    eta, _, metric = space.trace(probes, "theta", ("eta",), jacobian=True)[0]
    slopes = (eta - right.eta + np.vecdot(metric, (probes - left.theta)[:, None])) @ frame.T
    hessian = (slopes[:d] - slopes[d:-1]) / (2e-3 * reach)
    curvatures, turn = np.linalg.eigh((hessian + hessian.T) / 2)
    step = -turn @ (slopes[-1] @ turn / np.maximum(np.abs(curvatures), 1e-9))
    return step @ frame, float(np.linalg.norm(step))
