"""Cells as Matplotlib paths."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from dualflat.diagrams import Diagram, planar
from dualflat.diagrams.planar.rings import Rings
from dualflat.plot.dots import add_dots
from dualflat.plot.palette import color_numbers, fills, given_colors
from dualflat.plot.ticks import Ticks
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


def cell_colors(diagram: Diagram, colors: Any = None, neighbors: Any = None) -> Array:
    """The user's colours for the cells, or ones in which `neighbors`, by default all, differ."""
    if colors is not None:
        return given_colors(colors, cell_count(diagram))
    neighbors = diagram.neighbors if neighbors is None else neighbors
    return fills(color_numbers(neighbors, cell_count(diagram)))


def cell_paths(
    diagram: Diagram, view: View, window: Any, tolerance: float = TOLERANCE, groups: Any = None
) -> list[Path]:
    """One path on the page for each cell, or for each of their `groups`, which draws faster."""
    if view.space.dim == 1:
        owners, bounds = diagram.intervals(view.coords)
        xy, offsets, owners = band_rings(np.clip(bounds, *corners(window, 1)), owners, BAND)
    else:
        xy, offsets, owners = planar.outlines(diagram, window, view.coords, tolerance)
        xy = view.page(xy)
    groups = np.arange(cell_count(diagram)) if groups is None else groups
    return ring_paths(xy, offsets, groups[owners], groups.max() + 1)


def band_rings(bounds: Array, owners: Any, band: tuple[float, float]) -> tuple[Array, Any, Any]:
    """Rings for `ring_paths`, from the intervals (k, 2) that the cells `owners` have."""
    wide = bounds[:, 0] != bounds[:, 1]
    x, y = np.broadcast_arrays(bounds[wide][:, [0, 1, 1, 0, 0]], np.take(band, [0, 0, 1, 1, 0]))
    return np.column_stack([x.ravel(), y.ravel()]), np.arange(0, x.size + 1, 5), owners[wide]


def ring_paths(xy: Array, offsets: Any, owners: Any, count: int) -> list[Path]:
    """One path for each of `count` owners, from closed rings that start at the `offsets` in xy."""
    xy, starts, owners = Rings(xy, offsets, owners).pick(np.argsort(owners, kind="stable"))
    codes = np.full(len(xy), Path.LINETO)
    codes[starts[:-1]], codes[starts[1:] - 1] = Path.MOVETO, Path.CLOSEPOLY
    cuts = starts[np.searchsorted(owners, np.arange(count + 1))].tolist()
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


def add_band(
    ax: Axes, owners: Any, bounds: Array, sites: Array, colors: Array, band: tuple[float, float]
) -> dict[str, Any]:
    """Draw intervals and their sites between two heights under a graph, which gets the scale."""
    paths = ring_paths(*band_rings(bounds, owners, band), len(colors))
    ax.set_yticks(Ticks().tick_values(band[1], ax.get_ylim()[1]))
    ax.spines[["top", "right"]].set_visible(False)
    marks = np.column_stack([sites, np.full(len(sites), np.mean(band))])
    return {"cells": add_cells(ax, paths, colors), "sites": add_dots(ax, marks, s=22)}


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
