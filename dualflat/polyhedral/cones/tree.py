"""The tree of labellings, cut into subtrees that threads or other machines work through."""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

import numpy as np

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.driver import ConeSearch
from dualflat.polyhedral.cones.programs import ProgramSearch
from dualflat.polyhedral.cones.search import Labels, Leaves, Search, Wanted, label_type
from dualflat.polyhedral.cones.walk import walk
from dualflat.runtime.compiler import WORTH_COMPILING, choose, compiled
from dualflat.runtime.threads import parallel_map

R = TypeVar("R")

# Past this dimension, cones for three or more labels have too many rays to beat linear programs.
_MOST_DIMENSIONS = 12
_COMPILING_SECONDS, _FEW_POINTS = 8.0, 10
_TASK_SECONDS, _REMOTE_TASK_SECONDS, _TASK_BYTES = 0.04, 0.25, 1 << 21
_SUBTREES_A_TASK, _REMOTE_TASKS = 8, 256
_WALKERS = 12


class Tree:
    """The partitions of a configuration into k classes by affine functions.

    The points are labelled one at a time, and a leaf labels them all. Leaves come in lexicographic
    order for the points in `order`, whichever search finds them and on however many threads.

    Attributes
    ----------
    order : ndarray
        The points, in the order of the columns of the labels.
    leaf_seconds : float
        Roughly the time that one core spends on a leaf.
    """

    def __init__(self, configuration: Configuration, k: int) -> None:
        self.configuration, self.k = configuration, k
        n, self._dimension = len(configuration), (k - 1) * (configuration.rank + 1)
        suits_cones = self._dimension <= (63 if k == 2 else _MOST_DIMENSIONS)
        self.order = configuration.spread_order() if suits_cones else configuration.sweep_order()
        self._programs = ProgramSearch(configuration, k, self.order, sweep=not suits_cones)
        self.leaf_seconds = 5e-5 + 2e-10 * (n * k) ** 2 * self._dimension + 4e-8 * n**2 / k**2
        self._cones = None
        if suits_cones and self._may_compile():
            self._cones = ConeSearch(configuration, k, self.order)
            self.leaf_seconds = 8e-7 * (1.2 if k == 2 else 2.1) ** max(self._dimension - 6, 0)

    @property
    def guess(self) -> float:
        """The number of leaves, to within a few powers of ten. It only steers the work."""
        n, k, rank = len(self.order), self.k, self.configuration.rank
        on_a_line = math.comb(n - 1, k - 1)
        spread = on_a_line**rank // math.factorial(rank) // min(k - 1, n - k + 1) ** (rank - 1)
        return float(min(max(spread, on_a_line), k**n // math.factorial(k), 10**300))

    def map(
        self,
        finish: Callable[[Leaves], R],
        wanted: Wanted,
        *,
        seconds: float = 0,
        executor: Executor | None = None,
    ) -> Iterator[R]:
        """Yield ``finish(leaves)`` for block after block of leaves, in order.

        `finish` runs where the leaves were found, and takes about `seconds` for each.
        """
        budget = _TASK_SECONDS if executor is None else _REMOTE_TASK_SECONDS
        leaves = min(
            budget / (self.leaf_seconds + seconds), _TASK_BYTES / len(self.order) ** wanted.labels
        )
        *above, depth = self._depths(max(leaves / _SUBTREES_A_TASK, 2))
        blocks: Iterable[Labels] = [self._root()]
        for level in above:
            blocks = self._deepen(blocks, level)
        task = functools.partial(_finish_subtrees, self, depth, finish, wanted)
        if executor is not None:
            results = _remote_map(task, _batches(blocks), executor)
        elif self._cones is None:  # Small linear programs hold the interpreter's lock.
            results = map(task, _batches(blocks))
        else:
            compiled(walk)  # So that any notice comes before the progress bar.
            results = parallel_map(task, _batches(blocks))
        for result in results:
            yield from result

    def extend(self, prefixes: Labels, depth: int, wanted: Wanted) -> Iterator[Leaves]:
        """The labellings of the first `depth` points that start with a row of `prefixes`."""
        covers_simplex = prefixes.shape[1] > self.configuration.rank
        search: Search = self._cones if self._cones and covers_simplex else self._programs
        return search.extend(prefixes, depth, wanted)

    def sample(self, random: np.random.Generator) -> float:
        """An unbiased estimate of the number of leaves, by Knuth's method with several walkers.

        A few nodes of each level stand for it all, and go on to their descendants at the next.
        """
        nodes, weight = self._root(), 1.0
        for depth in self._depths(2 if self._cones is None else 8):
            if len(nodes) > _WALKERS:
                weight *= len(nodes) / _WALKERS
                nodes = nodes[random.choice(len(nodes), _WALKERS, replace=False)]
            nodes = np.concatenate(
                [leaves.labels for leaves in self.extend(nodes, depth, Wanted(True))]
            )
        return weight * len(nodes)

    def _may_compile(self) -> bool:
        seconds = self.guess * self.leaf_seconds
        if seconds < _COMPILING_SECONDS or len(self.order) <= _FEW_POINTS:
            seconds = min(seconds, WORTH_COMPILING / 2)
        return choose(walk, seconds) is not walk

    def _root(self) -> Labels:
        return np.zeros((1, 1), label_type(self.k))

    def _depths(self, growth: float) -> list[int]:
        """Levels down to the leaves, each with at most about `growth` times the nodes of the last."""
        first = self.configuration.rank + 1 if self._cones else 1
        depths = [len(self.order)]
        while (depth := depths[-1]) > first:
            by_power = depth / growth ** (1 / (self._dimension - 1))
            depths.append(
                max(first, min(round(by_power), depth - max(round(math.log(growth, self.k)), 1)))
            )
        return depths[::-1]

    def _deepen(self, blocks: Iterable[Labels], depth: int) -> Iterator[Labels]:
        for prefixes in _batches(blocks):
            for leaves in self.extend(prefixes, depth, Wanted(labels=True)):
                yield leaves.labels


def _batches(blocks: Iterable[Labels]) -> Iterator[Labels]:
    for block in blocks:
        for start in range(0, len(block), _SUBTREES_A_TASK):
            yield block[start : start + _SUBTREES_A_TASK]


def _finish_subtrees(
    tree: Tree, depth: int, finish: Callable[[Leaves], R], wanted: Wanted, prefixes: Labels
) -> list[R]:
    return [finish(leaves) for leaves in tree.extend(prefixes, depth, wanted) if leaves.total]


def _remote_map(
    task: Callable[[Labels], R], batches: Iterable[Labels], executor: Executor
) -> Iterator[R]:
    """`Executor.map`, which would submit every task at once, with a bounded number under way."""
    pending: deque[Future[R]] = deque()
    try:
        for batch in batches:
            pending.append(executor.submit(task, batch))
            if len(pending) == _REMOTE_TASKS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
