"""Minimise a convex function less a linear one, for many targets at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING
from dualflat.spaces.numeric.line_search import Convex, bounded_objective, line_search
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

_BOLD_STEPS = 20
_PATIENCE = 30
_MOST_STEPS = 300
_PLAIN_STEPS = 4
_TRY_ZERO = (4, 16, 64)
# Shares of the way to a target, each near enough to the last for a few steps to reach it.
_STAGES = 8.0 ** np.arange(-18, 1)


def solve(matrices: Any, right: Any) -> Any:
    """Solve positive definite systems (d, d, ...) for (d, ...). A singular one gives NaN or ∞."""
    matrices, right = matrices.copy(), right.copy()
    for k in range(len(right) - 1):
        factors = matrices[k + 1 :, k] / matrices[k, k]
        matrices[k + 1 :, k + 1 :] -= factors[:, None] * matrices[k, k + 1 :]
        right[k + 1 :] -= factors * right[k]
    for k in range(len(right) - 1, 0, -1):
        right[k] /= matrices[k, k]
        right[:k] -= matrices[:k, k] * right[k]
    right[0] /= matrices[0, 0]
    return right


def inverse(matrices: Any) -> Any:
    """The inverses of positive definite matrices (d, d, n)."""
    units = np.eye(len(matrices))[:, :, None].repeat(matrices.shape[2], axis=2)
    return solve(matrices[:, :, None], units)


def minimise(convex: Convex, target: Any, start: Any, directions: Any = None) -> Any:
    """Damped Newton steps on potential(x) − target·x, until its slope is zero to rounding.

    With `directions` (k, d), x moves from `start` only along those. A failure gives NaN.
    """
    start = start + np.zeros(target.shape)
    x = _bold_steps(convex, target, start, directions)
    objective = bounded_objective(convex, x, target)
    if (astray := np.isnan(objective[0])).any():
        x[:, astray] = start[:, astray]
        objective[:, astray] = bounded_objective(convex, start[:, astray], target[:, astray])
    found, stalled = _descend(convex, target, x, objective, directions, _PATIENCE)
    if (lost := np.isnan(found[0]) & ~stalled & np.isfinite(target).all(axis=0)).any():
        again = target[:, lost], x[:, lost], objective[:, lost]
        found[:, lost], _ = _descend(convex, *again, directions, _PATIENCE, wary=True)
    if stalled.any():
        # Steps can creep along a curved edge of the domain. Targets on the way keep clear of it.
        target, x = target[:, stalled], start[:, stalled]
        origin = convex(("gradient",), Traced(x), FLOATS)[0].value
        for share in _STAGES:
            if not (live := ~np.isnan(x[0])).any():
                break
            stage = ((1 - share) * origin + share * target)[:, live]
            steps = _MOST_STEPS if share == 1 else _PATIENCE
            objective = bounded_objective(convex, x[:, live], stage)
            x[:, live], _ = _descend(convex, stage, x[:, live], objective, directions, steps)
        found[:, stalled] = x
    return found


def _bold_steps(convex: Convex, target: Any, x: Any, directions: Any) -> Any:
    """Where Newton's steps settle with no line search, or NaN. They cost a third as much."""
    found, active = np.full(x.shape, np.nan), np.arange(x.shape[1])
    least = np.abs(x).max(axis=0)
    least[least == 0] = 1
    for _ in range(_BOLD_STEPS):
        ((gradient, _, hessian),) = convex(("gradient",), with_unit_tangent(x), FLOATS)
        step, size = _solved(hessian, target - gradient, directions), np.abs(x)
        scale = size.max(axis=0)
        moving = (np.abs(step) > 1e-8 * size + 1e-14 * scale).any(axis=0)
        x = x + _capped(step, np.maximum(scale, least))
        if not moving.all():
            found[:, active] = np.where(moving, np.nan, x)
            if not moving.any():
                break
            active, x, target, least = (a.compress(moving, -1) for a in (active, x, target, least))
    return found


