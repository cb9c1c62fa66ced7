"""The divergence between points, accurate relative to its own size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.runtime.errors import InputError
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces import accuracy
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array, Points, common_space
from dualflat.spaces.tracing import BLOCK

# A value whose bound on the relative error is above this is computed again with more digits.
TOLERANCE = 1e-10


def divergence(p: Points, q: Points) -> Array:
    """The divergence D(p‖q) = ψ(p) + φ(q) − θ(p)·η(q), which is KL(q‖p).

    It is never negative or NaN, and its relative error is below 1e-10 however close the points.

    Parameters
    ----------
    p, q : Points
        Of one space, with shapes that broadcast.

    Returns
    -------
    ndarray of the broadcast shape, or one number.

    Examples
    --------
    >>> poisson = dualflat.Poisson()
    >>> print(dualflat.divergence(poisson(1), poisson(4)).round(6))
    2.545177
    """
    shape = broadcast_shape(p, q)
    stable = p.space._stable_kl
    if stable and p.coords == q.coords == "params":
        result = by_blocks(stable, q.values, p.values, shape)
    else:
        result = _from_lifts(*lifts(p, q))
    if (doubtful := np.isnan(result)).any():
        p, q = p.broadcast_to(shape)[doubtful], q.broadcast_to(shape)[doubtful]
        result[doubtful] = _precisely(p, q)
    return result[()]


def kl(p: Points, q: Points) -> Array:
    """The Kullback–Leibler divergence KL(p‖q), which is ``divergence(q, p)``.

    Parameters
    ----------
    p, q : Points
        Of one space, with shapes that broadcast.

    Returns
    -------
    ndarray of the broadcast shape, or one number.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> print(dualflat.kl(normal(1e8, 1), normal(1e8 + 1, 1)))
    0.5
    """
    broadcast_shape(p, q)
    return divergence(q, p)


class Lift(NamedTuple):
    """θ and ψ, or η and φ, with bounds on what each adds to the error of a divergence."""

    vector: Array
    height: Array
    vector_error: Array
    height_error: Array


def lifts(p: Points, q: Points) -> tuple[Lift, Lift]:
    """(θ, ψ) of p and (η, φ) of q, in the frame where the space's formulas do best."""
    offset = -p.middle if p.coords == q.coords == "params" else None
    return _lift(p, ("theta", "psi"), offset), _lift(q, ("eta", "phi"), offset)


@np.errstate(all="ignore")
def _lift(points: Points, quantities: tuple[str, str], offset: Any) -> Lift:
    error: Any = 0
    if offset is not None:
        space, points = points.space, points.space._embedded(points).shifted(offset)
        roundings = np.full(points.values.shape[-1], 0 if points.space == space else space.dim + 2)
        roundings[list(space.location)] += 1
        error = ROUNDING * roundings * np.abs(points.values)
    vector, height = points.space.trace(points.values, points.coords, quantities, error=error)
    summing = (points.space.dim + 2) * ROUNDING
    return Lift(
        vector.value,
        height.value,
        vector.error + summing / 2 * np.abs(vector.value),
        height.error + summing * np.abs(height.value),
    )


def broadcast_shape(p: Points, q: Points) -> tuple[int, ...]:
    """Check that p and q are points of one space, and give the shape that they broadcast to."""
    common_space(p=p, q=q)
    try:
        return np.broadcast_shapes(p.shape, q.shape)
    except ValueError:
        raise InputError("p, q", f"the shapes {p.shape} and {q.shape} do not broadcast") from None


def by_blocks(form: Callable[[Any, Any], Any], a: Array, b: Array, shape: Any) -> Array:
    """A closed form of two arrays (parameters, ...), run on arrays (..., parameters)."""
    result = np.empty(shape or 1)
    a, b = (x.reshape((1,) * (result.ndim + 1 - x.ndim) + x.shape) for x in (a, b))

    @np.errstate(all="ignore")
    def fill(block: slice) -> None:
        parts = (x[block] if len(x) > 1 else x for x in (a, b))
        result[block] = form(*(np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in parts))

    if result.size:
        parallel_for(fill, blocks(len(result), BLOCK // (result[0].size * a.shape[-1])))
    return result.reshape(shape)


@np.errstate(all="ignore")
def _from_lifts(p: Lift, q: Lift) -> Array:
    """The plain formula, with NaN where it cancels."""

    def dot(a: Array, b: Array) -> Array:
        return np.einsum("...i,...i->...", a, b)

    value = p.height + q.height - dot(p.vector, q.vector)
    error = dot(np.abs(p.vector), q.vector_error) + dot(p.vector_error, np.abs(q.vector))
    error += p.height_error + q.height_error
    return np.where(error < TOLERANCE * value, value, np.nan)


def _precisely(p: Points, q: Points) -> Array:
    """D for n pairs, by ball arithmetic."""
    result = np.full(len(p), np.nan)
    if p.coords == q.coords:
        result[(p.values == q.values).all(axis=1)] = 0
    stable = p.space._stable_kl
    if stable and (edge := np.isnan(result) & ~(p.interior & q.interior)).any():
        result[edge] = by_blocks(stable, q[edge].params, p[edge].params, (edge.sum(),))

    def in_balls(first: accuracy.Lifted, second: accuracy.Lifted) -> Any:
        theta, psi = accuracy.lift(first, ("theta", "psi"))
        eta, phi = accuracy.lift(second, ("eta", "phi"))
        return psi + phi - (theta * eta).sum(axis=0)

    todo = np.flatnonzero(np.isnan(result))
    for block in blocks(len(todo), BLOCK // p.space.dim):
        result[todo[block]] = np.abs(accuracy.settle(in_balls, p[todo[block]], q[todo[block]])[0])
    return result
