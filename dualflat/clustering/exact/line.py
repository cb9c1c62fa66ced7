"""Problem 1 on a line, where clusters are intervals: dynamic programming from coarse to fine.

The program first runs on buckets of points, which gives a lower bound on the best clustering
through each bucket. Only buckets that can still hold a boundary are divided, down to single points.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from dualflat.clustering.exact.search import Search
from dualflat.clustering.exact.segments import BallLine, FloatLine, Segments
from dualflat.clustering.sample import HARMLESS, Labels
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array

Costs = Callable[[Labels, Labels], Array]
# From the totals at the stops of one layer, to the least at those of the next and where from.
Step = Callable[[Array], tuple[Array, Labels]]

# The buckets for each cluster at first, and the parts that a bucket is divided into.
_BUCKETS, _PARTS = 8, 4
# Entries that are quicker to compute than to avoid: in a table that serves twice, and in a search.
_TABLE, _DENSE = 1 << 15, 2048
# Rounding, as a fraction of the cost, that leaves floats nothing to rule out.
_USELESS = 1e-4
# The program keeps a few numbers for each stop and cluster.
_MOST_ENTRIES = 10**8


class LineSearch:
    """Boundary j of an optimal clustering comes before one of the points `reach[j]`, a range."""

    name = "dynamic programming"

    def __init__(self, search: Search) -> None:
        self.search, sample, k, n = search, search.sample, search.k, len(search.sample)
        self.points, self.weights, self.places = sample.centred, sample.weights, None
        if self.points.values.shape[1] > 1:  # Sorting by two probabilities can misplace a tie.
            order = np.lexsort([self.points.theta[:, 0], self.points.eta[:, 0]])
            self.points, self.weights = self.points[order], self.weights[order]
            self.places = np.argsort(order)
        self.line: FloatLine | BallLine = FloatLine(self.points, self.weights)
        self.reach = np.array([[0, 0], *[[0, n]] * (k - 1), [n, n]])
        count = n if n <= 3 * _BUCKETS * k else _BUCKETS * k
        self.edges = np.union1d(np.arange(count + 1) * n // count, [1, n - 1])
        self._offer(np.arange(k + 1) * n // k, np.inf)

    @staticmethod
    def fits(n: int, k: int) -> bool:
        """Whether there is room for the first pass."""
        return k * min(n, 3 * _BUCKETS * k) <= _MOST_ENTRIES

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        while self._refine():
            pass
        best, line = self.search.best, self.line
        if isinstance(line, FloatLine) and self.places is None:
            starts = best.labels.searchsorted(np.arange(self.search.k))
            masses, moments = (np.add.reduceat(column, starts) for column in line.terms[:2])
            centroids = self.search.sample.at_means(
                (moments / masses)[:, None], line.noise / best.cost
            )
            self.search.best = best._replace(centroids=centroids)

    def _offer(self, bounds: Labels, cost: float) -> None:
        labels = np.repeat(np.arange(self.search.k), np.diff(bounds))
        self.search.offer(labels if self.places is None else labels[self.places], cost)

    def _refine(self) -> bool:
        """One pass of the program. Tell whether another is needed."""
        segments, wide = Segments(self.line, self.edges), np.diff(self.edges) > 1
        layers, forward, backward = self._layers(segments, wide)
        before, places = self._cheapest(forward)
        path = np.array([layer[place] for layer, place in zip(layers, places, strict=True)])
        real = path // 2 * 2
        cost = float(segments.costs(real[:-1], real[1:]).sum())
        noise = self.line.noise
        margin = 2 * noise + 4 * len(layers) * ROUNDING * (cost + segments.slacks.sum())
        blurred = isinstance(self.line, FloatLine) and not 2 * noise <= HARMLESS * cost
        most = cost + margin if blurred else cost
        if most < self.search.best.cost and np.diff(real).all():
            self._offer(self.edges[path // 2], most)
        self.search.prove(before[-1][0] - margin)

        buckets = np.zeros(0, np.intp)
        if margin < _USELESS * cost if blurred else wide.any():
            totals = map(np.add, before, self._cheapest(backward)[0][::-1])
            live = self._narrow(
                [x[t <= cost + margin] for x, t in zip(layers, totals, strict=True)]
            )
            buckets = live[wide[live]]
        # Floats rule out what they can, and leave the rest to balls.
        if blurred and not (segments.slacks[buckets] > noise).any():
            self.line = BallLine(self.points, self.weights)
        elif buckets.size:
            self._divide(buckets, segments.slacks[buckets])
        return blurred or buckets.size > 0

    def _layers(self, segments: Segments, wide: Any) -> tuple[list[Labels], list[Step], list[Step]]:
        """The stops within reach of each boundary, and the steps through them both ways."""
        stops = np.flatnonzero(np.insert(wide, np.arange(len(self.edges)), True))
        ends = stops.searchsorted(2 * self.edges.searchsorted(self.reach)).tolist()
        ranges = [range(low, high + 1) for low, high in ends]

        @functools.cache  # At first all the inner layers are the same.
        def between(a: range, b: range) -> tuple[Step, Step]:
            return _steps(segments, stops[a.start : a.stop], stops[b.start : b.stop])

        steps = [between(a, b) for a, b in pairwise(ranges)]
        layers = [stops[rows.start : rows.stop] for rows in ranges]
        return layers, [ahead for ahead, _ in steps], [back for _, back in steps[::-1]]

    def _narrow(self, open_stops: list[Labels]) -> Labels:
        """Confine each inner boundary to the buckets beside its open stops, and list them all."""
        last, inner = len(self.edges) - 2, open_stops[1:-1]
        outermost = np.array([[stops[0] - 1, stops[-1]] for stops in inner])
        ends = self.edges[(outermost // 2).clip(0, last) + np.arange(2)]
        self.reach[1:-1] = ends.clip(self.reach[1:-1, :1], self.reach[1:-1, 1:])
        self.reach[:, 0] = np.maximum.accumulate(self.reach[:, 0])
        self.reach[::-1, 1] = np.minimum.accumulate(self.reach[::-1, 1])
        return np.unique(((np.concatenate(inner) - [[0], [1]]) // 2).clip(0, last))

    def _divide(self, buckets: Labels, slacks: Array) -> None:
        """Divide buckets, but for those that are only open because far coarser ones are."""
        buckets = buckets[slacks >= slacks.max() / _PARTS**4]
        cuts = np.arange(1, _PARTS)[:, None] * np.diff(self.edges)[buckets] // _PARTS
        self.edges = np.union1d(self.edges, self.edges[buckets] + cuts)

    def _cheapest(self, steps: list[Step]) -> tuple[list[Array], list[int]]:
        """The least cost of reaching each stop with one stop a layer, and a path to the last."""
        totals, choices = [np.zeros(1)], []
        for step in steps:
            self.search.tick()
            least, choice = step(totals[-1])
            totals.append(least)
            choices.append(choice)
        places = [0]
        for choice in reversed(choices):
            places.append(choice[places[-1]])
        return totals, places[::-1]


def _steps(segments: Segments, starts: Labels, ends: Labels) -> tuple[Step, Step]:
    """The steps from one layer to the next, and back."""
    if len(starts) * len(ends) <= _TABLE:
        table = segments.costs(starts[None], ends[:, None])
        return functools.partial(_through, table), functools.partial(_through, table.T)

    def forward(totals: Array) -> tuple[Array, Labels]:
        return row_minima(
            lambda i, j: totals[j] + segments.costs(starts[j], ends[i]), len(ends), len(starts)
        )

    def backward(totals: Array) -> tuple[Array, Labels]:
        # Counted from the end, the rows that reach nothing come first, as they do going forward.
        least, choice = row_minima(
            lambda i, j: totals[~j] + segments.costs(starts[~i], ends[~j]), len(starts), len(ends)
        )
        return least[::-1], len(ends) - 1 - choice[::-1]

    return forward, backward


def _through(table: Array, totals: Array) -> tuple[Array, Labels]:
    sums = table + totals
    choice = sums.argmin(axis=1)
    return sums[np.arange(len(choice)), choice], choice


def row_minima(entries: Costs, height: int, width: int) -> tuple[Array, Labels]:
    """Each row's least entry and its column, in a matrix where that column never moves left.

    Every few rows are searched in full, and they confine the search in the rows between them.
    """
    stride, fences = 1, np.array([0, width - 1])
    while height // stride * width > _DENSE and 4 * stride <= height:
        stride *= 4
    wider = height + 1
    while stride:
        rows = np.arange(stride - 1, height, stride)
        low, high = np.sort([fences[rows // wider], fences[rows // wider + 1]], axis=0)
        sizes = high - low + 1
        starts = np.cumsum(sizes) - sizes
        columns = np.arange(sizes.sum()) + np.repeat(low - starts, sizes)
        values = entries(np.repeat(rows, sizes), columns)
        least = np.minimum.reduceat(values, starts)
        hits = np.flatnonzero(values == np.repeat(least, sizes))
        best = columns[hits[hits.searchsorted(starts)]]
        fences, wider, stride = np.concatenate([[0], best, [width - 1]]), stride, stride // 4
    return least, best
