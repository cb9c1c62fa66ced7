"""Counting and listing the partitions of a configuration: in its tree, or on a line as runs."""

from __future__ import annotations

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

import numpy as np

from dualflat.enumeration.counts import Count, Estimate
from dualflat.enumeration.generators.scene import Scene
from dualflat.enumeration.generators.search import have_generators, proof_seconds, scenes_of
from dualflat.enumeration.line import Line
from dualflat.polyhedral.cones import Configuration, Labels, Leaves, Tree, Wanted, label_type
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import thread_count
from dualflat.spaces import Points

_SAMPLES, _LOOKS = 24, 8
_BLOCK_BYTES = 1 << 20
_PATIENCE = 1.0  # Seconds before the time left is worth an estimate.
_BATCH = 4000  # Enough labellings to hide the overhead of NumPy in the search for generators.

Result = tuple[int, Any]  # The number of leaves in a block, and what was made of them.


class TreeCensus:
    """The partitions into k classes, with a column of labels for each row of the user's points.

    They are the leaves of the tree. If `unweighted` points are given, generators prove a leaf.
    """

    def __init__(
        self,
        configuration: Configuration,
        k: int,
        unweighted: Points | None,
        executor: Executor | None,
    ) -> None:
        self._tree = Tree(configuration, k, steady=unweighted is not None)
        self._executor = executor
        self._columns = np.argsort(self._tree.order)[configuration.point_of_row]
        self._scenes: list[Scene] = []
        if unweighted is not None:
            self._scenes = scenes_of(unweighted, configuration, self._tree.order)

    def count(self) -> Count:
        """How many there are."""
        low = high = 0
        for total, proved in self._map(functools.partial(_tally, self._scenes), listing=False):
            low, high = low + proved, high + total
        return Count(low, high)

    def blocks(self, proved: bool) -> Iterator[Labels]:
        """The rows that are proved, or else those that are undecided."""
        if proved or self._scenes:
            finish = functools.partial(_select, self._scenes, self._columns, self._tree.k, proved)
            yield from (rows for _, rows in self._map(finish, listing=True))

    def estimate(self, seed: Any, samples: int = _SAMPLES) -> Estimate:
        """Knuth's estimate of the number of leaves."""
        tree, streams = self._tree, np.random.default_rng(seed).spawn(samples)
        sizes = np.array([tree.sample(random) for random in streams])
        mean, error = float(sizes.mean()), float(sizes.std(ddof=1)) / math.sqrt(samples)
        proof = proof_seconds(tree.k) if self._scenes else 0.0
        return Estimate(mean, error, mean * (tree.leaf_seconds + proof) / thread_count())

    def exceeds(self, limit: int) -> bool:
        """Whether a quick look shows more than so many."""
        if self._tree.guess() < limit / 100:
            return False
        # Seen along any direction, the points fall into runs.
        if math.comb(len(self._tree.order) - 1, self._tree.k - 1) > limit:
            return True
        # Samples are heavy-tailed, so most fall short of their mean, and one can settle it.
        left = float(_LOOKS * limit)
        for random in np.random.default_rng(0).spawn(_LOOKS):
            if (left := left - self._tree.sample(random, left)) <= 0:
                return True
        return False

    def _map(self, finish: Callable[[Leaves], Result], listing: bool) -> Iterator[Result]:
        proving = bool(self._scenes)
        block = _BATCH * (8 if self._tree.k == 3 else 1) if proving else None
        wanted = Wanted(labels=listing or proving, costs=proving)
        expected, start = None, time.monotonic()
        with progress("Partitions", unit="", unit_scale=True) as bar:
            for result in self._tree.map(finish, wanted, block=block, executor=self._executor):
                if not bar.disable and time.monotonic() > start + _PATIENCE:
                    expected = expected or self.estimate(0, _SAMPLES // 4).value
                    bar.total = max(expected, 1.02 * (bar.n + result[0]))
                bar.update(result[0])
                yield result


class RunCensus:
    """Any k − 1 of the gaps between neighbours, or those where a `line` can have its bisectors.

    It also serves k = 1 and k ≥ n in any dimension, where the order of the points does not matter.
    """

    def __init__(self, configuration: Configuration, k: int, line: Line | None = None) -> None:
        self._configuration, self._k, self._line = configuration, k, line
        self._most = math.comb(len(configuration) - 1, k - 1)

    def count(self) -> Count:
        """How many there are."""
        total = self._most if self._line is None else self._line.count(self._k - 1)
        return Count(total, total)

    def blocks(self, proved: bool) -> Iterator[Labels]:
        """The rows that are proved. None are undecided."""
        if not (proved and self._most):
            return
        n, k, line = len(self._configuration), self._k, self._line
        order = self._configuration.sweep_order() if line is None else line.order
        columns = np.argsort(order)[self._configuration.point_of_row]
        choices = (
            itertools.combinations(range(n - 1), k - 1) if line is None else line.choices(k - 1)
        )
        with progress("Partitions", self._most, unit="", unit_scale=True) as bar:
            while block := list(itertools.islice(choices, _BLOCK_BYTES // (n + 64) + 1)):
                labels = np.zeros((len(block), len(columns)), label_type(k))
                for gaps in np.array(block).T:
                    labels += gaps[:, None] < columns
                bar.update(len(block))
                yield _by_first_appearance(labels, k)

    def estimate(self, seed: Any) -> Estimate:
        """The number of choices of gaps."""
        value = float(min(self._most, 10**308))
        return Estimate(value, 0.0, 0.0 if self._line is None else 1e-6 * value)

    def exceeds(self, limit: int) -> bool:
        """Whether there are more than so many choices of gaps."""
        return self._most > limit


def _by_first_appearance(labels: Labels, k: int) -> Labels:
    """Renumber the classes of each row in the order in which they first appear."""
    first = np.array([(labels == label).argmax(axis=1) for label in range(k)])
    result = np.zeros_like(labels)
    for label in range(k):
        rank = (first < first[label]).sum(axis=0, dtype=labels.dtype)
        result += (labels == label) * rank[:, None]
    return result


def _tally(scenes: list[Scene], leaves: Leaves) -> tuple[int, int]:
    if not scenes:
        return leaves.total, leaves.total
    return leaves.total, int(have_generators(scenes, leaves.labels, leaves.costs).sum())


def _select(
    scenes: list[Scene], columns: Any, k: int, proved: bool, leaves: Leaves
) -> tuple[int, Labels]:
    labels = leaves.labels
    if scenes:
        labels = labels[have_generators(scenes, labels, leaves.costs) == proved]
    return leaves.total, _by_first_appearance(labels.take(columns, axis=1), k)
