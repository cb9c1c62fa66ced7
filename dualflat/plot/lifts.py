"""The lift: the potential, the sites' tangent hyperplanes, their envelope and its shadow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from dualflat.diagrams import Diagram
from dualflat.geometry.kinds import facing
from dualflat.plot.cells import add_cells, band_paths, cell_paths
from dualflat.plot.diagrams import cell_colors
from dualflat.plot.drawing import Drawing, Target, axes_for, titled
from dualflat.plot.labels import add_labels
from dualflat.plot.palette import INK, darker
from dualflat.plot.text import PLAIN, axis_names, plain_labels, symbol_name
from dualflat.plot.view import View, corners
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

_WIRES = 15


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
    if diagram.multiplicative is not None or diagram.order > 1:
        raise ValueError(f"the cells of {diagram!r} are no shadow of its tangent hyperplanes")
    scene = _Lift(diagram, window, cell_colors(diagram, colors))
    texts = plain_labels(labels, len(diagram.sites))
    if diagram.sites.space.dim == 1:
        drawing = _over_a_line(scene, *axes_for(ax, (6.6, 4.6)))
        drawing.labels = add_labels(drawing.ax, drawing.lifted.get_offsets(), texts)
    else:
        (axes,) = axes_for(ax, (6.4, 6.4), projection="3d")
        if axes.name != "3d":
            raise InputError("ax", 'the lift of a planar diagram needs projection="3d"')
        drawing = _over_a_plane(scene, axes, texts)
    drawing.envelope.set(**style)
    return titled(drawing, title)


class _Lift:
    """The heights above the coordinates x in which a diagram's cells are straight."""

    def __init__(self, diagram: Diagram, window: Any, colors: Array) -> None:
        self.diagram, self.colors = diagram, colors
        self.view = View.of(diagram.sites.space, "eta" if diagram.kind == "dual" else "theta")
        self.window = self.view.window(diagram.sites) if window is None else window
        self.box = corners(self.window, diagram.sites.space.dim)
        self.sites = facing(diagram.sites, diagram.kind)
        self.shifts = np.zeros(len(self.sites)) if diagram.additive is None else diagram.additive
        self.name = r"$\varphi(\eta)$" if diagram.kind == "dual" else r"$\psi(\theta)$"

    def potential(self, x: Array) -> Array:
        """The potential at x (..., d), and NaN outside the domain."""
        space = self.sites.space
        return np.where(space.contains(x, "eta"), space.convert(x, "eta", "phi"), np.nan)

    def plane(self, site: Any, x: Array) -> Array:
        """The affine function of a site, or of sites that broadcast against x (..., d)."""
        return (self.sites.theta[site] * x).sum(axis=-1) - self.sites.psi[site] - self.shifts[site]

    def touching(self) -> Array:
        """Each site (n, d + 1) on its own hyperplane."""
        return np.column_stack([self.sites.eta, self.plane(slice(None), self.sites.eta)])


def _over_a_line(scene: _Lift, ax: Axes) -> Drawing:
    colors, lifted, count = scene.colors, scene.touching(), len(scene.sites)
    x = np.linspace(*scene.box, 600)
    curve = scene.potential(x)
    owners, bounds = scene.diagram.intervals(scene.view.coords)
    bounds = np.clip(bounds, *scene.box)
    pieces = np.stack([bounds, scene.plane(owners[:, None], bounds[..., None])], axis=-1)
    ends = np.broadcast_to(scene.box.T, (count, 2))
    lines = np.stack([ends, scene.plane(np.arange(count)[:, None], ends[..., None])], axis=-1)

    # The potential may be unbounded at the domain's edge, and is then cut off.
    low, high = np.nanmin([*pieces[..., 1].flat, *curve]), max(pieces[..., 1].max(), *lifted[:, 1])
    high = max(high, np.nanquantile(curve, 0.93)) if np.isfinite(curve).any() else high
    span = high - low or 1
    band = (low - 0.3 * span, low - 0.2 * span)
    drops = [[corner, (corner[0], band[1])] for corner in pieces[1:, 0]]
    ax.add_collection(LineCollection(drops, colors=INK, linewidths=0.7, linestyles=":"))
    tangents = LineCollection(list(lines), colors=darker(colors), linewidths=0.7, zorder=0.9)
    envelope = LineCollection(list(pieces), colors=darker(colors)[owners], lw=3, capstyle="round")
    ax.add_collection(tangents)
    ax.add_collection(envelope)
    (potential,) = ax.plot(x[:, 0], curve, color=INK, linewidth=1.3, label=scene.name, zorder=2.5)
    cells = add_cells(ax, band_paths(bounds, owners, count, band), colors)
    ax.set(xlim=scene.box[:, 0], ylim=(band[0], high + 0.08 * span), ylabel=scene.name)
    ax.set_xlabel(axis_names(scene.view.space, scene.view.coords)[0])
    ax.set_yticks([tick for tick in ax.get_yticks() if band[1] < tick < ax.get_ylim()[1]])
    ax.spines[["top", "right"]].set_visible(False)
    return Drawing(
        ax=ax,
        potential=potential,
        tangents=tangents,
        envelope=envelope,
        cells=cells,
        sites=ax.scatter(lifted[:, 0], np.full(count, np.mean(band)), s=14, color=INK, zorder=3),
        lifted=ax.scatter(*lifted.T, s=34, facecolors=colors, edgecolors=INK, zorder=3),
    )


