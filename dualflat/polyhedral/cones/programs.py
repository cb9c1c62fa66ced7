"""The search by one linear program a branch. It needs no compiler, and suits any dimension."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.search import Labels, Leaves, Wanted, label_type
from dualflat.polyhedral.cones.separation import Floats, Integers, clear_margin, separate

_CLASHES_KEPT = 256


class _Node(NamedTuple):
    labels: list[int]
    choices: int  # One bit for each pair of a point and its label.
    costs: Floats | None


class ProgramSearch:
    """A depth-first search that remembers why labellings failed.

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
        self._clashes: dict[int, tuple[int, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramSearch, (self.configuration, self.k, self.order, self.sweep)

    def extend(self, prefixes: Labels, depth: int, wanted: Wanted) -> Iterator[Leaves]:
        """The labellings of the first `depth` points that start with a row of `prefixes`."""
        stack = [
            _Node(labels, self._choices(labels, range(len(labels))), None)
            for labels in prefixes[::-1].tolist()
        ]
        leaves = []
        while stack:
            node = stack.pop()
            if len(node.labels) == depth:
                leaves.append(node)
            else:
                stack.extend(reversed(list(self._children(node))))
        labels = np.array([leaf.labels for leaf in leaves], label_type(self.k)).reshape(-1, depth)
        costs = np.array([self._costs(leaf) for leaf in leaves if wanted.costs])
        yield Leaves(len(leaves), labels, costs.reshape(-1, self.k, self.configuration.rank + 1))

    def _choices(self, labels: list[int], points: Iterable[int]) -> int:
        return sum(1 << (point * self.k + labels[point]) for point in points)

    def _costs(self, node: _Node) -> Floats | None:
        if node.costs is not None:
            return node.costs
        return separate(self.configuration, self.order, np.array(node.labels)).costs

    def _children(self, node: _Node) -> Iterator[_Node]:
        point, used = len(node.labels), max(node.labels) + 1
        must_open = used + len(self.order) - point == self.k
        cheapest = self._cheapest(node.costs, point)
        for label in range(used if must_open else 0, min(used + 1, self.k)):
            choice = point * self.k + label
            child = _Node([*node.labels, label], node.choices | 1 << choice, None)
            if label == cheapest:
                yield child._replace(costs=node.costs)
            elif label == used if self.sweep else point <= self.configuration.rank:
                yield child
            elif (costs := self._solve(child, choice)) is not None:
                yield child._replace(costs=costs)

    def _cheapest(self, costs: Floats | None, point: int) -> int | None:
        """The label that the costs of the parent give a point, if rounding cannot change it."""
        if costs is None:
            return None
        values = (costs @ self.configuration.coordinates[self.order[point]]).tolist()
        least, second, *_ = sorted([*values, np.inf])
        return values.index(least) if second - least > 2 * clear_margin(costs) else None

    def _solve(self, node: _Node, choice: int) -> Floats | None:
        clashes, absent = self._clashes.get(choice, ()), ~node.choices
        for clash in clashes:
            if not clash & absent:
                return None
        points = self.order[: len(node.labels)]
        verdict = separate(self.configuration, points, np.array(node.labels))
        if verdict.clash is not None:
            clash = self._choices(node.labels, set(self._position[verdict.clash].tolist()))
            self._clashes[choice] = (clash, *clashes[:_CLASHES_KEPT])
        return verdict.costs
