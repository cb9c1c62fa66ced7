"""Where lines leave the convex domain.

That is told by a line's *closeness*: 1 / t for the t > 0 at which ``x + t * step`` leaves, or 0 if
it never does. Points and steps are arrays (k, d) of floats, or of balls with so many `bits`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.diagrams.approach import beyond_edge, fence
from dualflat.diagrams.brackets import BATCH, last_good, secant
from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.surface import sharp
from dualflat.diagrams.tables import dot, every
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.memory import remembered
from dualflat.runtime.rationals import midpoints
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import to_balls

REACH = 230.0  # Lines are followed while |log t| is less.

_LEAP = 2.0**200


@np.errstate(all="ignore")
def closeness(space: Space, x: Any, steps: Any, bits: int | None = None) -> Any:
    """That of lines in η. Where the domain is not stated, it is that of its fence."""

    def margins(eta: Any) -> Any:
        if bits is None:
            return space.convert(eta, "eta", "domain")
        return Points(space, eta, "eta").balls("domain", bits)

    if not stated_sides(space):
        normals, levels = fence(space)
        return _first_zero(x.astype(float) @ normals + levels, steps.astype(float) @ normals, 0)
    if not has_quadratic_sides(space):
        return searched(margins, x, steps, bits=bits)
    if bits is None:  # Differences of values would cancel.
        ends = np.array([x, x + _LEAP * steps])
        (here, _), _, (near, far) = space.trace(ends, "eta", ("domain",), jacobian=True)[0]
        return _first_zero(here, *dot(np.array([near, (far - near) / _LEAP / 2]), steps[:, None]))
    back, here, on = margins(np.array([x - steps, x, x + steps]))
    terms = here, (on - back) / 2, (on + back) / 2 - here
    return midpoints(_first_zero(*(midpoints(sharp(term)) for term in terms)))


@np.errstate(all="ignore")
def searched(
    margins: Callable[[Any], Any],
    x: Any,
    steps: Any,
    *,
    reach: float = REACH,
    halvings: int = 36,
    bits: int | None = None,
) -> Any:
    """The closeness for any `margins`, by bisection of log t up to `reach`, and then secants."""
    numbers: Any = np.asarray if bits is None else to_balls

    def at(which: Any, t: Any) -> Any:
        return margins(x[which] + steps[which] * t[:, None])

    def holds(which: Indices, logarithms: Floats) -> Mask:
        return every(at(rows[which], np.exp(logarithms)) > 0)

    rows, found = np.arange(len(x)), numbers(np.zeros(len(x)))
    if len(rows := rows[~holds(rows, np.full(len(x), reach))]):
        bracket = np.full(len(rows), -REACH), np.full(len(rows), reach)
        batch = BATCH if bits is None else 16
        inside, outside = numbers(np.exp(last_good(holds, *bracket, halvings, batch)))
        broken = np.arange(len(rows)), (at(rows, outside) <= 0).argmax(axis=1)
        enough = inside * numbers(2.0) ** (-3 * bits // 4 if bits else -26)
        t = secant(lambda t: at(rows, t)[broken], outside, inside, enough)
        found[rows] = 1 / np.where((inside < t) & (t <= outside), t, inside)
    return found if bits is None else midpoints(found)


@functools.lru_cache(maxsize=256)
@remembered
def has_quadratic_sides(space: Space) -> bool:
    """Whether the stated margins are all concave polynomials of degree two at most."""
    import sympy

    bends = (sympy.hessian(rule.gts - rule.lts, space.eta) for rule in space.domain("eta"))
    return all(not bend.free_symbols and bend.is_negative_semidefinite for bend in bends)


def are_fenced_off(space: Space, x: Floats) -> Mask:
    """Which points (k, d) lie outside an unstated domain, on which θ's iteration would fail."""
    (normals, levels), home = fence(space), space.anchor.eta
    least = ((x @ normals + levels) / (home @ normals + levels)).min(axis=1, initial=1)
    outside = least <= 0
    if (near := (least > 0) & (least < 1 / 32)).any():
        outside[near] = beyond_edge(space, home, x[near], 0.0)
    return outside


def _first_zero(levels: Any, rates: Any, bends: Any) -> Any:
    """The closeness for margins (k, sides) that are ``levels + rates * t + bends * t**2``."""
    rates, bends = rates / levels / 2, -bends / levels
    root = np.sqrt(rates * rates + bends)
    found = np.where(rates < 0, root - rates, bends / (root + rates))
    return np.where(levels <= 0, np.exp(REACH), np.where(found > 0, found, 0)).max(1, initial=0)
