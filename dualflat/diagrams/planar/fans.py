"""A straight diagram's vertices and edges, from the fan of triangles round each of its cells.

Corner k is slot ``k % 3`` of triangle ``k // 3``. It stands for the edge that leaves that
triangle's vertex with the corner's cell on the left.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from dualflat.diagrams.planar.chains import LOOSE, Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.lines import straight_edges
from dualflat.diagrams.planar.rings import Rings, walk
from dualflat.diagrams.planar.vertices import merge, place
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

T = TypeVar("T")

_BLOCK = 1 << 14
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

    def map_rings(self, function: Callable[[Rings], T]) -> Iterator[T]:
        """Apply a function to blocks of rings: those that stay in the window's box and domain."""
        seeds = np.full(len(self._lens.surface.lift) + 1, -1)
        seeds[self._cells] = np.arange(len(self._cells))
        seeds[self._triangles[~self._window.holds(self.vertices).take(self._names)]] = -1
        firsts = np.sort(seeds[seeds >= 0])  # Neighbours stay in the cache.

        def apply(block: slice) -> T:
            corners, offsets = walk(self._following, firsts[block])
            points = self.vertices.take(self._names.take(corners // 3), axis=0)
            return function(Rings(points, offsets, self._cells.take(firsts[block])).tidied())

        return parallel_map(apply, blocks(len(firsts), _BLOCK))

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

    def _following(self, corners: Indices) -> Indices:
        cells, ahead = self._cells.take(corners), 3 * self._ahead.take(corners).astype(np.intp)
        return (
            ahead
            + (self._cells[1:].take(ahead) == cells)
            + 2 * (self._cells[2:].take(ahead) == cells)
        )

    def _merged(self, names: Indices, errors: Floats) -> Indices:
        """Each triangle's vertex, once the edges that are shorter than their errors are contracted.

        Rounding leaves such an edge with no direction, so it could twist its cells.
        """
        most, x = self._window.slack / 64, self.vertices[:, 0].take(names)
        corners = np.flatnonzero(np.abs(x.take(self._ahead) - x[:, None]) <= 2 * most[0])
        ends = names.take([corners // 3, self._ahead.take(corners)])
        ends = ends.compress(ends[0] < ends[1], axis=1)
        (first, second), reach = self.vertices[ends], np.minimum(errors[ends], most).sum(axis=0)
        ends = ends.compress((np.abs(first - second) <= reach).all(axis=1), axis=1)
        return merge(ends, errors / most)[names] if ends.size else names


def strip_edges(envelope: Envelope, lens: Lens, window: Window) -> Edges:
    """The edges of an envelope of lower rank, which are whole parallel lines."""
    sides = np.zeros((0, 2), np.intp) if envelope.rank == 0 else envelope.simplices
    sides = sides[(sides != INFINITE).all(axis=1)].astype(np.intp)
    thirds, ends = np.full_like(sides, INFINITE), np.full_like(sides, LOOSE)
    return straight_edges(sides, thirds, ends, np.zeros((0, 2)), lens, window)
