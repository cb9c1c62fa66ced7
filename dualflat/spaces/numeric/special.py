"""Special functions on float arrays, where SciPy has none or a slow one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_BERNOULLI = (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_SHIFT = 12


def scipy_special(name: str, *leading: Any) -> Any:
    """A function of ``scipy.special``, imported when first called."""

    def call(*arguments: Any) -> Any:
        from scipy import special

        return getattr(special, name)(*leading, *arguments)

    return call


def times_log(x: Any, logarithm: Any) -> Any:
    """A product in which 0 · log 0 is 0."""
    product = x * logarithm
    return product if np.all(x) else np.where((x == 0) & np.isinf(logarithm), 0.0, product)


def polygamma(order: int, x: Any) -> Any:
    """The polygamma function. Newton's iteration spends its time in order 1."""
    if order != 1:
        return scipy_special("polygamma", order)(x) if order else scipy_special("digamma")(x)
    inverse = 1 / (x + _SHIFT)
    square = inverse * inverse
    result = inverse + square * (0.5 + inverse * np.polyval(_BERNOULLI, square))
    for step in range(_SHIFT):
        result += 1 / np.square(x + step)
    return np.where(x > 0, result, np.nan)


def log_bessel(s: Any) -> Any:
    """Evaluate log I₀(√s)."""
    root = np.sqrt(s)
    return np.log(scipy_special("i0e")(root)) + root


def bessel_ratio(order: int, s: Any) -> Any:
    """Evaluate Iₙ(√s) / (√sⁿ I₀(√s)): by recurrence, or by the power series near 0."""
    root = np.sqrt(s)
    scaled = scipy_special("i0e")(root)
    before, ratio = 1.0, scipy_special("i1e")(root) / (scaled * root)
    for n in range(1, order):
        before, ratio = ratio, (before - 2 * n * ratio) / s
    series = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(9, -1, -1)]
    near = s < 1
    ratio[near] = np.polyval(series, s[near] / 4) / (2**order * scaled[near] * np.exp(root[near]))
    return ratio
