"""Choose the length of a Newton step, by an objective that knows its own rounding error."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING, Arithmetic
from dualflat.spaces.numeric.traced import Traced

# Evaluates the named quantities ("potential", "gradient", "domain") at x.
Convex = Callable[[tuple[str, ...], Traced, Arithmetic], list[Traced]]

_SHORTEST, _DEEPEST = -2200, -200


def bounded_objective(convex: Convex, x: Any, target: Any) -> Any:
    """A lower and an upper bound on potential(x) − target·x, (2, n); NaN outside the domain."""
    potential, margins = convex(("potential", "domain"), Traced(x, 0.0), FLOATS)
    terms = x * target
    value = potential.value[0] - terms.sum(axis=0)
    error = potential.error[0] + (len(x) + 1) * ROUNDING * np.abs(terms).sum(axis=0)
    # Within a few roundings of an edge the slope is all noise, and any point would pass as a root.
    value[~(margins.value > 16 * margins.error).all(axis=0)] = np.nan
    return np.array([value - 2 * error, value + 2 * error])


def line_search(
    convex: Convex, x: Any, step: Any, target: Any, before: Any, stretch: bool, free: bool
) -> tuple[Any, Any]:
    """Scale each step by a power of two that does not raise the objective. Stuck points get NaN.

    If x is `free` to leave the line of its step, a coordinate may shrink and not cross 0.
    """

    def objective(rows: Any, exponents: Any) -> Any:
        return bounded_objective(
            convex, x[:, rows] + np.ldexp(step[:, rows], exponents), target[:, rows]
        )

    after = bounded_objective(convex, x + step, target)
    rising, past_edge = ~(after[0] <= before[1]), np.isnan(after[0])
    exponent = np.zeros(len(rising), dtype=np.int32)

    # A step can be too long by any factor that a float holds: gallop down, then bisect.
    rows = np.flatnonzero(rising)
    good, bad = np.full(len(rows), _SHORTEST, dtype=np.int32), exponent[rows]
    while rows.size:
        trial = np.maximum(2 * bad - 1, (good + bad) // 2)
        value = objective(rows, trial)
        fits = value[0] <= before[1, rows]
        good, bad = np.where(fits, trial, good), np.where(fits, bad, trial)
        exponent[rows], after[:, rows[fits]] = good, value[:, fits]
        wide = bad - good > 1
        rows, good, bad = rows[wide], good[wide], bad[wide]

    # Go at most half the way to an edge: next to it, the steps along it would be tiny.
    if (rows := np.flatnonzero(past_edge)).size:
        exponent[rows] -= 1
        after[:, rows] = objective(rows, exponent[rows])

    # On an exponential's flank full steps crawl. Stay one doubling short of the lowest value,
    # beyond which the curvature may have underflowed.
    rows = np.flatnonzero(~rising & stretch)
    ahead = objective(rows, 1) if rows.size else after
    while rows.size:
        further = objective(rows, exponent[rows] + 2)
        falls = further[1] < ahead[0]
        rows = rows[falls]
        after[:, rows], ahead = ahead[:, falls], further[:, falls]
        exponent[rows] += 1

    moved = x + (np.ldexp(step, exponent) if exponent.any() else step)
    if free and (rows := np.flatnonzero(past_edge & (step / x < -1).any(axis=0))).size:
        # Toward a wall at 0, it is a coordinate's logarithm that has far to go. These factors
        # reach the root of −log x, and of x log x.
        ratios = step[:, rows] / x[:, rows]
        for factors in 1 / (1 - ratios), np.exp(ratios.clip(_DEEPEST)):
            trial = np.where(ratios < -1, x[:, rows] * factors, x[:, rows] + step[:, rows])
            value = bounded_objective(convex, trial, target[:, rows])
            fits = value[0] <= after[1, rows]
            moved[:, rows[fits]], after[:, rows[fits]] = trial[:, fits], value[:, fits]
    moved[:, (moved == x).all(axis=0)] = np.nan
    return moved, after
