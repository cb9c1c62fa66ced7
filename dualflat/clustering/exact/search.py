"""What the exact methods share: the best clustering so far, its bound, and the open nodes."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from dualflat.clustering.local.seeding import refill
from dualflat.clustering.sample import Labels, Run, Sample

T = TypeVar("T")

# The gap of 1e-9 that a proof may leave is spent on two things: candidates that would gain less
# than TIE are not looked for, and every bound gives up ROUNDOFF for the errors in its terms.
TIE, ROUNDOFF = 4e-10, 4e-10
# The total size, in cells or boxes, that may wait in the order of its bounds.
_ROOM = 1_000_000


class LimitError(Exception):
    """The search has reached the limit that the message names."""


@dataclass(eq=False)
class Search:
    """The state of one exact solve. It is a valid answer at every moment after the first `offer`.

    Methods call `tick` often. It shows the progress, and raises when the search has to stop.
    Local searches end by themselves at the `deadline`.
    """

    sample: Sample
    k: int
    objective: str
    tick: Callable[[], None]
    deadline: float = np.inf
    best: Run = field(default_factory=lambda: Run(np.inf, np.zeros(0, np.intp)))
    lower_bound: float = 0.0

    @property
    def cutoff(self) -> float:
        """Candidates whose bound reaches this can be dropped."""
        return self.best.cost * (1 - TIE)

    def offer(self, labels: Labels, cost: float | None = None) -> None:
        """Keep labels if they are the first or the best. With no `cost`, clusters may be empty."""
        if cost is None:
            labels = labels.astype(np.intp)
            refill(labels, self.k, self.sample.weights)
            cost = self.sample.summarise(labels, self.k, self.objective)[1].sum()
        if cost < self.best.cost or not self.best.labels.size:
            self.best = Run(float(cost), labels)

    def prove(self, bound: float) -> None:
        """Record that nothing costs less than `bound`, or less than the cutoff if that is lower."""
        self.lower_bound = max(self.lower_bound, min(bound, self.cutoff) * (1 - ROUNDOFF))


class Frontier(Generic[T]):
    """The open nodes of a branch and bound. The lowest goes first, which closes the gap steadily.

    Once there is no more room the newest goes first, so a long search does not fill the memory.
    """

    def __init__(self) -> None:
        self._ages, self._load = itertools.count(), 0
        self._heap: list[tuple[float, int, int, T]] = []
        self._stack: list[tuple[float, int, int, T]] = []

    @property
    def bound(self) -> float:
        """The lowest bound of any node, or infinity if there is none."""
        return min((entry[0] for entry in self._heap[:1] + self._stack), default=np.inf)

    def push(self, bound: float, node: T, size: int = 1) -> None:
        """Add a node."""
        entry = bound, next(self._ages), size, node
        if self._load < _ROOM and not self._stack:
            heapq.heappush(self._heap, entry)
        else:
            self._stack.append(entry)
        self._load += size

    def pop(self) -> tuple[float, T]:
        """Take the next node, with its bound."""
        bound, _, size, node = self._stack.pop() if self._stack else heapq.heappop(self._heap)
        self._load -= size
        return bound, node
