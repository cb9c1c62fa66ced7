"""The lift: the potential, the sites' tangent hyperplanes, their envelope and its shadow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from dualflat.diagrams import Diagram
from dualflat.plot.bowl import draw_bowl
from dualflat.plot.cells import add_band, cell_colors
from dualflat.plot.dots import add_dots
from dualflat.plot.drawing import Drawing, Target, axes_for, require, styled, titled
from dualflat.plot.heights import Heights
from dualflat.plot.labels import add_labels
from dualflat.plot.palette import INK, darker
from dualflat.plot.text import axis_names, plain_labels
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array


@styled
def lift(
    diagram: Diagram,
    ax: Target = None,
    *,
    window: Any = None,
    labels: Iterable[object] | bool | None = None,
    colors: Any = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw a diagram as the shadow of the envelope of the hyperplanes that touch the potential.

    That is φ over η for the dual kind, and ψ over θ for the primal. An additive weight lowers a
    site's hyperplane.

    Parameters
    ----------
    diagram : Diagram
        In one or two dimensions, of order 1 and without multiplicative weights.
    ax : Axes, Figure, "offscreen" or None
        For two dimensions, axes with ``projection="3d"``.
    window, colors, title
        As in `diagram`. The window is in η, or θ if primal.
    labels : iterable or True, optional
    **style
        For the envelope's collection.

    Returns
    -------
    Drawing
        With ``potential``, ``envelope``, ``cells`` (the shadow), ``sites``, ``lifted`` and
        ``labels``; on a line also ``tangents``.

    Examples
    --------
    >>> diagram = dualflat.voronoi(dualflat.Euclidean(1)([0, 2]))
    >>> dualflat.plot.lift(diagram, "offscreen", window=(0, 3)).envelope.get_segments()[1].tolist()
    [[1.0, 0.0], [3.0, 4.0]]
    """
    require(diagram, Diagram, "diagram")
    if diagram.multiplicative is not None or diagram.order > 1:
        raise ValueError(f"the cells of {diagram!r} are no shadow of its tangent hyperplanes")
    heights, rgba = Heights(diagram, window), cell_colors(diagram, colors)
    texts = plain_labels(labels, len(diagram.sites))
    if diagram.sites.space.dim == 1:
        (axes,) = axes_for(ax, (6.6, 4.6))
        drawing = _over_a_line(heights, axes, rgba)
        drawing.labels = add_labels(drawing.ax, drawing.lifted.get_offsets(), texts)
    else:
        (axes,) = axes_for(ax, (6.0, 5.6), projection="3d")
        if axes.name != "3d":
            raise InputError("ax", 'the lift of a planar diagram needs projection="3d"')
        drawing = draw_bowl(heights, axes, rgba, texts)
    drawing.envelope.set(**style)
    return titled(drawing, title)


def _over_a_line(heights: Heights, ax: Axes, colors: Array) -> Drawing:
    lifted, count = heights.lifted(), len(colors)
    x = np.linspace(heights.box[0], heights.box[1], 600)
    curve = heights.potential(x)
    owners, bounds = heights.diagram.intervals(heights.view.coords)
    bounds = np.clip(bounds, *heights.box)
    pieces = np.stack([bounds, heights.plane(owners[:, None], bounds[..., None])], axis=-1)
    ends = np.broadcast_to([bounds[0, 0], bounds[-1, 1]], (count, 2))
    lines = np.stack([ends, heights.plane(np.arange(count)[:, None], ends[..., None])], axis=-1)

    low, high = _extent(pieces[..., 1], curve)
    span = high - low
    band = (low - 0.3 * span, low - 0.2 * span)
    drops = [[corner, (corner[0], band[1])] for corner in pieces[1:, 0]]
    ax.add_collection(LineCollection(drops, colors=INK, linewidths=0.7, linestyles=":"))
    tangents = LineCollection(list(lines), colors=darker(colors), linewidths=0.7, zorder=0.9)
    envelope = LineCollection(list(pieces), colors=darker(colors)[owners], lw=3, capstyle="round")
    ax.add_collection(tangents)
    ax.add_collection(envelope)
    (potential,) = ax.plot(x[:, 0], curve, color=INK, linewidth=1.3, label=heights.name, zorder=2.5)
    ax.set(xlim=heights.box[:, 0], ylim=(band[0], high + 0.03 * span), ylabel=heights.name)
    ax.set_xlabel(axis_names(heights.view.space, heights.view.coords)[0])
    parts = {"potential": potential, "tangents": tangents, "envelope": envelope}
    parts |= add_band(ax, owners, bounds, lifted[:, 0], colors, band)
    tops = add_dots(ax, lifted, s=34, facecolor=colors, edgecolor=INK, lw=1)
    return Drawing(ax=ax, **parts, lifted=tops)


def _extent(envelope: Array, potential: Array) -> tuple[float, float]:
    """The heights to show. A potential that shoots up at the domain's edge is cut off."""
    potential = potential[np.isfinite(potential)]
    both = np.r_[envelope.ravel(), potential]
    low, most = both.min(), max(envelope.max(), np.quantile(both, 0.9))
    high = min(both.max(), low + 1.6 * (most - low))
    return low, high if high > low else low + 1
