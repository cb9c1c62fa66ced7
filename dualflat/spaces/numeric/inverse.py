"""Invert the gradient of a convex function: with error bounds, derivatives, or in balls."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, Arithmetic, to_balls
from dualflat.spaces.numeric.line_search import Convex
from dualflat.spaces.numeric.newton import inverse, minimise
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

_MOST_STEPS = 200


def invert(convex: Convex, target: Traced, start: Any, arithmetic: Arithmetic) -> Traced:
    """The x at which the gradient is `target`, or NaN where there is none."""
    x = minimise(convex, np.ascontiguousarray(target.value, dtype=float), start)
    if arithmetic is BALLS:
        roots, start = np.full(x.shape, arb.nan(), object), np.broadcast_to(start, x.shape)
        for i in np.flatnonzero(~np.isnan(target.value.astype(float)).any(axis=0))[:, None]:
            roots[:, i] = _enclose(convex, target.value[:, i], x[:, i])
            if not roots[0, i[0]].is_finite():
                roots[:, i] = _distant_root(convex, target.value[:, i], start[:, i])
        return Traced(roots)
    if target.error is None and target.tangent is None:
        return Traced(x)

    (gradient,) = convex(("gradient",), with_unit_tangent(x, 0.0), FLOATS)
    slopes = inverse(gradient.tangent)
    error = tangent = None
    if target.error is not None:
        residual = np.abs(gradient.value - target.value) + gradient.error + target.error
        error = (np.abs(slopes) * residual).sum(axis=1)
    if target.tangent is not None:
        tangent = (slopes * target.tangent[:, None]).sum(axis=2)
    return Traced(x, error, tangent)


def _enclose(convex: Convex, target: Any, rough: Any) -> Any:
    """Refine one float root, and prove by an interval Newton step that the balls hold it."""

    def newton(centre: Any, box: Any) -> Any:
        (gradient,) = convex(("gradient",), Traced(centre), BALLS)
        (over_box,) = convex(("gradient",), with_unit_tangent(box), BALLS)
        return centre + _solved(over_box.tangent, target - gradient.value)

    centre = to_balls(rough)
    for _ in range(ctx.prec.bit_length() + 4):
        previous, root = centre, newton(centre, centre)
        centre = midpoints(root)
        if all(ball.overlaps(old) for ball, old in zip(root.flat, previous.flat, strict=True)):
            break
    # A function's radius can jump between nearby arguments, so the tightest box may not do.
    for room in 16.0 ** np.array([1, 2, 4, 8]):
        box = np.array([[arb(x.mid(), room * x.rad())] for x in root.flat], dtype=object)
        found = newton(centre, box)
        if all(outer.contains(x) for outer, x in zip(box.flat, found.flat, strict=True)):
            return found
    return np.full(root.shape, arb.nan(), dtype=object)


def _distant_root(convex: Convex, target: Any, start: Any) -> Any:
    """The balls (d, 1) of a root that floats cannot find, or NaN.

    There the Hessian is singular to rounding, or a value is out of range. Damped steps with all
    the digits of balls go on regardless.
    """
    aim, x = midpoints(target), to_balls(start)

    def objective(x: Any) -> Any:
        potential, margins = convex(("potential", "domain"), Traced(x), BALLS)
        return potential.value[0, 0] - (x * aim).sum() if (margins.value > 0).all() else arb.nan()

    def moved(exponent: int) -> Any:
        move = step * arb((1, exponent))
        return midpoints(np.where(signed, x * np.exp(move / x), x + move))

    # Beside a wall at 0, it is a coordinate's logarithm that has far to go.
    units = np.eye(len(x))[..., None]
    signed = np.array([[not objective(x * (1 - 2 * unit)).is_finite()] for unit in units])
    signed &= [[objective(x * (1 - unit + unit * 2.0**-60)).is_finite()] for unit in units]
    with precision(2 * ctx.prec):
        for _ in range(_MOST_STEPS):
            ((gradient, _, hessian),) = convex(("gradient",), with_unit_tangent(x), BALLS)
            step, size = midpoints(_solved(hessian, aim - gradient)), np.abs(x).max()
            if not step.sum().is_finite():
                break
            if (np.abs(step) <= np.where(signed, np.abs(x), size) * 2.0**-60).all():
                return _enclose(convex, target, x)
            # A step that is far longer than x could end where even balls see no curvature.
            reach = np.abs(step) / np.where(signed, 1 + (size + 1).log(), 1) / (size + 1)
            longest = 2 - math.ceil(float(reach.max().log()) / math.log(2))
            x = moved(_lowest(lambda k: objective(moved(k)), objective(x), longest))
    return np.full(x.shape, arb.nan(), dtype=object)


def _lowest(objective: Callable[[int], Any], before: Any, longest: int) -> int:
    """An exponent up to `longest` at which a step is about the best of its powers of two."""
    objective = functools.cache(objective)
    best = min(longest, 0)
    for _ in range(ctx.prec):
        if objective(best).is_finite() and not objective(best) > before:
            break
        best -= 1
    for way in (-1, 1):
        while best + way <= longest and objective(best + way) < objective(best):
            best += way
    return best


def _solved(hessian: Any, residual: Any) -> Any:
    """Solve one system (d, d, 1) of balls for (d, 1)."""
    step = arb_mat(hessian[:, :, 0].tolist()).solve(arb_mat(residual.tolist()), nonstop=True)
    return np.array(step.tolist(), dtype=object)
