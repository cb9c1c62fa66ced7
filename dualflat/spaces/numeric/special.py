"""Special functions on float arrays, where SciPy has none or a slow one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

# B₁₈ down to B₂, for the asymptotic series of the trigamma function from x + 7 on.
_BERNOULLI = (43867 / 798, -3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_SHIFTS = np.arange(7.0)
# Four Gauss nodes integrate a polygamma function to rounding over this share of its argument.
SHORT = 1 / 32
_NODES, _WEIGHTS = np.array(np.polynomial.legendre.leggauss(4))[:, :, None] / 2


def scipy_special(name: str) -> Any:
    """A function of ``scipy.special``, imported when first called."""
    return lambda *arguments: _scipy(name)(*arguments)


@functools.cache
def _scipy(name: str) -> Any:
    from scipy import special

    return getattr(special, name)


def horner(coefficients: Sequence[float], x: Any) -> Any:
    """``np.polyval`` without its temporaries."""
    result = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    return result + coefficients[-1]


def select(strict: bool, margin: Any, a: Any, b: Any) -> Any:
    """`a` where the margin is positive, or zero unless `strict`, and else `b`."""
    return np.where(margin > 0 if strict else margin >= 0, a, b)


def times_log(x: Any, logarithm: Any) -> Any:
    """A product in which 0 · log 0 is 0."""
    product = x * logarithm
    return product if x.all() else np.where((x == 0) & np.isinf(logarithm), 0.0, product)


def polygamma(order: int, x: Any) -> Any:
    """The polygamma function. Newton's iteration spends its time in order 1."""
    if not order:
        return _scipy("digamma")(x)
    x = np.where(x > 0, x, np.nan)  # SciPy would take time in proportion to −x.
    if order > 1:
        return _scipy("polygamma")(order, x)
    inverse = 1 / (x + len(_SHIFTS))
    square = inverse * inverse
    result = inverse + square * (0.5 + inverse * horner(_BERNOULLI, square))
    terms = np.square(np.add.outer(_SHIFTS, x))
    return result + np.reciprocal(terms, out=terms).sum(axis=0)


def rise(order: int, a: Any, r: Any, s: Any) -> Any:
    """polygamma(order, s) − polygamma(order, a) for s = a + r: where that cancels, an integral."""
    values = polygamma(order, np.concatenate([s, a]))
    result = values[:1] - values[1:]
    if (short := r < SHORT ** (order + 1) * a).any():
        a, r = a[short], r[short]
        result[short] = r * (_WEIGHTS * polygamma(order + 1, a + (0.5 + _NODES) * r)).sum(axis=0)
    return result


def rise_floor(_: int, a: Any, r: Any, s: Any) -> Any:
    """The size of the terms that `rise` of order 0 subtracts, if it does."""
    return (r >= SHORT * a) * (1 + np.abs(np.log(a)) + 1 / a)


def log_bessel(s: Any) -> Any:
    """Evaluate log I₀(√s)."""
    root = np.sqrt(s)
    return np.log(_scipy("i0e")(root)) + root


def bessel_ratio(s: Any) -> Any:
    """Evaluate I₁(√s) / (√s I₀(√s))."""
    root = np.sqrt(np.maximum(s, 1e-100))
    return _scipy("i1e")(root) / (_scipy("i0e")(root) * root)


def bessel_slope(s: Any, ratio: Any) -> Any:
    """The derivative of `bessel_ratio`, given its value. Series serve where the formula cancels."""
    near = horner((229 / 4128768, -473 / 1769472, 19 / 15360, -11 / 2048, 1 / 48, -1 / 16), s)
    far = horner((65 / 32, 25 / 32, 3 / 8, 1 / 4, 1 / 2), 1 / np.sqrt(s)) / s
    rise = np.where(s > 1e6, far, 1 - ratio - s * ratio * ratio)
    return np.where(s < 1e-2, near, (rise - ratio) / (2 * s))
