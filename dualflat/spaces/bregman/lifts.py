"""The divergence as ψ + φ − θ·η in floats, with a bound on its error."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array, Points
from dualflat.spaces.tracing import in_blocks

# A value whose bound on the relative error is above this is computed again with more digits.
TOLERANCE = 1e-10


class Lift(NamedTuple):
    """θ (d, ...) and ψ (...), or η and φ, with bounds on what each adds to a divergence's error."""

    vector: Array
    height: Array
    vector_error: Array
    height_error: Array


def lifts(p: Points, q: Points) -> tuple[Lift, Lift]:
    """(θ, ψ) of p and (η, φ) of q, in the frame where the space's formulas do best."""
    offset = -p.middle if p.coords == q.coords == "params" else None
    return _lift(p, ("theta", "psi"), offset), _lift(q, ("eta", "phi"), offset)


def _lift(points: Points, quantities: tuple[str, str], offset: Any) -> Lift:
    space, d = points.space, points.space.dim
    if offset is not None:
        points = space._embedded(points).shifted(offset)
    rows = points.values.reshape(-1, points.values.shape[-1])
    roundings = np.full((rows.shape[1], 1), 0 if points.space == space else d + 2)
    roundings[list(space.location)] += offset is not None
    value, error = np.empty((2, points.space.dim + 1, len(rows)))

    def fill(block: slice) -> None:
        columns = rows[block].T.copy()
        x = Traced(columns, ROUNDING * roundings * np.abs(columns) if roundings.any() else 0.0)
        parts = points.space._evaluate(quantities, points.coords, x, FLOATS)
        # The two sides of a product share its rounding and that of the sum.
        for own, part, share in zip((np.s_[:-1], np.s_[-1:]), parts, (0.5, 1), strict=True):
            value[own, block] = part.value
            error[own, block] = 2 * part.error + share * summing * np.abs(part.value)

    summing = (len(value) + 1) * ROUNDING
    in_blocks(fill, *rows.shape)
    value, error = (x.reshape(len(x), *points.shape) for x in (value, error))
    return Lift(value[:-1], value[-1], error[:-1], error[-1])


@np.errstate(all="ignore")
def plain_divergence(p: Points, q: Points) -> Array:
    """D for points that broadcast, with NaN where it cancels."""

    def dot(a: Array, b: Array) -> Array:
        return np.einsum("i...,i...->...", a, b)

    a, b = lifts(p, q)
    value = a.height + b.height - dot(a.vector, b.vector)
    error = dot(np.abs(a.vector), b.vector_error) + dot(a.vector_error, np.abs(b.vector))
    error += a.height_error + b.height_error
    return vouched(value, error)


def vouched(value: Array, error: Array) -> Array:
    """The values whose error is within the tolerance, and NaN for the others."""
    return np.where(error < TOLERANCE * value, value, np.nan)
