"""Expectations under a distribution of counts, in bounded time however wide it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array, Points

_TERMS = 160
_NODES = 640
_REACH = 10  # standard deviations
_FADE = 6.0


def counting_law(
    points: Points, variance: Any, most: float = np.inf, tail: Any = 1.0
) -> tuple[Array, Array]:
    """Counts and weights (..., nodes) such that E f(X) = Σ weight · f(count), for a smooth f.

    The first terms of the series are summed. A wide distribution hands over smoothly to an integral
    in log(count), since the sum of a smooth function equals its integral to rounding. `tail` is
    the distance over which the far tail falls by a factor e.
    """
    counts, weights, log_mass = _nodes(points, variance, most, tail)
    return counts, weights * np.exp(log_mass)


def counting_entropy(points: Points, variance: Any, most: float = np.inf, tail: Any = 1.0) -> Array:
    """The entropy of distributions of one count."""
    flat, entropy = points.reshape(-1), np.empty(points.size)
    variance, tail = (np.broadcast_to(x, points.shape).ravel() for x in (variance, tail))
    for block in blocks(points.size, 1024):
        _, weights, log_mass = _nodes(flat[block], variance[block], most, tail[block])
        log_mass[np.isinf(log_mass)] = 0
        entropy[block] = 0.0 - (weights * np.exp(log_mass) * log_mass).sum(axis=-1)
    return entropy.reshape(points.shape)


def _nodes(points: Points, variance: Any, most: float, tail: Any) -> tuple[Array, Array, Array]:
    from scipy.special import ndtr

    mean, spread = points.eta[..., 0], _REACH * np.sqrt(variance)
    low = np.floor(np.maximum(mean - spread - 20, 0))[..., None]
    width = np.minimum(mean + spread + 40 * tail, most)[..., None] - low
    terms = np.arange(min(_TERMS, int(width.max(initial=0)) + 1), dtype=float)
    offsets = np.broadcast_to(terms, (*points.shape, len(terms)))
    weights = (offsets <= width).astype(float)
    if (wide := width >= _TERMS).any():
        step = np.log(np.maximum(width, _TERMS) / 24) / (_NODES - 1)
        nodes = 24 * np.exp(step * np.arange(_NODES))
        weights *= np.where(wide, ndtr((_TERMS / 2 - terms) / _FADE), 1)
        shares = wide * step * nodes * ndtr((nodes - _TERMS / 2) / _FADE)
        offsets = np.concatenate([offsets, nodes], axis=-1)
        weights = np.concatenate([weights, shares], axis=-1)

    counts, used = np.minimum(low + offsets, most), weights > 0
    log_mass = np.full(counts.shape, -np.inf)
    repeated = points.to("params")[..., None].broadcast_to(counts.shape)[used]
    log_mass[used] = points.space.density._log_density(repeated, counts[used][:, None])
    return counts, weights, log_mass
