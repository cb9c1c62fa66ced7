"""Geodesics, bisectors and Delaunay triangulations, on their own or on top of a diagram."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from dualflat import geometry
from dualflat.diagrams import Diagram, voronoi
from dualflat.geometry.kinds import single
from dualflat.plot.cells import TOLERANCE, cell_paths, shared_sides
from dualflat.plot.dots import add_dots
from dualflat.plot.drawing import Drawing, Target, require, styled, titled
from dualflat.plot.marks import set_scene
from dualflat.plot.palette import KIND_INKS
from dualflat.plot.view import View, axes_with_view
from dualflat.spaces import Points, common_space
from dualflat.spaces.bregman import broadcast_shape
from dualflat.spaces.points import Array

_MOST_SAMPLES = 500_000
_MOST_HALVINGS = 50
_LONGEST = 0.03  # Of the picture's size.


@styled
def geodesic(
    p: Points,
    q: Points,
    ax: Target = None,
    coords: str = "params",
    *,
    kind: str = "dual",
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw the geodesic from p to q, or one for each pair if they broadcast to several.

    Parameters
    ----------
    p, q : Points
    ax : Axes, Figure, "offscreen" or None
    coords : {"params", "theta", "eta"}
    kind : {"dual", "primal"}
        Straight in η, or in θ.
    title : str, optional
    **style
        For the ``LineCollection``.

    Returns
    -------
    Drawing
        With ``lines`` and ``ends``.

    Examples
    --------
    >>> p, q = dualflat.Normal()([-1, 1], 1)
    >>> (arc,) = dualflat.plot.geodesic(p, q, "offscreen").lines.get_segments()
    >>> print(arc[:, 1].max().round(6))
    1.414214
    """
    shape = broadcast_shape(p, q)
    axes, view = axes_with_view(ax, p.space, coords)
    arcs = _arcs(p.broadcast_to(shape).reshape(-1), q.broadcast_to(shape).reshape(-1), kind, view)
    lines = _add_lines(axes, arcs, {"color": KIND_INKS[kind], "linewidth": 1.8} | style)
    ends = add_dots(axes, arcs[:, [0, -1]].reshape(-1, 2))
    set_scene(axes, view, p)
    return titled(Drawing(ax=axes, lines=lines, ends=ends), title)


