"""A sheet of partitions, each with a diagram that gives it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dualflat.enumeration import Partitions
from dualflat.plot import triangle
from dualflat.plot.captions import fit
from dualflat.plot.cells import add_cells, cell_paths
from dualflat.plot.dots import add_classes, add_dots
from dualflat.plot.drawing import Drawing, Target, axes_for, holds_axes, joined, require, styled
from dualflat.plot.labels import add_labels
from dualflat.plot.outside import add_outside
from dualflat.plot.palette import fills, inks, paler
from dualflat.plot.text import plain_labels
from dualflat.plot.view import View
from dualflat.runtime.errors import InputError, whole_number

_MOST_PANELS = 400
_STAR = {"marker": "*", "s": 90, "linewidth": 0.9, "facecolor": "white", "zorder": 2.9}
_NOTE: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": "small", "style": "italic"}


@styled
def partitions(
    found: Partitions,
    ax: Target = None,
    coords: str = "params",
    *,
    rows: ArrayLike | None = None,
    most: int = 24,
    window: Any = None,
    labels: Iterable[object] | bool | None = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw partitions in a grid, each over its witness. The witness's generators are stars.

    Parameters
    ----------
    found : Partitions
        Of points in one or two dimensions.
    ax : Figure, sequence of Axes, "offscreen" or None
    coords, window
        As in `diagram`, for one view. A generator may lie outside the window.
    rows : array_like, shape (m, n), optional
        The labellings to draw, such as a choice from ``found.labels()``.
    most : int
        Without `rows`, the first so many are drawn, and the others are never listed.
    labels : iterable or True, optional
        A text for each point.
    title : str, optional
        By default it says whether the sheet holds all the partitions.
    **style
        For the cells' ``PathCollection``.

    Returns
    -------
    Drawing
        Each panel has ``row``, ``witness``, ``cells``, ``generators``, ``points`` and ``labels``.
        Where no witness was found the panel says so, and the three that need one are None.

    Examples
    --------
    >>> found = dualflat.partitions(dualflat.Poisson()([1, 2, 4, 8]), 3)
    >>> dualflat.plot.partitions(found, "offscreen").figure.get_suptitle()
    'All 3 Voronoi partitions of 4 points into 3 classes'
    """
    require(found, Partitions, "found")
    points = found.points
    view, texts = View.of(points.space, coords, None, window), plain_labels(labels, len(points))
    chosen, heading = _chosen(found, rows, whole_number(most, "most"))
    witnesses = [found.witness(row) for row in chosen]
    window = view.window(points) if window is None else window
    size, columns = _layout(len(chosen), points.space.dim)
    last_row = (len(chosen) - 1) // columns

    rise = np.array([0, 0.4 if points.space.dim == 1 else 0])  # On a line, stars go above points.
    marks, panels = view.place(points) - rise, []
    grid = axes_for(ax, size, len(chosen), columns)
    for index, (axes, row, witness) in enumerate(zip(grid, chosen, witnesses, strict=True)):
        panel = Drawing(ax=axes, row=row, witness=witness, cells=None, generators=None)
        if witness is None:
            axes.text(0.5, 0.96, "no witness found", transform=axes.transAxes, **_NOTE)
        else:
            classes, stars = np.arange(found.k), view.place(witness.sites) + rise
            paths = cell_paths(witness, view, window, tolerance=1e-3)
            panel.cells = add_cells(axes, paths, paler(fills(classes)), **style)
            panel.generators = add_dots(axes, stars, edgecolor=inks(classes), **_STAR)
        panel.points, panel.labels = add_classes(axes, marks, row), add_labels(axes, marks, texts)
        _dress(axes, view, window, index % columns == 0, index // columns == last_row)
        add_outside(axes, points, view)
        panels.append(panel)
    if not holds_axes(ax):
        _name_once([axes.xaxis for axes in grid[last_row * columns :]], "x")
        _name_once([axes.yaxis for axes in grid[::columns][::-1]], "y")
    drawing = joined(panels, heading if title is None else title)
    drawing.panels = tuple(panels)
    return drawing


def _chosen(found: Partitions, rows: ArrayLike | None, most: int) -> tuple[Any, str]:
    """The labellings to draw, and a title that says which they are."""
    if rows is None:
        first = list(itertools.islice(found, min(most, _MOST_PANELS + 1) + 1))
        chosen, which = np.array(first[:most]), "The first " if len(first) > most else "All "
    else:
        chosen, which = np.atleast_2d(rows), ""
    if not chosen.size:
        raise ValueError("there are no partitions to draw")
    if len(chosen) > _MOST_PANELS:
        argument = "most" if rows is None else "rows"
        raise InputError(argument, f"a sheet holds at most {_MOST_PANELS} partitions")
    kind = {None: "Voronoi", "additive": "additive", "both": "weighted"}[found.weights]
    subject = (
        f"{which}{len(chosen)} {kind} partitions" if len(chosen) > 1 else f"One {kind} partition"
    )
    n, k = len(found.points), found.k
    return chosen, f"{subject} of {n} point{'s' * (n > 1)} into {k} class{'es' * (k > 1)}"


def _layout(count: int, dim: int) -> tuple[tuple[float, float], int]:
    """A panel's size in inches, and the columns of a wide grid with few blanks in its last row."""
    if dim == 1:
        columns, width, height = math.ceil(count / 12), 3.6, 0.62 if count > 3 else 1.2
    elif count <= 4:
        columns, width, height = count, 3.2, 3.0
    else:
        least, width, height = math.ceil(math.sqrt(1.15 * count)), 1.75, 1.6
        columns = min(range(least, least + 3), key=lambda columns: -count % columns)
    return (max(width, 6 / columns), height), columns


def _dress(ax: Axes, view: View, window: Any, left: bool, bottom: bool) -> None:
    """Panels are small, so only the outer ones have scales."""
    if view.on_triangle:
        triangle.frame(ax, (-0.02, 1.02), (-0.02, 0.89))
        return
    view.dress(ax, window)
    ax.tick_params(labelsize="x-small")
    for axis, shown in ((ax.xaxis, bottom), (ax.yaxis, left)):
        axis.set_visible(shown)


def _name_once(row: list[Any], along: str) -> None:
    """Let the name in the middle of a row of axes serve them all, since a long one would touch."""
    middle = row[(len(row) - 1) // 2]
    for axis in row:
        axis.label.set_visible(axis is middle)
    middle.label.set(**{along: 0.5 if len(row) % 2 else 1})
    fit(middle.label)
