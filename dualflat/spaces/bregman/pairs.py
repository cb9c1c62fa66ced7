"""The divergence between points, accurate relative to its own size."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dualflat.runtime.errors import common_shape
from dualflat.runtime.threads import blocks
from dualflat.spaces import accuracy
from dualflat.spaces.bregman.lifts import plain_divergence
from dualflat.spaces.bregman.segment import integrated_divergence
from dualflat.spaces.points import Array, Points, common_space
from dualflat.spaces.tracing import BLOCK, in_blocks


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
    if p.coords == q.coords == "params" and (form := p.space._closed_kl):
        result = by_blocks(form, q.values, p.values, shape)
    else:
        result = plain_divergence(p, q)
    if (doubtful := np.isnan(result).ravel().nonzero()[0]).size:
        index = np.unravel_index(doubtful, shape or 1)
        result.put(doubtful, _recomputed(*(x.broadcast_to(shape or (1,))[index] for x in (p, q))))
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


def broadcast_shape(p: Points, q: Points) -> tuple[int, ...]:
    """Check that p and q are points of one space, and give the shape that they broadcast to."""
    common_space(p=p, q=q)
    return common_shape(p.shape, q.shape)


def by_blocks(form: Callable[[Any, Any], Any], a: Array, b: Array, shape: Any) -> Array:
    """A closed form of two arrays (parameters, ...), run on arrays (..., parameters)."""
    result = np.empty(shape or 1)
    a, b = (x.reshape((1,) * (result.ndim + 1 - x.ndim) + x.shape) for x in (a, b))

    axes = (result.ndim, *range(result.ndim))

    def fill(block: slice) -> None:
        parts = (x[block] if len(x) > 1 else x for x in (a, b))
        result[block] = form(*(x.transpose(axes).copy() for x in parts))

    if result.size:
        in_blocks(fill, len(result), result[0].size * a.shape[-1])
    return result.reshape(shape)


def in_turn(ways: Iterable[Callable[[Points, Points], Array]], p: Points, q: Points) -> Array:
    """A measure of n pairs that is 0 for equal points. Each way leaves NaN for the next."""
    result = np.full(len(p), np.nan)
    if p.coords == q.coords:
        result[(p.values == q.values).all(axis=1)] = 0
    for way in ways:
        if (todo := np.flatnonzero(np.isnan(result))).size:
            result[todo] = way(p[todo], q[todo])
    return result


def _recomputed(p: Points, q: Points) -> Array:
    """D for n pairs at which the first formula has failed."""
    again = [plain_divergence] if p.space._closed_kl else []
    return in_turn([_on_edges, *again, integrated_divergence, _in_balls], p, q)


def _on_edges(p: Points, q: Points) -> Array:
    result = np.full(len(p), np.nan)
    stable = p.space._stable_kl
    if stable and (edge := ~(p.interior & q.interior)).any():
        result[edge] = by_blocks(stable, q[edge].params, p[edge].params, (edge.sum(),))
    return result


def _in_balls(p: Points, q: Points) -> Array:
    def compute(first: accuracy.Lifted, second: accuracy.Lifted) -> Any:
        theta, psi = accuracy.lift(first, ("theta", "psi"))
        eta, phi = accuracy.lift(second, ("eta", "phi"))
        return psi + phi - (theta * eta).sum(axis=0)

    parts = blocks(len(p), BLOCK // p.space.dim)
    return np.abs(np.concatenate([accuracy.settle(compute, p[x], q[x])[0] for x in parts]))
