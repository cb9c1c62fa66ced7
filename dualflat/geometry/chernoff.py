"""The Chernoff point and information of two distributions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.geometry.centroids import geodesic
from dualflat.spaces import Points, kl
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
    from scipy.optimize.elementwise import find_root

    shape = broadcast_shape(p, q)
    p, q = (x.broadcast_to(shape).reshape(-1) for x in (p, q))
    # Far from the origin, the point between two close ones needs more digits than they have.
    offset = p.params[:, list(p.space.location)]
    p, q = p.shifted(-offset), q.shifted(-offset)

    def sides(alpha: Array, rows: Any) -> tuple[Points, Array, Array]:
        between = geodesic(q[rows], p[rows], alpha, kind="primal")
        return between, kl(between, p[rows]), kl(between, q[rows])

    @np.errstate(invalid="ignore")
    def imbalance(alpha: Array, rows: Any) -> Array:
        _, to_p, to_q = sides(alpha, rows.astype(int))
        return np.nan_to_num(np.sqrt(to_p) - np.sqrt(to_q), posinf=1e100, neginf=-1e100)

    rows = np.arange(len(p))
    found = find_root(imbalance, (_END, 1 - _END), args=(rows,), tolerances={"xrtol": 1e-13})
    low, high = found.f_bracket
    alpha = np.select(
        [(low == 0) & (high == 0), found.success, high > 0], [0.5, found.x, 1 - _END], _END
    )
    point, to_p, to_q = sides(alpha, rows)
    # This mean is stationary in both α and the point, so their rounding hardly shows.
    information = alpha * to_p + (1 - alpha) * to_q
    return Chernoff(
        point.shifted(offset).reshape(shape),
        information.reshape(shape)[()],
        alpha.reshape(shape)[()],
    )