def _over_a_plane(scene: _Lift, ax: Any, texts: list[str] | None) -> Drawing:
    from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

    paths = cell_paths(scene.diagram, scene.view, scene.window, len(scene.sites))
    rings = [(site, ring) for site, path in enumerate(paths) for ring in _rings(path)]
    if not rings:
        raise InputError("window", "does not meet the domain")
    facets = [np.column_stack([ring, scene.plane(site, ring)]) for site, ring in rings]
    heights, lifted = np.concatenate(facets)[:, 2], scene.touching()
    wires = _wires(scene, Path.make_compound_path(*paths))
    low, high = heights.min(), max(heights.max(), np.nanquantile(wires[..., 2], 0.9))
    span = high - low or 1
    floor, ceiling = low - 0.95 * span, high + 0.1 * span
    wires[wires[..., 2] > ceiling] = np.nan

    ax.computed_zorder = False
    look = {"facecolors": scene.colors[[site for site, _ in rings]], "edgecolors": INK, "lw": 0.6}
    cells = Poly3DCollection([_at_height(facet, floor) for facet in facets], zorder=1, **look)
    envelope = Poly3DCollection(facets, alpha=0.93, zorder=3, **look)
    potential = Line3DCollection(list(wires), colors=INK, linewidths=0.45, alpha=0.45, zorder=4)
    lifted = np.where(_within(lifted, scene.box)[:, None], lifted, np.nan)
    shadows = _at_height(lifted, floor)
    drops = Line3DCollection(list(np.stack([lifted, shadows], axis=1)), zorder=2)
    drops.set(color=INK, linewidth=0.6, linestyle=":")
    for collection in (cells, drops, envelope, potential):
        ax.add_collection3d(collection, autolim=False)
    dots = {"s": 10, "color": INK, "depthshade": False}
    sites, tops = ax.scatter(*shadows.T, zorder=2, **dots), ax.scatter(*lifted.T, zorder=5, **dots)
    labels = [
        ax.text(*place, f" {text}", fontsize="small", zorder=6, **PLAIN)
        for text, place in zip(texts or [], shadows, strict=False)
    ]
    _dress_in_depth(ax, scene, floor, low, ceiling)
    parts = {"potential": potential, "envelope": envelope, "cells": cells, "labels": labels}
    return Drawing(ax=ax, sites=sites, lifted=tops, **parts)


def _rings(path: Path) -> list[Array]:
    return np.split(np.asarray(path.vertices), np.flatnonzero(path.codes == Path.MOVETO))[1:]


def _at_height(points: Array, height: float) -> Array:
    return np.column_stack([points[:, :2], np.full(len(points), height)])


def _within(points: Array, box: Array) -> Any:
    return ((points[:, :2] >= box[0]) & (points[:, :2] <= box[1])).all(axis=1)


def _wires(scene: _Lift, region: Path) -> Array:
    """Curves (wires, samples, 3) on the potential along both axes, NaN away from `region`."""
    across, along = np.linspace(1e-9, 1 - 1e-9, _WIRES), np.linspace(1e-9, 1 - 1e-9, 160)
    grid = np.stack(np.meshgrid(along, across), axis=-1)
    x = scene.box[0] + np.vstack([grid, grid[..., ::-1]]) * (scene.box[1] - scene.box[0])
    inside = region.contains_points(x.reshape(-1, 2)).reshape(x.shape[:2])
    return np.dstack([x, np.where(inside, scene.potential(x), np.nan)])


def _dress_in_depth(ax: Any, scene: _Lift, floor: float, low: float, ceiling: float) -> None:
    names = [symbol_name(symbol) for symbol in scene.view.space.symbols(scene.view.coords)]
    ax.set(xlim=scene.box[:, 0], ylim=scene.box[:, 1], zlim=(floor, ceiling))
    ax.set(xlabel=names[0], ylabel=names[1], zlabel=scene.name)
    ax.set_box_aspect((1, 1, 1.05), zoom=0.92)
    ax.view_init(elev=24, azim=-62)
    ax.grid(False)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.pane.set_visible(False)
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.set_zticks([z for z in MaxNLocator(4).tick_values(low, ceiling) if floor < z <= ceiling])
