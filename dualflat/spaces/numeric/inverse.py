"""Invert the gradient of a convex function: with error bounds, derivatives, or in balls."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from dualflat.runtime.rationals import midpoints
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, Arithmetic, to_balls
from dualflat.spaces.numeric.line_search import Convex
from dualflat.spaces.numeric.newton import inverse, minimise
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent


def invert(convex: Convex, target: Traced, start: Any, arithmetic: Arithmetic) -> Traced:
    """The x at which the gradient is `target`, or NaN where there is none."""
    x = minimise(convex, np.ascontiguousarray(target.value, dtype=float), start)
    if arithmetic is BALLS:
        roots = [_enclose(convex, target.value[:, [i]], x[:, [i]]) for i in range(x.shape[1])]
        return Traced(np.hstack(roots) if roots else target.value)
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
        residual = arb_mat((target - gradient.value).tolist())
        step = arb_mat(over_box.tangent[:, :, 0].tolist()).solve(residual, nonstop=True)
        return centre + np.array(step.tolist(), dtype=object)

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
