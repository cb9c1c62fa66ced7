"""The open nodes of a branch and bound."""

from __future__ import annotations

import heapq
import itertools
import math
from typing import Generic, TypeVar

T = TypeVar("T")

# The total size, in cells or boxes, that may wait in the order of its bounds.
_ROOM = 1_000_000


class Frontier(Generic[T]):
    """The lowest bound goes first, which closes the gap steadily.

    Once there is no more room the newest goes first, so a long search does not fill the memory.
    """

    def __init__(self) -> None:
        self._ages, self._load = itertools.count(), 0
        self._heap: list[tuple[float, int, int, T]] = []
        self._stack: list[tuple[float, int, int, T]] = []

    @property
    def bound(self) -> float:
        """The lowest bound of any node, or infinity if there is none."""
        return min((entry[0] for entry in self._heap[:1] + self._stack), default=math.inf)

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