def _capped(step: Any, scale: Any) -> Any:
    """A much longer step could end where ψ is flat to rounding, and there is no next one."""
    return step * np.fmin(1.5 * scale / np.abs(step).max(axis=0), 1)


def _solved(hessian: Any, residual: Any, directions: Any) -> Any:
    """Newton's step, within the span of the directions if there are any."""
    if directions is None:
        return solve(hessian, residual)
    reduced = np.einsum("ai,ijn,bj->abn", directions, hessian, directions)
    return directions.T @ solve(reduced, directions @ residual)


def _descend(
    convex: Convex,
    target: Any,
    x: Any,
    objective: Any,
    directions: Any,
    steps: int,
    *,
    wary: bool = False,
) -> tuple[Any, Any]:
    """The minima, and which searches got stuck or ran out of steps, rather than overflowed.

    `wary` steps are capped, which is slower where x has many orders of magnitude to go.
    """
    found, stalled = np.full(target.shape, np.nan), np.ones(target.shape[1], dtype=bool)
    active = np.arange(target.shape[1])
    for count in range(steps):
        step, gain, level = _newton_step(convex, x, target, directions, count == steps - 1)
        usable = np.isfinite(step).all(axis=0)
        # A steep direction's noise can hide a slope in another, which the objective still shows.
        spent = (gain <= objective[1] - objective[0]) | (
            np.abs(step) <= 1e-13 * np.abs(x).max(axis=0)
        ).all(axis=0)
        done = usable & level & spent
        polish = np.where(np.abs(step) <= 1e-8 * np.abs(x), step, 0)
        if count == 0 and done.all():
            return x + polish, ~done
        found[:, active[done]] = (x + polish)[:, done]

        keep = usable & ~done
        if not keep.all():
            stalled[active[~keep & ~np.isnan(x[0])]] = False
            active, x, step, target, objective = (
                array.compress(keep, axis=-1) for array in (active, x, step, target, objective)
            )
        if not active.size:
            break
        if wary:
            step = _capped(step, np.maximum(np.abs(x).max(axis=0), 1))
        stretch = count >= _PLAIN_STEPS and not wary
        x, objective = line_search(convex, x, step, target, objective, stretch, directions is None)
        if count in _TRY_ZERO and directions is None and not target.all():
            # A root at 0 has no last digit for the steps to settle on, so try it outright.
            zeroed = np.where(target == 0, 0, x)
            value = bounded_objective(convex, zeroed, target)
            better = value[0] <= objective[1]
            x[:, better], objective[:, better] = zeroed[:, better], value[:, better]
    return found, stalled


def _newton_step(
    convex: Convex, x: Any, target: Any, directions: Any, last: bool
) -> tuple[Any, Any, Any]:
    """The step, what it should take off the objective, and whether the slope is 0 to rounding.

    Noise along a nearly flat direction can keep stirring the others. So at the `last`, it is
    enough that the step is no longer than noise could make it.
    """
    ((gradient, error, hessian),) = convex(("gradient",), with_unit_tangent(x, 0.0), FLOATS)
    residual = target - gradient
    # Curvature may vanish at 0 itself, as for x⁴. Anywhere else it has underflowed.
    diagonal = np.einsum("iin->in", hessian)
    diagonal[(diagonal == 0) & (x == 0)] = 1
    diagonal *= 1 + 4 * ROUNDING  # Rounding must not leave the Hessian singular.
    noise = error + 2 * ROUNDING * (np.abs(hessian) * np.abs(x)).sum(axis=1)
    step = _solved(hessian, residual, directions)
    gain = (step * residual).sum(axis=0) / 2
    if directions is not None:
        noise = np.abs(directions) @ (noise + len(x) * ROUNDING * np.abs(residual))
        residual = directions @ residual
    elif last:
        residual, noise = step, (np.abs(inverse(hessian)) * noise).sum(axis=1) / 2
    return step, gain, (np.abs(residual) <= 2 * noise).all(axis=0)
