"""One step of Lloyd's iteration for larger samples. It needs no compiler.

Single precision shows that most points stay in their clusters. The rest are scored again in double
precision, and only they change the sums.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.blas import SMALL_PRODUCT
from dualflat.runtime.threads import blocks, thread_count
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

_TILE = 336  # The most points in one product.
# Multiplications in one task, where a score's other costs count as 32 of them. The tasks, and so
# the rounding, do not depend on threads.
_TASK = 1 << 25
# Covers what underflows in single precision.
_TINY = np.float32(1e-30)


class Screening:
    """Points in η with weights, and their latest labels and sums. Starts come one at a time."""

    @np.errstate(over="ignore")
    def __init__(self, eta: Array, weights: Array, k: int) -> None:
        (n, d), self.eta, self.weights = eta.shape, eta, weights
        self.tile = min(max(SMALL_PRODUCT // (k * (d + 1)) // 16, 1) * 16, _TILE)
        self.tiles = np.ones((n // self.tile + 1, d + 1, self.tile), np.float32)
        whole, rest = np.split(eta, [n - n % self.tile])
        singles = self.tiles[:, :-1]
        singles[:-1], singles[-1, :, : len(rest)] = whole.reshape(-1, self.tile, d).mT, rest.T
        self.lengths = np.sqrt(np.einsum("tdi,tdi->ti", singles, singles).ravel() + _TINY)
        # With only two tasks, handing over the GIL costs more than a second thread gains.
        halvings = (tasks := n * k * (d + 32) // _TASK).bit_length() * (tasks > 1)
        self.parts = blocks(n, self.tile * ((len(singles) >> halvings) + 1))
        # Columns whose sums cannot cancel. To take another for one only costs time.
        self.positive = np.append((eta[:: 1 + n // 100] >= 0).all(axis=0), True)
        self._labels = np.zeros(n, np.intp)
        self._sums, self._peaks = np.zeros((2, k, d + 1))
        self._add_up(0, slice(None))
        # A step can be shorter than the start of a thread. These end when the object does.
        self._map: Any = ThreadPoolExecutor(thread_count()).map if halvings else map

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (1, k, d + 1) of η."""
        sums, peaks = self._sums, self._peaks
        sums += sum(self._map(partial(self._relabel, functions[0]), self.parts))
        # A sum that has shrunk has lost digits, and an exact zero must stay one.
        np.maximum(peaks, sums, out=peaks)
        for j in ((16 * sums < peaks) @ self.positive).nonzero()[0]:
            self._add_up(j, self._labels == j)
        return sums[None].copy()

    def labels(self, start: int) -> Labels:
        """The labels of the last step."""
        return self._labels.copy()

    def _add_up(self, cluster: int, rows: Any) -> None:
        weights = self.weights[rows]
        moments = np.einsum("n,nd->d", weights, self.eta[rows])
        self._peaks[cluster] = self._sums[cluster] = *moments, weights.sum()

    @np.errstate(all="ignore")
    def _relabel(self, functions: Array, part: slice) -> Any:
        """Relabel a part of the points, and return the change in the sums."""
        rows = self._doubtful(functions, part)
        tiles = 2 * BLOCK // (sum(functions.shape) * self.tile) + 1
        return sum(self._move(functions, rows[b]) for b in blocks(len(rows), tiles * self.tile))

    def _move(self, functions: Array, rows: Labels) -> Array:
        count, (k, width) = len(rows), functions.shape
        tiles = np.ones((-(-count // self.tile), self.tile, width))
        tiles.reshape(-1, width)[:count, :-1] = self.eta.take(rows, axis=0)
        table = tiles @ functions.T.copy()
        chosen = table.reshape(-1, k)[:count].argmax(axis=1)
        # The table of scores becomes one of the weights that join and leave.
        table.fill(0)
        places, weights = np.arange(0, count * k, k), self.weights[rows]
        table.ravel()[places + chosen] = weights
        table.ravel()[places + self._labels[rows]] -= weights
        self._labels[rows] = chosen
        return (table.mT @ tiles).sum(axis=0)

    def _doubtful(self, functions: Array, part: slice) -> Labels:
        """The points whose own function may not be the highest."""
        (k, width), count = functions.shape, part.stop - part.start
        singles = (functions - functions.sum(axis=0) / k).astype(np.float32)
        tiles = self.tiles[part.start // self.tile : -(-part.stop // self.tile)]
        scores = np.empty((k, len(tiles) * self.tile), np.float32)
        np.matmul(singles, tiles, out=scores.reshape(k, -1, self.tile).swapaxes(0, 1))
        places = self._labels[part] * scores.shape[1] + np.arange(count)
        leads = scores.take(places)
        scores.ravel()[places] = -np.inf
        leads -= scores.max(axis=0)[:count]
        slope = np.sqrt(np.vecdot(*[singles[:, :-1]] * 2).max() + _TINY)
        sizes = self.lengths[part] * slope + np.abs(singles[:, -1]).max()
        return part.start + (~(leads > sizes * ((width + 3) * 2.0**-23))).nonzero()[0]
