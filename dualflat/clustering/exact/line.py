"""Problem 1 on a line, where clusters are intervals: dynamic programming from coarse to fine.

The program first runs on buckets of points, which gives a lower bound on the best clustering
through each bucket. Only buckets that can still hold a boundary are divided, down to single points.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from dualflat.clustering.exact.paths import Stops
from dualflat.clustering.exact.search import Search
from dualflat.clustering.exact.segments import BallLine, FloatLine, Segments
from dualflat.clustering.sample import HARMLESS, Labels
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array

# The fewest buckets for each cluster at first, and the parts that a bucket is divided into.
_BUCKETS, _PARTS = 8, 6
# Buckets of so few points are not worth a pass of their own.
_FEW = 16
# Rounding, as a fraction of the cost, that leaves floats nothing to rule out.
_USELESS = 1e-4


class LineSearch:
    """The line is cut into buckets at `edges`, and `stops` are where boundaries can still lie.

    Stop 2i is just before point i. Stop 2i + 1 is anywhere inside the bucket that begins with it.
    """

    name = "dynamic programming"

    def __init__(self, search: Search) -> None:
        self.search, sample, k, n = search, search.sample, search.k, len(search.sample)
        self.points, self.weights, self.places = sample.centred, sample.weights, None
        if self.points.values.shape[1] > 1:  # Sorting by two probabilities can misplace a tie.
            order = np.lexsort([self.points.theta[:, 0], self.points.eta[:, 0]])
            self.points, self.weights = self.points[order], self.weights[order]
            self.places = np.argsort(order)
        self.line: FloatLine | BallLine = FloatLine(self.points, self.weights)
        # Coarser buckets than these would hide more than a shift of all the boundaries costs.
        count = k * max(k, _BUCKETS)
        count = count if n > _FEW * count else n
        self.edges, self.stops, self.price = np.array([0, n]), np.array([0, 1, 2 * n]), np.inf
        tails = 2 ** np.arange((n // count).bit_length())  # Points are sparse there.
        self._cut(np.concatenate([np.arange(1, count) * n // count, tails, n - tails]))
        self._offer(np.arange(k + 1) * n // k, np.inf)

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        while self._refine():
            pass
        best, line = self.search.best, self.line
        if isinstance(line, FloatLine) and self.places is None:
            starts = best.labels.searchsorted(np.arange(self.search.k))
            masses, moments = (np.add.reduceat(column, starts) for column in line.terms[:2])
            means, noise = (moments / masses)[:, None], line.noise / best.cost
            self.search.best = best._replace(centroids=self.search.sample.at_means(means, noise))

    def _offer(self, bounds: Labels, cost: float | None) -> None:
        labels = np.empty(bounds[-1], np.intp)
        for label, (start, stop) in enumerate(pairwise(bounds.tolist())):
            labels[start:stop] = label
        self.search.offer(labels if self.places is None else labels[self.places], cost)

    def _refine(self) -> bool:
        """One pass of the program. Tell whether another is needed."""
        k, noise = self.search.k, self.line.noise
        buckets, inside = self.edges.searchsorted(self.stops // 2), self.stops % 2 == 1
        segments = Segments(self.line, self.edges, buckets[inside])
        stops = self._stops(segments, 2 * buckets + inside)
        if self.price == np.inf:  # By the law for many clusters, from k of equal size.
            even = 2 * self.edges.searchsorted(np.arange(k + 1) * self.edges[-1] // k)
            self.price = 2 * np.cbrt(np.abs(segments.costs(even[:-1], even[1:]))).mean() ** 3
        path, ahead, self.price = stops.segments(k, self.price)

        real, slack = buckets[path], segments.slack
        cost = float(segments.costs(2 * real[:-1], 2 * real[1:]).sum() - slack)
        rounding = 8 * (k + 1) * ROUNDING
        margin = 2 * noise + rounding * (cost + slack + self.price)
        blurred = isinstance(self.line, FloatLine) and not 2 * noise <= HARMLESS * cost
        most = cost + (margin if blurred else rounding * slack)
        if most < self.search.best.cost and np.count_nonzero(np.diff(real)) == k:
            self._offer(self.edges[real], most)
        self.search.prove(ahead.costs[-1] + self.price * (ahead.counts[-1] - k) - slack - margin)

        if narrows := (margin < _USELESS * cost if blurred else inside.any()):
            is_open = stops.through(ahead, k, self.price) - slack <= cost + margin
            self.stops, buckets = self.stops[is_open], buckets[is_open & inside]
            spreads = segments.costs(2 * buckets, 2 * buckets + 2)
            if buckets.size and not (blurred and spreads.max() <= noise):
                self._divide(buckets, np.abs(spreads) + noise)
                return True
            if blurred and not buckets.size and len(self.stops) == k + 1:
                self._offer(self.stops // 2, None)  # Nothing else is left.
                self.search.prove(np.inf)
                return False
        if blurred:  # Floats have ruled out what they can, and leave the rest to balls.
            self.line = BallLine(self.points, self.weights)
        return narrows or blurred

    def _stops(self, segments: Segments, places: Labels) -> Stops:
        """The stops at some places of the segments. For a few, one table serves every path."""
        is_small = len(places) ** 2 <= 8 * self.line.dense
        table = segments.costs(places[None], places[:, None]) if is_small else None

        def costs(starts: Labels, ends: Labels) -> Array:
            self.search.tick()
            if table is not None:
                return table[ends, starts]
            return segments.costs(places[starts], places[ends])

        return Stops(len(places), costs, self.line.dense)

    def _divide(self, buckets: Labels, spreads: Array) -> None:
        """Divide buckets, but for those that are only open because far coarser ones are."""
        sizes = np.diff(self.edges)[buckets]
        if (parts := sizes.max()) > _FEW:
            chosen = spreads >= spreads.max() / _PARTS**4
            buckets, sizes, parts = buckets[chosen], sizes[chosen], _PARTS
        cuts = np.maximum(np.arange(1, parts)[:, None] * sizes // parts, 1)
        self._cut((self.edges[buckets] + cuts).ravel())

    def _cut(self, edges: Labels) -> None:
        """Add edges, with a stop at each, and one inside each new bucket of several points."""
        self.edges = np.union1d(self.edges, edges)
        stops = np.union1d(self.stops, [2 * edges, 2 * edges + 1])
        self.stops = np.setdiff1d(stops, 2 * self.edges[:-1][np.diff(self.edges) == 1] + 1, True)
