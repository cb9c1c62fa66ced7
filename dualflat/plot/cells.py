"""Cells as Matplotlib paths."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from dualflat.diagrams import Diagram, planar
from dualflat.plot.palette import color_numbers, fills, given_colors
from dualflat.plot.view import BAND, View, corners
from dualflat.spaces.points import Array

# How far a drawn curve may stray, as a share of the window: half a dot on a 2,500-dot figure.
TOLERANCE = 2e-4
# More cells than this are a few dots wide, and go without outlines or close sampling.
MANY_CELLS = 2000

_EMPTY = Path(np.empty((0, 2)))


def cell_count(diagram: Diagram) -> int:
    """The number of cells, empty ones included."""
    return len(diagram.subsets)


def cell_colors(diagram: Diagram, colors: Any = None) -> Array:
    """The user's colours for the cells, or ones that depend on the diagram alone."""
    count = cell_count(diagram)
    if colors is None:
        return fills(color_numbers(diagram.neighbors, count))
    return given_colors(colors, count)


def cell_paths(
    diagram: Diagram, view: View, window: Any, tolerance: float = TOLERANCE
) -> list[Path]:
    """One path on the page for each cell."""
    count = cell_count(diagram)
    if view.space.dim == 1:
        intervals = diagram.intervals(view.coords)
        bounds = np.clip(intervals.bounds, *corners(window, 1))
        return band_paths(bounds, intervals.cells, count, BAND)
    xy, offsets, owners = planar.outlines(diagram, window, view.coords, tolerance)
    return ring_paths(view.page(xy), offsets, owners, count)


def merged_paths(
    diagram: Diagram, view: View, window: Any, numbers: Any, tolerance: float
) -> list[Path]:
    """One path for all the planar cells of each colour number, which is much quicker to draw."""
    xy, offsets, owners = planar.outlines(diagram, window, view.coords, tolerance)
    order = np.argsort(numbers[owners], kind="stable")
    sizes = np.diff(offsets)[order]
    starts = np.r_[0, sizes.cumsum()]
    moved = np.arange(len(xy)) + np.repeat(offsets[order] - starts[:-1], sizes)
    xy = view.page(xy.take(moved, axis=0))
    return ring_paths(xy, starts, numbers[owners[order]], numbers.max() + 1)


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
    """Draw cells, with outlines that cross out no label, and thin as the cells grow many."""
    shown = sum(path is not _EMPTY for path in paths)
    width = min(1.3, 7 / np.sqrt(shown + 1)) if shown <= MANY_CELLS else 0
    cells = PathCollection(paths, facecolors=colors, edgecolors="white", linewidths=width)
    cells.set(**{"joinstyle": "round"} | style)
    ax.add_collection(cells, autolim=False)
    return cells


def domain_rings(subject: Any, window: Any, coords: str) -> list[Array]:
    """Counter-clockwise rings around the part of a window in a diagram's or a slice's domain."""
    region = planar.visible_region(subject, window, coords, TOLERANCE)
    shells = [part.exterior for part in getattr(region, "geoms", [region]) if not part.is_empty]
    return [np.array(shell.coords)[:: 1 if shell.is_ccw else -1] for shell in shells]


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


def rings(path: Path) -> list[Array]:
    """The closed rings of a cell's path."""
    return np.split(np.asarray(path.vertices), np.flatnonzero(path.codes == Path.MOVETO))[1:]


def middle(path: Path) -> Array:
    """A point in a cell, also one with holes: the middle of its longest run at half its height."""
    tallest = max((ring[:, 1] for ring in rings(path)), key=np.ptp)
    height = (tallest.min() + tallest.max()) / 2
    start, end = (np.vstack([ring[part] for ring in rings(path)]) for part in np.s_[:-1, 1:])
    crosses = (start[:, 1] > height) != (end[:, 1] > height)
    start, step = start[crosses], (end - start)[crosses]
    runs = np.sort(start[:, 0] + (height - start[:, 1]) / step[:, 1] * step[:, 0]).reshape(-1, 2)
    if not len(runs):
        return np.asarray(path.vertices)[0]
    return np.array([runs[np.ptp(runs, axis=1).argmax()].mean(), height])
