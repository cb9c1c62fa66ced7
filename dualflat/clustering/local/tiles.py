"""One step of Lloyd's iteration for large samples, compiled and on all cores.

Nearby points share a tile. Most tiles lie in one or two cells, and their bounding boxes show that
without a look at their points.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.compiler import compiled, kernel
from dualflat.runtime.intrinsics import fma
from dualflat.runtime.threads import blocks, parallel_for, parallel_map
from dualflat.spaces.points import Array

# Points whose coordinates and scores stay in the fastest cache together.
TILE = 128
# Multiplications in one task at worst. The tasks, and so the rounding, do not depend on threads.
_TASK = 1 << 25


class Tiles:
    """Points in η with weights. `layout` has coordinates in which to bring nearby ones together."""

    def __init__(self, eta: Array, weights: Array, layout: Array) -> None:
        (n, d), self.order = eta.shape, _curve_order(layout)
        count, even = -(-n // TILE), d + d % 2  # The kernel takes two coordinates at a time.
        self.tiles = np.zeros((count, even + 1, TILE))
        # For each tile: the middle of its box, the half-widths, and the sums of (wη, w).
        self.summaries = np.zeros((count, 3, even + 1))
        fill, self._step = compiled(fill_tiles), compiled(label_tiles)
        eta, weights = np.require(eta, float, ["C", "W"]), np.require(weights, float, ["C", "W"])

        def run(part: slice) -> None:
            order = self.order[part.start * TILE :]
            fill(eta, weights, order, self.tiles[part], self.summaries[part])

        parallel_for(run, _parts(self.tiles, 32))
        self.d, self._labels = d, np.empty((count, TILE), np.int32)

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (1, k, d + 1) of η."""
        columns = [*range(self.d), -1]
        padded = np.zeros((functions.shape[1], self.tiles.shape[1]))
        padded[:, columns] = functions[0]

        def run(part: slice) -> Array:
            sums = np.zeros_like(padded)
            self._step(self.tiles[part], self.summaries[part], padded, self._labels[part], sums)
            return sums

        return np.sum([*parallel_map(run, _parts(self.tiles, len(padded)))], 0)[None, :, columns]

    def labels(self, start: int) -> Labels:
        """The labels of the last step."""
        labels = np.empty(len(self.order), np.intp)
        labels[self.order] = self._labels.ravel()[: len(labels)]
        return labels


def _parts(tiles: Array, passes: int) -> list[slice]:
    """Equal tasks for some passes over the tiles. A power of two shares out evenly."""
    return blocks(len(tiles), -(-len(tiles) >> (tiles.size * passes // _TASK).bit_length()))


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


@kernel
def fill_tiles(eta: Any, weights: Any, order: Any, tiles: Any, summaries: Any) -> None:
    """Copy points into tiles, with their weights in the last row, and summarise each tile."""
    for t in range(len(tiles)):
        for i in range(TILE):
            # The last tile is padded with weightless copies of its last point.
            row = order[min(t * TILE + i, len(order) - 1)]
            tiles[t, -1, i] = weights[row] if t * TILE + i < len(order) else 0.0
            summaries[t, 2, -1] += tiles[t, -1, i]
            for axis in range(eta.shape[1]):
                tiles[t, axis, i] = eta[row, axis]
                summaries[t, 2, axis] += tiles[t, -1, i] * eta[row, axis]
        for axis in range(eta.shape[1]):
            low = high = tiles[t, axis, 0]
            for value in tiles[t, axis]:
                low, high = min(low, value), max(high, value)
            summaries[t, 0, axis], summaries[t, 1, axis] = (high + low) / 2, (high - low) / 2
        summaries[t, 0, -1] = 1.0


@kernel
def label_tiles(tiles: Any, summaries: Any, functions: Any, labels: Any, sums: Any) -> None:
    """Give each point its highest function, the first in a tie, and add it to that one's sums."""
    scores, best = np.empty((4, TILE)), np.empty(TILE)
    heights, rivals = np.empty(len(functions)), np.empty(len(functions) + 3, np.int32)
    for t in range(len(tiles)):
        count = _find_rivals(summaries[t], functions, heights, rivals)
        for i in range(TILE):
            best[i], labels[t, i] = -np.inf, rivals[0]
        if count == 1:
            for axis in range(sums.shape[1]):
                sums[rivals[0], axis] += summaries[t, 2, axis]
            continue
        for first in range(0, count, 4):
            _score_four(tiles[t], functions, rivals[first:], scores)
            _keep_highest(scores, rivals[first:], best, labels[t])
        _add_up(tiles[t], labels[t], sums)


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
    for spare in range(3):  # They are taken four at a time.
        rivals[count + spare] = rivals[count - 1]
    return count


@kernel(_nrt=False)
def _score_four(tile: Any, functions: Any, rivals: Any, scores: Any) -> None:
    for row in range(4):
        height = functions[rivals[row], -1]
        for i in range(TILE):
            scores[row, i] = height
    for axis in range(0, len(tile) - 1, 2):
        a0, a1, a2, a3 = _slopes(functions, rivals, axis)
        b0, b1, b2, b3 = _slopes(functions, rivals, axis + 1)
        for i in range(TILE):
            x, y = tile[axis, i], tile[axis + 1, i]
            scores[0, i] = fma(a0, x, fma(b0, y, scores[0, i]))
            scores[1, i] = fma(a1, x, fma(b1, y, scores[1, i]))
            scores[2, i] = fma(a2, x, fma(b2, y, scores[2, i]))
            scores[3, i] = fma(a3, x, fma(b3, y, scores[3, i]))


@kernel(_nrt=False)
def _slopes(functions: Any, rivals: Any, axis: int) -> tuple[float, float, float, float]:
    column = functions[:, axis]
    return column[rivals[0]], column[rivals[1]], column[rivals[2]], column[rivals[3]]


@kernel(_nrt=False)
def _keep_highest(scores: Any, rivals: Any, best: Any, labels: Any) -> None:
    for row in range(4):
        rival = rivals[row]
        for i in range(TILE):
            score, top, label = scores[row, i], best[i], labels[i]
            labels[i] = rival if score > top else label
            best[i] = score if score > top else top


@kernel(_nrt=False)
def _add_up(tile: Any, labels: Any, sums: Any) -> None:
    last = len(tile) - 1
    for i in range(TILE):
        label, weight = np.uintp(labels[i]), tile[last, i]
        sums[label, last] += weight
        for axis in range(0, last, 2):
            sums[label, axis] += weight * tile[axis, i]
            sums[label, axis + 1] += weight * tile[axis + 1, i]
