"""The edge of a domain that has no inequalities, but is the range of a potential's gradient.

Newton's steps in θ, cut short enough, move η along a line toward a target. If the target lies
outside, η creeps up to the edge, and the steps come to point along the edge's normal.
"""

from __future__ import annotations

import functools

import numpy as np

from dualflat.polyhedral.hull.lift import Floats, Mask
from dualflat.spaces import Space
from dualflat.spaces.numeric.newton import solve

_FACTORS = np.array([8, 4, 2, 1, 1 / 2, 1 / 4, 1 / 16, 1 / 256, 0])[:, None]
_MOST_STEPS = 400
_FENCE = 48  # Planes for each dimension.
_CLOSE = 2.0**-44
_STRIDES = 2.0 ** np.arange(-4, 60, 0.5)[:, None]


@np.errstate(all="ignore")
def tangents_toward(space: Space, home: Floats, targets: Floats) -> Floats:
    """Where lines from η = `home` to (k, d) targets leave: rows that are positive at (η, 1) inside.

    A row is NaN if its target is reached, or if the steps give out short of any edge. The others
    clear the edge by about 10⁻¹¹ of η's size.
    """
    found = np.full((len(targets), len(home) + 1), np.nan)
    active, lengths = np.arange(len(targets)), np.ones(len(targets))
    reached = np.zeros(len(targets), bool)
    theta = np.tile(space.convert(home, "eta", "theta"), (len(targets), 1))
    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        eta, _, hessians = space.trace(theta, "theta", ("eta",), jacobian=True)[0]
        rests, scale = targets[active] - eta, np.abs(eta) + np.abs(home) + np.abs(eta - home)
        steps = _solved(hessians, rests)
        trials = np.minimum(lengths * _FACTORS, 1)
        moved = theta + trials[..., None] * steps
        allowed = space.contains(moved, "theta")
        strays = space.convert(moved, "theta", "eta") - eta - trials[..., None] * rests
        good = (strays * _solved(hessians, strays)).sum(2) <= trials**2 * (rests * steps).sum(1) / 4
        good &= allowed
        good[-1] = True
        best, every = good.argmax(axis=0), np.arange(len(active))
        theta, lengths = moved[best, every], np.maximum(trials[best, every], lengths / 4096)
        ended = ~(np.abs(lengths[:, None] * rests) > _CLOSE * scale).any(axis=1)
        ended |= np.isnan(steps).any(axis=1)
        # Right beside its target, rounding alone can make every step look poor.
        short = (np.abs(rests) > 16 * _CLOSE * scale).any(axis=1)
        reached[active] = ~short & np.isfinite(eta).all(axis=1)
        if len(stuck := np.flatnonzero(ended & short & (lengths < 1))):
            walled = ~allowed[np.maximum(best[stuck] - 1, 0), stuck]
            normals = steps[stuck]
            if walled.any():  # Here it is θ that has met the edge of its domain.
                rows = stuck[walled]
                normals[walled] = _solved(hessians[rows], _outward(space, theta[rows]))
            normals /= np.abs(normals).max(axis=1, keepdims=True)
            levels = normals * eta[stuck] + 64 * _CLOSE * np.abs(normals) * scale[stuck]
            found[active[stuck]] = np.column_stack([-normals, levels.sum(axis=1)])
        active, theta, lengths = active[~ended], theta[~ended], lengths[~ended]
    if len(rows := np.flatnonzero(~np.isnan(found[:, -1]))):
        found[rows[_are_passed(space, found[rows], _STRIDES[::8], 1e-6)]] = np.nan
    # Any tangent will do, and the way from the anchor may keep clear of singular Hessians.
    if (lost := np.isnan(found[:, -1]) & ~reached).any() and (home != space.anchor.eta).any():
        found[lost] = tangents_toward(space, space.anchor.eta, targets[lost])
    return found


@np.errstate(all="ignore")
def _are_passed(space: Space, planes: Floats, strides: Floats = _STRIDES, share: float = 0) -> Mask:
    """Which planes η crosses, by over a `share` of its size, as θ strides along their normals."""
    theta = space.anchor.theta - planes[:, None, :-1] * strides
    eta = space.convert(theta, "theta", "eta")
    margins = np.einsum("ksd,kd->ks", eta, planes[:, :-1]) + planes[:, -1:]
    sizes = np.abs(eta).sum(axis=2) + np.abs(space.anchor.eta).sum()
    return ((margins < -share * sizes) & space.contains(theta, "theta")).any(axis=1)


@functools.lru_cache(maxsize=64)
def fence(space: Space) -> tuple[Floats, Floats]:
    """Tangents all round a domain that is not stated, as ``η @ normals + levels > 0``."""
    bounded = space._iterates("eta") and bool(space._closed("eta"))  # It has inequalities.
    home, count = space.anchor.eta, _FENCE * space.dim * bounded
    ways = np.random.default_rng(0).normal(size=(count, space.dim))
    planes = tangents_toward(space, home, home + 2.0**10 * (1 + np.abs(home)) * ways)
    planes = planes[np.isfinite(planes).all(axis=1)]
    planes = planes[~_are_passed(space, planes)]  # The least tilt would fence off distant sites.
    return planes[:, :-1].T, planes[:, -1]


def beyond_edge(space: Space, home: Floats, x: Floats, errors: Floats | float) -> Mask:
    """Which points (k, d) lie outside, by more than their errors."""
    cuts = tangents_toward(space, home, x)
    return (cuts[:, :-1] * x + np.abs(cuts[:, :-1]) * errors).sum(axis=1) + cuts[:, -1] < 0


def sides_of_range(space: Space, home: Floats, x: Floats, errors: Floats) -> tuple[Mask, Mask]:
    """Which points (k, d) have a θ that floats pin down, and which lie `beyond_edge`."""
    inside = ~(outside := beyond_edge(space, home, x, errors))
    theta, doubts, _ = space.trace(x[inside], "eta", ("theta",), error=errors[inside])[0]
    inside[inside] = doubts.max(axis=1) < 1e-3 * np.abs(theta).max(axis=1)
    return inside, outside


def in_core(space: Space, x: Floats, errors: Floats) -> Mask:
    """Which points (k, d) lie well within the convex hull of some that are known to be inside."""
    (back, forth), steps = _reaches(space), x - space.anchor.eta
    return np.maximum((errors - steps) / back, (errors + steps) / forth).sum(axis=1) < 0.99


@functools.lru_cache(maxsize=64)
def _reaches(space: Space) -> Floats:
    """(2, d): how far the domain is known to go from the anchor, down and up each axis."""
    home, lengths = space.anchor.eta, 4.0 ** np.arange(-4, 14)[:, None]
    x = home + (lengths[..., None] * np.kron([[-1], [1]], np.eye(space.dim))).reshape(-1, space.dim)
    inside = sides_of_range(space, home, x, 0 * x)[0].reshape(len(lengths), -1)
    return (inside * lengths).max(axis=0).reshape(2, -1)


def _solved(hessians: Floats, right: Floats) -> Floats:
    """Solve (k, d, d) systems for an array (..., k, d)."""
    return solve(hessians.T[(..., *[None] * (right.ndim - 2))], right.T).T


def _outward(space: Space, theta: Floats) -> Floats:
    """The normal of the nearest edge of θ's domain, at points very close to it."""
    margins, _, slopes = space.trace(theta, "theta", ("domain",), jacobian=True)[0]
    return -(slopes / margins[..., None]).sum(axis=1)
