"""Affine combinations in η, accurate far from the origin and on the edge of the domain."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.spaces import Points, accuracy
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array

_TOLERANCE = 1e-11

# A geometric mean takes a step from the edge to the power of a weight, however small that is.
_STEPS = (-(2**80), -(2**81))


@np.errstate(all="ignore")
def combine(points: Points, weights: Array) -> Points:
    """The points whose η is the weighted mean over the last axis. NaN outside the domain.

    The shapes of `points` and `weights` broadcast to (..., n). Weights need not sum to 1.
    """
    space, shares = points.space, weights / weights.sum(axis=-1, keepdims=True)
    offset = _dot(shares, points.params[..., list(space.location)])
    local = points[(None,) * (shares.ndim - points.ndim)]
    if space.location:
        local = local.broadcast_to(np.broadcast_shapes(local.shape, shares.shape))
        local = local.shifted(-offset[..., None, :])
    eta, error, _ = space.trace(local.values, local.coords, ("eta",), error=0)[0]
    if not shares.all():  # An infinite coordinate with no weight adds nothing.
        eta, error = (np.where(shares[..., None] == 0, 0, x) for x in (eta, error))
    error += 8 * ROUNDING * np.abs(eta)
    mean, error = _dot(shares, eta), _dot(np.abs(shares), error)
    (params, error, _), margins = space.trace(mean, "eta", ("params", "domain"), error=error)

    doubtful = ~(error <= _TOLERANCE * np.abs(params))
    doubtful[..., list(space.location)] = False
    params[..., list(space.location)] += offset
    outside = (margins.value < -margins.error).any(axis=-1) & (shares < 0).any(axis=-1)
    doubtful = (doubtful | ~np.isfinite(params)).any(axis=-1) & ~outside
    if doubtful.any():
        shape = (*doubtful.shape, shares.shape[-1])
        chosen = np.broadcast_to(weights, shape)[doubtful]
        params[doubtful] = _in_balls(points.broadcast_to(shape)[doubtful], chosen, params[doubtful])
    params[outside] = np.nan
    return Points(space, params)


def _dot(shares: Array, rows: Array) -> Array:
    return (shares[..., None, :] @ rows)[..., 0, :]


def _in_balls(points: Points, weights: Array, rough: Array) -> Array:
    def compute(rows: Any, step: Any = None) -> Any:
        (eta,) = accuracy.lift((points[rows].reshape(-1), step), ("eta",))
        eta, shares = eta.reshape(-1, *weights[rows].shape), to_balls(weights[rows])
        mean = np.where(weights[rows] == 0, 0, eta * shares).sum(axis=-1) / shares.sum(axis=-1)
        return points.space._evaluate(("params",), "eta", Traced(to_balls(mean)), BALLS)[0].value

    if points.interior.all():
        return refine.rounded(compute, len(points)).T
    if np.isfinite(points.eta).all():
        better = refine.limit(compute, len(points)).T
    else:
        better = refine.limit(compute, len(points), _STEPS).T
    return np.where(np.isnan(better), rough, better)
