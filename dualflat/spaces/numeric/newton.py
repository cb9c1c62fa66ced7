"""Invert the gradient of a convex function, for many targets at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, ROUNDING, Arithmetic, to_balls
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

# Evaluates the named quantities ("potential", "gradient", "domain") at x.
Convex = Callable[[tuple[str, ...], Traced, Arithmetic], list[Traced]]

MOST_STEPS = 200
_PLAIN_STEPS = 4
_TRY_ZERO = (4, 16, 64)
_SHORTEST = -2200


def invert(convex: Convex, target: Traced, start: Any, arithmetic: Arithmetic) -> Traced:
    """The x at which the gradient is `target`, or NaN where there is none."""
    x = minimise(convex, target.value.astype(float), start)
    if arithmetic is BALLS:
        roots = [_enclose(convex, target.value[:, [i]], x[:, [i]]) for i in range(x.shape[1])]
        return Traced(np.hstack(roots) if roots else target.value)
    if target.error is None and target.tangent is None:
        return Traced(x)

    (gradient,) = convex(("gradient",), with_unit_tangent(x, 0.0), FLOATS)
    inverse = np.array([solve(gradient.tangent, unit[:, None]) for unit in np.eye(len(x))])
    error = tangent = None
    if target.error is not None:
        residual = np.abs(gradient.value - target.value) + gradient.error + target.error
        error = (np.abs(inverse) * residual).sum(axis=1)
    if target.tangent is not None:
        tangent = (inverse * target.tangent[:, None]).sum(axis=2)
    return Traced(x, error, tangent)


def solve(matrices: Any, right: Any) -> Any:
    """Solve positive definite systems (d, d, n) for (d, n). A singular one gives NaN or ∞."""
    matrices, right = matrices.copy(), np.array(np.broadcast_to(right, matrices.shape[1:]))
    for k in range(len(right) - 1):
        factors = matrices[k + 1 :, k] / matrices[k, k]
        matrices[k + 1 :, k + 1 :] -= factors[:, None] * matrices[k, k + 1 :]
        right[k + 1 :] -= factors * right[k]
    for k in reversed(range(len(right))):
        right[k] /= matrices[k, k]
        right[:k] -= matrices[:k, k] * right[k]
    return right


def minimise(convex: Convex, target: Any, start: Any, directions: Any = None) -> Any:
    """Damped Newton steps on potential(x) − target·x, until its slope is zero to rounding.

    With `directions` (k, d), x moves from `start` only along those. A failure gives NaN.
    """
    found = np.full(target.shape, np.nan)
    active = np.arange(target.shape[1])
    x = np.array(np.broadcast_to(start, target.shape))
    objective = _objective(convex, x, target)
    for count in range(MOST_STEPS):
        (gradient,) = convex(("gradient",), with_unit_tangent(x, 0.0), FLOATS)
        residual = target - gradient.value
        # Curvature may vanish at 0 itself, as for x⁴. Anywhere else it has underflowed.
        diagonal = np.einsum("iin->in", gradient.tangent)
        diagonal[(diagonal == 0) & (x == 0)] = 1
        noise = gradient.error + 2 * ROUNDING * (np.abs(gradient.tangent) * np.abs(x)).sum(axis=1)
        if directions is None:
            step = solve(gradient.tangent, residual)
        else:
            noise = np.abs(directions) @ (noise + len(x) * ROUNDING * np.abs(residual))
            residual = directions @ residual
            curvature = np.einsum("ai,ijn,bj->abn", directions, gradient.tangent, directions)
            step = directions.T @ solve(curvature, residual)
        usable = np.isfinite(step).all(axis=0)
        done = (np.abs(residual) <= 2 * noise).all(axis=0) & usable
        polish = np.where(np.abs(step) <= 1e-8 * np.abs(x), step, 0)
        found[:, active[done]] = (x + polish)[:, done]

        keep = usable & ~done
        if not keep.all():
            active, x, step, target, objective = (
                array.compress(keep, axis=-1) for array in (active, x, step, target, objective)
            )
        if not active.size:
            break
        x, objective = _line_search(convex, x, step, target, objective, count >= _PLAIN_STEPS)
        if count in _TRY_ZERO and directions is None and not target.all():
            # A root at 0 has no last digit for the steps to settle on, so try it outright.
            zeroed = np.where(target == 0, 0, x)
            value = _objective(convex, zeroed, target)
            better = value[0] <= objective[1]
            x[:, better], objective[:, better] = zeroed[:, better], value[:, better]
    return found


def _objective(convex: Convex, x: Any, target: Any) -> Any:
    """A lower and an upper bound on the objective, (2, n); NaN outside the domain."""
    potential, margins = convex(("potential", "domain"), Traced(x, 0.0), FLOATS)
    terms = x * target
    value = potential.value[0] - terms.sum(axis=0)
    error = potential.error[0] + (len(x) + 1) * ROUNDING * np.abs(terms).sum(axis=0)
    value[~(margins.value > 0).all(axis=0)] = np.nan
    return np.array([value - 2 * error, value + 2 * error])


def _line_search(
    convex: Convex, x: Any, step: Any, target: Any, before: Any, stretch: bool
) -> tuple[Any, Any]:
    """Scale each step by a power of two that does not raise the objective. Stuck points get NaN."""

    def objective(rows: Any, exponents: Any) -> Any:
        return _objective(convex, x[:, rows] + np.ldexp(step[:, rows], exponents), target[:, rows])

    after = _objective(convex, x + step, target)
    rising = ~(after[0] <= before[1])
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
    moved[:, (moved == x).all(axis=0)] = np.nan
    return moved, after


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
        centre = np.frompyfunc(arb.mid, 1, 1)(root)
        if all(ball.overlaps(old) for ball, old in zip(root.flat, previous.flat, strict=True)):
            break
    box = np.array([[arb(x.mid(), 16 * x.rad())] for x in root.flat], dtype=object)
    root = newton(centre, box)
    proved = all(outer.contains(x) for outer, x in zip(box.flat, root.flat, strict=True))
    return root if proved else np.full(root.shape, arb.nan(), dtype=object)
