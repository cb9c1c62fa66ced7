"""The smallest ball around a set of points."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.geometry.balls import Ball
from dualflat.geometry.kinds import facing, weighted
from dualflat.geometry.means import combine
from dualflat.runtime.errors import InputError, first_row
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

_GAP = 1e-11
_MOST_STEPS = 60
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class EnclosingBall(Ball):
    """A ball that holds some points, with the proof that none is much smaller.

    Attributes
    ----------
    support : ndarray of int
        The points on the circle that fix the ball.
    weights : ndarray
        The centre is the centroid of the support with these weights.
    lower_bound : float
        No ball of a smaller radius holds the support.
    """

    support: NDArray[np.intp]
    weights: Array
    lower_bound: float


def enclosing_ball(points: Points, *, kind: str = "dual") -> EnclosingBall:
    """The smallest ball that holds the points: the c with the least max D(c‖point).

    The centre is the weighted centroid with the greatest spread. An active-set Newton method finds
    those weights, and the spread is a lower bound on the radius.

    Parameters
    ----------
    points : Points, shape (n,)
    kind : {"dual", "primal"}
        The primal kind has the least max D(point‖c).

    Examples
    --------
    >>> ball = enclosing_ball(dualflat.Euclidean(2).points([[0, 0], [1, 1], [4, 0]]))
    >>> print(ball.centre.params.round(9), round(ball.radius, 9), ball.support)
    [2. 0.] 2.0 [0 2]
    """
    original, ones = weighted(points, None)
    offset = original.middle
    points = facing(original.shifted(-offset), kind)
    reach = divergence(combine(points, ones), points)
    if not np.isfinite(reach).all():
        cause = "is on an edge of the domain that no ball of finite radius reaches"
        raise InputError("points", cause, first_row(~points.interior))

    support, weights, bound = np.array([np.argmax(reach)]), np.ones(1), -1.0
    while True:
        centre = combine(points[support], weights)
        reach = divergence(centre, points)
        bound, before, farthest = float(weights @ reach[support]), bound, np.argmax(reach)
        if reach[farthest] <= bound * (1 + _GAP) or farthest in support or bound <= before:
            break
        support, weights = np.append(support, farthest), np.append(weights, 0)
        towards = np.eye(len(weights))[-1] - weights
        weights = _ascend(points[support], weights, towards, reach[farthest] - bound)
        weights = _balance(points[support], weights)
        support, weights = support[weights > 0], weights[weights > 0]

    centre, order = facing(centre, kind).shifted(offset), np.argsort(support)
    radius = float(Ball(centre, 0, kind=kind).divergence(original).max())
    return EnclosingBall(
        centre, radius, support[order], weights[order], min(bound, radius), kind=kind
    )


def _reach(points: Points, weights: Array) -> Array:
    """D(centroid‖point), which is also the gradient of the spread in the weights."""
    return divergence(combine(points, weights)[..., None], points)


def _balance(points: Points, weights: Array) -> Array:
    """Raise the spread until all points that keep a weight are equally far from the centroid."""
    for _ in range(_MOST_STEPS):
        live = np.flatnonzero(weights)
        w = weights[live]
        # Differences of divergences need no metric, which is infinite on an edge.
        reach = _reach(points[live], w * (1 + _NUDGE * np.eye(len(w) + 1, len(w))))
        reach, change = reach[-1], (reach[:-1] - reach[-1]).T / _NUDGE
        if np.ptp(reach) <= _GAP * reach.max() / 2:
            break
        # The small ridge sends a support that is affinely dependent on to drop a point.
        ridge = (
            1e-5 * np.abs(np.diag(change)).max() * np.eye(len(w)) * (len(w) > points.space.dim + 1)
        )
        system = np.block([[change - ridge, -np.ones((len(w), 1))], [w * reach.max(), 0]])
        system[:-1, -1] *= reach.max()
        step = w * np.linalg.lstsq(system, np.append(w @ reach - reach, 0))[0][:-1]
        if not step @ (reach - w @ reach) > 0:
            step = w * (reach - w @ reach) / reach.max()
        weights[live] = _ascend(points[live], w, step, step @ (reach - w @ reach))
        if (weights[live] == w).all():
            break
    return weights


def _ascend(points: Points, weights: Array, step: Array, start: float) -> Array:
    """Move along `step`, where the spread has the slope `start`, to its top or a zero weight."""
    from scipy.optimize import brentq

    def moved(length: float) -> Array:
        shares = np.where(length >= room, 0, np.maximum(weights + length * step, 0))
        return shares / shares.sum()

    @functools.cache
    def slope(length: float) -> Any:
        if not length:
            return start
        reach = np.minimum(_reach(points, moved(length)), 1e300)
        return step @ (reach - moved(length) @ reach)

    room = np.divide(-weights, step, out=np.full(len(step), np.inf), where=step < 0)
    if not np.isfinite(room.min()) or not start > 0:
        return weights
    if room.min() > 1 and abs(slope(1)) < 0.2 * start:
        return moved(1)
    if slope(room.min()) >= 0:
        return moved(room.min())
    return moved(brentq(slope, 0, room.min(), xtol=1e-300, rtol=1e-2, maxiter=300, disp=False))
