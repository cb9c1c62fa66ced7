"""One step of Lloyd's iteration for small samples: two matrix products."""

from __future__ import annotations

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.blas import SMALL_PRODUCT, small_products
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array


class Products:
    """Points in η with weights. Several starts take their step side by side."""

    def __init__(self, eta: Array, weights: Array) -> None:
        self.columns = np.ones((eta.shape[1] + 1, len(eta)))
        self.columns[:-1] = eta.T
        self.weighted = (self.columns * weights).T

    def sums(self, functions: Array) -> Array:
        """Each cluster's sums of (wη, w), for affine functions (starts, k, d + 1) of η."""
        table = small_products(functions, self.columns)
        self._members = table == table.max(axis=1, keepdims=True)
        if np.count_nonzero(self._members) != table[:, 0].size:  # A tie goes to the first.
            self._members = table.argmax(axis=1, keepdims=True) == np.c_[: table.shape[1]]
        table[:] = self._members
        parts = blocks(len(self.weighted), SMALL_PRODUCT // functions[0].size)
        return np.add.reduce([table[..., part] @ self.weighted[part] for part in parts])

    def labels(self, start: int) -> Labels:
        """The labels that one start got in the last step."""
        return self._members[start].argmax(axis=0)
