"""Divergences with no closed form: choose a way to integrate, run it, and check the outcome."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.divergences import vectors
from dualflat.divergences.integration import adaptive
from dualflat.divergences.integration.adaptive import DOUBT, MASS_P, VALUE, Goal, Sums
from dualflat.divergences.integration.integrand import INFINITE, Pairs
from dualflat.divergences.integration.quadrature import quadrature
from dualflat.divergences.integration.sampling import sample
from dualflat.divergences.integration.simplex import is_listable, listed
from dualflat.divergences.kinds import FDivergence, measured, unscaled
from dualflat.divergences.laws.law import Law, Rows
from dualflat.divergences.result import AccuracyError, Result
from dualflat.runtime.errors import InputError, first_row
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points
from dualflat.spaces.points import Array

# The default relative tolerances.
INTEGRATED, SAMPLED = 1e-9, 1e-2
# The work grows with the square of the number of peaks on the line, and its cube in the plane.
_MOST_PEAKS, _PEAKS_ON_REQUEST = {1: 2000, 2: 16}, 10_000
_LANDMARKS_AT_ONCE = 2048


def numerical(
    laws: tuple[Law, Law],
    rows: tuple[Rows, Rows],
    points: tuple[Points, Points] | None,
    kind: FDivergence,
    method: str | None,
    tolerance: float | None,
    seed: Any,
) -> Result:
    """Integrate the pairs at `rows`, of one shape. `points` are the laws if they share a space."""
    shape, p_rows, q_rows = rows[0].shape, rows[0].ravel(), rows[1].ravel()
    points = points and (points[0].reshape(-1), points[1].reshape(-1))
    value, error = np.full((2, len(p_rows)), np.nan)
    if laws[0].discrete != laws[1].discrete or any(law.degenerate.any() for law in laws):
        value = _without_densities(laws, (p_rows, q_rows), points, kind)
    error[~np.isnan(value)] = 0
    todo = np.flatnonzero(np.isnan(value))
    if not todo.size:
        return Result(value.reshape(shape), error.reshape(shape), "closed form")
    label, way, default, at_once = _plan(laws, points, method, seed)

    @np.errstate(all="ignore")
    def run(block: slice) -> int:
        def attempt(variant: FDivergence, chosen: Any) -> tuple[Array, Array]:
            index = todo[block][chosen]
            pairs = Pairs(variant, laws, (p_rows[index], q_rows[index]), points)
            goal = Goal(variant, tolerance or default)
            return _checked(way(pairs, goal), goal, label, lambda i: _describe(index[i], shape))

        value[todo[block]], error[todo[block]] = measured(kind, attempt)
        return block.stop - block.start

    with progress(f"Integrating {kind.name}", len(todo), unit="pair") as bar:
        for count in parallel_map(run, blocks(len(todo), at_once)):
            bar.update(count)
    return Result(value.reshape(shape), error.reshape(shape), label)


def _plan(
    laws: tuple[Law, Law], points: Any, method: str | None, seed: Any
) -> tuple[str, Callable[[Pairs, Goal], Sums], float, int]:
    """The method's name, its function, its default tolerance, and the pairs it takes at once."""
    width, label = laws[0].width, "sum" if all(laws[0].discrete) else "quadrature"
    if method != "qmc" and points and is_listable(points[0].space):
        return label, functools.partial(listed, points[0].space), INTEGRATED, 64
    if method != "qmc" and width <= 2 and all(law.planar for law in laws):
        with np.errstate(all="ignore"):
            marks = [law.landmarks(np.zeros(1, dtype=int)).scale for law in laws]
        count, peaks = sum(x.size for x in marks), sum(np.count_nonzero(x) for x in marks)
        if method == "quadrature" and peaks > _PEAKS_ON_REQUEST:
            cause = f"quadrature takes at most {_PEAKS_ON_REQUEST:,} components, not {peaks:,}"
            raise InputError("method", cause)
        if peaks <= _MOST_PEAKS[width] or method == "quadrature":
            at_once = _LANDMARKS_AT_ONCE // max(count, count**2 // 64) if width == 1 else 1
            return label, quadrature, INTEGRATED, max(at_once, 1)
    if method == "quadrature":
        raise InputError("method", f"quadrature needs one or two free coordinates, not {width}")
    fixed = int(np.random.default_rng(seed).integers(2**63))
    return "quasi-Monte Carlo", functools.partial(sample, seed=fixed), SAMPLED, 4


