"""The parts that closed-form divergences and distances are made of, free of cancellation.

Each takes the plain formula, and a careful one only where that may have lost digits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.spaces.numeric.special import horner

# r − 1 − log r errs by a few roundings of |r − 1|, which is below 2e-13 of any value above this.
_LEAST = 2.0**-17
# t − log(1 + t) = t² (1/2 − t/3 + ...), to rounding for |t| below _NEAR.
_NEAR = 2.0**-7
_SERIES = [(-1) ** k / k for k in range(9, 1, -1)]
# Below this a float may have lost digits to underflow.
_TINY = 1e-290


def poisson_kl(a: Any, b: Any, rise: Any = None) -> Any:
    """The value of a log(a/b) − a + b. Pass ``rise = b − a`` if a and b are themselves rounded."""
    ratio = b / a
    value = ratio - 1 - np.log(ratio)
    good = (value > _LEAST) & (ratio > _TINY)
    return _mended(a * value, good, _careful_poisson, a, b, *(() if rise is None else [rise]))


def exponential_kl(a: Any, b: Any) -> Any:
    """The value of a/b − 1 − log(a/b)."""
    ratio = a / b
    value = ratio - 1 - np.log(ratio)
    return _mended(value, (value > _LEAST) & (ratio > _TINY), _careful_exponential, a, b)


def normal_kl(shift: Any, a: Any, b: Any) -> Any:
    """KL between normals with standard deviations a and b, `shift` apart."""
    ratio = a / b
    rise = ratio - 1
    value = (np.square(shift / b) + np.square(rise)) * 0.5 + (rise - np.log(ratio))
    return _mended(value, (value > _LEAST) & (ratio > _TINY), _careful_normal, shift, a, b)


def bernoulli_kl(p: Any, q: Any) -> Any:
    """KL between two coins."""
    return poisson_kl(p, q) + poisson_kl(1 - p, 1 - q, p - q)


def half_plane(shift: Any, a: Any, b: Any, rise: Any = None) -> Any:
    """The Fisher–Rao distance of normals with standard deviations a and b, `shift` apart."""
    rise = b - a if rise is None else rise
    square = (np.square(shift / a) * 0.125 + np.square(rise / a) * 0.25) * (a / b)
    good = (square > _TINY) & (square < np.inf)
    sinh = _mended(np.sqrt(square), good, _careful_sinh, shift, a, b, rise)
    return np.sqrt(8) * np.arcsinh(sinh)


def root_gap(a: Any, b: Any, rise: Any = None) -> Any:
    """|√a − √b|. Pass ``rise = b − a`` if a and b are themselves rounded."""
    return np.abs(_ratio(b - a if rise is None else rise, np.sqrt(a) + np.sqrt(b)))


def log_gap(a: Any, b: Any) -> Any:
    """|log a − log b|."""
    return np.log1p(_ratio(np.abs(a - b), np.minimum(a, b)))


def length(parts: Any) -> Any:
    """The Euclidean length along the first axis."""
    return np.abs(parts[0]) if len(parts) == 1 else np.sqrt(np.square(parts).sum(axis=0))


def _mended(value: Any, good: Any, careful: Callable[..., Any], *arguments: Any) -> Any:
    """`value` where it is good, and elsewhere ``careful(*arguments)``."""
    if good.all():
        return value
    bad = np.flatnonzero(~good)
    if len(bad) > good.size // 8 or good.size < 256:
        return np.where(good, value, careful(*arguments))
    index = np.unravel_index(bad, good.shape)
    value[index] = careful(*(np.broadcast_to(x, good.shape)[index] for x in arguments))
    return value


def _careful_poisson(a: Any, b: Any, rise: Any = None) -> Any:
    rise = b - a if rise is None else rise
    t = rise / a
    value, near = rise * t * horner(_SERIES, t), np.abs(t) < _NEAR
    if near.all():
        return value
    return np.where(near, value, np.where(a == 0, b, a * (np.log(a) - np.log(b) - 1) + b))


def _careful_exponential(a: Any, b: Any) -> Any:
    t = _ratio(a - b, b)
    value, near = t * t * horner(_SERIES, t), np.abs(t) < _NEAR
    if near.all():
        return value
    return np.where(near, value, np.where(t < np.inf, t + (np.log(b) - np.log(a)), t))


def _careful_normal(shift: Any, a: Any, b: Any) -> Any:
    squares = np.square(_ratio(shift, b)) + np.square(_ratio(a - b, b))
    return _careful_exponential(a, b) + squares / 2


def _careful_sinh(shift: Any, a: Any, b: Any, rise: Any) -> Any:
    return _ratio(np.hypot(shift / np.sqrt(2), rise), 2 * np.sqrt(a) * np.sqrt(b))


def _ratio(a: Any, b: Any) -> Any:
    """a/b, with 0/0 taken as 0."""
    return a / b if b.all() else np.where(a == 0, 0.0, a / b)
