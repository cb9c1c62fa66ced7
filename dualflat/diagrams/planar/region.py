"""The part of a window that lies inside the domain."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.brackets import last_good
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.sampling import Chords, sample
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices

_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)


class Region:
    """A window clipped to the domain: exactly at flat sides, to its tolerance at curved ones."""

    def __init__(self, lens: Lens, window: Window) -> None:
        self._window, self._curved = window, False
        grid = window.low + _GRID * window.size
        if (held := lens.contains(grid)).all():
            self._domain = None
        elif len(sides := lens.flat_sides):
            self._domain = _polygon(_cut(window.low + _SQUARE[:4] * window.size, sides, window))
        else:
            outline = _outline(lens, window, grid[held])
            self._domain, hull = _polygon(outline), shapely.multipoints(outline).convex_hull
            self._curved = hull.area <= self._domain.area + 4 * window.slack @ window.size[::-1]

    def polygon(self, points: Floats) -> Any:
        """The region. A curved, convex edge also goes round these (k, 2) points of the domain.

        Otherwise its chords would cut off the cells that lie within the tolerance of that edge.
        """
        domain = self._domain
        if domain is None:
            return self._window.shape
        if self._curved:
            corners = np.vstack([shapely.get_coordinates(domain), points])
            domain = shapely.linestrings(corners).convex_hull
        parts = shapely.get_parts(shapely.intersection(self._window.shape, domain))
        return shapely.multipolygons(parts[shapely.area(parts) > 0]) or shapely.Polygon()


def _polygon(corners: Floats) -> Any:
    if len(corners) < 3:
        return shapely.Polygon()
    polygon = shapely.polygons(corners)
    return polygon if polygon.is_valid else polygon.convex_hull


def _cut(corners: Floats, sides: Floats, window: Window) -> Floats:
    """A convex polygon's corners within half-planes."""
    for side in sides:
        values, kept = corners @ side[:2] + side[2], []
        for here in range(len(corners)):
            if values[here - 1] * np.sign(values[here]) < 0:
                kept.append(_crossing(corners[here - 1], corners[here], side, window))
            if values[here] >= 0:
                kept.append(corners[here])
        corners = np.reshape(kept, (-1, 2))
    return corners


def _crossing(start: Floats, end: Floats, side: Floats, window: Window) -> Floats:
    """Where a segment meets a side; exactly, if either runs along an axis."""
    step = end - start
    point = start - (start @ side[:2] + side[2]) / (step @ side[:2]) * step
    free = np.argmax(np.abs(side[:2]) * window.size * (step != 0))
    point[free] = 0.0 - (side[2] + side[1 - free] * point[1 - free]) / side[free]
    return point


def _outline(lens: Lens, window: Window, inside: Floats) -> Floats:
    """Points round the domain, as far as it lies in or near the window."""
    if not len(inside):
        candidates = np.vstack([lens.sites, lens.anchor])
        distances = np.abs((candidates - window.centre) / window.size).max(axis=1)
        candidates = candidates[np.argsort(distances)[:64]]
        inside = candidates[lens.contains(candidates)][:1]
        if not len(inside):
            return inside
    rim, u = _Rim(lens, window, inside.mean(axis=0)), np.linspace(0, 4, 33)
    arcs = np.zeros(len(u), np.intp)
    return sample(rim, Chords.through(arcs, u, rim(arcs, u)), window, np.ones(1, np.intp)).y[:, 0]


class _Rim:
    """Where the rays from a point of the domain leave it, or else a box round the window."""

    def __init__(self, lens: Lens, window: Window, centre: Floats) -> None:
        self.lens, self.centre = lens, centre
        low, high = np.minimum(window.low, centre), np.maximum(window.high, centre)
        self.corners = low + (2 * _SQUARE - 0.5) * (high - low)
        self.bits = int(np.log2(((high - low) / window.slack).max())) + 6

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        ends = np.column_stack([np.interp(u, np.arange(5), axis) for axis in self.corners.T])
        out = np.flatnonzero(~self.lens.contains(ends))
        rays = ends[out] - self.centre
        shares, _ = last_good(
            lambda rows, at: self.lens.contains(self.centre + at[:, None] * rays[rows]),
            np.zeros(len(out)),
            np.ones(len(out)),
            self.bits,
        )
        ends[out] = self.centre + shares[:, None] * rays
        return ends
