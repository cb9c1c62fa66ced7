"""Closed forms within one space, for points whose shapes broadcast."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dualflat.divergences import affinity, means, vectors
from dualflat.divergences.kinds import FDivergence, Jeffreys, Power, Renyi
from dualflat.divergences.screen import Tile, can_screen, cut, fill_rows, is_outer, screened
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces import Multinomial, Points, Poisson, Product, divergence, divergence_matrix
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK, in_blocks


def has_closed_form(kind: FDivergence) -> bool:
    """Whether the divergence follows from ψ."""
    return isinstance(kind, Power | Jeffreys)


def closed_form(p: Points, q: Points, kind: FDivergence, upper: bool = False) -> Array:
    """The divergence of each pair, with a relative error below 1e-10.

    With `upper`, p and q are a column and a row, and what lies below the diagonal may be left out.
    """
    if isinstance(kind, Power) and kind.alpha in (0, 1):
        return _bregman(p.dual, q.dual) if kind.alpha else _bregman(p, q)
    # Beyond the two orders of KL, an exponential would magnify the divergence's error.
    if isinstance(kind, Power) and (kind.logarithmic or 0 < kind.alpha < 1):
        if p.space._quadratic:  # The log affinity is then a multiple of the divergence.
            return _from_multiple(_bregman(p, q), kind.alpha * (kind.alpha - 1), kind)
        if isinstance(p.space, Multinomial) and p.coords == q.coords == "params":
            one_trial = vectors.between(p.values, q.values, Renyi("", kind.alpha))
            return _from_multiple(one_trial, p.space.n * (kind.alpha - 1), kind)
    if isinstance(kind, Power):
        return _from_affinities(p, q, kind, upper)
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
def _from_multiple(value: Array, factor: float, kind: Power) -> Array:
    """The divergence where the log affinity is `factor` times `value`, which it overwrites."""
    value = np.asarray(value)
    value *= factor
    return kind.from_affinity(value, value)


def _from_affinities(p: Points, q: Points, kind: Power, upper: bool) -> Array:
    shape = np.broadcast_shapes(p.shape, q.shape)
    p, q = (x.reshape((1,) * (max(len(shape), 1) - x.ndim) + x.shape) for x in (p, q))
    result, has_form = np.empty(shape or 1), means.has_form(p, q, kind)
    # Screening pays where each point serves several pairs, unless the family's own form is quicker.
    direct = BLOCK if has_form or affinity.has_own_form(p, q) else BLOCK // (16 * p.space.dim)
    always = has_form and (p.space.dim == 1 or isinstance(p.space, Poisson))
    if not always and result.size > max(direct, p.size + q.size) and can_screen(p.space, kind):
        doubtful = screened(p, q, kind, result, upper)
    else:
        doubtful = _directly(p, q, kind, result, upper, has_form)

    @np.errstate(all="ignore")
    def repair(block: slice) -> None:
        index = np.unravel_index(doubtful[block], result.shape)
        pairs = (x.broadcast_to(result.shape)[index] for x in (p, q))
        result[index] = kind.from_affinity(affinity.log_affinity(next(pairs), next(pairs), kind))

    parallel_for(repair, blocks(len(doubtful), BLOCK // (2 * p.space.dim)))
    return result.reshape(shape)


@np.errstate(all="ignore")
def _directly(p: Points, q: Points, kind: Power, result: Array, upper: bool, has_form: bool) -> Any:
    """Fill the result pair by pair in floats, and give the flat indices where that cancels."""
    width, products = p.values.shape[-1], None
    if has_form and isinstance(p.space, Poisson) and width > 1 and is_outer(p.shape, q.shape):
        width, products = 1, means.poisson_products(p.values[:, 0], q.values[0], kind.alpha)

    def fill(tile: Tile, out: Array) -> Any:
        if products:
            value = products(*tile)
        elif has_form:
            value = means.log_affinity(cut(p, tile), cut(q, tile), kind.alpha)
        else:
            plain = affinity.in_floats(cut(p, tile), cut(q, tile), kind.alpha)
            value = affinity.vouched(*plain, kind)
        return np.isnan(kind.from_affinity(value, out))

    work = functools.partial(fill_rows, fill, result, upper)
    return np.concatenate(in_blocks(work, len(result), result[0].size * width))
