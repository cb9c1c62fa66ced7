"""Cells from their edges: sampled, clipped, joined, and mended where that has twisted them."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.audit import shown_sites
from dualflat.diagrams.planar.chains import LOOSE, NOBODY, Chains, Edges, chains, refined
from dualflat.diagrams.planar.clipping import clip
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.overlay import fill_in
from dualflat.diagrams.planar.region import Outline, visible
from dualflat.diagrams.planar.rings import EMPTY, Rings, join, polygons
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import representatives
from dualflat.polyhedral.hull.lift import Floats, Mask

_REACHES = 4.0 ** np.arange(1, 22)  # Units in the last place.


class Drawing:
    """The edges of the `wanted` cells, as chains that are cut at the region's outline."""

    def __init__(self, edges: Edges, wanted: Mask, lens: Lens, window: Window) -> None:
        self.edges, self.wanted, self._lens, self._window = edges, wanted, lens, window
        self._outline = Outline(visible(lens, window, self._landmarks), window.is_box)
        self._cut(chains(edges, lens, window))

    @property
    def is_named(self) -> bool:
        """Whether every piece of the outline has a wanted cell. An uncrossed ring has none."""
        left, right = self._pieces.sides.T
        return bool(np.append(self.wanted, False)[left[right == NOBODY]].all())

    def rings(self, wanted: Mask) -> tuple[Rings, Mask]:
        """The rings of some cells, and which cells do not close."""
        return join(self._pieces.pick(self._inside), wanted)

    def write(self, cells: Any, wanted: Mask) -> None:
        """Put some polygons into an array, and None for those that are twisted."""
        rings, broken = self.rings(wanted)
        owners, shapes = polygons(rings)
        cells[wanted] = EMPTY
        cells[owners], cells[broken] = shapes, None

    def refine(self, cells: Any, poor: Mask, share: float) -> None:
        """Sample some cells to a `share` of their own size, and write them and their neighbours."""
        self._cut(refined(self._chains, self.edges, poor, share, self._lens, self._window))
        changed = np.append(poor, False)
        changed[self.edges.sides[poor[self.edges.sides].any(axis=1)]] = True
        changed[self._pieces.sides[self._pieces.sides[:, 1] == NOBODY, 0]] = True
        self.write(cells, changed[:-1])

    def contract(self, cells: Any) -> None:
        """Contract ever longer edges of the straight cells that rounding has twisted.

        Where many thin cells nearly meet, a vertex can be rounded across a long edge. No edge goes
        that is visible, or that is not short beside the way between its sites.
        """
        lens, window, (sides, ends, vertices) = self._lens, self._window, self.edges[:3]
        apart = np.abs(np.diff(lens.homes(sides), axis=1)[:, 0] / window.size).max(axis=1)
        most = np.fmin(apart[:, None] * window.size, window.slack) / 16
        for reach in _REACHES:
            rows = np.flatnonzero(shapely.is_missing(cells)[sides].any(axis=1))
            rows = rows[(ends[rows, 0] != ends[rows, 1]) & (ends[rows] != LOOSE).all(axis=1)]
            start, end = vertices[ends[rows].T]
            largest = np.abs(start / window.size).max(axis=1, keepdims=True)
            longest = np.minimum(reach * np.spacing(largest) * window.size, most[rows])
            rows = rows[(np.abs(end - start) <= longest).all(axis=1)]
            if len(rows):
                degrees = np.bincount(ends[ends != LOOSE], minlength=len(vertices))
                ends = np.append(representatives(ends[rows].T, -degrees), LOOSE)[ends]
                self.edges = self.edges._replace(ends=ends)
                self._cut(chains(self.edges, lens, window))
                self.write(cells, self.wanted)

    def mended(self, cells: Any) -> Any:
        """With polygons in place of None, and along the outline where that has no cell."""
        if self.is_named and not shapely.is_missing(cells).any():
            return cells
        cells, settled = cells.copy(), shapely.area(cells) > 0
        if not self.is_named:
            indices, lines, _ = self._pieces.pick(self._pieces.sides[:, 0] == NOBODY).paths()
            lines = shapely.linestrings(self._pieces.points[indices], indices=lines)
            settled[shapely.STRtree(cells).query(lines, "intersects")[1]] = False
        twisted = np.append(shapely.is_missing(cells), False)
        kept = self._inside | twisted[self._pieces.sides].any(axis=1)
        pieces, inside = self._pieces.pick(kept), self._inside[kept]
        fill_in(cells, settled, pieces, inside, self._outline.shape, self._lens, self._window)
        return cells

    def _cut(self, found: Chains) -> None:
        self._chains = found
        self._pieces, self._inside = clip(found, self._outline, self._window, len(self.wanted))

    def _landmarks(self) -> Floats:
        """The vertices and sites that the outline must go round."""
        y = self.edges.vertices.compress(self._window.holds(self.edges.vertices), axis=0)
        return np.vstack([y, shown_sites(self.wanted, self._lens, self._window)[1]])
