"""Branch and bound for Problem 1, on where the centroids lie."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator

import numpy as np

from dualflat.clustering.exact.cells import Cells
from dualflat.clustering.exact.relaxation import Node, Relaxation, EVALS
from dualflat.clustering.exact.search import Search
from dualflat.clustering.local.lloyd import Lloyd
from dualflat.clustering.sample import Labels
from dualflat.spaces import divergence, divergence_matrix
from dualflat.spaces.points import Array

BETA = 0.3
STALL = 0.1
VERBOSE = False
STATS = {}


class CentroidSearch:
    """Best-first search. A node's cells shrink and its prices improve until only branching helps."""

    def __init__(self, search: Search) -> None:
        self.search, self.lloyd = search, Lloyd(search.sample, search.k, 300)
        self.points, self.weights = search.sample.centred, search.sample.weights
        self.queue: list[tuple[float, int, Node]] = []
        self.ages = itertools.count()
        # The least bound among the nodes that floats cannot divide any further.
        self.unresolved = np.inf

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        cells, search = Cells.covering(self.points), self.search
        root = Node(cells, np.ones((1, len(cells)), bool), np.array([search.k]), self._prices())
        self.queue.append((0.0, next(self.ages), root))
        while self.queue and self.queue[0][0] < search.cutoff:
            bound, _, node = heapq.heappop(self.queue)
            STATS["nodes"] = STATS.get("nodes", 0) + 1
            self._explore(Relaxation(node, self.points, self.weights), bound)
        search.prove(self.unresolved)

    def _prices(self) -> Array:
        """Prices at which the best clustering's centroids buy their own points, at equal profits."""
        search = self.search
        centroids, costs = search.sample.summarise(search.best.labels, search.k)
        own, second = np.sort(divergence_matrix(centroids, search.sample.points), axis=0)[:2]
        room = np.minimum(second - own, costs.sum() / self.weights)
        totals = np.bincount(search.best.labels, room * self.weights)
        profit = min(totals.min(), np.median(totals) / 2, costs.sum())
        return own + room * (profit / np.maximum(totals, 1e-300))[search.best.labels]

    def _explore(self, relaxation: Relaxation, bound: float) -> None:
        search, stalled, mark = self.search, False, -np.inf
        while (bound := max(bound, relaxation.bound)) < search.cutoff:
            search.prove(min(bound, self.unresolved, *(entry[0] for entry in self.queue[:1])))
            search.tick()
            gap = search.cutoff - relaxation.bound
            relaxation.discard(gap)
            coarse = self._coarse(relaxation, gap)
            if VERBOSE:
                print(
                    f"gap {gap / search.cutoff:.2e} cells {len(relaxation.cells)} coarse {len(coarse)} groups {len(relaxation.counts)} evals {EVALS[0]}"
                )
            if len(coarse):
                STATS["div"] = STATS.get("div", 0) + 1
                relaxation.divide(coarse, 2)
                stalled = False
            elif not stalled:
                before = relaxation.bound
                relaxation.improve_prices(gap)
                stalled = relaxation.bound < before + STALL * gap
            elif not self._round(relaxation, gap):
                for child in self._children(relaxation, gap):
                    heapq.heappush(self.queue, (bound, next(self.ages), child))
                return

    def _coarse(self, relaxation: Relaxation, gap: float) -> Labels:
        """The cells whose radii hold the bound back."""
        regrets = relaxation.regrets.min(axis=0)
        slacks = relaxation.slacks(np.arange(len(regrets)))
        large = slacks > BETA * gap / self.search.k
        return np.flatnonzero(large & (regrets < slacks) & relaxation.cells.divisible)

    def _round(self, relaxation: Relaxation, gap: float) -> bool:
        """Run k-means from the cells that the bound relies on. Tell whether that beat the best."""
        search, demand = self.search, relaxation.shares(gap).sum(axis=0)
        rows = np.argsort(-demand)[: 20 * search.k]
        bought, demand = (relaxation.costs[rows] < relaxation.prices) * self.weights, demand[rows]
        chosen, left = [], np.ones(len(self.weights))
        for _ in range(search.k):
            chosen.append(np.argmax(demand * (bought @ left / (bought.sum(axis=1) + 1e-300)) ** 4))
            left[bought[chosen[-1]] > 0] = 0
        start = relaxation.cells.centres[rows[chosen]].shifted(search.sample.offset)
        run, before = self.lloyd.from_centroids(start), search.cutoff
        if run.cost < before:
            search.offer(run.labels)
        return search.best.cost < before

    def _children(self, relaxation: Relaxation, gap: float) -> Iterator[Node]:
        cells, allowed, counts = relaxation.cells, relaxation.allowed, relaxation.counts
        shares = relaxation.shares(gap)
        distances = divergence_matrix(cells.centres[shares.argmax(axis=1)], cells.centres)
        order = distances.argsort(axis=1)
        reached = np.cumsum(np.take_along_axis(shares, order, 1), axis=1).clip(max=1.5)
        radii = (
            np.vecdot(np.diff(reached, prepend=0), np.sqrt(np.take_along_axis(distances, order, 1)))
            / reached[:, -1]
        )
        group = radii.argmax()
        near = np.sqrt(distances[group]) <= radii[group]
        if VERBOSE:
            print("branch", group, counts, shares[group, near].sum())
        none = allowed.copy()
        none[group] &= ~near
        some, split = np.vstack([allowed, allowed[group] & near]), np.append(counts, 1)
        split[group] -= 1
        for mask, count in ((some[split > 0], split[split > 0]), (none, counts)):
            used = mask.any(axis=0)
            if mask.any(axis=1).all():
                yield Node(cells[used], mask[:, used], count, relaxation.prices)
