"""A weighted sum of laws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualflat.divergences.laws.law import UNDERFLOW, Landmarks, Law, Place, Rows
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array

_AT_ONCE = 32


class Blend(Law):
    """One mixture of all the distributions in `parts`, with positive `weights` that sum to 1."""

    shape = ()

    def __init__(self, weights: Array, parts: Sequence[Law]) -> None:
        members = [(law, row) for law in parts for row in range(law.size)]
        self.members = [member for member, weight in zip(members, weights, strict=True) if weight]
        self.weights = weights[weights > 0]
        self.discrete = parts[0].discrete
        self.depth = min(law.depth for law in parts)
        self.planar = all(law.planar for law in parts)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        count = x.offset.shape[1]
        total: Any = -np.inf
        lost: Any = False
        # A few at a time, so that memory does not grow with their number.
        for part in blocks(len(self.members), _AT_ONCE):
            members = self.members[part]
            logs = np.array([law.log_density(np.full(count, row), x) for law, row in members])
            logs += np.log(self.weights[part])[:, None, None]
            lost |= np.isnan(logs.sum(axis=0))
            top = np.fmax(np.fmax.reduce(logs, axis=0), total)
            shares = np.exp(np.fmax(logs - top, -50)).sum(axis=0) + np.exp(
                np.fmax(total - top, -50)
            )
            total = top + np.log(shares)
        # A lost component matters only if the others are about as low.
        return np.where(lost & (total < UNDERFLOW + 45), np.nan, total)

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        parts = [law.landmarks(np.full(len(rows), row), given) for law, row in self.members]
        return Landmarks.join(parts)

    def draw(self, row: int, cube: Array) -> Place:
        """The last coordinate picks the component, and is then stretched to be uniform again."""
        starts = np.cumsum(self.weights) - self.weights
        picks = np.searchsorted(starts, cube[:, -1], side="right") - 1
        cube = np.column_stack([cube[:, :-1], (cube[:, -1] - starts[picks]) / self.weights[picks]])
        base, offset = np.empty((2, len(cube), self.width))
        for index, (law, own) in enumerate(self.members):
            if (chosen := picks == index).any():
                base[chosen], offset[chosen] = law.draw(own, cube[chosen])
        return Place(base, offset[None])
