"""Affine combinations in η, accurate far from the origin and on the edge of the domain."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.spaces import Points, Space, accuracy
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import in_blocks, store

_TOLERANCE = 1e-11
_MANY = 2048

# A geometric mean takes a step from the edge to the power of a weight, however small that is.
_STEPS = (-(2**80), -(2**81))


def is_linear(points: Points) -> bool:
    """Whether a mean in η is the same mean of the parameters, which these points are kept in."""
    return points.coords == "params" and "eta" in points.space._affine


def combine(points: Points, weights: Array) -> Points:
    """`means` over the last axis of points and weights that broadcast to (..., n)."""
    if points.ndim == weights.ndim == 1 and is_linear(points) and weights.min() >= 0:
        mean = _linear_mean(points, weights)
        if points.space.contains(mean * (1 + _TOLERANCE)):  # Edges need more care.
            return Points(points.space, mean)
    *shape, n = whole = np.broadcast_shapes(points.shape, weights.shape)
    rows = points.values if points.ndim == 1 else points.broadcast_to(whole).values
    columns = Points(
        points.space, rows.reshape(-1, n, rows.shape[-1]).swapaxes(0, 1), points.coords
    )
    weights = weights if weights.shape == whole else np.broadcast_to(weights, whole)
    return means(columns, weights.reshape(-1, n).T).reshape(shape)


def _linear_mean(points: Points, weights: Array) -> Array:
    """Summed about the heaviest point, where the rounding of a far origin would show."""
    rows, location, total = points.params, list(points.space.location), weights.sum()
    origin = np.zeros(rows.shape[1])
    origin[location] = rows[weights.argmax(), location]

    def part(block: slice) -> Array:
        return weights[block] / total @ (rows[block] - origin if location else rows[block])

    return origin + sum(in_blocks(part, *rows.shape))


def means(points: Points, weights: Array) -> Points:
    """The m points whose η are the weighted means of columns. NaN outside the domain.

    The points have the shape (n, m) or (n, 1), and the weights (n, m). They need not sum to 1.
    """
    space, (n, m) = points.space, weights.shape
    points = points.to("params") if space.location else points
    params, shared = np.empty((m, len(space.names()))), points.shape[1] == 1
    # Many means of the same few points, as along a geodesic, first try without a frame for each.
    hasty = bool(space.location) and shared and m > _MANY

    def fill(block: slice) -> Any:
        own, shares = points if shared else points[:, block], weights[:, block]
        found, doubtful = _in_floats(own, shares / shares.sum(axis=0), hasty)
        store(params[block], found)
        return doubtful.nonzero()[0] + block.start

    width = max(n, params.shape[1]) if hasty else n * params.shape[1]
    if m and (rows := np.concatenate(in_blocks(fill, m, width))).size:
        some, chosen = points.broadcast_to((n, m))[:, rows], weights[:, rows]
        if hasty:
            params[rows] = means(some, chosen).values
        else:
            flipped = Points(space, some.values.swapaxes(0, 1), some.coords)
            params[rows] = _in_balls(flipped, chosen.T, params[rows])
    return Points(space, params)


def _in_floats(points: Points, shares: Array, hasty: bool) -> tuple[Array, Any]:
    """The means' parameters (width, m), and which of them may have lost digits."""
    space, columns = points.space, points.values.transpose(2, 0, 1)
    location = [] if hasty else list(space.location)
    offset = np.zeros((len(columns), shares.shape[1] if location else 1))
    for index in location:
        offset[index] = _mixed(columns[index][None], shares)

    def partial_sums(rows: slice) -> tuple[Array, Array]:
        local = np.subtract(columns[:, rows], offset[:, None], order="C")
        return _mean_eta(space, points.coords, local, shares[rows])

    sums = in_blocks(partial_sums, len(shares), offset.size)
    eta = Traced(*(sums[0] if len(sums) == 1 else np.sum(sums, axis=0)))
    (params, error, _), margins = space._evaluate(("params", "domain"), "eta", eta, FLOATS)
    good = error <= _TOLERANCE / (20 if hasty else 2) * np.abs(params)
    if location:
        good[location], params = True, params + offset
    doubtful = ~(good & np.isfinite(params)).all(axis=0)
    # On an edge, such as p = 1, the last digit decides whether a divergence is infinite.
    doubtful |= (np.abs(margins.value) < 2 * margins.error).any(axis=0)
    if shares.min() < 0:
        outside = (margins.value < -2 * margins.error).any(axis=0) & (shares < 0).any(axis=0)
        return np.where(outside, np.nan, params), doubtful & ~outside
    return params, doubtful


def _mean_eta(space: Space, coords: str, columns: Array, shares: Array) -> tuple[Array, Array]:
    """Σ share·η over the middle axis of (width, n, m or 1), and a bound on its error."""
    x = Traced(columns.reshape(len(columns), -1), 0.0)
    ((eta, error, _),) = space._evaluate(("eta",), coords, x, FLOATS)
    eta, error = (a.reshape(-1, *columns.shape[1:]) for a in (eta, error))
    error = 2 * error + 8 * ROUNDING * np.abs(eta)
    if not np.isfinite(error).all():  # An infinite coordinate with no weight adds nothing.
        eta, error = (np.where(shares == 0, 0, a) for a in (eta, error))
    return _mixed(eta, shares), _mixed(error, np.abs(shares))


def _mixed(values: Array, shares: Array) -> Array:
    if values.shape[-1] < shares.shape[-1]:
        return values[..., 0] @ shares
    return np.einsum("inm,nm->im", values, shares)


@np.errstate(all="ignore")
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
