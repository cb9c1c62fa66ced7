"""The part of a window that lies inside the domain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.chains import NOBODY, Chains
from dualflat.diagrams.planar.convex import halved
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.rings import EMPTY
from dualflat.diagrams.planar.sampling import Chords, sample
from dualflat.diagrams.planar.window import Window, within
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
_MOST_ZOOMS = 24
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)


class Outline:
    """A region's rings, with the region on their left.

    Attributes
    ----------
    shape : Shapely polygon or multipolygon
    chains : Chains
        One closed chain for each ring.
    inward : (points, 2) array
        A direction into the region from each point of those.
    is_convex : bool
        True only if it is.
    """

    def __init__(self, shape: Any, is_convex: bool) -> None:
        self.shape, self.is_convex = shapely.orient_polygons(shape), is_convex
        shapely.prepare(self.shape)
        rings = shapely.get_rings(shapely.get_parts(shapely.remove_repeated_points(self.shape)))
        points, sizes = shapely.get_coordinates(rings), shapely.get_num_points(rings)
        lasts = sizes.cumsum() - 1
        starts = lasts - sizes + 1
        ends = np.array([starts, lasts]).T
        self.chains = Chains(points, np.full(ends.shape, NOBODY), ends, starts + 1, sizes - 2)
        self._low, self._high = shapely.bounds(shape).reshape(2, 2)
        self._is_box = len(points) == 5 and not np.diff(points, axis=0).prod(axis=1).any()
        steps = np.diff(points, axis=0, append=points[:1])
        steps[lasts] = steps[starts]
        steps /= np.abs(steps / (self._high - self._low)).sum(axis=1, keepdims=True)
        before = np.arange(len(points)) - 1
        before[starts] = lasts - 1
        self.inward = (steps + steps[before])[:, ::-1] * [-1, 1]

    def holds(self, y: Floats) -> Mask:
        """Which points (k, 2) lie strictly inside."""
        held = within(y, self._low, self._high)
        if not self._is_box:
            held[held] = shapely.contains_xy(self.shape, y[held])
        return held


def framed(given: Any, tolerance: float, lens: Lens) -> Window:
    """A window, narrowed if the domain is a speck in it, so that cells keep their shapes."""
    window = whole = Window(given, tolerance, lens)
    lens.reach_for(whole.low + _GRID * whole.size)
    if lens.flat_sides is not None and not len(lens.flat_sides):
        return whole
    for _ in range(_MOST_ZOOMS):
        held = _GRID[lens.contains(window.low + _GRID * window.size)]
        if len(held) and (np.ptp(held, axis=0) > 1 / 8).all():
            break
        bounds = np.reshape(visible(lens, window, lambda: lens.sites).bounds, (2, 2))
        room = (bounds[1] - bounds[0]) / 8 + 8 * window.slack
        bounds = (bounds + [[-1], [1]] * room).clip(window.low, window.high)
        if not (bounds[1] - bounds[0] < window.size / 2).any():
            break
        window = Window(given, tolerance, lens, bounds)
    if window is whole:
        return whole
    # A part that was too thin to see may go on beyond the narrower box.
    low, high = np.reshape(visible(lens, window, lambda: lens.sites).bounds, (2, 2))
    cut = (low <= window.low) & (low > whole.low), (high >= window.high) & (high < whole.high)
    return whole if np.any(cut) or np.isnan(low[0]) else window


def visible(lens: Lens, window: Window, needed: Callable[[], Floats]) -> Any:
    """A window clipped to the domain: exactly at flat sides, to its tolerance at curved ones.

    A curved edge goes round the ``needed()`` points (k, 2) of the domain. Otherwise its chords
    would cut off the cells that lie within the tolerance of it.
    """
    if (sides := lens.flat_sides) is not None:
        corners = np.where(_SQUARE[:4], window.high, window.low)
        if (corners @ sides[:, :2].T + sides[:, 2] >= 0).all():
            return window.shape
        for side in sides:
            corners = halved(corners, np.zeros(len(corners), np.intp), side)[0]
        domain = _polygon(corners)
        if window.is_box:
            return domain
    else:
        grid = window.low + _GRID * window.size
        if (held := lens.contains(grid)).all():
            return window.shape
        domain = _polygon(_rim(lens, window, grid[held]))
        if not domain.is_empty:
            domain = _around(domain, needed(), lens)
    parts = shapely.get_parts(shapely.intersection(window.shape, domain))
    return shapely.multipolygons(parts[shapely.area(parts) > 0]) or EMPTY


def _around(domain: Any, points: Floats, lens: Lens) -> Any:
    """A polygon in the convex domain, pushed out to its edge past the points that it misses."""
    shapely.prepare(domain)
    points = points[~shapely.contains_xy(domain, points)]
    points = points[lens.contains(points)] if len(points) else points
    if not len(points):
        return domain
    rays = points - shapely.get_coordinates(domain.centroid)
    points = points + rays / np.maximum(lens.closeness(points, rays, 20), 1)[:, None]
    return shapely.linestrings(np.vstack([shapely.get_coordinates(domain), points])).convex_hull


def _polygon(corners: Floats) -> Any:
    if len(corners) < 3:
        return EMPTY
    polygon = shapely.polygons(corners)
    return polygon if polygon.is_valid else polygon.convex_hull


def _rim(lens: Lens, window: Window, inside: Floats) -> Floats:
    """Points round the domain, as far as it lies in or near the window."""
    if not len(inside):
        candidates = np.vstack([lens.sites, lens.anchor])
        candidates = candidates[np.argsort(window.distances(candidates))[:64]]
        inside = candidates[lens.contains(candidates)][:1]
        if not len(inside):
            return inside
    rim, arcs, u = _Rim(lens, window, inside.mean(axis=0)), np.zeros(65, int), np.arange(65) / 16
    return sample(rim, Chords.through(arcs, u, rim(arcs, u)), window).y[:, 0]


class _Rim:
    """Where the rays from a point of the domain leave it, or else a box round the window."""

    def __init__(self, lens: Lens, window: Window, centre: Floats) -> None:
        self.lens, self.centre = lens, centre
        low, high = np.minimum(window.low, centre), np.maximum(window.high, centre)
        self.rays = low - centre + (2 * _SQUARE - 0.5) * (high - low)
        self.bits = int(np.log2(((high - low) / window.slack).max())) + 3

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        rays = np.array([np.interp(u, np.arange(5), axis) for axis in self.rays.T]).T
        found = self.lens.closeness(np.broadcast_to(self.centre, rays.shape), rays, self.bits + 8)
        return self.centre + rays / np.maximum(found, 1)[:, None]
