"""Problem 1 on a line, where clusters are intervals: dynamic programming from coarse to fine.

The program first runs on buckets of points, which gives a lower bound on the best clustering
through each bucket. Only buckets that can still hold a boundary are divided, down to single points.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dualflat.clustering.exact.search import Search
from dualflat.clustering.exact.segments import BallLine, FloatLine, Segments
from dualflat.clustering.sample import HARMLESS, Labels
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array

Costs = Callable[[Labels, Labels], Array]

# The buckets for each cluster at first, and the parts that a bucket is divided into.
_BUCKETS, _PARTS = 16, 6
# Entries that are quicker to compute than to avoid.
_DENSE = 2048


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
        count = n if n <= 2 * _PARTS * _BUCKETS * k else _BUCKETS * k
        self.edges = np.union1d(np.arange(count + 1) * n // count, [1, n - 1])
        self._offer(np.arange(k + 1) * n // k, np.inf)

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
        labels = np.concatenate([np.full(size, j) for j, size in enumerate(np.diff(bounds))])
        self.search.offer(labels if self.places is None else labels[self.places], cost)

    def _refine(self) -> bool:
        """One pass of the program. Tell whether another is needed."""
        segments, wide = Segments(self.line, self.edges), np.diff(self.edges) > 1
        layers = self._layers()
        before, path = self._cheapest(segments.costs, layers)
        real = path // 2 * 2
        cost = float(segments.costs(real[:-1], real[1:]).sum())
        if isinstance(self.line, FloatLine) and 2 * self.line.noise > HARMLESS * cost:
            self.line = BallLine(self.points, self.weights)
            return True
        if np.diff(real).all():
            self._offer(self.edges[path // 2], cost)
        margin = 2 * self.line.noise + 4 * len(layers) * ROUNDING * (cost + segments.slacks.sum())
        self.search.prove(before[-1][0] - margin)
        if not wide.any():
            return False

        mirrored = [-layer[::-1] for layer in layers[::-1]]
        after = self._cheapest(lambda a, b: segments.costs(-b, -a), mirrored)[0][::-1]
        totals = (ahead + behind[::-1] for ahead, behind in zip(before, after, strict=True))
        live = self._narrow([x[t <= cost + margin] for x, t in zip(layers, totals, strict=True)])
        if (buckets := live[wide[live]]).size:
            self._divide(buckets, segments.slacks[buckets])
        return buckets.size > 0

    def _layers(self) -> list[Labels]:
        """The stops within reach of each boundary."""
        wide = np.flatnonzero(np.diff(self.edges) > 1)
        stops = np.union1d(2 * np.arange(len(self.edges)), 2 * wide + 1)
        ranges = stops.searchsorted(2 * self.edges.searchsorted(self.reach))
        return [stops[low : high + 1] for low, high in ranges]

    def _narrow(self, open_stops: list[Labels]) -> Labels:
        """Confine each inner boundary to the buckets beside its open stops, and list them all."""
        beside = [np.union1d((stops - 1) // 2, stops // 2) for stops in open_stops[1:-1]]
        beside = [buckets.clip(0, len(self.edges) - 2) for buckets in beside]
        ends = self.edges[[[buckets[0], buckets[-1] + 1] for buckets in beside]]
        self.reach[1:-1] = ends.clip(self.reach[1:-1, :1], self.reach[1:-1, 1:])
        self.reach[:, 0] = np.maximum.accumulate(self.reach[:, 0])
        self.reach[::-1, 1] = np.minimum.accumulate(self.reach[::-1, 1])
        return np.unique(np.concatenate(beside))

    def _divide(self, buckets: Labels, slacks: Array) -> None:
        """Divide buckets, but for those that are only open because far coarser ones are."""
        buckets = buckets[slacks >= slacks.max() / _PARTS**4]
        cuts = np.arange(1, _PARTS)[:, None] * np.diff(self.edges)[buckets] // _PARTS
        self.edges = np.union1d(self.edges, self.edges[buckets] + cuts)

    def _cheapest(self, costs: Costs, layers: list[Labels]) -> tuple[list[Array], Labels]:
        """The least cost of reaching each stop with one stop a layer, and a path to the last."""
        totals, choices = [np.zeros(1)], []
        for starts, ends in pairwise(layers):
            self.search.tick()
            least, choice = row_minima(
                lambda i, j, a=starts, b=ends: totals[-1][j] + costs(a[j], b[i]),  # type: ignore[misc]
                len(ends),
                len(starts),
            )
            totals.append(least)
            choices.append(choice)
        places = [0]
        for choice in reversed(choices):
            places.append(choice[places[-1]])
        return totals, np.array([layer[i] for layer, i in zip(layers, places[::-1], strict=True)])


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
