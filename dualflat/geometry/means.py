"""Affine combinations in η, accurate far from the origin and on the edge of the domain."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualflat.spaces import Points, accuracy
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array

_TOLERANCE = 1e-11
_MANY = 4096

# A geometric mean takes a step from the edge to the power of a weight, however small that is.
_STEPS = (-(2**80), -(2**81))


@np.errstate(all="ignore")
def combine(points: Points, weights: Array) -> Points:
    """The points whose η is the weighted mean over the last axis. NaN outside the domain.

    The shapes of `points` and `weights` broadcast to (..., n). Weights need not sum to 1.
    """
    space, shares = points.space, weights / np.einsum("...i->...", weights)[..., None]
    shape = np.broadcast_shapes(points.shape, shares.shape)
    # Many means of the same few points, as along a geodesic, first try without a frame for each.
    hasty = bool(space.location) and math.prod(shape) > max(points.size, _MANY)
    if hasty or not space.location:
        params, error, margins = _in_floats(points, shares)
    else:
        location = list(space.location)
        offset = _dot(shares, points.params[..., location])
        local = points.broadcast_to(shape).shifted(-offset[..., None, :])
        params, error, margins = _in_floats(local, shares)
        params[..., location] += offset
        error[..., location] = 0

    tolerance = _TOLERANCE / 100 if hasty else _TOLERANCE
    doubtful = _any(~((error <= tolerance * np.abs(params)) & np.isfinite(params)))
    outside = _any(margins.value < -margins.error) & _any(shares < 0)
    if (doubtful := doubtful & ~outside).any():
        some, chosen = (
            points.broadcast_to(shape)[doubtful],
            np.broadcast_to(weights, shape)[doubtful],
        )
        params[doubtful] = (
            combine(some, chosen).values if hasty else _in_balls(some, chosen, params[doubtful])
        )
    params[outside] = np.nan
    return Points(space, params)


def _in_floats(points: Points, shares: Array) -> tuple[Array, Array, Traced]:
    """The means' parameters, bounds on their errors, and their margins from the domain's edges."""
    eta, error, _ = points.space.trace(points.values, points.coords, ("eta",), error=0)[0]
    error += 8 * ROUNDING * np.abs(eta)
    if not np.isfinite(error).all():  # An infinite coordinate with no weight adds nothing.
        eta, error = (np.where(shares[..., None] == 0, 0, x) for x in (eta, error))
    mean, error = _dot(shares, eta), _dot(np.abs(shares), error)
    params, margins = points.space.trace(mean, "eta", ("params", "domain"), error=error)
    return params.value, params.error, margins


def _dot(shares: Array, rows: Array) -> Array:
    return shares @ rows if rows.ndim == 2 else (shares[..., None, :] @ rows)[..., 0, :]


def _any(mask: Any) -> Any:
    """``any`` along the last axis, where NumPy's own is slow if the axis is short."""
    return np.einsum("...i->...", mask) if mask.any() else np.zeros(mask.shape[:-1], dtype=bool)


def _in_balls(points: Points, weights: Array, rough: Array) -> Array:
    def compute(rows: Any, step: Any = None) -> Any:
        (eta,) = accuracy.lift((points[rows].reshape(-1), step), ("eta",))
        eta, shares = eta.reshape(-1, *weights[rows].shape), to_balls(weights[rows])
        mean = np.where(weights[rows] == 0, 0, eta * shares).sum(axis=-1) / shares.sum(axis=-1)
        return points.space._evaluate(("params",), "eta", Traced(to_balls(mean)), BALLS)[0].value

    if points.interior.all():
        return refine.rounded(compute, len(points)).T
    if np.isfinite(points.eta).all():
        return _or(refine.limit(compute, len(points)).T, rough)
    found = _or(refine.limit(compute, len(points), _STEPS).T, rough)
    # No precision tells so short a step from an edge such as p = 1.
    return _or(found, refine.limit(compute, len(points)).T) if np.isnan(found).any() else found


def _or(values: Array, fallback: Array) -> Array:
    return np.where(np.isnan(values), fallback, values)
