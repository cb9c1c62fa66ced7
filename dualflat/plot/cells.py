"""Cells as Matplotlib paths, and the shading of what lies outside the domain."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from dualflat.diagrams import Diagram, voronoi
from dualflat.plot.palette import INK
from dualflat.plot.view import BAND, View, corners
from dualflat.spaces import Points
from dualflat.spaces.points import Array

# How far a drawn curve may stray, as a share of the window: half a dot on a 2,500-dot figure.
TOLERANCE = 2e-4

_EMPTY = Path(np.empty((0, 2)))


def cell_paths(
    diagram: Any, view: View, window: Any, count: int, tolerance: float = TOLERANCE
) -> list[Path]:
    """One path on the page for each of the `count` cells of a diagram or a slice."""
    if view.space.dim == 1:
        intervals = diagram.intervals(view.coords)
        bounds = np.clip(intervals.bounds, *corners(window, 1))
        return band_paths(bounds, intervals.cells, count, BAND)
    from dualflat.diagrams.planar import outlines

    xy, offsets, owners = outlines(diagram, window, view.coords, tolerance)
    return ring_paths(view.page(xy), offsets, owners, count)


def band_paths(bounds: Array, owners: Any, count: int, band: tuple[float, float]) -> list[Path]:
    """One path for each cell, from the intervals (k, 2) that the cells `owners` have."""
    order = np.argsort(owners, kind="stable")
    order = order[bounds[order, 0] != bounds[order, 1]]
    xy = np.column_stack(
        [
            bounds[order][:, [0, 1, 1, 0, 0]].ravel(),
            np.tile(np.take(band, [0, 0, 1, 1, 0]), len(order)),
        ]
    )
    return ring_paths(xy, np.arange(0, len(xy) + 1, 5), owners[order], count)


def ring_paths(xy: Array, offsets: Any, owners: Any, count: int) -> list[Path]:
    """One path for each cell, from closed rings that are sorted by the cell that owns them."""
    codes = np.full(len(xy), Path.LINETO)
    codes[offsets[:-1]], codes[offsets[1:] - 1] = Path.MOVETO, Path.CLOSEPOLY
    cuts = offsets[np.searchsorted(owners, np.arange(count + 1))].tolist()
    return [
        Path(xy[start:end], codes[start:end]) if start < end else _EMPTY
        for start, end in pairwise(cuts)
    ]


def add_cells(ax: Axes, paths: list[Path], colors: Array, **style: Any) -> PathCollection:
    """Draw cells, with outlines that thin out as the cells grow many."""
    shown = sum(path is not _EMPTY for path in paths)
    width = min(0.8, 5 / np.sqrt(shown + 1)) if shown <= 2000 else 0
    cells = PathCollection(paths, facecolors=colors, edgecolors=INK, linewidths=width)
    cells.set(**{"joinstyle": "round"} | style)
    ax.add_collection(cells, autolim=False)
    return cells


class Outside(PathCollection):
    """Hatching over what is no part of the domain. Its outline is the domain's edge.

    It is worked out when it is drawn, so it follows the limits of the axes.
    """

    def __init__(self, whole: Any, view: View) -> None:
        super().__init__([], facecolors="#f4f4f5", edgecolors=INK, linewidths=1.2, zorder=1.5)
        self.set(hatch="////", hatchcolor="#c4c7cd", hatch_linewidth=0.6)
        self._whole, self._view = whole, view
        self._shown: list[float] = []

    def draw(self, renderer: Any) -> None:
        """Find the domain within the present limits, and hatch the rest."""
        ax: Any = self.axes
        limits = np.sort(ax.viewLim.get_points(), axis=0)
        if limits.tolist() != self._shown:
            self._shown = limits.tolist()
            self.set_paths([])
            with suppress(ValueError):  # A zoom may pass what floats can tell apart.
                self.set_paths([self._around(limits)])
        super().draw(renderer)

    def _around(self, limits: Array) -> Path:
        # The sides of this box are out of sight, and so only the domain's edge is stroked.
        box = limits + np.outer([-0.02, 0.02], limits[1] - limits[0])
        dim = self._view.space.dim
        (inside,) = cell_paths(self._whole, self._view, tuple(box[:, :dim].ravel()), 1)
        if dim == 1 and len(inside):
            heights = box[(inside.vertices[:, 1] > 0).astype(int), 1]
            inside = Path(np.column_stack([inside.vertices[:, 0], heights]), inside.codes)
        clockwise = Path(box[[[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]], [0, 1]], closed=True)
        return Path.make_compound_path(clockwise, inside)


def one_cell(points: Points) -> Diagram:
    """A diagram whose only cell is the domain. Its site is near `points`, which keeps digits."""
    first = points.reshape(-1)[:1]
    return voronoi(first if first.interior.any() else points.space.anchor.reshape(1))


def add_outside(ax: Axes, whole: Any, view: View) -> Outside | None:
    """Shade what lies outside `whole`, a diagram of one cell, unless that is done or needless."""
    if view.on_triangle or any(isinstance(artist, Outside) for artist in ax.collections):
        return None
    outside = Outside(whole, view)
    ax.add_collection(outside, autolim=False)
    return outside


def shared_sides(paths: list[Path]) -> tuple[Any, Array]:
    """The pairs (m, 2) of cells that have a side in common, and the sides (m, 2, 2), in order."""
    whole = Path.make_compound_path(*paths)
    xy = np.asarray(whole.vertices, dtype=np.float64)
    last = np.flatnonzero(whole.codes != Path.MOVETO) if len(xy) else np.empty(0, dtype=int)
    owners = np.repeat(np.arange(len(paths)), [len(path) for path in paths])[last]
    sides = np.stack([xy[last - 1], xy[last]], axis=1)
    undirected = np.sort(sides.view(complex)[..., 0], axis=1)
    order = np.lexsort(undirected.T)
    twice = np.flatnonzero((undirected[order[1:]] == undirected[order[:-1]]).all(axis=1))
    twice = twice[np.argsort(order[twice])]
    return owners[np.column_stack([order[twice], order[twice + 1]])], sides[order[twice]]
