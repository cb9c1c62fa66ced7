"""The sides of the convex domain: how they are stated, and planes that part it from points."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import sympy

from dualflat.diagrams.approach import tangents_toward
from dualflat.diagrams.brackets import last_good
from dualflat.diagrams.surface import Surface, is_implicit
from dualflat.polyhedral.hull.lift import Floats
from dualflat.spaces import Space

BLUR = 2.0**-30  # The planes are right to this share of their terms.


@functools.lru_cache(maxsize=256)
def sides_of(space: Space) -> int:
    """How many inequalities in η the space states for its domain."""
    return len(space.domain("eta"))


@functools.lru_cache(maxsize=256)
def has_quadratic_sides(space: Space) -> bool:
    """Whether the margins of those are all concave polynomials of degree two at most."""
    margins = [rule.gts - rule.lts for rule in space.domain("eta")]
    bends = (sympy.hessian(margin, space.eta) for margin in margins)
    return all(not bend.free_symbols and bend.is_negative_semidefinite for bend in bends)


def margins_along(surface: Surface, x: Floats, steps: Floats) -> Any:
    """(k, inequalities): the stated margins at points, and their slopes along steps."""
    if not sides_of(surface.space):
        return np.ones((2, len(x), 0))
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