@styled
def bisector(
    p: Points,
    q: Points,
    ax: Target = None,
    coords: str = "params",
    *,
    kind: str = "dual",
    additive: ArrayLike | None = None,
    multiplicative: ArrayLike | None = None,
    window: Any = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw the points that are as far from p as from q.

    Parameters
    ----------
    p, q : Points
        One point each, in one or two dimensions.
    ax : Axes, Figure, "offscreen" or None
    coords : {"params", "theta", "eta"}
    kind, additive, multiplicative
        As in `voronoi`, with two weights of a kind.
    window : (x0, y0, x1, y1) or, on a line, (x0, x1), optional
        By default the limits that `ax` has been given, or else a box around p and q.
    title : str, optional
    **style
        For the ``LineCollection``.

    Returns
    -------
    Drawing
        With ``lines`` and ``sites``.

    Examples
    --------
    >>> p, q = dualflat.Euclidean(2).points([[0, 0], [2, 0]])
    >>> dualflat.plot.bisector(p, q, "offscreen", window=(0, -1, 3, 1)).lines.get_segments()
    [array([[ 1., -1.], [ 1.,  1.]])]
    """
    space = common_space(p=p, q=q)
    pair = Points.concatenate([single(p, "p"), single(q, "q")])
    halves = voronoi(pair, kind, additive, multiplicative)
    axes, view = axes_with_view(ax, space, coords, window)
    if window is None:
        fixed = not (axes.get_autoscalex_on() or view.on_triangle)
        limits = np.sort(axes.viewLim.get_points(), axis=0)[:, : space.dim]
        window = tuple(limits.ravel()) if fixed else view.window(pair)
    _, sides = shared_sides(cell_paths(halves, view, window))
    lines = _add_lines(axes, _chained(sides), {"color": KIND_INKS[kind], "linewidth": 1.6} | style)
    sites = add_dots(axes, view.place(pair))
    view.dress(axes, window)
    set_scene(axes, view, pair)
    return titled(Drawing(ax=axes, lines=lines, sites=sites), title)


@styled
def delaunay(
    diagram: Diagram,
    ax: Target = None,
    coords: str = "params",
    *,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw a planar diagram's Delaunay triangulation. Its edges are geodesics of the other kind.

    An edge is dotted if its two cells would meet only outside the domain.

    Parameters
    ----------
    diagram : Diagram
    ax : Axes, Figure, "offscreen" or None
    coords : {"params", "theta", "eta"}
    title : str, optional
    **style
        For both ``LineCollection``.

    Returns
    -------
    Drawing
        With ``lines``, the dotted ``beyond``, and ``sites``.

    Examples
    --------
    >>> sites = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    >>> drawing = dualflat.plot.delaunay(dualflat.voronoi(sites), "offscreen")
    >>> len(drawing.lines.get_segments()), len(drawing.beyond.get_segments())
    (2, 1)
    """
    require(diagram, Diagram, "diagram")
    sites = diagram.sites
    View.of(sites.space, coords)
    simplices, inside = diagram.delaunay.simplices, diagram.delaunay.inside
    real = np.vstack([diagram.neighbors, _edges(simplices[inside])])
    pairs, first = np.unique(np.vstack([real, _edges(simplices)]), axis=0, return_index=True)
    axes, view = axes_with_view(ax, sites.space, coords)
    other = "primal" if diagram.kind == "dual" else "dual"
    arcs = _arcs(sites[pairs[:, 0]], sites[pairs[:, 1]], other, view)
    style = {"color": KIND_INKS[other], "linewidth": min(1.2, 8 / np.sqrt(len(sites)))} | style
    lines = _add_lines(axes, arcs[first < len(real)], style)
    beyond = _add_lines(axes, arcs[first >= len(real)], style)
    beyond.set(linestyle=":", label=None)
    marks = add_dots(axes, view.place(sites))
    set_scene(axes, view, sites)
    return titled(Drawing(ax=axes, lines=lines, beyond=beyond, sites=marks), title)


def _edges(simplices: Any) -> Any:
    return np.sort(np.stack([simplices, np.roll(simplices, 1, axis=1)], axis=2).reshape(-1, 2))


def _add_lines(ax: Axes, lines: Any, style: dict[str, Any]) -> LineCollection:
    collection = LineCollection(list(lines), zorder=2.5)
    for name, value in style.items():  # One by one, so that an alias overrides a default.
        collection.set(**{name: value})
    ax.add_collection(collection)
    return collection


@np.errstate(invalid="ignore")
def _arcs(p: Points, q: Points, kind: str, view: View) -> Array:
    """Geodesics on the page (n, samples, 2). A step is halved while any of them bends in it."""

    def at(t: Array) -> Array:
        path = geometry.geodesic(p[:, None], q[:, None], t, kind=kind)
        return view.place(path).reshape(len(p), len(t), 2)

    t = np.linspace(0, 1, 4)
    arcs = at(t)
    for _ in range(_MOST_HALVINGS if len(p) else 0):
        halves = (t[1:] + t[:-1]) / 2
        middles = at(halves)
        finite = np.vstack([*arcs, *middles, [[np.nan] * 2]])
        finite = finite[np.isfinite(finite).all(axis=1)]
        span = np.ptp(finite, axis=0) + 1e-12 * np.abs(finite).max(axis=0)
        chord, side = ((x - arcs[:, :-1]) / span for x in (arcs[:, 1:], middles))
        area = np.abs(chord[..., 0] * side[..., 1] - chord[..., 1] * side[..., 0])
        # A long step can hide its bend, since half of t may be next to none of the way.
        length = np.linalg.norm(chord, axis=2)
        bent = np.flatnonzero(((area > TOLERANCE * length) | (length > _LONGEST)).any(axis=0))
        if not len(bent) or len(p) * len(t) > _MOST_SAMPLES:
            break
        t = np.insert(t, bent + 1, halves[bent])
        arcs = np.insert(arcs, bent + 1, middles[:, bent], axis=1)
    return arcs


def _chained(sides: Array) -> list[Array]:
    """Segments that follow on from each other as polylines, so that dashes run through."""
    breaks = np.flatnonzero((sides[1:, 0] != sides[:-1, 1]).any(axis=1)) + 1
    return [np.vstack([run[:, 0], run[-1, 1]]) for run in np.split(sides, breaks) if len(run)]
