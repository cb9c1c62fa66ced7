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

_PATIENCE = 30
_MOST_STEPS = 300
_PLAIN_STEPS = 4
_TRY_ZERO = (4, 16, 64)
_SHORTEST = -2200
# Shares of the way to a target, each near enough to the last for a few steps to reach it.
_STAGES = 8.0 ** np.arange(-18, 1)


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
    start = np.broadcast_to(start, target.shape)
    found, stalled = _descend(convex, target, start, directions, _PATIENCE)
    if stalled.any():
        # Steps can creep along a curved edge of the domain. Targets on the way keep clear of it.
        target, x = target[:, stalled], start[:, stalled]
        origin = convex(("gradient",), Traced(x), FLOATS)[0].value
        for share in _STAGES:
            live = ~np.isnan(x[0])
            stage = ((1 - share) * origin + share * target)[:, live]
            steps = _MOST_STEPS if share == 1 else _PATIENCE
            x[:, live], _ = _descend(convex, stage, x[:, live], directions, steps)
        found[:, stalled] = x
    return found


def _descend(
    convex: Convex, target: Any, start: Any, directions: Any, steps: int
) -> tuple[Any, Any]:
    """The minima, and which searches got stuck or ran out of steps, rather than overflowed."""
    found, stalled = np.full(target.shape, np.nan), np.ones(target.shape[1], dtype=bool)
    active, x = np.arange(target.shape[1]), np.array(start)
    objective = _objective(convex, x, target)
    for count in range(steps):
        step, gain, level = _newton_step(convex, x, target, directions)
        usable = np.isfinite(step).all(axis=0)
        # A steep direction's noise can hide a slope in another, which the objective still shows.
        spent = (gain <= objective[1] - objective[0]) | (
            np.abs(step) <= 1e-13 * np.abs(x).max(axis=0)
        ).all(axis=0)
        done = usable & level & spent
        polish = np.where(np.abs(step) <= 1e-8 * np.abs(x), step, 0)
        found[:, active[done]] = (x + polish)[:, done]

        keep = usable & ~done
        if not keep.all():
            stalled[active[~keep & ~np.isnan(x[0])]] = False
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
    return found, stalled


def _newton_step(convex: Convex, x: Any, target: Any, directions: Any) -> tuple[Any, Any, Any]:
    """The step, what it should take off the objective, and whether the slope is 0 to rounding."""
    ((gradient, error, hessian),) = convex(("gradient",), with_unit_tangent(x, 0.0), FLOATS)
    residual = target - gradient
    # Curvature may vanish at 0 itself, as for x⁴. Anywhere else it has underflowed.
    diagonal = np.einsum("iin->in", hessian)
    diagonal[(diagonal == 0) & (x == 0)] = 1
    diagonal *= 1 + 4 * ROUNDING  # Rounding must not leave the Hessian singular.
    noise = error + 2 * ROUNDING * (np.abs(hessian) * np.abs(x)).sum(axis=1)
    if directions is not None:
        noise = np.abs(directions) @ (noise + len(x) * ROUNDING * np.abs(residual))
        residual = directions @ residual
        hessian = np.einsum("ai,ijn,bj->abn", directions, hessian, directions)
    step = solve(hessian, residual)
    gain, level = (step * residual).sum(axis=0) / 2, (np.abs(residual) <= 2 * noise).all(axis=0)
    return step if directions is None else directions.T @ step, gain, level


def _objective(convex: Convex, x: Any, target: Any) -> Any:
    """A lower and an upper bound on the objective, (2, n); NaN outside the domain."""
    potential, margins = convex(("potential", "domain"), Traced(x, 0.0), FLOATS)
    terms = x * target
    value = potential.value[0] - terms.sum(axis=0)
    error = potential.error[0] + (len(x) + 1) * ROUNDING * np.abs(terms).sum(axis=0)
    # Within a few roundings of an edge the slope is all noise, and any point would pass as a root.
    value[~(margins.value > 16 * margins.error).all(axis=0)] = np.nan
    return np.array([value - 2 * error, value + 2 * error])


def _line_search(
    convex: Convex, x: Any, step: Any, target: Any, before: Any, stretch: bool
) -> tuple[Any, Any]:
    """Scale each step by a power of two that does not raise the objective. Stuck points get NaN."""

    def objective(rows: Any, exponents: Any) -> Any:
        return _objective(convex, x[:, rows] + np.ldexp(step[:, rows], exponents), target[:, rows])

    after = _objective(convex, x + step, target)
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
