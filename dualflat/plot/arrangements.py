"""An arrangement of lines in the plane."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from dualflat.plot.drawing import Drawing, Target, axes_for, require, styled, titled
from dualflat.plot.labels import add_labels
from dualflat.plot.palette import FILLS, INK
from dualflat.plot.view import box_corners, corners, show_window
from dualflat.polyhedral.arrangement import Arrangement
from dualflat.spaces.points import Array

_MOST_LINES = 500
_MOST_SIGNS = 5


@styled
def arrangement(
    arrangement: Arrangement,
    ax: Target = None,
    *,
    window: Any = None,
    signs: bool | None = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw the cells of a planar arrangement. Cells that share an edge differ in colour.

    Parameters
    ----------
    arrangement : Arrangement
        Of up to 500 lines in the plane.
    ax : Axes, Figure, "offscreen" or None
    window : (x0, y0, x1, y1), optional
        By default one that shows every crossing.
    signs : bool, optional
        Whether to write each cell's signs into it. By default for up to five lines.
    title : str, optional
    **style
        For the cells' ``PolyCollection``.

    Returns
    -------
    Drawing
        With ``cells`` and ``labels``.

    Examples
    --------
    >>> triangle = dualflat.Arrangement([[1, 0], [0, 1], [1, 1]], [0, 0, 1])
    >>> sorted(text.get_text() for text in dualflat.plot.arrangement(triangle, "offscreen").labels)
    ['+++', '++−', '+−+', '+−−', '−++', '−+−', '−−−']
    """
    require(arrangement, Arrangement, "arrangement")
    if arrangement.dim != 2 or len(arrangement.normals) > _MOST_LINES:
        raise ValueError(f"only up to {_MOST_LINES} lines in the plane are drawn: {arrangement!r}")
    lines = _unit_lines(arrangement)
    distinct = _distinct(lines)
    box = _around_crossings(distinct) if window is None else corners(window)
    polygons = list(_split(box_corners(box), distinct))
    middles = np.array([_centroid(polygon) for polygon in polygons])

    (axes,) = axes_for(ax, (5.6, 5.0))
    # A step across a line changes the number of lines that a cell is above by one.
    levels = sum((_heights(middles, line[None])[:, 0] > 0 for line in distinct), np.zeros(1, int))
    colors = FILLS[levels % len(FILLS)]
    width = min(0.9, 4 / np.sqrt(len(distinct) + 1))
    cells = PolyCollection(polygons, facecolors=colors, edgecolors=INK, linewidths=width)
    cells.set(**style)
    axes.add_collection(cells, autolim=False)
    axes.set(xlabel="$x_1$", ylabel="$x_2$")
    show_window(axes, box, equal=True)
    texts = None
    if len(lines) <= _MOST_SIGNS if signs is None else signs:
        texts = ["".join(row) for row in np.where(_heights(middles, lines) > 0, "+", "−")]
    # In this font, minus signs in a row stay apart.
    labels = add_labels(axes, middles, texts, cells.get_paths(), dotted=False, family="monospace")
    return titled(Drawing(ax=axes, cells=cells, labels=labels), title)


def _unit_lines(arrangement: Arrangement) -> Array:
    """Rows (normal, offset), scaled before rounding, so that equal lines stay equal up to sign."""
    rows = np.column_stack([arrangement.normals, arrangement.offsets]).tolist()
    scaled = [[value / (max(map(abs, row[:2])) or abs(row[2])) for value in row] for row in rows]
    return np.array(scaled, dtype=float).reshape(-1, 3)


def _distinct(lines: Array) -> Array:
    lines = lines[lines[:, :2].any(axis=1)]
    leading = np.where(lines[:, 0] != 0, lines[:, 0], lines[:, 1])
    return np.unique(lines * np.sign(leading)[:, None] + 0.0, axis=0)


def _heights(points: Array, lines: Array) -> Array:
    return points @ lines[:, :2].T - lines[:, 2]


def _around_crossings(lines: Array) -> Array:
    first, second = np.triu_indices(len(lines), 1)
    x, y, w = np.cross(lines[first], lines[second]).T
    points = -np.column_stack([x, y])[w != 0] / w[w != 0, None]
    if not len(points):  # The lines are parallel: show where they pass the origin.
        normals = lines[:, :2]
        points = normals * (lines[:, 2] / np.square(normals).sum(axis=1))[:, None]
    low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
    span = (high - low).max()
    margin = 0.3 * span if span > 1e-13 * np.abs(high).max() else max(1, 1e-9 * np.abs(high).max())
    return np.array([low - margin, high + margin])


def _split(polygon: Array, lines: Array) -> Iterator[Array]:
    """The pieces into which lines cut a convex polygon."""
    stack = [(polygon, lines)]
    while stack:
        polygon, lines = stack.pop()
        heights = _heights(polygon, lines)
        # Where lines meet in one point, rounding must not cut off a speck.
        noise = 1e-14 * (np.abs(polygon).max(axis=0) @ np.abs(lines[:, :2]).T)
        cutting = np.flatnonzero((heights.max(axis=0) > noise) & (heights.min(axis=0) < -noise))
        if len(cutting):
            cut, rest = heights[:, cutting[0]], lines[cutting[1:]]
            stack += [(_above(polygon, cut), rest), (_above(polygon, -cut), rest)]
        else:
            yield polygon


def _above(polygon: Array, heights: Array) -> Array:
    """The part of a convex polygon where an affine function, given at its corners, is positive."""
    kept = []
    for here in range(-1, len(polygon) - 1):
        low, high = heights[here], heights[here + 1]
        if low >= 0:
            kept.append(polygon[here])
        if min(low, high) < 0 < max(low, high):
            kept.append(polygon[here] + low / (low - high) * (polygon[here + 1] - polygon[here]))
    return np.array(kept)


def _centroid(polygon: Array) -> Array:
    spokes = polygon[1:] - polygon[0]
    areas = spokes[:-1, 0] * spokes[1:, 1] - spokes[:-1, 1] * spokes[1:, 0]
    return polygon[0] + areas @ (spokes[:-1] + spokes[1:]) / (3 * areas.sum() or 1)
