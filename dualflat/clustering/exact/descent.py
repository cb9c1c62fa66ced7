"""Limited-memory BFGS for a convex function.

SciPy's sends its tiny triangular solves to BLAS threads, which on a busy machine made proofs ten
times slower.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from dualflat.spaces.points import Array

_MEMORY = 10
# Wolfe's conditions: the part of the promised fall that a step must give, and of the slope that
# may remain after it.
_FALL, _SLOPE = 1e-3, 0.9


def descend(loss: Callable[[Array], tuple[float, Array]], x: Array, calls: int) -> Array:
    """A point no worse than x, after at most so many trials. `loss` gives value and gradient."""
    (value, gradient), history = loss(x), deque[tuple[Array, Array]](maxlen=_MEMORY)
    direction, length, short, long = _direction(gradient, history), 1.0, 0.0, np.inf
    for _ in range(calls):
        if not (slope := gradient @ direction) < -1e-12:
            break
        trial, steepness = loss(x + length * direction)
        if not trial <= value + _FALL * length * slope:
            long = length
            vertex = -slope * length**2 / (2 * (trial - value - slope * length))
            length = float(np.fmax(vertex, short + (long - short) / 10))
        elif steepness @ direction < _SLOPE * slope:
            short, length = length, min(4 * length, (length + long) / 2)
        else:
            history.append((length * direction, steepness - gradient))
            x, value, gradient = x + length * direction, trial, steepness
            direction, length, short, long = _direction(gradient, history), 1.0, 0.0, np.inf
    return x + short * direction


def _direction(gradient: Array, history: deque[tuple[Array, Array]]) -> Array:
    """The two-loop recursion on past steps and their changes of the gradient."""
    if not history:
        return -gradient / (np.linalg.norm(gradient) or 1)
    direction, terms = -gradient, []
    for step, change in reversed(history):
        bend = step @ change
        terms.append((step @ direction / bend, bend))
        direction -= terms[-1][0] * change
    direction *= terms[0][1] / (history[-1][1] @ history[-1][1])
    for (step, change), (share, bend) in zip(history, reversed(terms), strict=True):
        direction += (share - change @ direction / bend) * step
    return direction
