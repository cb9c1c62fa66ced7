"""Closed forms within one space, for points whose shapes broadcast."""

from __future__ import annotations

import math

import numpy as np

from dualflat.divergences import affinity
from dualflat.divergences.kinds import FDivergence, Jeffreys, Power
from dualflat.divergences.screen import can_screen, is_outer, screened
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces import Points, Product, divergence, divergence_matrix
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK, in_blocks


def has_closed_form(kind: FDivergence) -> bool:
    """Whether the divergence follows from ψ."""
    return isinstance(kind, Power | Jeffreys)


def closed_form(p: Points, q: Points, kind: FDivergence) -> Array:
    """The divergence of each pair, with a relative error below 1e-10."""
    if isinstance(kind, Power) and kind.alpha in (0, 1):
        return _bregman(p.dual, q.dual) if kind.alpha else _bregman(p, q)
    # Beyond the two orders of KL, an exponential would magnify the divergence's error.
    if isinstance(kind, Power) and p.space._quadratic and (kind.logarithmic or 0 < kind.alpha < 1):
        return _from_distances(p, q, kind)
    if isinstance(kind, Power):
        return _from_affinities(p, q, kind)
    if (
        p.coords == q.coords == "params"
        and p.size + q.size < p.size * q.size // 64
        and is_outer(p.shape, q.shape)
    ):
        # The product with the dual space adds the two directions within one matrix product.
        both = Product(p.space, p.space.dual)
        return _bregman(*(Points(both, np.concatenate([x.values] * 2, axis=-1)) for x in (p, q)))
    return _bregman(p, q) + _bregman(p.dual, q.dual)


def _bregman(p: Points, q: Points) -> Array:
    return divergence_matrix(p, q) if is_outer(p.shape, q.shape) else divergence(p, q)


@np.errstate(over="ignore")
def _from_distances(p: Points, q: Points, kind: Power) -> Array:
    """Where ψ is quadratic, the log affinity is α(α − 1) times the divergence."""
    value = np.asarray(_bregman(p, q))
    value *= kind.alpha * (kind.alpha - 1)
    return kind.from_affinity(value, value)


def _from_affinities(p: Points, q: Points, kind: Power) -> Array:
    shape = np.broadcast_shapes(p.shape, q.shape)
    p, q = (x.reshape((1,) * (max(len(shape), 1) - x.ndim) + x.shape) for x in (p, q))
    count, outer = math.prod(shape), is_outer(p.shape, q.shape)
    # Screening pays where each point serves several pairs, unless the family's own form is quicker.
    direct = BLOCK if affinity.has_own_form(p, q) else BLOCK // (16 * p.space.dim)
    if count > max(direct, p.size + q.size) and can_screen(p.space, kind):
        result, doubtful = screened(p, q, kind)
    else:
        result = _directly(p, q, kind)
        doubtful = np.flatnonzero(np.isnan(result))
    mirrored = outer and kind.symmetric and _are_the_same(p, q)
    if mirrored:
        i, j = np.divmod(doubtful, q.size)
        doubtful = np.unique(np.minimum(i, j) * q.size + np.maximum(i, j))

    @np.errstate(all="ignore")
    def repair(block: slice) -> None:
        index = np.unravel_index(doubtful[block], result.shape)
        pairs = (x.broadcast_to(result.shape)[index] for x in (p, q))
        value = kind.from_affinity(affinity.log_affinity(next(pairs), next(pairs), kind))
        result[index] = result[index[::-1] if mirrored else index] = value

    parallel_for(repair, blocks(len(doubtful), BLOCK // (2 * p.space.dim)))
    return result.reshape(shape)


def _directly(p: Points, q: Points, kind: Power) -> Array:
    """Pair by pair in floats, with NaN where that cancels."""
    result = np.empty(np.broadcast_shapes(p.shape, q.shape))

    def fill(rows: slice) -> None:
        first, second = (x[rows] if len(x) > 1 else x for x in (p, q))
        value = affinity.vouched(*affinity.in_floats(first, second, kind.alpha), kind)
        kind.from_affinity(value, result[rows])

    in_blocks(fill, len(result), result[0].size * p.values.shape[-1])
    return result


def _are_the_same(p: Points, q: Points) -> bool:
    return p.coords == q.coords and np.array_equal(p.values.ravel(), q.values.ravel())
