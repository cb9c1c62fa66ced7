"""Branch and bound on the labels, as a Russian doll search. It serves any dimension and objective.

Splitting a cluster never raises its cost. So the points still to be labelled add at least their own
optimum, and that is known: the search solves the last k + 1 points, then the last k + 2, and so on.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.clustering.exact.labellings import labelling_costs
from dualflat.clustering.exact.search import TIE, LimitError, Search
from dualflat.clustering.rule import jeffreys
from dualflat.clustering.sample import HUGE, Labels, Sample
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# The search holds a table of all pairs, and has no hope of ending with more points than this.
MOST_POINTS = 2000


class DollSearch:
    """Depth-first search over batches of partial labellings."""

    name = "branch and bound on the labels"

    def __init__(self, search: Search) -> None:
        self.search, self.k = search, search.k

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        search, n = self.search, len(self.search.sample)
        if n > MOST_POINTS:
            raise LimitError("size limit")
        self.order = _outliers_first(search.sample)
        self.costs = labelling_costs(search.sample[self.order], self.k, search.objective)
        # For each place in the order, a bound on the cost of the points from there on.
        self.optima = np.zeros(n + 1)
        labels = np.arange(self.k)
        for first in reversed(range(n - self.k)):
            guesses = [np.append(label, labels) for label in range(self.k)]
            guesses.append(search.best.labels[self.order[first:]])
            labels = self._solve(first, np.array(guesses))
            search.prove(self.optima[first])

    def _solve(self, first: int, guesses: Labels) -> Labels:
        """The best labels for the points from `first` on."""
        size = guesses.shape[1]
        best, cost = self._best(first, guesses, self._bounds(guesses, first, 0.0))
        batch = max(1, 2 * BLOCK // (size * self.k**2))
        stack = [np.zeros((1, 1), np.min_scalar_type(self.k))]
        while stack:
            labels = self._children(stack.pop(), size)
            bounds = self._bounds(labels, first, self.optima[first + labels.shape[1]])
            hopeful = np.flatnonzero(bounds < cost * (1 - TIE))
            hopeful = hopeful[np.argsort(bounds[hopeful], kind="stable")]
            if labels.shape[1] < size:
                starts = reversed(range(0, len(hopeful), batch))
                stack.extend(labels[hopeful[start : start + batch]] for start in starts)
            elif len(hopeful):
                best, cost = self._best(first, labels, bounds)
        self.optima[first] = cost * (1 - TIE)
        return best

    def _bounds(self, labels: NDArray[Any], first: int, rest: float) -> Array:
        """In blocks, since each labelling takes a table of clusters by points."""
        bounds = np.empty(len(labels))
        for block in blocks(len(labels), 16 * BLOCK // (self.k * (len(self.order) - first))):
            self.search.tick()
            bounds[block] = self.costs(labels[block], first, rest)
        return bounds

    def _best(self, first: int, labels: NDArray[Any], costs: Any) -> tuple[Labels, float]:
        best = labels[costs.argmin()].astype(np.intp)
        if first == 0:
            self.search.offer(best[np.argsort(self.order)])
        return best, costs.min()

    def _children(self, labels: NDArray[Any], size: int) -> NDArray[Any]:
        """Each labelling with one more label. Clusters open in order, and all k must open."""
        opened, choices = labels.max(axis=1, keepdims=True).astype(int) + 1, np.arange(self.k)
        can_fill = np.maximum(opened, choices + 1) + size - labels.shape[1] > self.k
        parents, label = np.nonzero((choices <= opened) & can_fill)
        return np.column_stack([labels[parents], label.astype(labels.dtype)])


def _outliers_first(sample: Sample) -> Labels:
    """An order in which wrong labels show early."""
    distances = np.minimum(jeffreys(sample.points, sample.points), HUGE)
    return np.argsort(-sample.weights * (distances @ sample.weights), kind="stable")
