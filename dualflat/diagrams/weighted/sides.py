"""The sides of the convex domain: where lines leave it, and planes that part it from points."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from dualflat.diagrams.approach import beyond_edge, tangents_toward
from dualflat.diagrams.brackets import last_good
from dualflat.diagrams.surface import Surface, is_implicit, sides_of
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.spaces import Space

BLUR = 2.0**-30  # The planes are right to this share of their terms.

_FENCE = 48  # Planes for each dimension.
_EDGE_ROUNDS = 24
_SETTLED = 1e-8  # The error after a last Newton step is about the square.


@functools.lru_cache(maxsize=256)
def has_quadratic_sides(space: Space) -> bool:
    """Whether the margins of those are all concave polynomials of degree two at most."""
    margins = [rule.gts - rule.lts for rule in space.domain("eta")]
    bends = (sympy.hessian(margin, space.eta) for margin in margins)
    return all(not bend.free_symbols and bend.is_negative_semidefinite for bend in bends)


@functools.lru_cache(maxsize=64)
def fence(space: Space) -> Floats:
    """(k, d + 1): planes round a domain that is not stated, as rows positive at its (η, 1).

    They spare the iteration for θ most of its failures, which are slow.
    """
    home = space.anchor.eta
    ways = np.random.default_rng(0).normal(size=(_FENCE * space.dim, space.dim))
    planes = tangents_toward(space, home, home + 2.0**10 * (1 + np.abs(home)) * ways)
    planes = planes[np.isfinite(planes).all(axis=1)]
    # Where steps only gave out, the gradient passes the plane as θ goes on along its normal.
    theta = space.anchor.theta - planes[:, None, :-1] * 2.0 ** np.arange(-4, 60, 0.5)[:, None]
    with np.errstate(all="ignore"):
        margins = np.einsum("ksd,kd->ks", space.convert(theta, "theta", "eta"), planes[:, :-1])
        passed = (margins + planes[:, -1:] < 0) & space.contains(theta, "theta")
    return planes[~passed.any(axis=1)]


def are_fenced_off(space: Space, x: Floats) -> Mask:
    """Which points (k, d) lie beyond the `fence`, or beyond the edge just inside it."""
    planes, home = fence(space), space.anchor.eta
    shares = (x @ planes[:, :-1].T + planes[:, -1]) / (planes[:, :-1] @ home + planes[:, -1])
    outside = (least := shares.min(axis=1, initial=1)) <= 0
    if (near := (least > 0) & (least < 1 / 32)).any():
        outside[near] = beyond_edge(space, home, x[near], 0.0)
    return outside


def margins_along(surface: Surface, x: Floats, steps: Floats) -> Any:
    """(k, inequalities): the margins of points, stated or else to the `fence`, and their slopes."""
    if not sides_of(surface.space):
        planes = (
            fence(surface.space) if is_implicit(surface.space) else np.zeros((0, x.shape[1] + 1))
        )
        return x @ planes[:, :-1].T + planes[:, -1], steps @ planes[:, :-1].T
    margins = surface.space.trace(x, "eta", ("domain",), jacobian=True)[0]
    return margins.value, np.einsum("ksd,kd->ks", margins.tangent, steps)


def parting_planes(surface: Surface, x: Floats) -> Floats:
    """Rows that are positive at (η, 1) in the domain, and negative at points (k, d) outside it.

    They are NaN where there is none. The horizon of an iteration counts as a side.
    """
    space, home = surface.space, surface.diagram.frame.home
    planes, near = np.full((len(x), space.dim + 1), np.nan), np.ones(len(x), bool)
    if is_implicit(space):
        near = np.abs(x).max(axis=1) < surface.horizon
        rows, axes = np.flatnonzero(~near), np.abs(x[~near]).argmax(axis=1)
        planes[rows] = np.append(np.zeros(space.dim), surface.horizon)
        planes[rows, axes] = -np.sign(x[rows, axes])
    if near.any() and sides_of(space):
        planes[near] = _tangents(space, home, x[near] - home)
    elif near.any() and is_implicit(space):
        planes[near] = tangents_toward(space, home, x[near])
    return planes


def _tangents(space: Space, home: Floats, ways: Floats) -> Floats:
    """Where the ways from `home` leave. Farther out, a margin need not even point back inside."""

    def points(rows: Any, logarithm: Floats) -> Floats:
        return home + np.exp2(logarithm)[:, None] * ways[rows]

    rows, start = np.arange(len(ways)), np.full(len(ways), -256.0)
    ends = last_good(lambda *at: space.contains(points(*at), "eta"), start, 0 * start, 48)[1]
    margins, _, normals = space.trace(
        edge := points(rows, ends), "eta", ("domain",), jacobian=True
    )[0]
    sides = rows, (margins > 0).argmin(axis=1)
    normals = np.where((margins[sides] > 0)[:, None], np.nan, normals[sides])
    return np.column_stack([normals, -(normals * edge).sum(axis=1)])


def exits(
    margins_at: Callable[[Indices, Floats], Any], rows: Indices, t: Floats, *, quadratic: bool
) -> Floats:
    """Where lines leave the domain, from trials near there. It is infinite if none is found."""
    edges, outside = np.full((2, len(rows)), np.inf)
    todo, (margins, rates) = np.arange(len(t)), margins_at(np.tile(rows, 2), np.append(0 * t, t))
    starts, margins, rates = margins[: len(t)], margins[len(t) :], rates[len(t) :]
    for _ in range(_EDGE_ROUNDS):
        shares = _first_zeros(starts[todo], margins, rates * t[todo, None])
        if not quadratic:  # Beyond one side, the margin of another may have no value.
            undefined = ~np.isfinite(margins.sum(axis=1))
            shares[undefined] = np.fmin(shares[undefined], 1) * 7 / 8
            outside[todo[undefined]] = t[todo[undefined]] * shares[undefined] * 8 / 7
            shares = np.minimum(shares, (1 + 7 * outside[todo] / t[todo]) / 8)
        t[todo] *= shares
        change = np.abs(np.log2(shares))
        settled = (change < _SETTLED) | quadratic & (change > 2.0**-12) & (change < 3)
        edges[todo[settled]] = t[todo[settled]]
        hopeful = (shares > 0) & (shares < (8 if quadratic else np.inf))
        if not len(todo := todo[~settled & hopeful]):
            break
        margins, rates = margins_at(rows[todo], t[todo])
    return edges


def _first_zeros(starts: Floats, ends: Floats, rates: Floats) -> Floats:
    """Where the first margin of each line (k, sides) vanishes, from those at 0, 1 and rates at 1.

    A parabola through them is exact for quadratic sides. Close by, Newton's step cancels less.
    """
    bends = (rates - ends + starts).clip(max=0)
    slopes = ends - starts - bends
    root = np.sqrt(slopes**2 - 4 * bends * starts)
    zeros = np.where(slopes < 0, 2 * starts / (root - slopes), (root + slopes) / (-2 * bends))
    steps = np.where(rates < 0, 1 - ends / rates, np.inf)
    usable = (np.abs(steps - 1) > 1e-4) & (zeros > 0) & ((zeros < steps) | (steps < 1e-4))
    return np.fmin.reduce([*np.where(usable, zeros, steps).T, np.full(len(zeros), np.inf)])
