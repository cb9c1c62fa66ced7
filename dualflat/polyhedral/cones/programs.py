"""The search by one linear program a branch. It needs no compiler, and suits any dimension."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.search import Labels, Leaves, Wanted, label_type
from dualflat.polyhedral.cones.separation import Floats, Integers, Programs, clear_margin, separate
from dualflat.runtime.threads import blocks

_CLASHES_KEPT = 256
_ENTRIES = 1 << 17  # In the linear programs of one batch.


class _Nodes(NamedTuple):
    labels: Labels  # (count, depth)
    costs: Floats  # (count, k, corners). NaN for an unused label, and where none are known.

    def take(self, rows: Any) -> _Nodes:
        return _Nodes(self.labels[rows], self.costs[rows])


class ProgramSearch:
    """A depth-first search, in batches of nodes, that remembers why labellings failed.

    Parameters
    ----------
    configuration : Configuration
    k : int
    order : ndarray
        The order in which the points are labelled.
    sweep : bool
        Whether that is the sweep order, in which any point can open a new class. Otherwise it
        starts with the simplex, whose corners can take any labels.
    """

    def __init__(self, configuration: Configuration, k: int, order: Integers, sweep: bool) -> None:
        self.configuration, self.k, self.order, self.sweep = configuration, k, order, sweep
        self._position = np.argsort(order)
        self._clashes: dict[tuple[int, int], tuple[int, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramSearch, (self.configuration, self.k, self.order, self.sweep)

    def extend(self, prefixes: Labels, depth: int, wanted: Wanted) -> Iterator[Leaves]:
        """The labellings of the first `depth` points that start with a row of `prefixes`."""
        shape = len(prefixes), self.k, self.configuration.rank + 1
        stack = [_Nodes(prefixes.astype(label_type(self.k)), np.full(shape, np.nan))]
        done = [none := _Nodes(np.empty((0, depth), label_type(self.k)), stack[0].costs[:0])]
        while stack:
            if (nodes := stack.pop()).labels.shape[1] < depth:
                nodes = self._children(nodes)
                size = _ENTRIES // (nodes.labels.shape[1] * self.k**2 * shape[2])
                stack.extend(map(nodes.take, blocks(len(nodes.labels), size)[::-1]))
            else:
                done.append(nodes)
            # What is done with leaves costs less in large blocks.
            if not stack or sum(part.labels.size for part in done) > _ENTRIES:
                labels, costs = map(np.concatenate, zip(*done, strict=True))
                for row in np.flatnonzero(np.isnan(costs[:, 0, 0]) & wanted.costs):
                    costs[row] = separate(self.configuration, self.order, labels[row]).costs
                yield Leaves(len(labels), labels, costs)
                done = [none]

    def _children(self, nodes: _Nodes) -> _Nodes:
        point, used = nodes.labels.shape[1], nodes.labels.max(axis=1).astype(int)[:, None] + 1
        must_open, choices = used + len(self.order) - point == self.k, np.arange(self.k)
        parent, label = np.nonzero(np.where(must_open, choices == used, choices <= used))
        labels = np.column_stack([nodes.labels[parent], label.astype(nodes.labels.dtype)])
        inherits = label == self._cheapest(nodes.costs, point)[parent]
        costs = np.where(inherits[:, None, None], nodes.costs[parent], np.nan)
        is_free = label == used[parent, 0] if self.sweep else point <= self.configuration.rank
        kept, classes = inherits | is_free, np.maximum(used[parent, 0], label + 1)
        for k in set(classes[~kept].tolist()):
            rows = np.flatnonzero(~kept & (classes == k))
            for row, found in self._solve(labels[rows], k):
                kept[rows[row]], costs[rows[row], :k] = True, found
        return _Nodes(labels, costs).take(kept)

    def _cheapest(self, costs: Floats, point: int) -> Integers:
        """The label that each node's costs give a point, or −1 if rounding could change it."""
        values = np.fmin(
            np.vecdot(costs, self.configuration.coordinates[self.order[point]]), np.inf
        )
        close = values <= (values.min(axis=1) + 2 * clear_margin(np.nan_to_num(costs)))[:, None]
        return np.where(close.sum(axis=1) == 1, values.argmin(axis=1), -1)

    def _solve(self, labels: Labels, k: int) -> Iterator[tuple[int, Floats]]:
        """The rows of labels that k costs can give, with those costs."""
        depth = labels.shape[1]
        if k == 1:
            yield from enumerate(np.zeros((len(labels), 1, 1)))
            return
        programs = Programs(self.configuration, self.order[:depth], labels, k)
        # One bit for each pair of a point and a label that it does not have.
        others = (labels[..., None] != np.arange(self.k)).reshape(len(labels), -1)
        for row, packed in enumerate(np.packbits(others, axis=1, bitorder="little")):
            absent, choice = int.from_bytes(packed, "little"), (depth, labels.item(row, -1))
            clashes = self._clashes.get(choice, ())
            if not all(map(absent.__and__, clashes)):
                continue
            costs, clash = programs.decide(row)
            if clash is not None:
                points = set(self._position[clash].tolist())
                bits = sum(1 << (point * self.k + labels.item(row, point)) for point in points)
                self._clashes[choice] = (bits, *clashes[:_CLASHES_KEPT])
            elif costs is not None:
                yield row, costs
