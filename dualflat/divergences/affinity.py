"""log ∫ pᵅq¹⁻ᵅ = ψ(αθₚ + (1 − α)θ_q) − αψₚ − (1 − α)ψ_q within one space, to its own relative size.

Each way to it gives NaN where it cannot vouch for a pair, and the next, slower one takes over.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from dualflat.divergences.kinds import Power
from dualflat.runtime.memory import remembered
from dualflat.spaces import Points, Space, accuracy
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.bregman.pairs import in_turn
from dualflat.spaces.bregman.segment import integrated_divergence
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, ROUNDING, Arithmetic, floats
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array

# The exponential of anything above this is no float.
OVERFLOW = 710.0
# The relative error of a family's own formula for KL.
_STABLE_ERROR = 5e-13
# So many pairs take as long in balls as integrals take to start.
_FEW = 16
# Long floats have 11 more bits on x86 and none on some machines. No more than 11 are relied on.
_LONG = floats(np.longdouble)
_LONG_GAIN = max(float(np.finfo(np.longdouble).eps) / (2 * ROUNDING), 2.0**-11)


class Share(NamedTuple):
    """θ (..., d) and ψ (...) of some points times their weight, with bounds on their errors."""

    theta: Array
    psi: Array
    theta_error: Array
    psi_error: Array


@np.errstate(all="ignore")
def shares(p: Points, q: Points, alpha: float, centre: Any) -> tuple[Share, Share]:
    """The shares of p and q in the mixture, after moving `centre` to the origin if there is one."""
    if centre is not None:
        p, q = p.shifted(-centre), q.shifted(-centre)
    if p.coords == q.coords:  # For small jobs, one trace takes half the time of two.
        both = _lift(Points.concatenate([p, q]), centre is not None)
        lifts = [x[: p.size] for x in both], [x[p.size :] for x in both]
    else:
        lifts = _lift(p.reshape(-1), False), _lift(q.reshape(-1), False)
    return _weighted(lifts[0], alpha, p.shape), _weighted(lifts[1], 1 - alpha, q.shape)


def _lift(points: Points, shifted: bool) -> list[Array]:
    error = np.zeros(points.values.shape)
    if shifted:
        columns = list(points.space.location)
        error[:, columns] = ROUNDING * np.abs(points.values[:, columns])
    parts = points.space.trace(points.values, points.coords, ("theta", "psi"), error=error)
    return [x.value for x in parts] + [x.error for x in parts]


def _weighted(lift: list[Array], weight: float, shape: tuple[int, ...]) -> Share:
    theta, psi, theta_error, psi_error = (x.reshape(shape + x.shape[1:]) for x in lift)
    if weight not in (-1, 2):  # Pearson's weights round nothing, and its bounds are the tightest.
        theta_error = theta_error + 2 * ROUNDING * np.abs(theta)
    psi_error = psi_error + 3 * ROUNDING * np.abs(psi)
    return Share(weight * theta, weight * psi, abs(weight) * theta_error, abs(weight) * psi_error)


def can_shift(p: Points, q: Points) -> bool:
    """Whether the points can be recentred without losing their digits."""
    return bool(p.space.location) and p.coords == q.coords == "params"


def has_own_form(p: Points, q: Points) -> bool:
    """Whether the family has a formula of its own in the points' coordinates."""
    return p.space._log_affinity is not None and p.coords == q.coords == "params"