def _without_densities(
    laws: tuple[Law, Law], rows: tuple[Rows, Rows], points: Any, kind: FDivergence
) -> Array:
    """The divergences of pairs that share no set of positive mass, and NaN for the others."""
    same, apart = vectors.between(np.eye(2)[0], np.eye(2), kind)
    p_flat, q_flat = (law.degenerate[own] for law, own in zip(laws, rows, strict=True))
    if laws[0].discrete != laws[1].discrete:
        value, unclear = np.full(len(p_flat), apart), p_flat | q_flat
    else:
        value, unclear = np.where(p_flat | q_flat, apart, np.nan), p_flat & q_flat
        if points:
            equal = (points[0].params[rows[0]] == points[1].params[rows[1]]).all(axis=1)
            value[equal] = same
            unclear &= ~equal & (laws[0].width > 1)
    if unclear.any():
        cause = "one is on the domain's edge and has no density, so their overlap is not known"
        raise InputError("p, q", cause, first_row(unclear))
    return value


def _describe(index: int, shape: tuple[int, ...]) -> str:
    place = ", ".join(str(i) for i in np.unravel_index(index, shape))
    return f" of pair ({place})" if math.prod(shape) > 1 else ""


def _checked(
    sums: Sums, goal: Goal, label: str, describe: Callable[[int], str]
) -> tuple[Array, Array]:
    """The divergences and their errors, if the densities add up to 1 and the goal was reached."""
    scale, total, error = sums.scale[VALUE], sums.total[VALUE], sums.uncertainty()
    # Past 1e300 a lower bound that is still rising counts as divergent.
    rising = ~(error <= np.abs(total)) & (unscaled(scale, np.abs(total)) > 1e290)
    infinite = (
        (scale > INFINITE / 2) | goal.is_infinite(sums) | (rising & (not goal.kind.logarithmic))
    )
    scale, error = np.where(infinite, np.inf, scale), np.where(infinite, 0, error)
    value = goal.kind.finish(scale, total)
    low, high = (goal.kind.finish(scale, total + sign * error) for sign in (-1, 1))
    spread = np.where(error == 0, 0, np.fmax(np.abs(high - value), np.abs(value - low)))

    masses = unscaled(sums.scale[MASS_P:DOUBT], sums.total[MASS_P:DOUBT])
    astray = ~(np.abs(masses - 1) <= 4 * adaptive.MASS_SLACK * goal.tolerance + 1e-9) & ~infinite
    missed = np.where(infinite, ~np.isinf(value), ~(error <= goal.allowance(sums)[VALUE]))
    if (failed := missed | astray.any(axis=0)).any():
        pair = int(np.argmax(failed))
        opening = f"the {label} for {goal.kind.name}{describe(pair)}"
        if missed[pair]:
            raise AccuracyError(f"{opening} {_why(sums.take(pair), error[pair], goal)}")
        side = int(np.argmax(astray[:, pair]))
        raise AccuracyError(
            f"{opening} found a total probability of {masses[side, pair]:.9g} for {'pq'[side]}: "
            "it is not normalised, or has a peak or a tail that cannot be reached"
        )
    return value, spread + np.where(infinite, 0, 1e-14 * np.nan_to_num(np.abs(value), posinf=0))


def _why(sums: Sums, error: float, goal: Goal) -> str:
    share = error / abs(sums.total[VALUE])
    words = f"missed the tolerance {goal.tolerance:g}: its relative error may be {share:.1g}"
    if sums.relative(DOUBT) > sums.error[VALUE]:
        return f"{words}, since a density or g is out of floating-point range where it matters"
    return f"{words}. It may diverge, or need a larger tolerance"
