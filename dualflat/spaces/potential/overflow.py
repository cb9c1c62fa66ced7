"""Mend what overflows on the way to an ordinary value, as log(1 + eˣ) does from x = 710 on.

The families state their formulas so that this does no harm. A user's potential comes as typed, and
Newton's iteration would take the overflow for the edge of the domain.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from flint import arb

from dualflat.runtime.rationals import balls_around, precision
from dualflat.spaces.numeric.arithmetic import ROUNDING, to_balls
from dualflat.spaces.numeric.functions import LogBessel
from dualflat.spaces.numeric.traced import Traced

_BITS = 128
# A search for a point outside the domain runs off to infinity. Values are mended farther out than
# derivatives, so that it ends with a step to where there is no next one.
_FARTHEST, _FARTHEST_SLOPE = 1e18, 1e14
_STEEP = (sympy.exp, sympy.cosh, sympy.sinh, sympy.besseli)

_radii = np.frompyfunc(lambda x: float(arb(x).rad()), 1, 1)


def with_log_bessel(expression: Any) -> Any:
    """Put in the form of log I₀ that does not overflow. Balls take long over Bessel functions."""
    logs = [x for x in expression.atoms(sympy.log) if is_bessel_zero(x.args[0])]
    return expression.xreplace({x: LogBessel(x.args[0].args[1] ** 2) for x in logs})


def is_bessel_zero(expression: Any) -> bool:
    """Whether it is I₀ of something, and so positive."""
    return isinstance(expression, sympy.besseli) and expression.args[0] == 0


def can_overflow(expression: Any) -> bool:
    """Whether a steep function stands in a logarithm, a root or a denominator."""
    damped = [x.args[0] for x in expression.find(lambda x: type(x).__name__ in ("log", "log1p"))]
    damped += [x.base for x in expression.atoms(sympy.Pow) if (x.exp - 1).is_negative]
    return any(
        x.has(*_STEEP) or any(power.exp.free_symbols for power in x.atoms(sympy.Pow))
        for x in damped
    )


def failures(x: Traced, parts: list[Traced]) -> Any:
    """The columns of `x`, up to a size, at which some part is not finite."""
    arrays = [a for part in parts for a in part if a is not None]
    sums = sum(a.sum(axis=tuple(range(a.ndim - 1))) for a in arrays)
    reach = _FARTHEST if x.tangent is None else _FARTHEST_SLOPE
    return np.flatnonzero(~np.isfinite(sums) & (np.abs(x.value) < reach).all(axis=0))


def mend(
    parts: list[Traced], x: Traced, columns: Any, in_balls: Callable[[Traced], list[Traced]]
) -> list[Traced]:
    """The parts, with some columns computed again in balls, whose exponents have no limit."""

    def chosen(array: Any) -> Any:
        return np.broadcast_to(array, (*np.shape(array)[:-2], *x.value.shape)[-3:])[..., columns]

    radii = 0.0 if x.error is None else np.nan_to_num(chosen(x.error), nan=np.inf, posinf=np.inf)
    tangent = None if x.tangent is None else to_balls(chosen(x.tangent))
    with precision(_BITS):
        found = in_balls(Traced(balls_around(chosen(x.value), radii), None, tangent))
    mended = [Traced(*(a if a is None else a.copy() for a in part)) for part in parts]
    for (value, error, slopes), balls in zip(mended, found, strict=True):
        middle, radius = balls.value.astype(float), _radii(balls.value).astype(float)
        vast = np.isinf(middle) & (balls.value != 0)  # As a margin such as sinh x > 0 may be.
        known = vast | (radius <= 1e-3 * (1 + np.abs(middle))) & np.isfinite(middle)
        value[:, columns] = np.where(known, middle, value[:, columns])
        if error is not None:
            bound = np.where(vast, 0, radius + ROUNDING * np.abs(middle))
            error[:, columns] = np.where(known, bound, np.inf)
        if slopes is not None:
            rough = np.where(balls.tangent != 0, balls.tangent.astype(float), 0)
            slopes[..., columns] = np.where(known, rough, np.nan)
    return mended
