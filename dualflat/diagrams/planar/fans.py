"""A straight diagram's vertices and edges, from the fan of triangles round each of its cells.

Corner k is slot ``k % 3`` of triangle ``k // 3``. It stands for the edge that leaves that
triangle's vertex with the corner's cell on the left.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dualflat.diagrams.planar.chains import LOOSE, Edges
from dualflat.diagrams.planar.convex import boxed
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.lines import straight_edges
from dualflat.diagrams.planar.rings import Rings, polygons, walk
from dualflat.diagrams.planar.vertices import place
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.surface import VAGUE
from dualflat.diagrams.tables import representatives
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 14
_ENDLESS = 2.0**64  # Windows.
_NARROW = 2.0**-32  # Radians.
_STEPS = np.array([[1, 1, -2], [2, -1, -1]])  # From each slot to the next, and the one after.


class Fans:
    """The triangulation of an envelope of rank 2, with each triangle's vertex placed in y."""

    def __init__(self, envelope: Envelope, lens: Lens, window: Window) -> None:
        self._lens, self._window, self._triangles = lens, window, envelope.simplices
        self._cells, self._ahead = self._triangles.ravel(), np.empty_like(envelope.adjacent)
        for slot in range(3):
            self._ahead[:, slot - 1] = envelope.adjacent[:, slot]
        triples = self._triangles.take(envelope.examples, axis=0)
        self.vertices, errors = place(triples, lens, window)
        self._names = self._merged(envelope.corner_of, errors)

    def inner_cells(self) -> Iterator[tuple[Indices, Any]]:
        """In blocks, the cells that stay in the window's box and the domain, and their polygons."""
        seeds = self._seeds()
        seeds[self._triangles[~self._window.holds(self.vertices).take(self._names)]] = -1
        firsts = np.sort(seeds[seeds >= 0])  # Neighbours stay in the cache.

        def apply(block: slice) -> tuple[Indices, Any]:
            return polygons(self._rings(firsts[block], self.vertices, self._names).tidied())

        return parallel_map(apply, blocks(len(firsts), _BLOCK))

    def boxed_rings(self, wanted: Mask) -> Rings | None:
        """Those of some cells, if they are straight, the window is a box and the domain a plane."""
        if not (self._window.is_box and self._lens.straight) or self._lens.surface.is_bounded:
            return None
        points = self.vertices.take(self._names, axis=0)
        rays = (self._cells == INFINITE).nonzero()[0]
        points[rays // 3] = self._ray_ends(rays, points)
        if np.isnan(points).any():
            return None
        seeds = self._seeds()[:-1][wanted]
        return boxed(self._rings(seeds[seeds >= 0], points, np.arange(len(points))), self._window)

    def edges(self, wanted: Mask) -> Edges:
        """The edges of some cells."""
        wanted = np.append(wanted, False)
        corners = np.flatnonzero(wanted.take(self._cells))
        near, slots = np.divmod(corners, 3)
        far, left = self._ahead.take(corners), self._cells.take(corners)
        behind, right = self._cells.take(corners + _STEPS.take(slots, axis=1))
        ends = self._names.take([near, far])
        kept = (right != INFINITE) & ((left < right) | ~wanted.take(right)) & (ends[0] != ends[1])
        sides, ends = (np.compress(kept, pair, axis=1).T for pair in ([left, right], ends))
        before = self._triangles.take(far[kept], axis=0) @ np.ones(3, int) - (left + right)[kept]
        used = np.zeros(len(self.vertices), bool)
        used[ends] = ~np.isnan(self.vertices[ends, 0])
        ends = np.where(used[ends], used.cumsum()[ends] - 1, LOOSE)
        thirds = np.column_stack([behind[kept], before])
        return straight_edges(sides, thirds, ends, self.vertices[used], self._lens, self._window)

    def _seeds(self) -> Indices:
        """A corner of each cell, or −1; and last, one of INFINITE."""
        seeds = np.full(len(self._lens.surface.lift) + 1, -1)
        seeds[self._cells] = np.arange(len(self._cells))
        return seeds

    def _rings(self, firsts: Indices, points: Floats, names: Indices) -> Rings:
        following: Any = self._following
        if len(self._cells) < _BLOCK // 8:  # One look at every corner is quicker than one a step.
            following = following(np.arange(len(self._cells))).take
        corners, offsets = walk(following, firsts)
        return Rings(points.take(names.take(corners // 3), axis=0), offsets, self._cells[firsts])

    @np.errstate(all="ignore")
    def _ray_ends(self, corners: Indices, points: Floats) -> Floats:
        """A very far point on the ray opposite each corner at INFINITE, or NaN if it is vague.

        It is NaN too for nearly opposite rays, as the chord between their ends would come close.
        """
        lift, window, slopes = self._lens.surface.lift, self._window, self._lens.slopes(None)
        following = corners + _STEPS[:, corners % 3]
        (left, right), starts = self._cells[following], points[self._ahead.take(following[1])]
        turn = slopes[:, ::-1] * [-1, 1] / window.size[:, None]
        steps = (lift.values[left, :2] - lift.values[right, :2]) @ turn.T
        errors = (lift.errors[left, :2] + lift.errors[right, :2]) @ np.abs(turn.T)
        lengths = np.hypot(*steps.T)
        lengths[np.hypot(*errors.T) > VAGUE * lengths] = np.nan
        steps /= lengths[:, None]
        openings = np.hypot(*(steps + steps[corners.searchsorted(self._following(corners))]).T)
        reaches = np.where(openings > _NARROW, _ENDLESS * (1 + window.distances(starts)), np.nan)
        return starts + steps * reaches[:, None] * window.size

    def _following(self, corners: Indices) -> Indices:
        cells, ahead = self._cells.take(corners), 3 * self._ahead.take(corners).astype(np.intp)
        second, third = (self._cells[slot:].take(ahead) == cells for slot in (1, 2))
        return ahead + second + 2 * third

    def _merged(self, names: Indices, errors: Floats) -> Indices:
        """Each triangle's vertex, once the edges that are shorter than their errors are contracted.

        Rounding leaves such an edge with no direction, so it could twist its cells.
        """
        most, x = self._window.slack / 64, self.vertices[:, 0].take(names)
        corners = np.flatnonzero(np.abs(x.take(self._ahead) - x[:, None]) <= 2 * most[0])
        if not len(corners):
            return names
        ends = names.take([corners // 3, self._ahead.take(corners)])
        ends = ends.compress(ends[0] < ends[1], axis=1)
        (first, second), reach = self.vertices[ends], np.minimum(errors[ends], most).sum(axis=0)
        ends = ends.compress((np.abs(first - second) <= reach).all(axis=1), axis=1)
        return representatives(ends, errors @ (1 / most))[names] if ends.size else names


def strip_edges(envelope: Envelope, lens: Lens, window: Window) -> Edges:
    """The edges of an envelope of lower rank, which are whole parallel lines."""
    sides = np.zeros((0, 2), np.intp) if envelope.rank == 0 else envelope.simplices
    sides = sides[(sides != INFINITE).all(axis=1)].astype(np.intp)
    thirds, ends = np.full_like(sides, INFINITE), np.full_like(sides, LOOSE)
    return straight_edges(sides, thirds, ends, np.zeros((0, 2)), lens, window)