def in_floats(p: Points, q: Points, alpha: float, long: bool = False) -> tuple[Array, Array]:
    """The plain formula about each pair's own centre, and its error, for shapes that broadcast.

    In `long` floats there is no bound: that of the short ones shrinks with the rounding.
    """
    number: Any = np.longdouble if long else np.float64
    first, second = (np.moveaxis(x.values, -1, 0).astype(number, "C") for x in (p, q))
    if has_own_form(p, q):
        value, error = p.space._log_affinity(first, second, number(alpha))
        if not 0 < alpha < 1:  # Within rounding of diverging, either verdict can be wrong.
            error[(value == np.inf) & (error > 1)] = np.inf
        return value.astype(float, copy=False), ROUNDING * np.abs(value) if long else error
    errors: list[Any] = [None if long else 0.0] * 2
    if can_shift(p, q):
        location = list(p.space.location)
        second = np.broadcast_arrays(first, second)[1].copy()
        second[location] -= first[location]
        first[location] = 0
        if not long:
            errors[1] = np.zeros(second.shape)
            errors[1][location] = ROUNDING * np.abs(second[location])
    arithmetic, weights = _LONG if long else FLOATS, (number(alpha), 1 - number(alpha))
    lifts = (
        _evaluate(p.space, ("theta", "psi"), x.coords, Traced(columns, error), arithmetic)
        for x, columns, error in zip((p, q), (first, second), errors, strict=True)
    )
    theta, heights = (_mixed(parts, weights) for parts in zip(*lifts, strict=True))
    psi, margins = _evaluate(p.space, ("psi", "domain"), "theta", theta, arithmetic)
    value = (psi.value - heights.value)[0].astype(float, copy=False)
    if long:
        return value, ROUNDING * np.abs(value)
    error, slack = 2 * (psi.error + heights.error)[0], 2 * margins.error
    error[~(margins.value > slack).all(axis=0)] = np.inf
    if not 0 < alpha < 1:
        outside = (margins.value < -slack).any(axis=0)
        value[outside], error[outside] = np.inf, 0
    return value, error


def _evaluate(
    space: Space, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
) -> list[Traced]:
    """The space's formulas on arrays (coordinates, ...) of any shape."""

    def reshaped(traced: Traced, *shape: int) -> Traced:
        return Traced(*(a.reshape(len(a), *shape) if np.ndim(a) else a for a in traced))

    parts = space._evaluate(quantities, coords, reshaped(x, -1), arithmetic)
    return [reshaped(part, *x.value.shape[1:]) for part in parts]


def _mixed(parts: Sequence[Traced], weights: Sequence[Any]) -> Traced:
    terms = [weight * part.value for weight, part in zip(weights, parts, strict=True)]
    if parts[0].error is None:
        return Traced(terms[0] + terms[1])
    error = ROUNDING * np.abs(total := terms[0] + terms[1])
    for weight, part, term in zip(weights, parts, terms, strict=True):
        error += abs(weight) * part.error
        if weight not in (-1, 0.5, 2):  # These round nothing, and Pearson's bounds are tight.
            error += 2 * ROUNDING * np.abs(term)
    return Traced(total, error)


def log_affinity(p: Points, q: Points, kind: Power) -> Array:
    """The log affinity of n pairs."""
    second = _by_two_kls if p.space._stable_kl else _by_two_integrals
    ways = (functools.partial(way, kind=kind) for way in (_by_floats, second, _by_balls))
    return np.copysign(in_turn(ways, p, q), kind.alpha * (kind.alpha - 1))


def vouched(value: Array, error: Array, kind: Power) -> Array:
    """The log affinities that their errors leave accurate, and NaN for the rest."""
    size = np.abs(value)
    if not kind.logarithmic and not 0 < kind.alpha < 1:
        size = np.where(value - error > OVERFLOW, np.inf, np.minimum(size, 1))
    return np.where(error < TOLERANCE * size, value, np.nan)


@np.errstate(all="ignore")
def _by_floats(p: Points, q: Points, kind: Power) -> Array:
    """The plain formula, in short floats and then in long ones."""
    value, error = in_floats(p, q, kind.alpha)
    result = vouched(value, error, kind)
    rows = np.flatnonzero(np.isnan(result) & np.isfinite(error))
    if rows.size and p.space._stable_kl and is_elementary(p.space):
        value, rounding = in_floats(p[rows], q[rows], kind.alpha, long=True)
        result[rows] = vouched(value, _LONG_GAIN * error[rows] + rounding, kind)
    return result


@functools.lru_cache(maxsize=64)
@remembered
def is_elementary(space: Space) -> bool:
    """Whether ψ is algebraic but for logarithms."""
    import sympy

    return {f.func for f in space.psi.atoms(sympy.Function)} <= {sympy.log}


