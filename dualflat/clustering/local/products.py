"""One step of Lloyd's iteration for small samples, as matrix products. It needs no compiler."""

from __future__ import annotations

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK


class Products:
    """Points in η with weights. Several starts take their step side by side."""

    def __init__(self, eta: Array, weights: Array) -> None:
        self.rows, self.weights = np.column_stack([eta, np.ones(len(eta))]), weights

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (starts, k, d + 1) of η."""
        starts, k, width = functions.shape
        self._labels = np.empty((len(self.rows), starts), np.intp)
        sums = np.zeros((starts * k, width))
        for block in blocks(len(self.rows), BLOCK // (starts * k)):
            table = self.rows[block] @ functions.reshape(-1, width).T
            labels = table.reshape(-1, starts, k).argmax(axis=2, out=self._labels[block])
            # The table of scores becomes one of memberships.
            table[:] = 0
            places = labels + np.arange(0, table.size, k).reshape(labels.shape)
            table.ravel()[places] = self.weights[block, None]
            sums += table.T @ self.rows[block]
        return sums.reshape(functions.shape)

    def labels(self, start: int) -> Labels:
        """The labels that one start got in the last step."""
        return self._labels[:, start].copy()
