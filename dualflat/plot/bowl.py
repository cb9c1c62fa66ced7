"""The lift of a planar diagram, in three dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.path import Path
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from dualflat.plot import triangle
from dualflat.plot.cells import cell_paths, domain_rings, rings
from dualflat.plot.drawing import Drawing
from dualflat.plot.heights import Heights
from dualflat.plot.palette import INK
from dualflat.plot.text import PLAIN, symbol_name
from dualflat.plot.ticks import Ticks
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

_WIRES, _SAMPLES = 13, 240
# The gap under the envelope, in its own heights. A shallow bowl shows its inside.
_CLEARANCE = 1.8
_HEADROOM = 0.3  # How far the net may rise over the envelope, in the same unit.
_HALVINGS = 20
_AZIMUTHS = (-62, -118, 62, 118)
_INSET = 1e-9


class _NamedAxes(Axes3D):
    """Axes whose names a layout engine leaves room for, which Matplotlib's own are not."""

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        return super().get_tightbbox(*arguments, **options | {"for_layout_only": False})


def draw_bowl(heights: Heights, ax: Any, colors: Array, texts: list[str] | None) -> Drawing:
    """The potential as a net, the envelope's facets under it, and the cells on the floor."""
    paths = cell_paths(heights.diagram, heights.view, heights.window)
    outlines = [(site, ring) for site, path in enumerate(paths) for ring in rings(path)]
    if not outlines:
        raise InputError("window", "does not meet the domain")
    facets = [np.column_stack([ring, heights.plane(site, ring)]) for site, ring in outlines]
    levels, lifted = np.concatenate(facets)[:, 2], heights.lifted()
    wires = _net(heights, levels)
    low, high = levels.min(), np.nanmax(wires[..., 2], initial=levels.max())
    floor = low - _CLEARANCE * (high - low or 1)
    lifted[((lifted[:, :2] < heights.box[0]) | (lifted[:, :2] > heights.box[1])).any(1)] = np.nan
    if on_triangle := _suits_triangle(heights):
        for points in (*facets, *wires, lifted):
            points[:, :2] = triangle.TO_PAGE.transform(points[:, :2])

    look: dict[str, Any] = {"facecolors": colors[[site for site, _ in outlines]]}
    look |= {"edgecolors": "white", "linewidths": min(0.9, 5 / np.sqrt(len(facets)))}
    cells = Poly3DCollection([_lowered(facet, floor) for facet in facets], zorder=1, **look)
    envelope = Poly3DCollection(facets, zorder=3, **look)
    potential = Line3DCollection(list(wires), colors=INK, linewidths=0.45, alpha=0.4, zorder=4)
    shadows = _lowered(lifted, floor)
    drops = Line3DCollection(list(np.stack([lifted, shadows], axis=1)), zorder=2)
    drops.set(color=INK, linewidth=0.5, linestyle=":", alpha=0.7)
    ax.computed_zorder = False
    for collection in (cells, drops, envelope, potential):
        ax.add_collection3d(collection, autolim=False)
    dots = {"s": min(12, 900 / len(lifted)), "color": INK, "linewidths": 0, "depthshade": False}
    sites, tops = ax.scatter(*shadows.T, zorder=2, **dots), ax.scatter(*lifted.T, zorder=5, **dots)
    labels = [
        ax.text(*place, f" {text}", fontsize="small", zorder=6, **PLAIN)
        for text, place in zip(texts or [], shadows, strict=False)
        if np.isfinite(place).all()
    ]
    ax.set_zlim(floor, high)
    if type(ax) is Axes3D:
        ax.__class__ = _NamedAxes
    if on_triangle:
        _dress_triangle(ax, heights, floor)
    else:
        _dress(ax, heights, _azimuth(heights, wires))
    parts = {"potential": potential, "envelope": envelope, "cells": cells, "labels": labels}
    return Drawing(ax=ax, sites=sites, lifted=tops, **parts)


def _lowered(points: Array, height: float) -> Array:
    return np.column_stack([points[:, :2], np.full(len(points), height)])