@np.errstate(all="ignore")
def _by_two_kls(p: Points, q: Points, kind: Power) -> Array:
    """−α KL(m‖p) − (1 − α) KL(m‖q) is stationary at the mixture m, so rounding m costs little."""
    space, result = p.space, np.full(len(p), np.nan)
    if not p.coords == q.coords == "params":
        return result
    centre = p.values[:, list(space.location)] if space.location else None
    first, second = shares(p, q, kind.alpha, centre)
    p, q = (x if centre is None else x.shifted(-centre) for x in (p, q))
    theta = first.theta + second.theta
    error = first.theta_error + second.theta_error + ROUNDING * np.abs(theta)
    error = np.nan_to_num(error, posinf=0)
    middle, margin = space.trace(theta, "theta", ("params", "domain"), error=error)
    # A parameter that is exactly on an edge, such as a rate of 0, comes from an infinite θ.
    slack = np.nan_to_num(middle.error) if np.isinf(theta).any() else middle.error
    usable = np.isfinite(middle.value + slack).all(axis=1) & ~(margin.value <= margin.error).any(1)
    m, slack = middle.value[usable], slack[usable]
    parts = [
        w * space._stable_kl(m.T, x.values[usable].T)
        for w, x in ((kind.alpha, p), (1 - kind.alpha, q))
    ]
    # Alternating signs keep a change of all probabilities from being a mere rescaling.
    nudged = m + slack * (-1) ** np.arange(1, m.shape[1] + 1)
    bound = space._stable_kl(nudged.T, m.T) + _STABLE_ERROR * (np.abs(parts[0]) + np.abs(parts[1]))
    result[usable] = vouched(-parts[0] - parts[1], bound, kind)
    return result


@np.errstate(all="ignore")
def _by_two_integrals(p: Points, q: Points, kind: Power) -> Array:
    """The same two terms where KL has no stable form. Between 0 and 1 they do not cancel."""
    if not (0 < kind.alpha < 1 and len(p) > _FEW and p.coords == q.coords == "params"):
        return np.full(len(p), np.nan)
    middle = Points(
        p.space, np.tile(kind.alpha * p.theta + (1 - kind.alpha) * q.theta, (2, 1)), "theta"
    )
    parts = integrated_divergence(Points.concatenate([p, q]), middle).reshape(2, -1)
    return (kind.alpha - 1) * parts[1] - kind.alpha * parts[0]


def _by_balls(p: Points, q: Points, kind: Power) -> Array:
    result = accuracy.settle(functools.partial(_in_balls, kind.alpha, 0), p, q)[0]
    if (rows := np.flatnonzero(np.isnan(result))).size:
        # The mixture lies on the very edge of the domain: approach it from inside.
        def approaching(columns: Any, step: arb) -> Any:
            return _in_balls(
                kind.alpha, step, (p[rows[columns]], step**2), (q[rows[columns]], step**2)
            )

        result[rows] = refine.limit(approaching, len(rows))[0]
    return np.where(np.isnan(result) | (np.abs(result) == _OUTSIDE), np.inf, result)


# Balls have no accurate infinity, so the largest float marks a mixture outside the domain.
_OUTSIDE = np.finfo(float).max


def _in_balls(order: float, shrink: Any, p: accuracy.Lifted, q: accuracy.Lifted) -> Any:
    weight = min(abs(order), abs(1 - order))
    (p_theta, p_psi), (q_theta, q_psi) = (_far_out(x, weight) for x in (p, q))
    alpha = arb(order) - (arb(order) - 0.5) * shrink
    theta = Traced(p_theta * alpha + q_theta * (1 - alpha))
    psi, margin = p[0].space._evaluate(("psi", "domain"), "theta", theta, BALLS)
    value = psi.value - p_psi * alpha - q_psi * (1 - alpha)
    value[:, ~(margin.value > 0).all(axis=0)] = arb("nan")
    value[:, (margin.value < 0).any(axis=0)] = arb(_OUTSIDE)
    return value


def _far_out(x: accuracy.Lifted, weight: float) -> list[Any]:
    """θ and ψ. An edge's limit is reached as step^weight, so for a small weight θ goes further.

    A shorter step would do the same, but no precision tells it from an edge such as p = 1.
    """
    (points, step), times = x, math.ceil(0.05 / weight) - 1
    if step is None or not times:
        return accuracy.lift(x, ("theta", "psi"))
    near, nearer = (accuracy.lift((points, size), ("theta",))[0] for size in (step.sqrt(), step))
    theta = np.where(points.interior, nearer, nearer + (nearer - near) * 2 * times)
    return [theta, points.space._evaluate(("psi",), "theta", Traced(theta), BALLS)[0].value]
