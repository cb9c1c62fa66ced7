"""Special functions on float arrays, where SciPy has none or a slow one."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

# B₁₈ down to B₂, for the asymptotic series of the trigamma function from x + 7 on.
_BERNOULLI = (43867 / 798, -3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_SHIFTS = np.arange(7.0)
# Three Gauss nodes integrate a polygamma function to rounding over this share of its argument.
_SHORT = 2.0**-8
_NODES, _WEIGHTS = 0.5 + np.sqrt(0.15) * np.array([[-1], [0], [1]]), np.array([[5], [8], [5]]) / 18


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
    if order != 1:
        return _scipy("polygamma")(order, x) if order else _scipy("digamma")(x)
    inverse = 1 / (x + len(_SHIFTS))
    square = inverse * inverse
    result = inverse + square * (0.5 + inverse * horner(_BERNOULLI, square))
    terms = np.square(np.add.outer(_SHIFTS, x))
    result += np.reciprocal(terms, out=terms).sum(axis=0)
    return np.where(x > 0, result, np.nan)


def rise(order: int, a: Any, r: Any) -> Any:
    """polygamma(order, a + r) − polygamma(order, a): where that cancels, an integral."""
    end, start = polygamma(order, np.array([a + r, a]))
    result = end - start
    if (short := r < _SHORT * a).any():
        a, r = a[short], r[short]
        result[short] = r * (_WEIGHTS * polygamma(order + 1, a + _NODES * r)).sum(axis=0)
    return result


def rise_floor(_: int, a: Any, r: Any) -> Any:
    """The size of the terms that `rise` of order 0 subtracts, if it does."""
    return (r >= _SHORT * a) * (1 + np.abs(np.log(a)) + 1 / a)


def log_bessel(s: Any) -> Any:
    """Evaluate log I₀(√s)."""
    root = np.sqrt(s)
    return np.log(_scipy("i0e")(root)) + root


def bessel_ratio(order: int, s: Any) -> Any:
    """Evaluate Iₙ(√s) / (√sⁿ I₀(√s)): by recurrence, or by the power series near 0."""
    root = np.sqrt(s)
    scaled = _scipy("i0e")(root)
    before, ratio = 1.0, _scipy("i1e")(root) / (scaled * root)
    for n in range(1, order):
        before, ratio = ratio, (before - 2 * n * ratio) / s
    if (near := s < 1).any():
        series = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(9, -1, -1)]
        ratio[near] = horner(series, s[near] / 4) / (2**order * scaled[near] * np.exp(root[near]))
    return ratio
