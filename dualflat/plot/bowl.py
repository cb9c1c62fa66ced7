"""The lift of a planar diagram, in three dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.path import Path
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from dualflat.plot import triangle
from dualflat.plot.cells import cell_paths, domain_rings, rings
from dualflat.plot.drawing import Drawing
from dualflat.plot.heights import Heights, extent
from dualflat.plot.palette import INK
from dualflat.plot.text import PLAIN, symbol_name
from dualflat.plot.ticks import Ticks
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

_WIRES, _SAMPLES = 13, 240
# The gap under the envelope, in its own heights. A shallow bowl shows its inside.
_CLEARANCE = 1.8
_INSET = 1e-9


def draw_bowl(heights: Heights, ax: Any, colors: Array, texts: list[str] | None) -> Drawing:
    """The potential as a net, the envelope's facets under it, and the cells on the floor."""
    paths = cell_paths(heights.diagram, heights.view, heights.window)
    outlines = [(site, ring) for site, path in enumerate(paths) for ring in rings(path)]
    if not outlines:
        raise InputError("window", "does not meet the domain")
    facets = [np.column_stack([ring, heights.plane(site, ring)]) for site, ring in outlines]
    wires, lifted = _net(heights), heights.lifted()
    low, high = extent(np.concatenate(facets)[:, 2], wires[..., 2])
    floor = low - _CLEARANCE * (high - low)
    wires[wires[..., 2] > high] = np.nan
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
    if on_triangle:
        _dress_triangle(ax, heights, floor)
    else:
        _dress(ax, heights, low, high)
    parts = {"potential": potential, "envelope": envelope, "cells": cells, "labels": labels}
    return Drawing(ax=ax, sites=sites, lifted=tops, **parts)


def _lowered(points: Array, height: float) -> Array:
    return np.column_stack([points[:, :2], np.full(len(points), height)])


def _net(heights: Heights) -> Array:
    """Curves (wires, samples, 3) on the potential: along both axes, and around its rim."""
    across, along = np.linspace(0, 1, _WIRES)[1:-1], np.linspace(_INSET, 1 - _INSET, _SAMPLES)
    grid = np.stack(np.meshgrid(along, across), axis=-1)
    x = heights.box[0] + np.vstack([grid, grid[..., ::-1]]) * np.ptp(heights.box, axis=0)
    borders = domain_rings(heights.diagram, heights.window, heights.view.coords)
    inside = np.any([Path(ring).contains_points(x.reshape(-1, 2)) for ring in borders], axis=0)
    x[~inside.reshape(x.shape[:2])] = np.nan
    x = np.vstack([x, *(_rim(ring, heights.box) for ring in borders)])
    return np.dstack([x, heights.potential(x)])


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
        ax.text(*corner, floor, symbol_name(name), ha="center", va="center", zorder=2)


def _dress(ax: Any, heights: Heights, low: float, high: float) -> None:
    first, second = map(symbol_name, heights.view.space.names(heights.view.coords))
    ax.set(xlim=heights.box[:, 0], ylim=heights.box[:, 1], xlabel=first, ylabel=second)
    ax.set_zlabel(heights.name, labelpad=8)
    ax.set_box_aspect((1, 1, 1.1), zoom=0.97)
    ax.view_init(elev=30, azim=-62)
    ax.grid(False)
    ranges = (*heights.box.T, (low, high))
    for axis, (start, end) in zip((ax.xaxis, ax.yaxis, ax.zaxis), ranges, strict=True):
        axis.pane.set_visible(False)
        ticks = Ticks(nbins=4, steps=[1, 2, 5, 10]).tick_values(start, end)
        # The last tick in x would run into the first in y.
        axis.set_ticks(ticks[ticks <= end - 0.05 * (end - start)] if axis is ax.xaxis else ticks)
