"""Voronoi diagrams in the plane, on a line and in slices, singly or side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualflat.diagrams import Diagram, planar
from dualflat.diagrams.slices import Slice
from dualflat.plot.captions import fit
from dualflat.plot.cells import (
    MANY_CELLS,
    TOLERANCE,
    add_cells,
    cell_colors,
    cell_count,
    cell_paths,
    middle,
    ring_paths,
    shared_sides,
)
from dualflat.plot.dots import add_dots, dot_area
from dualflat.plot.drawing import Drawing, Target, axes_for, joined, require, styled
from dualflat.plot.labels import add_labels
from dualflat.plot.outside import Outside, add_outside
from dualflat.plot.palette import INK, color_numbers, fills, given_colors
from dualflat.plot.text import plain_labels
from dualflat.plot.view import TITLES, View, corners, panel_size, show_window
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points
from dualflat.spaces.points import Array

_MOST_DISCS = 500
_MANY_TOLERANCE = 5e-4


@styled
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
        With ``cells``, ``sites``, ``hidden``, ``labels`` and ``outside``. Path i of ``cells`` is
        cell i, but past 2,000 cells with neither `colors` nor `style` each colour is one path.

    Examples
    --------
    >>> sites = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    >>> drawing = dualflat.voronoi(sites).plot("offscreen", ["params", "eta"], labels="abc")
    >>> [len(panel.cells.get_paths()) for panel in drawing.panels]
    [3, 3]
    """
    if isinstance(diagram, Slice):
        return joined([_draw_slice(diagram, ax, window, labels, colors, **style)], title)
    require(diagram, Diagram, "diagram")
    names = [coords] if isinstance(coords, str) else list(coords)
    if not names:
        raise InputError("coords", "names no coordinate system")
    windows = window if isinstance(window, Mapping) else {names[0]: window}
    space, texts = diagram.sites.space, plain_labels(labels, len(diagram.sites))
    if unknown := set(windows) - set(names):
        raise InputError("window", f"is for {unknown.pop()!r}, which is not among the coords")
    for name in names:  # A refusal should leave no empty figure behind.
        View.of(space, name)
        if windows.get(name) is not None:
            corners(windows[name], space.dim)
    colors = None if colors is None else given_colors(colors, cell_count(diagram))

    size = panel_size(space.dim, len(names), len(texts or ()))
    panels = []
    for axes, name in zip(axes_for(ax, size, len(names), space.dim**2), names, strict=True):
        view = View.of(space, name, axes, windows.get(name))
        panels.append(_draw(diagram, axes, view, windows.get(name), texts, colors, style))
        if len(names) > 1:
            fit(axes.set_title(TITLES[name], fontsize="medium"), axes)
    return joined(panels, title)


def _draw(
    diagram: Diagram,
    ax: Axes,
    view: View,
    window: Any,
    texts: list[str] | None,
    colors: Any,
    style: Any,
) -> Drawing:
    window = view.window(_landmarks(diagram)) if window is None else window
    count, homes = cell_count(diagram), []
    if count > MANY_CELLS and view.space.dim == 2 and colors is None and not style:
        numbers = color_numbers(diagram.neighbors, count)
        paths, rgba = cell_paths(diagram, view, window, _MANY_TOLERANCE, numbers), fills(numbers)
        cells = add_cells(ax, paths, fills(np.arange(len(paths))), linewidth=0)
    else:
        paths, rgba = cell_paths(diagram, view, window), cell_colors(diagram, colors)
        cells = add_cells(ax, paths, rgba, **style)
        homes = paths if diagram.order == 1 and not diagram.farthest else []
    view.dress(ax, window)
    marks = view.place(diagram.sites)
    return Drawing(
        ax=ax,
        cells=cells,
        **_add_sites(ax, diagram, marks, rgba),
        labels=add_labels(ax, marks, texts, homes),
        outside=add_outside(ax, diagram.sites, view),
    )


def _landmarks(diagram: Diagram) -> Points:
    """What a default window shows. On a line, additive weights can move cells off all the sites."""
    shifted = diagram.additive is not None and diagram.multiplicative is None
    if shifted and diagram.sites.space.dim == 1:
        return Points.concatenate([diagram.sites, diagram.vertices])
    return diagram.sites


def _add_sites(ax: Axes, diagram: Diagram, marks: Array, colors: Array) -> dict[str, Any]:
    absent = np.zeros(len(marks), dtype=bool)
    absent[diagram.hidden] = True
    area, look = dot_area(len(marks)), {}
    width, may_stray = np.sqrt(area) / 4, diagram.additive is not None or diagram.farthest
    if may_stray and diagram.order == 1 and len(marks) <= _MOST_DISCS:
        look = {"s": 2 * area, "facecolor": colors[~absent], "edgecolor": INK, "lw": width}
    return {
        "sites": add_dots(ax, marks[~absent], **look),
        "hidden": add_dots(ax, marks[absent], s=1.5 * area, marker="x", lw=width, zorder=2.9),
    }


def _draw_slice(
    section: Slice, target: Target, window: Any, labels: Any, colors: Any, **style: Any
) -> Drawing:
    """A slice in its coordinates (s, t). The sites lie off the plane, so labels name the cells."""
    count = cell_count(section.diagram)
    window = planar.default_window(section) if window is None else window
    paths = ring_paths(*planar.outlines(section, window, "eta", TOLERANCE), count)
    # The neighbours in the full dimension would need its hull.
    rgba = cell_colors(section.diagram, colors, shared_sides(paths)[0])
    texts = plain_labels(labels, count) or []
    named = [cell for cell in range(len(texts)) if len(paths[cell])]

    (ax,) = axes_for(target, panel_size(2, 1, len(named)))
    cells = add_cells(ax, paths, rgba, **style)
    ax.set(xlabel="$s$", ylabel="$t$")
    show_window(ax, window, equal=True)
    marks = np.array([middle(paths[cell]) for cell in named])
    texts, paths = [texts[cell] for cell in named], [paths[cell] for cell in named]
    return Drawing(
        ax=ax,
        cells=cells,
        labels=add_labels(ax, marks, texts, paths, dotted=False),
        outside=ax.add_collection(Outside(section, "eta"), autolim=False),
    )
