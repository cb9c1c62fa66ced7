"""Run a depth-first kernel over the flats in short slices, on every core.

A kernel tries the pivots ``cursor[depth] <= pivot < end[depth]`` at each depth, and returns the
depth at which its budget ran out. What it left on each level becomes new tasks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.modular import LARGE_PRIME_BITS, Residues, large_prime, word_primes, words
from dualflat.runtime.compiler import WORTH_COMPILING
from dualflat.runtime.threads import parallel_map, thread_count

R = TypeVar("R")
Indices = NDArray[np.int64]

FINISHED = -1
FAILED = -2

# Residues that one kernel call may compute: a few milliseconds when compiled.
BUDGET = 2**19


class OtherPrimesNeeded(Exception):
    """A kernel could not prove its result with the primes that it had."""


class _Task(NamedTuple):
    """The subtrees of the pivots from `start` to `stop`, below the pivots of `path`."""

    path: tuple[int, ...]
    start: int
    stop: int


def search(
    walk: Callable[[Indices, Indices, int], tuple[int, R]], rank: int, start: int, stop: int
) -> Iterator[R]:
    """Yield the results of ``walk(cursor, end, top)`` over slices that cover the tree once.

    Levels above `top` have a single pivot, and only lead back to the task's own subtrees.
    """

    def run(task: _Task) -> tuple[R, list[_Task]]:
        top = len(task.path)
        cursor, end = np.zeros((2, rank), np.int64)
        cursor[: top + 1] = (*task.path, task.start)
        end[:top], end[top] = cursor[:top] + 1, task.stop
        depth, result = walk(cursor, end, top)
        if depth == FAILED:
            raise OtherPrimesNeeded
        return result, list(_left_over(cursor.tolist(), end.tolist(), top, depth))

    pending, size = [_Task((), start, stop)], 32 * thread_count()
    while pending:
        batch, pending = pending[-size:], pending[:-size]
        for result, tasks in parallel_map(run, batch):
            pending += tasks
            yield result


def _left_over(cursor: list[int], end: list[int], top: int, depth: int) -> Iterator[_Task]:
    """The unvisited pivots of each level. The top's are halved, so that tasks multiply."""
    for level in range(top, depth + 1):
        path = tuple(pivot - 1 for pivot in cursor[:level])
        middle = (cursor[level] + end[level]) // 2 if level == top else end[level]
        for start, stop in (cursor[level], middle), (middle, end[level]):
            if start < stop:
                yield _Task(path, start, stop)


def with_primes(run: Callable[[Residues], R], bits: int, is_compiled: bool) -> R:
    """The result of ``run(primes)`` for the first primes that hold so many bits and do not fail."""
    if not is_compiled:
        return run(large_prime(bits))
    attempts = word_primes(words(bits))
    while True:
        with suppress(OtherPrimesNeeded):
            return run(next(attempts))


def uncompiled_seconds(steps: int, bits: int) -> float:
    """A rough time for `steps` row operations on Python integers of `bits` bits."""
    if bits >= LARGE_PRIME_BITS[-1]:
        return WORTH_COMPILING
    return min(steps, 2**40) * 3e-6 * (1 + words(bits) / 8) ** 1.5
