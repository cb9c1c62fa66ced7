"""One step of Lloyd's iteration on lifted points: label each one, and add up the clusters."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.compiler import compiled, kernel
from dualflat.runtime.intrinsics import fma
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces.points import Array
from dualflat.spaces.space import BLOCK

# Points whose coordinates and scores stay in the fastest cache together.
TILE = 256
# Multiplications in one task. The tasks, and so the rounding, do not depend on the threads.
_TASK = 1 << 23


class Products:
    """The step as matrix products, for several starts at once. It needs no compiler."""

    def __init__(self, eta: Array, weights: Array) -> None:
        self.rows = np.column_stack([eta, np.ones(len(eta))])
        self.weights = weights

    def __call__(self, functions: Array) -> tuple[Labels, Array]:
        """Labels (starts, n) and sums of (wη, w), for affine functions (starts, k, d + 1) of η."""
        starts, k, width = functions.shape
        labels, sums = np.empty((starts, len(self.rows)), np.intp), np.zeros((starts * k, width))
        for block in blocks(len(self.rows), BLOCK // (starts * k)):
            rows = self.rows[block]
            scores = rows @ functions.reshape(-1, width).T
            best = scores.reshape(-1, starts, k).argmax(axis=2)
            labels[:, block] = best.T
            scores[:] = 0
            places = best + np.arange(0, scores.size, k).reshape(best.shape)
            scores.ravel()[places] = self.weights[block, None]
            sums += scores.T @ rows
        return labels, sums.reshape(functions.shape)


class Tiles:
    """The same step in a compiled kernel, on all cores."""

    def __init__(self, eta: Array, weights: Array) -> None:
        (n, d), full = eta.shape, len(eta) // TILE
        # The kernel takes two coordinates at a time. Padding has no weight.
        self.tiles = np.zeros((full + 1, d + d % 2, TILE))
        self.tiles[:full, :d] = eta[: full * TILE].reshape(full, TILE, d).mT
        self.tiles[full, :d, : n % TILE] = eta[full * TILE :].T
        self.weights = np.pad(weights, (0, TILE - n % TILE)).reshape(-1, TILE)
        self.n, self.label_tiles = n, compiled(label_tiles)

    def __call__(self, functions: Array) -> tuple[Labels, Array]:
        """See `Products`."""
        (starts, k, width), (count, even, _) = functions.shape, self.tiles.shape
        # The kernel takes four functions at a time. Padding never wins.
        slopes = np.pad(functions[..., :-1], ((0, 0), (0, -k % 4), (0, even + 1 - width)))
        heights = np.pad(functions[..., -1], ((0, 0), (0, -k % 4)), constant_values=-np.inf)
        labels, sums = np.empty((starts, count, TILE), np.intp), np.zeros((starts, k, even + 1))

        def run(task: tuple[int, slice]) -> Array:
            start, block = task
            part = np.zeros((k, even + 1))
            data = self.tiles[block], self.weights[block]
            self.label_tiles(*data, slopes[start], heights[start], labels[start, block], part)
            return part

        parts = blocks(count, _TASK // (TILE * (k + 8) * even))
        tasks = [(start, block) for start in range(starts) for block in parts]
        for (start, _), part in zip(tasks, parallel_map(run, tasks), strict=True):
            sums[start] += part
        return labels.reshape(starts, -1)[:, : self.n], sums[..., [*range(width - 1), even]]


@kernel
def label_tiles(
    tiles: Any, weights: Any, slopes: Any, heights: Any, labels: Any, sums: Any
) -> None:
    """Give each point its highest function, the first in a tie, and add it to that one's sums."""
    scores, best = np.empty((4, TILE)), np.empty(TILE)
    for t in range(len(tiles)):
        for i in range(TILE):
            best[i], labels[t, i] = -np.inf, 0
        for first in range(0, len(heights), 4):
            _score_four(tiles[t], slopes, heights, first, scores)
            _keep_highest(scores, first, best, labels[t])
        _add_up(tiles[t], weights[t], labels[t], sums)


@kernel(_nrt=False)
def _score_four(tile: Any, slopes: Any, heights: Any, j: int, scores: Any) -> None:
    for row in range(4):
        height = heights[j + row]
        for i in range(TILE):
            scores[row, i] = height
    for axis in range(0, len(tile), 2):
        a0, a1, a2, a3 = _four(slopes, j, axis)
        b0, b1, b2, b3 = _four(slopes, j, axis + 1)
        for i in range(TILE):
            x, y = tile[axis, i], tile[axis + 1, i]
            scores[0, i] = fma(a0, x, fma(b0, y, scores[0, i]))
            scores[1, i] = fma(a1, x, fma(b1, y, scores[1, i]))
            scores[2, i] = fma(a2, x, fma(b2, y, scores[2, i]))
            scores[3, i] = fma(a3, x, fma(b3, y, scores[3, i]))


@kernel(_nrt=False)
def _four(slopes: Any, j: int, axis: int) -> tuple[float, float, float, float]:
    return slopes[j, axis], slopes[j + 1, axis], slopes[j + 2, axis], slopes[j + 3, axis]


@kernel(_nrt=False)
def _keep_highest(scores: Any, first: int, best: Any, labels: Any) -> None:
    for i in range(TILE):
        top, label = best[i], labels[i]
        for row in range(4):
            label = first + row if scores[row, i] > top else label
            top = scores[row, i] if scores[row, i] > top else top
        best[i], labels[i] = top, label


@kernel(_nrt=False)
def _add_up(tile: Any, weights: Any, labels: Any, sums: Any) -> None:
    even = len(tile)
    for i in range(TILE):
        label, weight = np.uintp(labels[i]), weights[i]
        sums[label, even] += weight
        for axis in range(0, even, 2):
            sums[label, axis] += weight * tile[axis, i]
            sums[label, axis + 1] += weight * tile[axis + 1, i]
