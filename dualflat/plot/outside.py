"""The domain's edge, and hatching over what lies beyond it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from dualflat.diagrams import voronoi
from dualflat.diagrams.slices import Slice
from dualflat.plot.cells import domain_rings
from dualflat.plot.palette import INK
from dualflat.plot.view import View, box_corners
from dualflat.spaces import Points
from dualflat.spaces.points import Array


class Outside(PathCollection):
    """Hatching outside the domain, `near` a point or in a slice. Its outline is the domain's edge.

    It is worked out when it is drawn, so it follows the limits of the axes.
    """

    def __init__(self, near: Points | Slice, coords: str) -> None:
        super().__init__([], facecolors="#f4f4f5", edgecolors=INK, linewidths=1.2, zorder=1.5)
        self.set(hatch="///", hatch_linewidth=0.25)
        self._near, self._coords = near, coords
        self._shown: list[float] = []

    def draw(self, renderer: Any) -> None:
        """Find the domain within the present limits, and hatch the rest."""
        ax: Any = self.axes
        limits = np.sort(ax.viewLim.get_points(), axis=0)
        if limits.tolist() != self._shown:
            self._shown = limits.tolist()
            self.set_paths([])
            with suppress(ValueError):  # A zoom may pass what floats can tell apart.
                # The sides of this box are out of sight, so only the domain's edge is stroked.
                self._cover(limits + np.outer([-0.02, 0.02], limits[1] - limits[0]))
        super().draw(renderer)

    def _cover(self, box: Array) -> None:
        near, coords = self._near, self._coords
        if isinstance(near, Slice):
            inside = domain_rings(near, box.ravel(), coords)
        elif View(near.space, coords).points_at(box_corners(box)) is not None:
            return  # Domains are convex, so this one holds the whole box.
        elif near.space.dim == 1:
            (ends,) = voronoi(near).intervals(coords).bounds
            inside = [box_corners(np.column_stack([ends.clip(*box[:, 0]), box[:, 1]]))]
        else:
            inside = domain_rings(voronoi(near), box.ravel(), coords)
        rings = (np.vstack([ring, ring[:1]]) for ring in [box_corners(box)[::-1], *inside])
        self.set_paths([Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))])


def add_outside(ax: Axes, near: Points, view: View) -> Outside | None:
    """Hatch what lies outside the domain of some points, unless that is done or needless."""
    if view.on_triangle or any(isinstance(artist, Outside) for artist in ax.collections):
        return None
    first = near.reshape(-1)[:1]  # A diagram works around its sites, which keeps digits.
    site = first if first.interior.any() else near.space.anchor.reshape(-1)
    return ax.add_collection(Outside(site, view.coords), autolim=False)  # type: ignore[return-value]
