"""The parts that closed-form divergences and distances are made of, free of cancellation."""

from __future__ import annotations

from typing import Any

import numpy as np

# t − log(1 + t) = t² (1/2 − t/3 + ...), to rounding for |t| below _NEAR.
_NEAR = 1 / 32
_SERIES = [(-1) ** k / k for k in range(12, 1, -1)]


def poisson_kl(a: Any, b: Any, rise: Any = None) -> Any:
    """The value of a log(a/b) − a + b. Pass ``rise = b − a`` if a and b are themselves rounded."""
    rise = b - a if rise is None else rise
    result = np.log(a / b)
    result *= a
    result += rise
    if (near := np.abs(rise) < _NEAR * a).any():
        step = rise[near]
        t = step / np.broadcast_to(a, near.shape)[near]
        result[near] = step * t * np.polyval(_SERIES, t)
    if not (finite := np.isfinite(result)).all():
        x, y = (np.broadcast_to(z, finite.shape)[~finite] for z in (a, b))
        result[~finite] = np.where(x == 0, y, x * (np.log(x) - np.log(y) - 1) + y)
    return result


def exponential_kl(a: Any, b: Any) -> Any:
    """The value of a/b − 1 − log(a/b)."""
    result = poisson_kl(b, a) / b
    return result if b.all() else np.where(b > 0, result, np.where(a == 0, 0.0, np.inf))


def squared_ratio(a: Any, b: Any) -> Any:
    """(a/b)², with 0/0 taken as 0."""
    result = np.square(a / b)
    return result if b.all() else np.where(a == 0, 0.0, result)


def bernoulli_kl(p: Any, q: Any) -> Any:
    """KL between two coins."""
    return poisson_kl(p, q) + poisson_kl(1 - p, 1 - q, p - q)


def scale_kl(a: Any, b: Any) -> Any:
    """KL between normals that differ only in their standard deviations."""
    return exponential_kl(a, b) + squared_ratio(a - b, b) / 2


def root_gap(a: Any, b: Any, rise: Any = None) -> Any:
    """|√a − √b|. Pass ``rise = b − a`` if a and b are themselves rounded."""
    return np.sqrt(squared_ratio(b - a if rise is None else rise, np.sqrt(a) + np.sqrt(b)))


def log_gap(a: Any, b: Any) -> Any:
    """|log a − log b|."""
    return np.where(a == b, 0.0, np.log1p(np.abs(a - b) / np.minimum(a, b)))


def half_plane(shift: Any, a: Any, b: Any, rise: Any = None) -> Any:
    """The Fisher–Rao distance of normals with standard deviations a and b, `shift` apart."""
    chord = np.hypot(shift / np.sqrt(2), b - a if rise is None else rise)
    return np.sqrt(8) * np.arcsinh(np.sqrt(squared_ratio(chord, 2 * np.sqrt(a) * np.sqrt(b))))