def _net(heights: Heights, envelope: Array) -> Array:
    """Curves (wires, samples, 3) on the potential: along both axes, and around its rim.

    Where it shoots up far over the heights of the `envelope`, it is cut off at a level rim.
    """
    across, along = np.linspace(0, 1, _WIRES)[1:-1], np.linspace(_INSET, 1 - _INSET, _SAMPLES)
    grid = np.stack(np.meshgrid(along, across), axis=-1)
    x = heights.box[0] + np.vstack([grid, grid[..., ::-1]]) * np.ptp(heights.box, axis=0)
    borders = domain_rings(heights.diagram, heights.window, heights.view.coords)
    inside = np.any([Path(ring).contains_points(x.reshape(-1, 2)) for ring in borders], axis=0)
    inside = inside.reshape(x.shape[:2])
    z = np.where(inside, heights.potential(x), np.nan)
    if not np.isfinite(z).any():  # The domain slips between the wires.
        return np.dstack([x, z])
    top = max(envelope.max() + _HEADROOM * np.ptp(envelope), np.nanquantile(z, 0.9))
    below = z <= top
    # A wire's first sample past the cut moves back onto it.
    wire, step = np.nonzero(below[:, 1:] != below[:, :-1])
    last, past = (wire, step + ~below[wire, step]), (wire, step + below[wire, step])
    wires = np.where(below[..., None], np.dstack([x, z]), np.nan)
    middle, rims = x[below].mean(axis=0), np.vstack([_rim(ring, heights.box) for ring in borders])
    # A ring is a polygon a little inside the domain's edge, where the potential may be infinite.
    beyond = rims + 0.01 * (rims - middle)
    rims = np.where(np.isnan(heights.potential(beyond))[..., None], beyond, rims)
    ends = np.vstack([x[past], *rims])
    starts = np.vstack([x[last], np.broadcast_to(middle, (len(ends) - len(wire), 2))])
    wires[past], rims = np.split(_climb(heights, starts, ends, top), [len(wire)])
    return np.vstack([wires, rims.reshape(-1, _SAMPLES, 3)])


def _climb(heights: Heights, start: Array, end: Array, top: float) -> Array:
    """On each segment, the last point (x, y, z) of the potential that is no higher than `top`."""
    reached = end.copy()
    cut = ~(heights.potential(end) <= top)
    start, end = start[cut], end[cut]
    for _ in range(_HALVINGS if cut.any() else 0):
        middle = (start + end) / 2
        below = (heights.potential(middle) <= top)[:, None]
        start, end = np.where(below, middle, start), np.where(below, end, middle)
    reached[cut] = start
    return np.column_stack([reached, heights.potential(reached)])


def _rim(ring: Array, box: Array) -> Array:
    """Even steps (4, samples, 2) around a ring, a hair inside it."""
    steps = np.linalg.norm(np.diff(ring, axis=0) / np.ptp(box, axis=0), axis=1)
    way = np.r_[0, steps.cumsum()] / steps.sum()
    shares = (np.arange(4)[:, None] + np.linspace(0, 1, _SAMPLES)) / 4
    rim = np.stack([np.interp(shares, way, column) for column in ring.T], axis=-1)
    return rim + _INSET * (ring.mean(axis=0) - rim)


def _suits_triangle(heights: Heights) -> bool:
    """Whether the floor's coordinates are two of three probabilities, and all are in view."""
    anchor = heights.view.space.anchor
    return (
        triangle.suits(anchor.space)
        and triangle.fits_in(heights.window)
        and np.allclose(anchor.get(heights.view.coords), anchor.params[:2])
    )


def _dress_triangle(ax: Any, heights: Heights, floor: float) -> None:
    ax.set(xlim=(0, 1), ylim=(-0.12, 0.88))
    ax.set_axis_off()
    ax.set_box_aspect((1, 1, 0.85), zoom=1.25)
    ax.view_init(elev=30, azim=-80)
    outward = 1.13 * triangle.CORNERS - 0.13 * triangle.CORNERS.mean(axis=0)
    for corner, name in zip(outward, heights.view.space.names(), strict=True):
        ax.text(*corner, floor, symbol_name(name), ha="center", va="center", zorder=6)


def _azimuth(heights: Heights, wires: Array) -> float:
    """The corner to look from. A surface that falls away from the eye would be seen edge on."""
    points = wires[np.isfinite(wires[..., 2])]
    x = (points[:, :2] - heights.box[0]) / np.ptp(heights.box, axis=0)
    slope = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), points[:, 2])[0][:2]
    angles = np.radians(_AZIMUTHS)
    rise = slope @ [np.cos(angles), np.sin(angles)]
    return _AZIMUTHS[rise.argmin() if len(x) and rise[0] > 0.1 * np.ptp(points[:, 2]) else 0]


def _dress(ax: Any, heights: Heights, azimuth: float) -> None:
    first, second = map(symbol_name, heights.view.space.names(heights.view.coords))
    ax.set(xlim=heights.box[:, 0], ylim=heights.box[:, 1], xlabel=first, ylabel=second)
    ax.set_zlabel(heights.name, labelpad=10)
    ax.tick_params(labelsize="small")
    ax.tick_params("z", pad=5)
    ax.set_box_aspect((1, 1, 1.1), zoom=0.97)
    ax.view_init(elev=30, azim=azimuth)
    ax.grid(False)
    ranges = (*heights.box.T, ax.get_zlim())
    for axis, (start, end) in zip((ax.xaxis, ax.yaxis, ax.zaxis), ranges, strict=True):
        axis.pane.set_visible(False)
        ticks = Ticks(nbins=6 if axis is ax.zaxis else 4, steps=[1, 2, 5, 10]).tick_values(
            start, end
        )
        if axis is ax.xaxis:  # At the near corner, a tick in x would run into one in y.
            ticks = ticks[
                abs(ticks - (end if abs(azimuth) < 90 else start)) >= 0.05 * (end - start)
            ]
        axis.set_ticks(ticks)
