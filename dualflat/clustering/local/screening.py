"""One step of Lloyd's iteration for large samples in many dimensions. It needs no compiler.

Single precision shows that most points stay in their clusters. The rest are scored again in double
precision, and only they change the sums.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.threads import blocks, thread_count
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# Multiplications up to which BLAS keeps a product on the calling thread.
_PRODUCT = 1 << 18
# Scores in one task. The tasks, and so the rounding, do not depend on threads.
_TASK = 1 << 19
# Covers what underflows in single precision.
_TINY = np.float32(1e-30)


class Screening:
    """Points in η with weights, and for each start their labels and sums so far."""

    @np.errstate(over="ignore")
    def __init__(self, eta: Array, weights: Array, k: int) -> None:
        (n, d), self.eta, self.weights = eta.shape, eta, weights
        self.tile = max(_PRODUCT // (k * (d + 1)) // 16, 1) * 16
        self.tiles = np.ones((n // self.tile + 1, d + 1, self.tile), np.float32)
        whole, rest = np.split(eta, [n - n % self.tile])
        singles = self.tiles[:, :-1]
        singles[:-1], singles[-1, :, : len(rest)] = whole.reshape(-1, self.tile, d).mT, rest.T
        self.lengths = np.sqrt(np.einsum("tdi,tdi->ti", singles, singles).ravel() + _TINY)
        self.parts = blocks(n, self.tile * (_TASK // (k * self.tile) + 1))
        # Columns whose sums cannot cancel. To take another for one only costs time.
        self.positive = np.append((eta[:: 1 + n // 100] >= 0).all(axis=0), True)
        self._labels = np.empty((0, n), np.intp)
        # A step can be shorter than the start of a thread. These end when the object does.
        # With few tasks, handing over the GIL costs more than a second thread gains.
        self._map: Any = ThreadPoolExecutor(thread_count()).map if len(self.parts) > 2 else map

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (starts, k, d + 1) of η."""
        if fresh := len(self._labels) != len(functions):
            self._labels = np.zeros((len(functions), len(self.eta)), np.intp)
            self._sums, self._peaks = np.zeros((2, *functions.shape))
        for own, labels, sums, peaks in zip(
            functions, self._labels, self._sums, self._peaks, strict=True
        ):
            sums += sum(self._map(partial(self._relabel, own, labels, fresh), self.parts))
            # A sum that has shrunk has lost digits, and an exact zero must stay one.
            np.maximum(peaks, sums, out=peaks)
            for j in np.flatnonzero((16 * sums < peaks)[:, self.positive].any(axis=1)):
                weights = self.weights[rows := labels == j]
                peaks[j] = sums[j] = *np.einsum("n,nd->d", weights, self.eta[rows]), weights.sum()
        return self._sums.copy()

    def labels(self, start: int) -> Labels:
        """The labels that one start got in the last step."""
        return self._labels[start].copy()

    @np.errstate(all="ignore")
    def _relabel(self, functions: Array, labels: Labels, fresh: bool, part: slice) -> Array:
        """Relabel a part of the points, and return the change in the sums."""
        rows = np.r_[part] if fresh else self._doubtful(functions, labels, part)
        change = np.zeros(functions.shape)
        tiles = 2 * BLOCK // (sum(functions.shape) * self.tile) + 1
        for block in blocks(len(rows), tiles * self.tile):
            change += self._move(functions, labels, fresh, rows[block])
        return change

    def _move(self, functions: Array, labels: Labels, fresh: bool, rows: Labels) -> Array:
        count, (k, width) = len(rows), functions.shape
        tiles = np.ones((-(-count // self.tile), self.tile, width))
        tiles.reshape(-1, width)[:count, :-1] = self.eta.take(rows, axis=0)
        table = tiles @ functions.T.copy()
        chosen = table.reshape(-1, k)[:count].argmax(axis=1)
        # The table of scores becomes one of the weights that join and leave.
        table[:] = 0
        places, weights = np.arange(count) * k, self.weights[rows]
        table.ravel()[places + chosen] = weights
        if not fresh:
            table.ravel()[places + labels[rows]] -= weights
        labels[rows] = chosen
        return (table.mT @ tiles).sum(axis=0)

    def _doubtful(self, functions: Array, labels: Labels, part: slice) -> Labels:
        """The points whose own function may not be the highest."""
        (k, width), count = functions.shape, part.stop - part.start
        singles = (functions - functions.mean(axis=0)).astype(np.float32)
        tiles = self.tiles[part.start // self.tile : -(-part.stop // self.tile)]
        scores = np.empty((k, len(tiles) * self.tile), np.float32)
        np.matmul(singles, tiles, out=scores.reshape(k, -1, self.tile).swapaxes(0, 1))
        places = labels[part] * scores.shape[1] + np.arange(count)
        leads = scores.take(places)
        scores.ravel()[places] = -np.inf
        leads -= scores.max(axis=0)[:count]
        slope = np.sqrt(np.vecdot(*[singles[:, :-1]] * 2).max() + _TINY)
        sizes = self.lengths[part] * slope + np.abs(singles[:, -1]).max()
        return part.start + np.flatnonzero(~(leads > 2 * sizes * ((width + 3) * 2.0**-24)))
