"""Cells from their edges: sampled, clipped, joined, and mended where that has twisted them."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.audit import shown_sites
from dualflat.diagrams.planar.chains import NOBODY, Edges, chains, refined
from dualflat.diagrams.planar.clipping import clip
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.overlay import fill_in
from dualflat.diagrams.planar.region import Outline, visible
from dualflat.diagrams.planar.rings import Rings, join, polygons
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Mask


class Drawing:
    """The edges of the `wanted` cells, as chains that are cut at the region's outline."""

    def __init__(self, edges: Edges, wanted: Mask, lens: Lens, window: Window) -> None:
        self.edges, self.wanted, self._lens, self._window = edges, wanted, lens, window
        self._outline = Outline(visible(lens, window, self._landmarks), window.is_box)
        self._chains = chains(edges, lens, window)
        self._pieces, self._inside = clip(self._chains, self._outline, window, len(wanted))

    @property
    def is_named(self) -> bool:
        """Whether every piece of the outline has a cell. A ring that no edge crosses has none."""
        return bool((self._pieces.sides[:, 0] != NOBODY).all())

    def rings(self, wanted: Mask) -> tuple[Rings, Mask]:
        """The rings of some cells, and which cells do not close."""
        return join(self._pieces.pick(self._inside), wanted)

    def write(self, cells: Any, wanted: Mask) -> None:
        """Put some polygons into an array, and None for those that are twisted."""
        rings, broken = self.rings(wanted)
        owners, shapes = polygons(rings)
        cells[wanted] = shapely.Polygon()
        cells[owners], cells[broken] = shapes, None

    def refine(self, cells: Any, poor: Mask, share: float) -> None:
        """Sample some cells to a `share` of their own size, and write them and their neighbours."""
        self._chains = refined(self._chains, self.edges, poor, share, self._lens, self._window)
        self._pieces, self._inside = clip(self._chains, self._outline, self._window, len(poor))
        changed = np.append(poor, False)
        changed[self.edges.sides[poor[self.edges.sides].any(axis=1)]] = True
        changed[self._pieces.sides[self._pieces.sides[:, 1] == NOBODY, 0]] = True
        self.write(cells, changed[:-1])

    def mended(self, cells: Any) -> Any:
        """With polygons in place of None, and along the outline where that has no cell."""
        if self.is_named and not shapely.is_missing(cells).any():
            return cells
        cells, settled = cells.copy(), shapely.area(cells) > 0
        if not self.is_named:
            indices, lines, _ = self._pieces.pick(self._pieces.sides[:, 0] == NOBODY).paths()
            lines = shapely.linestrings(self._pieces.points[indices], indices=lines)
            settled[shapely.STRtree(cells).query(lines, "intersects")[1]] = False
        fill_in(cells, settled, self._pieces, self._outline.shape, self._lens, self._window)
        return cells

    def _landmarks(self) -> Floats:
        """The vertices and sites that the outline must go round."""
        y = self.edges.vertices.take(self.edges.ends[self.edges.ends >= 0], axis=0)
        y = y.compress(self._window.holds(y), axis=0)
        return np.vstack([y, shown_sites(self.wanted, self._lens, self._window)[1]])
