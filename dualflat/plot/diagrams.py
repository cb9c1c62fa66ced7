"""Voronoi diagrams in the plane, on a line and in slices, singly or side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualflat.diagrams import Diagram
from dualflat.diagrams.slices import Slice
from dualflat.plot.cells import add_cells, add_outside, cell_paths, one_cell
from dualflat.plot.drawing import Drawing, Target, axes_for, joined
from dualflat.plot.labels import add_labels
from dualflat.plot.palette import INK, color_numbers, fills, given_colors
from dualflat.plot.slices import draw_slice
from dualflat.plot.text import plain_labels
from dualflat.plot.view import TITLES, View, corners, panel_size
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array


def diagram(
    diagram: Diagram | Slice,
    ax: Target = None,
    coords: str | Sequence[str] = "params",
    *,
    window: Any = None,
    labels: Iterable[object] | bool | None = None,
    colors: Any = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw a diagram's cells and sites, and hatch what lies outside the domain.

    Where a site can lie outside its cell, it is a disc in the cell's colour. A site without a cell
    is a cross.

    Parameters
    ----------
    diagram : Diagram or Slice
        In one or two dimensions. A slice is drawn in its own coordinates (s, t).
    ax : Axes, sequence of Axes, Figure, "offscreen" or None
        None makes a figure with pyplot, and ``"offscreen"`` makes one without.
    coords : {"params", "theta", "eta"}, or several of them
        Several are drawn side by side, in the same colours.
    window : (x0, y0, x1, y1), Shapely polygon or, on a line, (x0, x1), optional
        By default one that shows all the sites. Side by side, it is the first view's; or give a
        dictionary by coordinates.
    labels : iterable or True, optional
        A text for each site, or True to number them.
    colors : colour, or one for each cell, optional
        By default neighbours differ, also for colour-blind readers.
    title : str, optional
    **style
        For the cells' ``PathCollection``, such as `alpha`, `edgecolor`, or `array` and `cmap`.

    Returns
    -------
    Drawing
        With ``cells`` (path i is cell i), ``sites``, ``hidden``, ``labels`` and ``outside``.

    Examples
    --------
    >>> sites = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    >>> drawing = dualflat.voronoi(sites).plot("offscreen", ["params", "eta"], labels="abc")
    >>> [len(panel.cells.get_paths()) for panel in drawing.panels]
    [3, 3]
    """
    if isinstance(diagram, Slice):
        return joined([draw_slice(diagram, ax, window, labels, colors, style)], title)
    if not isinstance(diagram, Diagram):
        raise InputError("diagram", f"must be a Diagram, but is a {type(diagram).__name__}")
    names = [coords] if isinstance(coords, str) else list(coords)
    if not names:
        raise InputError("coords", "names no coordinate system")
    windows = window if isinstance(window, Mapping) else {names[0]: window}
    space, texts = diagram.sites.space, plain_labels(labels, len(diagram.sites))
    for name in names:  # A refusal should leave no empty figure behind.
        View.of(space, name)
        if windows.get(name) is not None:
            corners(windows[name], space.dim)
    rgba = cell_colors(diagram, colors)

    size = panel_size(space.dim, len(names), len(texts or ()))
    panels = []
    for axes, name in zip(axes_for(ax, size, len(names), space.dim**2), names, strict=True):
        view = View.of(space, name, axes, windows.get(name))
        panels.append(draw_diagram(diagram, axes, view, windows.get(name), rgba, texts, **style))
        if len(names) > 1:
            axes.set_title(TITLES[name], fontsize="medium")
    return joined(panels, title)


def cell_count(diagram: Diagram) -> int:
    """The number of cells, empty ones included."""
    return len(diagram.sites if diagram.order == 1 else diagram.subsets)  # type: ignore[attr-defined]


def cell_colors(diagram: Diagram, colors: Any = None) -> Array:
    """The user's colours for the cells, or ones that depend on the diagram alone."""
    count = cell_count(diagram)
    if colors is None:
        return fills(color_numbers(diagram.neighbors, count))
    return given_colors(colors, count)


def draw_diagram(
    diagram: Diagram,
    ax: Axes,
    view: View,
    window: Any,
    colors: Array,
    texts: list[str] | None = None,
    **style: Any,
) -> Drawing:
    """One view of a diagram, from checked arguments."""
    window = view.window(diagram.sites) if window is None else window
    paths = cell_paths(diagram, view, window, len(colors))
    cells = add_cells(ax, paths, colors, **style)
    view.dress(ax, window)

    marks, absent = view.place(diagram.sites), np.zeros(len(diagram.sites), dtype=bool)
    absent[diagram.hidden] = True
    area = float(np.clip(900 / len(marks), 0.8, 16))
    weighted = diagram.additive is not None or diagram.multiplicative is not None
    look: dict[str, Any] = {"s": area, "color": INK, "linewidths": 0}
    if diagram.order == 1 and (weighted or diagram.farthest) and len(marks) <= 500:
        look = {"s": 2.2 * area, "facecolors": colors[~absent], "edgecolors": INK}
    crosses = {"s": 1.5 * area, "color": INK, "marker": "x", "linewidths": area / 16}
    at_home = diagram.order == 1 and not diagram.farthest
    return Drawing(
        ax=ax,
        cells=cells,
        sites=ax.scatter(*marks[~absent].T, zorder=3, **look),
        hidden=ax.scatter(*marks[absent].T, zorder=2.9, **crosses),
        labels=add_labels(ax, marks, texts, paths if at_home else ()),
        outside=add_outside(ax, one_cell(diagram.sites), view),
    )
