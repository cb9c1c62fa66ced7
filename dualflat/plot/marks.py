"""Points and balls, on their own or on top of a diagram."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon

from dualflat.geometry import Ball
from dualflat.plot.dots import add_dots, dot_area
from dualflat.plot.drawing import Drawing, Target, require, styled, titled
from dualflat.plot.labels import add_labels
from dualflat.plot.outside import add_outside
from dualflat.plot.palette import INK, KIND_INKS
from dualflat.plot.text import plain_labels
from dualflat.plot.view import View, axes_with_view
from dualflat.spaces import Points, common_space

_DIRECTIONS = 720


@styled
def points(
    points: Points,
    ax: Target = None,
    coords: str = "params",
    *,
    labels: Iterable[object] | bool | None = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Mark points, with labels that keep clear of each other.

    Parameters
    ----------
    points : Points
        In one or two dimensions.
    ax : Axes, Figure, "offscreen" or None
    coords : {"params", "theta", "eta"}
    labels : iterable or True, optional
    title : str, optional
    **style
        For ``scatter``.

    Returns
    -------
    Drawing
        With ``points`` and ``labels``.

    Examples
    --------
    >>> drawing = dualflat.plot.points(dualflat.Normal()([1, 2], 3), "offscreen", "eta")
    >>> drawing.points.get_offsets().tolist()
    [[1.0, 10.0], [2.0, 13.0]]
    """
    space = common_space(points=points)
    texts = plain_labels(labels, points.size)
    axes, view = axes_with_view(ax, space, coords, labels=len(texts or ()))
    marks = view.place(points)
    style = {"s": dot_area(len(marks)), "zorder": 3} | normalize_kwargs(style, PathCollection)
    if not style.keys() & {"c", "color", "facecolor"}:
        style["facecolor"] = INK
    if not style.keys() & {"edgecolor", "marker"}:
        style.setdefault("linewidth", 0)
    drawn = axes.scatter(marks[:, 0], marks[:, 1], **style)
    set_scene(axes, view, points)
    return titled(Drawing(ax=axes, points=drawn, labels=add_labels(axes, marks, texts)), title)


@styled
def ball(
    ball: Ball, ax: Target = None, coords: str = "params", *, title: str | None = None, **style: Any
) -> Drawing:
    """Shade a ball, and draw its circle and its centre.

    Parameters
    ----------
    ball : Ball
        In one or two dimensions. Where it reaches the domain's edge, its circle has a gap.
    ax : Axes, Figure, "offscreen" or None
    coords : {"params", "theta", "eta"}
    title : str, optional
    **style
        For the circle's ``Line2D``. The shading and the centre take its colour.

    Returns
    -------
    Drawing
        With ``circle``, ``disc`` and ``centre``.

    Examples
    --------
    >>> ball = dualflat.geometry.Ball(dualflat.Euclidean(2)([0, 0]), 2)
    >>> print(dualflat.plot.ball(ball, "offscreen").circle.get_xdata().max().round(6))
    2.0
    """
    require(ball, Ball, "ball")
    axes, view = axes_with_view(ax, ball.centre.space, coords)
    rim = ball.boundary(_DIRECTIONS)
    outline = view.place(rim)
    on_circle = ball.divergence(rim) >= ball.radius * (1 - 1e-6)
    shown = np.where(on_circle[:, None], outline, np.nan)
    if view.space.dim == 1:
        outline = outline[[0, 1, 1, 0]] + np.outer([-1, -1, 1, 1], [0, 0.5])
        shown = np.repeat(shown, 3, axis=0) + np.outer([-1, 1, np.nan] * 2, [0, 0.5])
    (circle,) = axes.plot(*np.vstack([shown, shown[:1]]).T, color=KIND_INKS[ball.kind], lw=1.4)
    circle.set(**style)
    color = circle.get_color()
    # It may reach far out toward an edge at infinity, so it leaves the limits alone.
    disc = Polygon(outline[np.isfinite(outline).all(axis=1)], color=to_rgba(color, 0.13), lw=0)
    axes.add_artist(disc)
    centre = add_dots(axes, view.place(ball.centre), facecolor=color)
    set_scene(axes, view, ball.centre)
    return titled(Drawing(ax=axes, circle=circle, disc=disc, centre=centre), title)


def set_scene(ax: Axes, view: View, near: Points) -> None:
    """Name the axes and show the domain's edge. Limits that nobody has set follow the data."""
    view.dress(ax)
    add_outside(ax, near, view)
    if ax.get_autoscale_on():
        ax.margins(0.08)
        if view.isotropic:
            ax.set_aspect("equal", adjustable="datalim")
