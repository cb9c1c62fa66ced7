"""Divergences between probability vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.divergences.integration.adaptive import NOTHING
from dualflat.divergences.integration.integrand import INFINITE, weigh
from dualflat.divergences.kinds import (
    FDivergence,
    Jeffreys,
    JensenShannon,
    Power,
    TotalVariation,
    decay,
    measured,
)
from dualflat.divergences.result import AccuracyError
from dualflat.divergences.screen import is_outer
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK


@np.errstate(all="ignore")
def between(p: Array, q: Array, kind: FDivergence) -> Array:
    """The divergences of rows (..., m) that broadcast. Each row sums to 1 up to rounding."""
    shape, m = np.broadcast_shapes(p.shape[:-1], q.shape[:-1]), p.shape[-1]
    result = None
    if is_outer(p.shape[:-1], q.shape[:-1]) and p.size * q.size > m * BLOCK // 16:
        result = _matrix(p.reshape(-1, m), q.reshape(-1, m), kind)
    result = np.full(shape or 1, np.nan) if result is None else result
    todo = np.flatnonzero(np.isnan(result))

    @np.errstate(all="ignore")
    def fill(block: slice) -> None:
        index = np.unravel_index(todo[block], result.shape)
        a, b = (np.broadcast_to(x, (*result.shape, m))[index] for x in (p, q))
        result[index] = measured(kind, lambda variant, rows: _sum(a[rows], b[rows], variant))[0]

    parallel_for(fill, blocks(len(todo), BLOCK // (2 * m)))
    return result.reshape(shape)


def _row_sums(x: Array) -> Array:
    return np.einsum("ij->i", x)


def _sum(p: Array, q: Array, kind: FDivergence) -> tuple[Array, Array]:
    """Term by term, with log ratios that keep their digits when p is close to q."""
    log_p, log_q, rise = np.log(p), np.log(q), p - q
    ratio = np.where(np.abs(rise) < q / 2, np.log1p(rise / q), log_p - log_q)
    ratio -= np.log1p(_row_sums(rise))[:, None]  # The two sums miss 1 by different roundings.
    terms = weigh(kind, log_p, log_q, ratio)
    scale = np.maximum(terms.height.max(axis=1), NOTHING)
    total = _row_sums(decay(terms.height - scale[:, None]) * terms.factor)
    if terms.doubt is not None:
        doubt = _row_sums(np.exp(terms.doubt - scale[:, None]))
        if (doubt > TOLERANCE * np.abs(total)).any():
            raise AccuracyError("a ratio of probabilities is outside the range where g is known")
    value = kind.finish(np.where(scale > INFINITE / 2, np.inf, scale), total)
    return value, np.zeros(len(value))


def _matrix(p: Array, q: Array, kind: FDivergence) -> Any:
    """All pairs at once where a library call can do it, with NaN where that cancels."""
    least = 4 * (np.sqrt(p.shape[1]) + 2) * ROUNDING / TOLERANCE
    if isinstance(kind, TotalVariation):
        from scipy.spatial.distance import cdist

        value = cdist(p / 2, q / 2, "cityblock")
        return _above(np.clip(value, 0, 1, out=value), least)
    if isinstance(kind, JensenShannon):
        return _jensen_shannon(p, q, least)
    if isinstance(kind, Jeffreys):
        return _kl(p, q, least) + _kl(q, p, least).T
    if not isinstance(kind, Power):
        return None
    if kind.alpha in (0, 1):
        return _kl(p, q, least) if kind.alpha else _kl(q, p, least).T
    # An overflow, an underflow or a power of 0 leaves an entry to the careful sum.
    value = p**kind.alpha @ (q ** (1 - kind.alpha)).T
    np.log(value, out=value)
    size = np.abs(value)
    value[(size < least * max(1, abs(kind.alpha))) | (size > 200)] = np.nan
    if not 0 < kind.alpha < 1 and max(_log_range(p), _log_range(q)) * (abs(kind.alpha) + 1) > 400:
        return None
    return kind.from_affinity(value, value)


def _log_range(p: Array) -> float:
    return -np.log(p.min(where=p > 0, initial=1))


def _jensen_shannon(p: Array, q: Array, least: float) -> Array:
    """The entropy of the even mixture, less the mean of the two entropies."""
    p, q = (np.maximum(x / 2, 1e-300) for x in (p, q))
    p_own, q_own = (_row_sums(x * np.log(2 * x)) for x in (p, q))
    value = p_own[:, None] + q_own

    def fill(rows: slice) -> None:
        mixture = p[rows, None] + q
        value[rows] -= np.einsum("ijk,ijk->ij", mixture, np.log(mixture))

    parallel_for(fill, blocks(len(p), 2 * BLOCK // q.size))
    return _above(np.clip(value, 0, np.log(2), out=value), least * (1 + np.log(p.shape[1])))


def _kl(p: Array, q: Array, least: float) -> Array:
    log_p, log_q = (np.log(np.where(x > 0, x, 1)) for x in (p, q))
    entropy = -_row_sums(p * log_p)[:, None]
    value = p @ -log_q.T
    value -= entropy
    _above(value, least * (1 + entropy))
    if not q.all():
        value[(p > 0).astype(np.float32) @ (q == 0).T.astype(np.float32) > 0] = np.inf
    return value


def _above(value: Array, least: Any) -> Array:
    value[value < least] = np.nan
    return value
