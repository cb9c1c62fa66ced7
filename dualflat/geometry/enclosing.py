"""The smallest ball around a set of points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dualflat.geometry.balls import Ball
from dualflat.geometry.kinds import facing, weighted
from dualflat.geometry.means import combine
from dualflat.geometry.spread import GAP, widest_weights
from dualflat.runtime.errors import InputError, first_row
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

# The farthest points that join the support in each round.
_CANDIDATES = 32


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
        reach[support] = -1
        farthest = np.argpartition(reach, -min(_CANDIDATES, len(reach)))[-_CANDIDATES:]
        tried = np.append(support, farthest[reach[farthest] >= 0])
        weights = np.append(weights, np.zeros(len(tried) - len(support)))
        weights = widest_weights(points[tried], weights)
        support, weights = tried[weights > 0], weights[weights > 0]
        centre = combine(points[support], weights)
        reach = divergence(centre, points)
        bound, before = float(weights @ reach[support]), bound
        if reach.max() <= max(bound * (1 + GAP), reach[tried].max()) or bound <= before:
            break

    centre, order = facing(centre, kind).shifted(offset), np.argsort(support)
    radius = float(Ball(centre, 0, kind=kind).divergence(original).max())
    return EnclosingBall(
        centre, radius, support[order], weights[order], min(bound, radius), kind=kind
    )
