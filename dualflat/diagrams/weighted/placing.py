"""The coordinates of crossings, once it is known that they exist."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from flint import arb

from dualflat.diagrams.brackets import secant
from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.surface import Surface, sharp
from dualflat.diagrams.tables import every
from dualflat.diagrams.weighted.corners import Corners, Edges
from dualflat.diagrams.weighted.newton import SHARP, exact_roots, sharp_roots
from dualflat.diagrams.weighted.roots import Ends
from dualflat.diagrams.weighted.segments import Segments
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import to_balls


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


def polished(segments: Segments, ends: Ends, cells: Indices) -> tuple[Places, Mask]:
    """The `ends` of segments where `cells` (k, m) tie, and which of them are sharp.

    Corners are less accurate than the sites' functions, so roots get a Newton step on those.
    """
    surface, (t, roots, at_edge), rows = segments.surface, ends, np.arange(len(cells))
    points, slips = segments.points(rows, t), segments.errors(rows, t)
    x, errors = points[:, :-1].copy(), slips[:, :-1].copy()
    ways = t[:, None] * segments.steps
    cells = surface.heaviest_first(cells)
    good, chosen = np.zeros(len(t), bool), slice(None) if roots.all() else roots
    x[chosen], errors[chosen], good[chosen] = sharp_roots(
        surface, cells[chosen], x[chosen], slips[chosen], ways[chosen]
    )
    if len(rest := np.flatnonzero(~roots)):
        sizes = np.abs(x[rest]) + np.abs(surface.sites[cells[rest, 0]])
        good[rest] = every(errors[rest] + 2.0**-32 * np.abs(ways[rest, :-1]) <= SHARP / 16 * sizes)
        good[rest] |= ~at_edge[rest]  # A point on the way to infinity only gives a direction.
    origins = np.zeros((len(t), len(surface.space.names())))
    if (offset := surface.diagram.frame.offset) is not None:
        origins += offset
    return Places(x, errors, origins, np.full(origins.shape, np.nan)), good


@np.errstate(all="ignore")
def exactly(corners: Corners, x: Any, cells: Indices, lost: Mask) -> Places:
    """Balls (k, d) in charts about one of their `cells`. The `lost` are too deep for any float."""
    surface = corners.surface
    space, offset = surface.space, surface.diagram.frame.offset
    with precision(bits := max(corners.bits, _bits(space))):
        params: Any = Points(space, x, "eta").balls("params", bits)
        params = params if offset is None else params + to_balls(offset)
        if (origins := _origins(surface, cells, params.astype(float))) is not None:
            x = Points(space, params - to_balls(origins)).balls("eta", bits)
        x, params = sharp(x).astype(float), sharp(params).astype(float)
    if origins is None:
        origins = np.zeros(params.shape) + (0 if offset is None else offset)
    params[np.isnan(params).any(axis=1) | lost] = np.inf
    return Places(x, np.where(lost[:, None], np.inf, ROUNDING * np.abs(x)), origins, params)


def sharpened(corners: Corners, edges: Edges, x: Floats, outward: Floats, buried: Mask) -> Places:
    """Roots (k, d) that floats have found, again in balls. `outward` is ±1 along their edges."""
    found, lost = to_balls(x), np.zeros(len(x), bool)
    if (plain := ~buried).any():
        found[plain] = exact_roots(corners.surface, edges.cells[plain], x[plain], corners.bits)
    if buried.any():
        ends, x, rows = edges.ends[buried], x[buried], np.arange(buried.sum())
        balls = corners.balls(ends.T)
        lines = corners.exact_segments(balls[0], balls[1], ends[:, 1])
        starts, steps = lines.starts[:, :-1].astype(float), lines.steps[:, :-1].astype(float)
        along = rows, (np.abs(steps) / (np.abs(starts) + np.abs(x) + 1e-300)).argmax(axis=1)
        t = (x - starts)[along] / steps[along]
        ways = lines.steps * (t * outward[buried])[:, None]
        found[buried], lost[buried] = dug(corners.surface, lines.points(rows, t), ways)
    return exactly(corners, found, edges.cells, lost)


def _origins(surface: Surface, cells: Indices, params: Floats) -> Floats | None:
    """For each point, the nearest origin that one of its `cells` (k, m) offers."""
    if (origins := surface.origins(cells.ravel())) is None:
        return None
    origins, location = origins.reshape(*cells.shape, params.shape[1]), [*surface.space.location]
    distances = np.abs(origins - params[:, None])[..., location].sum(axis=2)
    return origins[np.arange(len(cells)), distances.argmin(axis=1)]


@np.errstate(all="ignore")
def dug(surface: Surface, tips: Any, ways: Any) -> tuple[Any, Mask]:
    """The x of roots buried near `tips` (k, d + 1) on their `ways` out, and which are out of reach.

    The domain's edge is found on each line first. On the way there, the gap is about linear in the
    logarithm of the distance left.
    """
    space, tips, ways = surface.space, midpoints(tips), midpoints(ways)
    zero = to_balls(np.zeros(len(tips)))

    def at(t: Any, quantity: str) -> Any:
        x = tips[:, :-1] + t[:, None] * ways[:, :-1]
        return Points(space, x, "eta").balls(quantity, bits)

    def gap(logarithm: Any) -> Any:
        t = edge - np.exp(logarithm)
        return at(t, "phi") - tips[:, -1] - t * ways[:, -1]

    if not stated_sides(space):
        return tips[:, :-1], np.ones(len(tips), bool)
    with precision(bits := _bits(space)):
        shares = np.abs((at(zero, "domain") / at(zero - 2.0**-8, "domain")).astype(float))
        sides, enough = (np.arange(len(tips)), shares.argmin(axis=1)), arb(2) ** (64 - bits)
        edge = secant(lambda t: at(t, "domain")[sides], zero, zero - 2.0**-40, enough)
        logarithm = secant(gap, zero - 16, zero - 17, 2.0**-50)
        lost = ~(np.abs(gap(logarithm).astype(float)) < 1e-12)
        t = np.where(lost, 0, edge - np.exp(logarithm))
        return tips[:, :-1] + t[:, None] * ways[:, :-1], lost


def _bits(space: Space) -> int:
    """Enough for a margin as small as the least float. An iteration for θ cannot get so near."""
    return 160 if space._iterates("eta") else 1200
