"""Starts for local searches, and the repair of empty clusters."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from dualflat.clustering.sample import HUGE, Labels, Run
from dualflat.runtime.progress import progress
from dualflat.spaces.points import Array


def seeds(
    divergences: Callable[[Labels], Array],
    weights: Array,
    k: int,
    count: int,
    random: np.random.Generator,
    deadline: float,
) -> Labels:
    """Rows of shape (count, k): independent starts by greedy k-means++.

    Each seed is the best of a few points, drawn in proportion to their weight times their
    divergence from the seeds so far. ``divergences(rows)`` gives a new array (len(rows), n).
    Past the deadline, the rest are drawn uniformly.
    """
    chosen, starts = np.empty((count, k), np.intp), np.arange(count)
    closest = np.full((count, len(weights)), HUGE)
    for column in range(k):
        if time.monotonic() > deadline:
            chosen[:, column:] = random.integers(len(weights), size=(count, k - column))
            break
        trials = 2 + int(math.log(k)) if column else 1
        totals = np.cumsum(closest * weights, axis=1)
        draws = random.random((count, trials)) * totals[:, -1:]
        rows = np.array(
            [t[:-1].searchsorted(d, "right") for t, d in zip(totals, draws, strict=True)]
        )
        after = divergences(rows.ravel()).reshape(count, trials, -1)
        np.minimum(after, closest[:, None], out=after)
        best = np.einsum("stn,n->st", after, weights).argmin(axis=1)
        chosen[:, column], closest = rows[starts, best], np.maximum(after[starts, best], 0)
    return chosen


def cheapest(runs: Iterator[Run], deadline: float) -> Run:
    """The best of some runs. Only the first may begin after the deadline."""
    best = next(runs)
    with progress("Restarts", unit=" rounds") as bar:
        while time.monotonic() <= deadline and (run := next(runs, None)):
            best = run if run.cost < best.cost else best
            bar.update()
    return best


def refill(labels: Labels, k: int, divergences: Array) -> None:
    """Give each empty cluster the point of greatest divergence that its own cluster can spare."""
    sizes = np.bincount(labels, minlength=k)
    if sizes.all():
        return
    farthest = iter(np.argsort(-divergences, kind="stable"))
    for empty in np.flatnonzero(sizes == 0):
        row = next(row for row in farthest if sizes[labels[row]] > 1)
        sizes[labels[row]] -= 1
        labels[row] = empty
