"""The last resort where floats overflow or cancel: ball arithmetic at rising precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from dualflat.runtime.rationals import precision

PRECISIONS = (128, 256, 1280, 8192)

# Both steps from the edge are below every float, and their logarithms differ twofold.
_STEPS = (-1200, -2400)

_is_settled = np.frompyfunc(lambda x: x.rel_accuracy_bits() > 55 or _vanishes(x), 1, 1)


def _vanishes(ball: arb) -> bool:
    return ball.is_finite() and float(ball.abs_upper() / 2) == 0


@np.errstate(all="ignore")
def rounded(compute: Callable[[Any], Any], count: int) -> Any:
    """Floats right to the last digit, from ``compute(columns)``: balls of shape (width, columns).

    A column that no precision settles is NaN.
    """
    todo, result = np.arange(count), None
    for bits in PRECISIONS:
        with precision(bits):
            balls = compute(todo)
            settled = _is_settled(balls).astype(bool)
        if result is None:
            result = np.full((len(balls), count), np.nan)
        result[:, todo] = np.where(settled, balls.astype(float), np.nan)
        todo = todo[~settled.all(axis=0)]
        if not todo.size:
            break
    return result


def limit(compute: Callable[[Any, arb], Any], count: int, steps: Any = _STEPS) -> Any:
    """Limits of ``compute(columns, step)`` as the step from the domain's edge shrinks to zero.

    What still grows between two steps far below the smallest float counts as infinite. `steps`
    are their binary exponents.
    """

    def at(exponent: int) -> Any:
        return rounded(lambda columns: compute(columns, arb((1, exponent))), count)

    near, nearer = map(at, steps)
    growing = np.abs(nearer) > np.abs(near) * (1 + 1e-9)
    return np.where(growing, np.copysign(np.inf, nearer), nearer)
