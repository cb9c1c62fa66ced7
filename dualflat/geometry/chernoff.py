"""The Chernoff point and information of two distributions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.geometry.kinds import paired
from dualflat.geometry.means import means
from dualflat.geometry.roots import roots
from dualflat.spaces import Points, divergence
from dualflat.spaces.bregman import broadcast_shape
from dualflat.spaces.points import Array

# Where the supports differ, the best exponent can be a limit at 0 or 1.
_END = 2.0**-53


class Chernoff(NamedTuple):
    """Where the θ-geodesic of p and q crosses their bisector.

    Attributes
    ----------
    point : Points
        The distribution c ∝ pᵅq¹⁻ᵅ with KL(c‖p) = KL(c‖q).
    information : ndarray
        That divergence, which is the greatest −log ∫ pᵅq¹⁻ᵅ.
    alpha : ndarray
    """

    point: Points
    information: Array
    alpha: Array


def chernoff(p: Points, q: Points) -> Chernoff:
    """The Chernoff point and information: the best error exponent in telling p from q.

    Parameters
    ----------
    p, q : Points
        With shapes that broadcast.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> found = chernoff(normal(0, 1), normal(2, 1))
    >>> print(found.point.params.round(9), found.information.round(9), found.alpha.round(9))
    [1. 1.] 0.5 0.5
    """
    shape = broadcast_shape(p, q)
    ends = paired(p, q, shape)
    # Far from the origin, the point between two close ones needs more digits than they have.
    offset = ends[0].params[:, list(p.space.location)]
    ends = ends.shifted(-offset).dual

    def sides(alpha: Array, rows: Any) -> tuple[Points, Array]:
        """The points between, and their KL to p and to q."""
        pairs = Points(ends.space, ends.values.take(rows, axis=1), ends.coords)
        between = means(pairs, np.array([alpha, 1 - alpha]))
        return between.dual, divergence(between, pairs)

    def imbalance(alpha: Array, rows: Any) -> Array:
        to_p, to_q = np.sqrt(np.minimum(sides(alpha, rows)[1], 1e200))
        return to_p - to_q

    rows = np.arange(ends.shape[1])
    first, last = imbalance(np.repeat([_END, 1 - _END], len(rows)), np.tile(rows, 2)).reshape(2, -1)
    alpha = np.where((first == 0) & (last == 0), 0.5, np.where(last >= 0, 1 - _END, _END))
    inner = np.flatnonzero((first > 0) & (last < 0))
    alpha[inner] = roots(
        lambda x, some: imbalance(x, inner[some]), (_END, first[inner]), (1 - _END, last[inner])
    )
    point, (to_p, to_q) = sides(alpha, rows)
    # This mean is stationary in both α and the point, so their rounding hardly shows.
    information = alpha * to_p + (1 - alpha) * to_q
    return Chernoff(
        point.shifted(offset).reshape(shape),
        information.reshape(shape)[()],
        alpha.reshape(shape)[()],
    )
