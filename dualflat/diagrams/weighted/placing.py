"""The coordinates of crossings, once it is known that they exist."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from flint import arb

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.weighted.corners import Corners
from dualflat.diagrams.weighted.gaps import Section, dot, every, potential
from dualflat.diagrams.weighted.segments import Segments
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

_BITS = 1200  # Enough to reach a margin as small as the least float.
_SECANT_STEPS = 40
_SHARP = 2.0**-16


class Places(NamedTuple):
    """Points, each in a chart of its own.

    Attributes
    ----------
    x, errors : (k, d) arrays
        For a buried root that has not been dug for, a point beside the domain's edge.
    origins : (k, parameters) array
        What each chart takes from the parameters.
    params : (k, parameters) array
        Rounded from balls, and infinite where those could not reach. NaN if floats found x.
    """

    x: Floats
    errors: Floats
    origins: Floats
    params: Floats


def polished(
    corners: Corners, segments: Segments, t: Floats, cells: Indices, roots: Mask
) -> tuple[Places, Mask]:
    """The points at t on segments where `cells` (k, m) tie, and which of them are sharp.

    Corners are less accurate than the sites' functions, so `roots` get a Newton step on those.
    """
    surface, rows = corners.surface, np.arange(len(t))
    points, slips = segments.points(rows, t), segments.errors(rows, t)
    x, errors = points[:, :-1].copy(), slips[:, :-1].copy()
    ways = t[:, None] * segments.steps
    cells = _heaviest_first(corners, cells)
    sharp, chosen = np.zeros(len(t), bool), slice(None) if roots.all() else roots
    x[chosen], errors[chosen], sharp[chosen] = _newton(
        corners, x[chosen], slips[chosen], ways[chosen], cells[chosen]
    )
    if len(rest := np.flatnonzero(~roots)):
        sites = surface.diagram.sites[cells[rest, 0]]
        sizes = np.abs(x[rest]) + np.abs(surface.diagram.frame.position(sites.values, sites.coords))
        sharp[rest] = every(errors[rest] + 2.0**-32 * np.abs(ways[rest, :-1]) <= _SHARP * sizes)
        sharp[rest] |= t[rest] > 1e9
    origins = np.zeros((len(t), len(surface.space.params)))
    if (offset := surface.diagram.frame.offset) is not None:
        origins += offset
    return Places(x, errors, origins, np.full(origins.shape, np.nan)), sharp


def _newton(
    corners: Corners, x: Floats, slips: Floats, ways: Floats, cells: Indices
) -> tuple[Floats, Floats, Mask]:
    """A step on the ties of `cells`, from roots that are `ways` from their seeds."""
    surface, lift, errors = corners.surface, corners.envelope.lift, 0.0
    spots = surface.project(x) if isinstance(surface, Section) else x
    x, errors = surface.embed(spots, errors)
    _, phi, theta = potential(surface, x, errors)
    # The root must be the one that was searched for, and not its twin on the same line.
    noise = dot(np.abs(theta.value), slips[:, :-1]) + slips[:, -1] + phi.error
    sharp = 4 * noise < dot(theta.value, ways[:, :-1]) - ways[:, -1]
    slopes = theta.value @ surface.axes.T if isinstance(surface, Section) else theta.value

    # One row a coordinate, or a cell, since NumPy is slow on short rows.
    table = lift.values.T.take(cells.T, axis=1)
    doubts = (lift.errors + 4 * ROUNDING * np.abs(lift.values)).T.take(cells.T, axis=1)
    terms = np.vstack([spots.T, phi.value, np.full(len(x), -1.0)])[:, None]
    values, blurs = (table * terms).sum(axis=0), (doubts * np.abs(terms)).sum(axis=0)
    blurs = blurs[1:] + blurs[:1] + np.abs(table[-2, 1:] - table[-2, :1]) * phi.error
    gradients = table[:-2] + table[-2] * slopes.T[:, None]
    inverses = _inverses(gradients[:, 1:] - gradients[:, :1])
    steps = (inverses * (values[1:] - values[:1])[:, None]).sum(axis=0)
    rises = (np.abs(gradients[:, 0]) * np.abs(steps)).sum(axis=0)
    costs = -values[0] - (0 if (a := surface.diagram.additive) is None else a[cells[:, 0]])
    errors = (np.abs(inverses) * blurs[:, None]).sum(axis=0)
    errors += np.abs(steps) * np.fmin(
        noise / np.abs(dot(theta.value, ways[:, :-1]) - ways[:, -1]), 1
    )
    sharp &= rises + (np.abs(gradients[:, 0]) * errors).sum(axis=0) < _SHARP * costs
    spots, errors = spots - steps.T, errors.T + ROUNDING * np.abs(spots)
    return *surface.embed(spots, errors), sharp & surface.clear(spots, errors)


def _inverses(matrices: Floats) -> Floats:
    """Those of (d, d, k). A singular one gives infinities or NaN."""
    if len(matrices) == 1:
        return 1 / matrices
    if len(matrices) == 2:
        (a, b), (c, d) = matrices
        return np.array([[d, -b], [-c, a]]) / (a * d - b * c)
    found, stacked = np.full(matrices.shape, np.nan), matrices.T
    regular = np.isfinite(np.linalg.slogdet(stacked)[1])
    found.T[regular] = np.linalg.inv(stacked[regular])
    return found


def exactly(corners: Corners, seeds: Any, tips: Any, cells: Indices, buried: Mask) -> Places:
    """Balls (k, d + 1) in charts about one of their `cells`. `buried` ones are dug for first."""
    surface, tips, lost = corners.surface, tips.copy(), np.zeros(len(tips), bool)
    space, offset = surface.space, surface.diagram.frame.offset
    bits = max(corners.bits, _BITS * buried.any())
    with precision(bits):
        if buried.any():
            dug, reached = _dig(surface, _mid(seeds[buried]), _mid(tips[buried]), bits)
            tips[np.flatnonzero(buried)[reached]], lost[buried] = dug[reached], ~reached
        x = tips[:, :-1]
        params = Points(space, x, "eta").balls("params", bits)
        params = params if offset is None else params + to_balls(offset)
        if (origins := _origins(surface, cells, params.astype(float))) is not None:
            x = Points(space, params - to_balls(origins)).balls("eta", bits)
        x, params = _floats(x), _floats(params)
    if origins is None:
        origins = np.zeros(params.shape) + (0 if offset is None else offset)
    params[lost | np.isnan(params).any(axis=1)] = np.inf
    return Places(x, np.where(lost[:, None], np.inf, ROUNDING * np.abs(x)), origins, params)


def _origins(surface: Surface, cells: Indices, params: Floats) -> Floats | None:
    """For each point, the nearest origin that one of its `cells` (k, m) offers."""
    if (origins := surface.origins(cells.ravel())) is None:
        return None
    origins, location = origins.reshape(*cells.shape, params.shape[1]), [*surface.space.location]
    distances = np.abs(origins - params[:, None])[..., location].sum(axis=2)
    return origins[np.arange(len(cells)), distances.argmin(axis=1)]


def _heaviest_first(corners: Corners, cells: Indices) -> Indices:
    rows, heaviest = np.arange(len(cells)), corners.weights[cells].argmax(axis=1)
    found = cells.copy()
    found[rows, heaviest], found[:, 0] = cells[:, 0], cells[rows, heaviest]
    return found


def _dig(surface: Surface, seeds: Any, tips: Any, bits: int) -> tuple[Any, Mask]:
    """Roots between `tips` (k, d + 1) and the domain's edge just beyond, and which were reached.

    The edge is found on each line first. On the way there, the gap is about linear in the
    logarithm of the distance left.
    """
    space, steps, zero = surface.space, tips - seeds, to_balls(np.zeros(len(tips)))

    def at(t: Any, quantity: str) -> Any:
        x = tips[:, :-1] + t[:, None] * steps[:, :-1]
        return Points(space, x, "eta").balls(quantity, bits)

    def gap(logarithm: Any) -> Any:
        t = edge - _exp(logarithm)
        return at(t, "phi") - tips[:, -1] - t * steps[:, -1]

    if not space.domain("eta"):
        return tips, np.zeros(len(tips), bool)
    shares = (at(zero, "domain") / at(zero - 0.5, "domain")).astype(float)
    sides = np.arange(len(tips)), shares.argmin(axis=1)
    edge = _secant(lambda t: at(t, "domain")[sides], zero, zero - 2.0**-40, arb(2) ** (64 - bits))
    start = _mid(np.log(edge))
    logarithm = _secant(gap, start, start - 1, 2.0**-50)
    reached = np.abs(gap(logarithm).astype(float)) < 1e-12
    return tips + (edge - _exp(logarithm))[:, None] * steps, reached


def _secant(function: Any, first: Any, second: Any, enough: Any) -> Any:
    """Roots by the secant rule on arrays of balls, of which only the midpoints are kept."""
    before, value = function(first), function(second)
    for _ in range(_SECANT_STEPS):
        step = _mid(value * (second - first) / (value - before))
        moving = (np.abs(step) > enough).astype(bool) & np.isfinite(step.astype(float))
        if not moving.any():
            break
        first, before = np.where(moving, second, first), np.where(moving, value, before)
        second = np.where(moving, _mid(second - step), second)
        value = function(second)
    return second


def _floats(balls: Any) -> Floats:
    """A ball that may be zero rounds to zero."""
    values = balls.astype(float)
    return np.where((balls > 0) | (balls < 0), values, 0 * values)


_exp, _mid = np.frompyfunc(arb.exp, 1, 1), np.frompyfunc(arb.mid, 1, 1)
