"""Weighted observations in groups, and their means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, first_row, one_per_row
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK, in_blocks


class Groups:
    """Weighted observations in groups, numbered in `index`."""

    def __init__(self, count: int, weights: Any, groups: Any) -> None:
        self.names: Any = [None]
        self.index = np.broadcast_to(np.intp(0), count)
        if groups is not None:
            self.names, self.index = _numbered(groups)
            if self.index.shape != (count,):
                cause = f"needs {count} labels, one a row, but has shape {self.index.shape}"
                raise InputError("groups", cause)
        self.weights = None
        if weights is not None:
            self.weights = one_per_row(weights, count, "weights", sign="non-negative")
            self.weights = np.ldexp(self.weights, -np.frexp(self.weights.max())[1])
        plain = weights is None and groups is None
        self.totals = np.array([count]) if plain else np.bincount(self.index, self.weights)
        if not self.totals.all():
            raise InputError("weights", f"are all zero{self.describe(np.argmin(self.totals))}")

    def describe(self, group: Any) -> str:
        """The end of a message about one group."""
        return "" if self.names[group] is None else f" in group {str(self.names[group])!r}"

    def mean(self, values: Array, statistics: Callable[[Array], Array] = np.asarray) -> Array:
        """The mean in each group of the rows of (n, width), or of their statistics."""
        count = len(self.names)

        def sums(block: slice) -> Any:
            columns = statistics(values[block]).T
            if self.weights is not None:
                columns = columns * self.weights[block]
            if count == 1:
                return np.ascontiguousarray(columns).sum(axis=1, keepdims=True)
            return np.array([np.bincount(self.index[block], x, count) for x in columns])

        # Every block has a sum for every group, so many groups need longer blocks.
        parts = in_blocks(sums, len(values), min(values.shape[1], BLOCK / (4 * count)))
        return np.transpose(sum(parts) / self.totals).copy()

    def tally(self, outcomes: NDArray[np.intp], m: int) -> Array:
        """The weight that each group gives to each of m outcomes, shape (groups, m)."""
        count = len(self.names)
        cells = outcomes if count == 1 else self.index * m + outcomes
        return np.bincount(cells, self.weights, count * m).reshape(count, m).astype(float)

    def centred(self, values: Array) -> tuple[Array, Array]:
        """The groups' means, and each row's difference from its own. Equal rows give exactly 0."""
        rough = self.mean(values)
        mean = rough + self.mean(values - self.spread(rough))
        return mean, values - self.spread(mean)

    def members(self, values: Array, group: Any) -> tuple[Array, Array]:
        """The rows of one group that have weight, and their weights."""
        weights = np.ones(len(values)) if self.weights is None else self.weights
        chosen = (self.index == group) & (weights > 0)
        return values[chosen], weights[chosen]

    def spread(self, rows: Array) -> Array:
        """One row for each group, as rows that broadcast against the observations."""
        return rows if len(rows) == 1 else rows.take(self.index, axis=0)


def _numbered(groups: Any) -> tuple[Any, Any]:
    """The distinct labels in order, and each row's place among them."""
    labels = groups if isinstance(groups, list) else np.asarray(groups)
    if isinstance(labels, list) or (labels.dtype == object and labels.ndim == 1):
        if set(map(type, labels)) == {str}:  # Hashing text is far quicker than sorting it.
            places = {name: place for place, name in enumerate(sorted(set(labels)))}
            return list(places), np.fromiter(map(places.get, labels), np.intp, len(labels))
        labels = np.asarray(labels)
    if labels.ndim != 1 or not labels.size:
        return [], labels
    if labels.dtype.kind in "fO" and (missing := _missing(labels)).any():
        raise InputError("groups", "the label is missing", first_row(missing))
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < 4 * len(labels):
        used = np.bincount(labels) > 0  # Small integers need no sort.
        return np.flatnonzero(used), (np.cumsum(used) - 1).take(labels)
    return np.unique(labels, return_inverse=True)


def _missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    if labels.dtype.kind == "f":
        return np.isnan(labels)
    # NaN differs from itself, and pandas' NA will not say.
    return np.array([x is None or str(x == x) != "True" for x in labels])
