"""Divergences between probability vectors."""

from __future__ import annotations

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
from dualflat.spaces.tracing import BLOCK, in_blocks


@np.errstate(all="ignore")
def between(p: Array, q: Array, kind: FDivergence) -> Array:
    """The divergences of rows (..., m) that broadcast. Each row sums to 1 up to rounding."""
    shape, m = np.broadcast_shapes(p.shape[:-1], q.shape[:-1]), p.shape[-1]
    # The plain formulas serve values above this, and give NaN where they cancel.
    least = 4 * (np.sqrt(m) + 2) * ROUNDING / TOLERANCE
    if is_outer(p.shape[:-1], q.shape[:-1]):
        result = _matrix(p.reshape(-1, m), q.reshape(-1, m), kind, least)
    else:
        result = np.empty(shape or 1)
        p, q = (np.broadcast_to(x, (*result.shape, m)) for x in (p, q))

        def screen(rows: slice) -> None:
            result[rows] = _paired(p[rows], q[rows], kind, least)

        in_blocks(screen, len(result), p[0].size)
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


def _paired(p: Array, q: Array, kind: FDivergence, least: float) -> Array:
    """Rows of one shape, each with its own."""
    if isinstance(kind, TotalVariation):
        gaps = p - q
        return _within(np.abs(gaps, out=gaps) @ np.full(p.shape[-1], 0.5), least, 1)
    if isinstance(kind, JensenShannon):
        middle = (p + q) / 2
        return _within((_paired_kl(p, middle) + _paired_kl(q, middle)) / 2, least, np.log(2))
    if isinstance(kind, Jeffreys):
        return _within(_paired_kl(p, q) + _paired_kl(q, p), 2 * least)
    if isinstance(kind, Power) and kind.alpha in (0, 1):
        return _within(_paired_kl(p, q) if kind.alpha else _paired_kl(q, p), least)
    if isinstance(kind, Power) and _powers_are_floats(p, q, kind.alpha):
        return _of_affinities(np.vecdot(p**kind.alpha, q ** (1 - kind.alpha)), kind, least)
    return np.full(p.shape[:-1], np.nan)


def _paired_kl(p: Array, q: Array) -> Array:
    """It is NaN if a ratio is infinite, since that may be an overflow."""
    ratio = p / q
    value = np.vecdot(p, np.log(np.fmax(ratio, 1e-300, out=ratio), out=ratio))
    return np.where(value < np.inf, value, np.nan)


def _matrix(p: Array, q: Array, kind: FDivergence, least: float) -> Array:
    """All pairs at once."""
    if isinstance(kind, TotalVariation):
        return _total_variation(p, q, least)
    if isinstance(kind, JensenShannon):
        return _jensen_shannon(p, q, least)
    if isinstance(kind, Jeffreys):
        return _kl(p, q, least) + _kl(q, p, least).T
    if isinstance(kind, Power) and kind.alpha in (0, 1):
        return _kl(p, q, least) if kind.alpha else _kl(q, p, least).T
    if isinstance(kind, Power) and _powers_are_floats(p, q, kind.alpha):
        value = p**kind.alpha @ (q ** (1 - kind.alpha)).T
        in_blocks(lambda rows: _of_affinities(value[rows], kind, least), *value.shape)
        return value
    return np.full((len(p), len(q)), np.nan)


def _powers_are_floats(p: Array, q: Array, alpha: float) -> bool:
    return 0 < alpha < 1 or max(_log_range(p), _log_range(q)) * (abs(alpha) + 1) <= 400


def _of_affinities(value: Array, kind: Power, least: float) -> Array:
    """In place. An overflow, an underflow or a power of 0 leaves an entry to the careful sum."""
    if 0 < kind.alpha < 1:
        value[value > 1 - least] = np.nan
    else:
        value[(value < 1 + least * max(1, abs(kind.alpha))) | (value == np.inf)] = np.nan
    if not kind.logarithmic:
        return kind.from_excess(np.subtract(value, 1, out=value))
    value[value < 1e-100] = np.nan
    return kind.from_affinity(np.log(value, out=value), value)


def _total_variation(p: Array, q: Array, least: float) -> Array:
    from scipy.spatial.distance import cdist

    value, halves = np.empty((len(p), len(q))), q / 2

    def fill(rows: slice) -> None:
        _within(cdist(p[rows] / 2, halves, "cityblock", out=value[rows]), least, 1)

    parallel_for(fill, blocks(len(p), 32 * BLOCK // q.size))
    return value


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
    return _within(value, least * (1 + np.log(p.shape[1])), np.log(2))


def _kl(p: Array, q: Array, least: float) -> Array:
    log_p, log_q = (np.log(np.where(x > 0, x, 1)) for x in (p, q))
    entropy = -_row_sums(p * log_p)[:, None]
    value = p @ -log_q.T
    value -= entropy
    _within(value, least * (1 + entropy))
    if not q.all():
        value[(p > 0).astype(np.float32) @ (q == 0).T.astype(np.float32) > 0] = np.inf
    return value


def _within(value: Array, least: Array | float, most: float | None = None) -> Array:
    value[value < least] = np.nan
    return value if most is None else np.minimum(value, most, out=value)
