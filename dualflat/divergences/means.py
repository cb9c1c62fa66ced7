"""Log affinities that are made of the gap between two means, αa + (1 − α)b − aᵅb¹⁻ᵅ.

The gap can be had to its own relative size, so these forms need no error bounds, which would take
most of the time. They run on arrays (parameters, ...), and give NaN where they cannot serve.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat import spaces
from dualflat.divergences.kinds import Power
from dualflat.spaces import Points
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.numeric import stable
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.numeric.special import horner
from dualflat.spaces.points import Array

# The plain gap serves above this share of the terms that it subtracts.
_LEAST = 16 * ROUNDING / TOLERANCE
# A sum that has cancelled to less than this share of its terms is not divided by.
_CANCELLED = 2.0**-12


def has_form(p: Points, q: Points, kind: Power) -> bool:
    """Whether `log_affinity` serves these points."""
    alpha, form = kind.alpha, _FORMS.get(type(p.space))
    # Beyond 0 and 1, an exponential or a divisor near 0 magnifies all but the exact gaps' errors.
    beyond = form is not _wald and (alpha in (-1, 2) or (kind.logarithmic and form is not _waits))
    if not (form and p.coords == q.coords == "params" and (0 < alpha < 1 or beyond)):
        return False
    most = 10 ** (50 / (1 + abs(alpha)))  # No power then leaves the floats.
    # At other orders, the series in `_excess` would have to reach too far.
    return 0.009 < abs(alpha * (1 - alpha)) < 60 and all(
        x.max() < most and (x.min() or x.min(where=x > 0, initial=1)) > 1 / most
        for x in (p.values, q.values)
    )


def log_affinity(p: Points, q: Points, alpha: float) -> Array:
    """For shapes that broadcast."""
    a, b = (np.ascontiguousarray(x.values.transpose(-1, *range(x.ndim))) for x in (p, q))
    terms = _FORMS[type(p.space)](p.space, a, b, _paired(alpha))
    return terms[0] if len(terms) == 1 else terms.sum(axis=0, initial=-0.0)  # 0 keeps its sign.


def poisson_products(p: Array, q: Array, alpha: float) -> Callable[[slice, slice], Array]:
    """Tiles of the matrix for rates (n, d) and (m, d), each by one product."""
    alpha, p_sum, q_sum = _paired(alpha), *(x.sum(axis=1, keepdims=True) for x in (p, q))
    left = np.hstack([p**alpha, p_sum, np.full_like(p_sum, alpha - 1)])
    right = np.hstack([q ** (1 - alpha), np.full_like(q_sum, -alpha), q_sum]).T.copy()
    least = (1 + p.shape[1] / 8) * _least(alpha) * p_sum

    def tile(rows: slice, columns: slice) -> Array:
        value = left[rows] @ right[:, columns]
        value[value >= -least[rows] if 0 < alpha < 1 else value <= least[rows]] = np.nan
        return value

    return tile


def _paired(alpha: float) -> float:
    """The nearest α for which 1 − α is a float, since a power magnifies its exponent's error."""
    return 1 - (1 - alpha)


def _least(alpha: float) -> float:
    return _LEAST * (abs(alpha) + abs(1 - alpha))


def _excess(a: Array, b: Array, alpha: float, rise: Any = None) -> Array:
    """The value of aᵅb¹⁻ᵅ − αa − (1 − α)b. Pass ``rise = a − b`` if a and b are rounded."""
    if alpha in (-1, 0.5, 2):
        rise = a - b if rise is None else rise
        if alpha != 0.5:
            return rise * rise / (b if alpha == 2 else a)
        value = np.sqrt(a) + (np.sqrt(b) + 1e-300)
        np.square(np.divide(rise, value, out=value), out=value)
        return np.multiply(value, -0.5, out=value)
    value = a**alpha * b ** (1 - alpha)
    value -= alpha * a
    value -= (1 - alpha) * b
    good = value < -_least(alpha) * a if 0 < alpha < 1 else value > _least(alpha) * a
    binomials = np.cumprod((alpha - np.arange(10)) / np.arange(1, 11))[:0:-1].tolist()

    def series(a: Array, b: Array, rise: Any = None) -> Array:
        t = (a - b if rise is None else rise) / (b + 1e-300)
        return b * t * t * horner(binomials, t)

    return stable._mended(value, good, series, a, b, *(() if rise is None else [rise]))


def _coins(space: Any, p: Array, q: Array, alpha: float) -> Array:
    value = _excess(1 - p, 1 - q, alpha, q - p)
    value += _excess(p, q, alpha)
    value[value < _CANCELLED - 1] = np.nan
    return np.multiply(np.log1p(value, out=value), space.n, out=value)


def _waits(space: Any, p: Array, q: Array, alpha: float) -> Array:
    failures = _excess(1 - p, 1 - q, alpha, q - p)
    return _log_ratio(p, q, alpha, _excess(p, q, alpha), space.r, failures)


def _scales(a: Array, b: Array, alpha: float, rise: Any = None) -> Array:
    """The logarithm of the geometric mean over the arithmetic one."""
    if alpha != 0.5:
        return _log_ratio(a, b, alpha, _excess(a, b, alpha, rise))
    value = np.square(a - b if rise is None else rise)
    value /= 4 * a * b
    return np.multiply(np.log1p(value, out=value), -0.5, out=value)


def _log_ratio(
    a: Array, b: Array, alpha: float, excess: Array, times: float = 1, less: Any = None
) -> Array:
    """A multiple of the same, with `less` off the arithmetic mean. It divides by the smaller."""
    value = excess if less is None else np.add(excess, less, out=excess)
    if 0 < alpha < 1:
        value /= -(a**alpha) * b ** (1 - alpha)
        return np.multiply(np.log1p(value, out=value), -times, out=value)
    mean = alpha * a + (1 - alpha) * b
    if less is not None:
        mean -= less
    converges, size = mean > 0, np.abs(mean, out=mean)
    value /= size
    value[size <= _CANCELLED * min(1 + times / 8, 16) * abs(alpha) * a] = np.nan
    np.log1p(value, out=value)  # It is slow on infinities, so they come afterwards.
    return np.divide(value if times == 1 else value * times, converges, out=value)


def _wald(space: Any, p: Array, q: Array, alpha: float) -> Array:
    (m, a), (n, b) = space._both(p), space._both(q)
    left, right = alpha * a, (1 - alpha) * b
    total = np.sqrt((left / m**2 + right / n**2) * (left + right)) + left / m + right / n
    shift = np.square(m - n) * (left / m**2) * (-right / n**2) / total
    return shift[None] if space.shape else shift + _scales(p[1:], q[1:], alpha) / 2


_FORMS: dict[type, Callable[[Any, Array, Array, float], Array]] = {
    spaces.Poisson: lambda _, p, q, alpha: _excess(p, q, alpha),
    spaces.Exponential: lambda _, p, q, alpha: _scales(q, p, alpha),
    spaces.Rayleigh: lambda _, p, q, alpha: _scales(q * q, p * p, alpha, (q - p) * (q + p)),
    spaces.Binomial: _coins,
    spaces.Bernoulli: _coins,
    spaces.NegativeBinomial: _waits,
    spaces.Geometric: _waits,
    spaces.InverseGaussian: _wald,
}
