"""Measures ∫ G(p(x), q(x)) dx of any form, which need not be f-divergences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.divergences.dispatch import f_divergence
from dualflat.divergences.generator import elementwise
from dualflat.divergences.kinds import ROUNDED_RATIO, FDivergence
from dualflat.spaces.points import Array


class _Integrand(FDivergence):
    name, symmetric, smooth, invariant = "the measure", False, False, False

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = elementwise(function, 2)

    def terms(self, r: Array) -> tuple[Any, Array]:
        """G where the larger density is 1."""
        return self.integrand(np.minimum(r, 0), np.minimum(-r, 0), r)

    def integrand(self, log_p: Array, log_q: Array, r: Array) -> tuple[Array, Array]:
        # The least density keeps 0 · log 0 from being NaN.
        values = self._function(*(np.exp(np.maximum(log, -700)) for log in (log_p, log_q)))
        values = np.where(np.maximum(log_p, log_q) > -650, values, 0)
        infinite = np.isinf(values)
        return np.where(infinite, 0, np.log(np.abs(values))), np.where(
            infinite, values, np.sign(values)
        )

    def rounding(self, total: Array, mass: Array) -> Array:
        return ROUNDED_RATIO * mass


def integral_measure(p: Any, q: Any, integrand: Callable[[Any, Any], Any], **options: Any) -> Any:
    """The integral, or sum, of ``integrand(p(x), q(x))`` over all x.

    Parameters
    ----------
    p, q : distributions
        As for `f_divergence`.
    integrand : function of two densities
        It must vanish where both do.
    **options
        `method`, `tolerance`, `seed` and `full_output`, as for `f_divergence`.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> overlap = dualflat.divergences.integral_measure(normal(0, 1), normal(1, 1), np.minimum)
    >>> print(overlap.round(6))
    0.617075
    """
    return f_divergence(p, q, _Integrand(integrand), **options)


def l2_distance(p: Any, q: Any) -> Any:
    """The root of ∫ (p − q)². It is no f-divergence, and changes even with the unit of x.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> print(dualflat.divergences.l2_distance(normal(0, 1), normal(1, 1)).round(6))
    0.353268
    """
    return np.sqrt(integral_measure(p, q, lambda a, b: (a - b) ** 2))


def entropy_difference(p: Any, q: Any) -> Any:
    """The entropy of q minus that of p. Affine maps keep it, and other maps do not.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> print(dualflat.divergences.entropy_difference(normal(0, 1), normal(1, 2)).round(5))
    0.69315
    """
    return entropy(q) - entropy(p)


def entropy(p: Any) -> Any:
    """−∫ p log p, as a difference of two integrals that cannot cancel by themselves."""
    gain, loss = (
        integral_measure(p, p, lambda a, _, sign=sign: a * np.logaddexp(0, sign * np.log(a)))  # type: ignore[misc]
        for sign in (-1, 1)
    )
    return gain - loss
