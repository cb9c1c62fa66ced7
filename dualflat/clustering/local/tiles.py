"""One step of Lloyd's iteration for large samples, compiled and on all cores.

Nearby points share a tile. Most tiles lie in one or two cells, and their bounding boxes show that
without a look at their points.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.compiler import compiled, kernel
from dualflat.runtime.threads import blocks, parallel_for, parallel_map
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# Points whose coordinates and scores stay in the fastest cache together.
TILE = 128
# Multiplications in one task at worst. The tasks, and so the rounding, do not depend on threads.
_TASK = 1 << 25


class Tiles:
    """Points in η with weights. `layout` has coordinates in which to bring nearby ones together."""

    def __init__(self, eta: Array, weights: Array, layout: Array) -> None:
        (n, d), self.order = eta.shape, _curve_order(layout)
        # The last tile is padded with weightless copies of its last point.
        rows = np.pad(self.order, (0, -n % TILE), "edge").reshape(-1, TILE)
        self.tiles = np.empty((len(rows), d + 1, TILE))

        def fill(part: slice) -> None:
            self.tiles[part, :d] = eta.take(rows[part], axis=0).mT
            self.tiles[part, d] = weights[rows[part]]

        parallel_for(fill, blocks(len(rows), BLOCK // TILE))
        self.tiles[-1, d, (n - 1) % TILE + 1 :] = 0
        self.summaries = np.concatenate([*parallel_map(_summaries, np.array_split(self.tiles, 8))])
        self._labels, self._step = np.empty(rows.shape, np.int32), compiled(label_tiles)

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (1, k, d + 1) of η."""
        (own,), count = functions, len(self.tiles)

        def run(part: slice) -> Array:
            sums = np.zeros(own.shape)
            self._step(self.tiles[part], self.summaries[part], own, self._labels[part], sums)
            return sums

        halvings = (self.tiles.size * len(own) // _TASK).bit_length()  # These share out evenly.
        return np.sum([*parallel_map(run, blocks(count, -(-count >> halvings)))], axis=0)[None]

    def labels(self, start: int) -> Labels:
        """The labels of the last step."""
        labels = np.empty(len(self.order), np.intp)
        labels[self.order] = self._labels.ravel()[: len(labels)]
        return labels


def _curve_order(layout: Array) -> Labels:
    """The order along a Z-shaped curve through a grid on the first few coordinates."""
    layout = layout[:, :8]
    width, keys = layout.shape[1], np.zeros(len(layout), np.uint16)
    digits = np.arange(16 // width)
    spread = (np.arange(1 << len(digits))[:, None] >> digits & 1) @ (1 << width * digits)
    for axis, column in enumerate(layout.T):
        few = np.sort(column[:: 1 + len(column) // 2000])
        low, high = few[len(few) // 500], few[-1 - len(few) // 500]
        steps = (column - low) * (len(spread) / (high - low or 1))
        places = steps.clip(0, len(spread) - 1, out=steps).astype(np.intp)
        keys |= (spread << axis).astype(np.uint16).take(places)
    return np.argsort(keys, kind="stable")


def _summaries(tiles: Array) -> Array:
    """For each tile (η, w): the middle (η, 1) of its box, the half-widths, and its sums (wη, w)."""
    low, high, sums = tiles.min(axis=2), tiles.max(axis=2), np.vecdot(tiles, tiles[:, -1:])
    low[:, -1], high[:, -1], sums[:, -1] = 1, 1, tiles[:, -1].sum(axis=1)
    return np.stack([(high + low) / 2, (high - low) / 2, sums], axis=1)


@kernel
def label_tiles(tiles: Any, summaries: Any, functions: Any, labels: Any, sums: Any) -> None:
    """Give each point its highest function, the first in a tie, and add it to that one's sums."""
    scores, best = np.empty(TILE), np.empty(TILE)
    heights, rivals = np.empty(len(functions)), np.empty(len(functions), np.int32)
    for t in range(len(tiles)):
        count = _find_rivals(summaries[t], functions, heights, rivals)
        for i in range(TILE):
            best[i], labels[t, i] = -np.inf, rivals[0]
        if count == 1:
            for axis in range(sums.shape[1]):
                sums[rivals[0], axis] += summaries[t, 2, axis]
            continue
        for rival in rivals[:count]:
            _challenge(tiles[t], functions[rival], rival, scores, best, labels[t])
        for i in range(TILE):
            label, weight = np.uintp(labels[t, i]), tiles[t, -1, i]
            sums[label, -1] += weight
            for axis in range(sums.shape[1] - 1):
                sums[label, axis] += weight * tiles[t, axis, i]


@kernel(_nrt=False)
def _find_rivals(summary: Any, functions: Any, heights: Any, rivals: Any) -> int:
    """List the functions that, somewhere in a box, reach the one that is highest in its middle."""
    top = count = 0
    for j in range(len(functions)):
        height = 0.0
        for axis in range(functions.shape[1]):
            height += functions[j, axis] * summary[0, axis]
        heights[j] = height
        top = j if height > heights[top] else top
    for j in range(len(functions)):
        height, axis = heights[j], 0
        while height < heights[top] and axis < functions.shape[1]:
            height += abs(functions[j, axis] - functions[top, axis]) * summary[1, axis]
            axis += 1
        if not height < heights[top]:
            rivals[count] = j
            count += 1
    return count


@kernel(_nrt=False)
def _challenge(tile: Any, function: Any, rival: int, scores: Any, best: Any, labels: Any) -> None:
    """Give a rival the points of a tile at which its function beats the best so far."""
    height = function[-1]
    for i in range(TILE):
        scores[i] = height
    for axis in range(len(tile) - 1):
        slope = function[axis]
        for i in range(TILE):
            scores[i] += slope * tile[axis, i]
    for i in range(TILE):
        score, top, label = scores[i], best[i], labels[i]
        labels[i] = rival if score > top else label
        best[i] = score if score > top else top
