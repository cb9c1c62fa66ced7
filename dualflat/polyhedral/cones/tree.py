"""The tree of labellings, cut into subtrees that threads or other machines work through."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import TypeVar

import numpy as np

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.driver import ConeSearch, TooManyDoubtsError
from dualflat.polyhedral.cones.programs import ProgramSearch
from dualflat.polyhedral.cones.search import Labels, Leaves, Wanted, label_type
from dualflat.polyhedral.cones.walk import walk
from dualflat.runtime.compiler import WORTH_COMPILING, choose
from dualflat.runtime.threads import ordered_map, parallel_map

R = TypeVar("R")

# Past this dimension, cones for three or more labels have too many rays to beat linear programs.
_MOST_DIMENSIONS = 10
_COMPILING_SECONDS, _FEW_POINTS = 8.0, 10
_TASK_SECONDS, _REMOTE_TASK_SECONDS, _TASK_BYTES = 0.04, 0.25, 1 << 21
_SUBTREES_A_TASK, _REMOTE_TASKS = 8, 256
_MOST_DOUBTS = 2000
_WALKERS = 12


class Tree:
    """The partitions of a configuration into k classes by affine functions.

    The points are labelled one at a time, and a leaf labels them all. Leaves come in lexicographic
    order for the points in `order`, whichever search finds them and on however many threads.
    Their costs do depend on the search, so a `steady` tree chooses it from the input alone.

    Attributes
    ----------
    order : ndarray
        The points, in the order of the columns of the labels.
    leaf_seconds : float
        Roughly the time that one core spends on a leaf.
    """

    def __init__(self, configuration: Configuration, k: int, *, steady: bool = False) -> None:
        self.configuration, self.k = configuration, k
        n, self._dimension = len(configuration), (k - 1) * (configuration.rank + 1)
        suits_cones = self._dimension <= (63 if k == 2 else _MOST_DIMENSIONS)
        self.order = configuration.spread_order() if suits_cones else configuration.sweep_order()
        self._programs = ProgramSearch(configuration, k, self.order, sweep=not suits_cones)
        # Linear programs: their overhead, their size, and the inner nodes for each leaf.
        self.leaf_seconds = (
            3e-5 + 2e-10 * (n * k) ** 2 * self._dimension + 1e-5 * n / self._dimension
        )
        seconds, worth = (
            self.guess() * self.leaf_seconds,
            WORTH_COMPILING if steady else _COMPILING_SECONDS,
        )
        self._is_large = suits_cones and seconds >= worth and n > _FEW_POINTS
        self._suits_cones, self._cones = suits_cones, None
        if suits_cones and self._may_compile(seconds, steady):
            self._cones = ConeSearch(configuration, k, self.order)
            self.leaf_seconds = 8e-7 * (1.2 if k == 2 else 2.1) ** max(self._dimension - 6, 0)

    def guess(self, depth: int | None = None) -> float:
        """The number of nodes at a depth, or of leaves, very roughly. It only steers the work."""
        n, rank = depth or len(self.order), self.configuration.rank
        k = max(min(self.k, n // 2 + 1), self.k - len(self.order) + n)
        on_a_line = math.comb(n - 1, k - 1)
        shrink = math.factorial(rank) * max(min(k - 1, n - k + 1), 1) ** (rank - 1)
        spread = max(on_a_line**rank // shrink, on_a_line)
        return float(min(spread, k**n // math.factorial(k), 10**300))

    def map(
        self,
        finish: Callable[[Leaves], R],
        wanted: Wanted,
        *,
        block: int | None = None,
        executor: Executor | None = None,
    ) -> Iterator[R]:
        """Yield ``finish(leaves)`` for block after block of leaves, in order.

        `finish` runs where the leaves were found. A task finds about `block` leaves, by default as
        many as keep it short.
        """
        budget = _TASK_SECONDS if executor is None else _REMOTE_TASK_SECONDS
        leaves = block or budget / self.leaf_seconds
        if wanted.labels:
            leaves = min(leaves, _TASK_BYTES / len(self.order))
        *above, depth = self._depths(max(leaves / _SUBTREES_A_TASK, 2))
        blocks: Iterable[Labels] = [self._root()]
        for level in above:
            blocks = self._deepen(blocks, level)
        task = functools.partial(self._finish, depth, finish, wanted)
        if executor is not None:
            results = ordered_map(executor, task, _batches(blocks), _REMOTE_TASKS)
        elif self._cones is None:  # Small linear programs hold the interpreter's lock.
            results = map(task, _batches(blocks))
        else:
            results = self._threaded(task, _batches(blocks), wanted)
        for result in results:
            yield from result

    def extend(
        self, prefixes: Labels, depth: int, wanted: Wanted, doubts: float = math.inf
    ) -> Iterator[Leaves]:
        """The labellings of the first `depth` points that start with a row of `prefixes`."""
        if self._cones and prefixes.shape[1] > self.configuration.rank:
            return self._cones.extend(prefixes, depth, wanted, doubts)
        return self._programs.extend(prefixes, depth, wanted)

    def sample(self, random: np.random.Generator, enough: float = math.inf) -> float:
        """An unbiased estimate of the number of leaves, by Knuth's method with several walkers.

        Evenly spaced nodes of each level stand for it all, and go on to their descendants at the
        next. It stops early at a level with `enough` nodes.
        """
        walkers = max(3 * _WALKERS, 4000 // len(self.order)) if self._is_large else _WALKERS
        nodes, weight = self._root(), 1.0
        for depth in self._depths(6 if self._is_large else 2):
            if weight * len(nodes) >= enough:
                break
            if (stride := len(nodes) / walkers) > 1:
                weight *= stride
                nodes = nodes[
                    (random.integers(len(nodes)) + len(nodes) * np.arange(walkers)) // walkers
                ]
            blocks = self.extend(nodes, depth, Wanted(labels=True))
            nodes = np.concatenate([leaves.labels for leaves in blocks])
        return weight * len(nodes)

    def _finish(
        self,
        depth: int,
        finish: Callable[[Leaves], R],
        wanted: Wanted,
        prefixes: Labels,
        doubts: float = math.inf,
    ) -> list[R]:
        blocks = self.extend(prefixes, depth, wanted, doubts)
        return [finish(leaves) for leaves in blocks if leaves.total]

    def _threaded(
        self, task: Callable[..., list[R]], batches: Iterable[Labels], wanted: Wanted
    ) -> Iterator[list[R]]:
        """Run tasks on threads, until signs that only exact arithmetic settles take all the time.

        Threads gain nothing then, and would keep Ctrl-C waiting.
        """
        ahead, behind = itertools.tee(batches)
        try:
            for result in parallel_map(functools.partial(task, doubts=_MOST_DOUBTS), ahead):
                next(behind)
                yield result
        except TooManyDoubtsError:
            # Linear programs meet fewer ties among irrational points, but give other costs.
            if self._cones and not (self._cones.is_rational or wanted.costs):
                self._cones = None
            yield from map(task, behind)

    def _may_compile(self, seconds: float, steady: bool) -> bool:
        if self._is_large or steady:
            return self._is_large
        # This kernel takes longer than most to compile, so the job is declared in small parts.
        part = min(seconds, _COMPILING_SECONDS) / 8
        return any(choose(walk, part) is not walk for _ in range(8))

    def _root(self) -> Labels:
        return np.zeros((1, 1), label_type(self.k))

    def _depths(self, growth: float) -> list[int]:
        """Levels down to the leaves, each with about `growth` times the nodes of the one before."""
        corners, depths = self.configuration.rank + 1, [len(self.order)]
        while (depth := depths[-1]) > 1:
            least = corners if self._suits_cones and depth > corners else 1
            wanted = self.guess(depth) / growth
            depths.append(
                least + bisect.bisect_left(range(least, depth - 1), wanted, key=self.guess)
            )
        return depths[-2::-1]

    def _deepen(self, blocks: Iterable[Labels], depth: int) -> Iterator[Labels]:
        for prefixes in _batches(blocks):
            for leaves in self.extend(prefixes, depth, Wanted(labels=True)):
                yield leaves.labels


def _batches(blocks: Iterable[Labels]) -> Iterator[Labels]:
    for block in blocks:
        for start in range(0, len(block), _SUBTREES_A_TASK):
            yield block[start : start + _SUBTREES_A_TASK]
