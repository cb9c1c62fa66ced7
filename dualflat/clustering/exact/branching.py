"""Branch and bound for Problem 1, on where the centroids lie."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dualflat.clustering.exact.cells import Cells
from dualflat.clustering.exact.dolls import DollSearch
from dualflat.clustering.exact.relaxation import Node, Relaxation
from dualflat.clustering.exact.search import Frontier, Search
from dualflat.clustering.local.kmeans import STEPS
from dualflat.clustering.local.lloyd import Lloyd
from dualflat.clustering.sample import HUGE, Labels, Sample
from dualflat.spaces import divergence_matrix
from dualflat.spaces.points import Array

# Fractions of the gap: what radii may hide, and what new prices must gain to be worth repeating.
_COARSE, _STALL = 0.5, 0.1
# The largest table of cells by points. A node of that size branches, and does not divide cells.
_MOST_ENTRIES, _MOST_CELLS = 40_000_000, 100_000
# With no more points than this, the search on the labels settles what floats cannot divide.
_FEW_POINTS = 24


class CentroidSearch:
    """A node's cells shrink and its prices improve until only branching helps."""

    name = "branch and bound on the centroids"

    def __init__(self, search: Search) -> None:
        self.search, self.sample = search, Sample(search.sample.centred, search.sample.weights)
        self.lloyd = Lloyd(self.sample, search.k, STEPS, deadline=search.deadline)
        self.cover = Cells.covering(self.sample.points, search.tick)
        self.fits = len(self.cover) * len(self.sample) <= _MOST_ENTRIES // 2
        self.frontier = Frontier[Node]()
        # The least bound among the nodes that floats cannot divide any further.
        self.unresolved = np.inf

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        cells, search = self.cover, self.search
        everywhere = np.ones((1, len(cells)), bool)
        self.frontier.push(0.0, Node(cells, everywhere, np.array([search.k]), self._first_prices()))
        while self.frontier.bound < search.cutoff:
            bound, node = self.frontier.pop()
            self._explore(Relaxation(node, self.sample), bound)
        search.prove(self.unresolved)
        if self.unresolved < search.cutoff and len(self.sample) <= _FEW_POINTS:
            DollSearch(search).run()

    def _first_prices(self) -> Array:
        """Prices at which the best clustering's centroids buy their own points, at one profit."""
        (cost, labels, *_), weights = self.search.best, self.sample.weights
        centroids, _ = self.sample.summarise(labels, self.search.k)
        own, second = np.sort(divergence_matrix(centroids, self.sample.points), axis=0)[:2]
        room = np.minimum(second - own, cost / weights)
        totals = np.bincount(labels, room * weights)
        profit = min(totals.min(), np.median(totals) / 2, cost)
        return own + room * (profit / np.maximum(totals, 1 / HUGE))[labels]

    def _explore(self, relaxation: Relaxation, bound: float) -> None:
        """Close a node, or put its children on the frontier."""
        search, stalled = self.search, False
        while (bound := max(bound, own := relaxation.bound)) < search.cutoff:
            search.prove(min(bound, self.unresolved, self.frontier.bound))
            search.tick()
            relaxation.discard(gap := search.cutoff - own)
            coarse = self._coarse(relaxation, gap)
            if coarse.size:
                relaxation.divide(coarse)
                stalled = False
            elif not stalled:
                relaxation.improve_prices(gap, search.tick)
                stalled = relaxation.bound < own + _STALL * gap
                if stalled or relaxation.bound < own + 0.5 * gap:
                    stalled &= not self._improves_best(relaxation, gap)
                relaxation.settle(search.cutoff - relaxation.bound)
            else:
                self._branch(relaxation, bound, gap)
                return

    def _coarse(self, relaxation: Relaxation, gap: float) -> Labels:
        """The cells whose radii hold the bound back, as many as there is room to divide."""
        regrets, slacks = relaxation.regrets.min(axis=0), relaxation.slacks()
        large = (slacks > _COARSE * gap / self.search.k) & relaxation.cells.divisible
        rows = np.flatnonzero(large & (regrets < slacks))
        room = (min(_MOST_ENTRIES // len(self.sample), _MOST_CELLS) - len(slacks)) // 3
        return rows[np.argsort(regrets[rows])[: max(room, 0)]]

    def _improves_best(self, relaxation: Relaxation, gap: float) -> bool:
        """Run k-means from cells that the bound relies on and that buy different points."""
        search, demand = self.search, relaxation.shares(gap).sum(axis=0)
        rows = np.argsort(-demand)[: 30 * search.k]
        bought = (relaxation.costs[rows] < relaxation.prices) * self.sample.weights
        bought /= bought.sum(axis=1, keepdims=True) + 1 / HUGE
        chosen, unsold = [], np.ones(len(self.sample))
        for _ in range(search.k):
            chosen.append(np.argmax(demand[rows] * np.vecdot(bought, unsold) ** 4))
            unsold[bought[chosen[-1]] > 0] = 0
        run, cutoff = (
            self.lloyd.from_centroids(relaxation.cells.centres[rows[chosen]]),
            search.cutoff,
        )
        if run.cost < cutoff:
            search.offer(run.labels)
        return search.best.cost < cutoff

    def _branch(self, relaxation: Relaxation, bound: float, gap: float) -> None:
        cells, weights = relaxation.cells, self.sample.weights
        if (relaxation.allowed.sum(axis=1) == 1).all():
            least = (relaxation.costs.min(axis=0) * weights).sum()
            self.unresolved = min(self.unresolved, max(bound, least))
        elif gap < 50 * cells.blur * weights.sum():
            self.unresolved = min(self.unresolved, bound)
        else:
            for child in _children(relaxation, *_region(relaxation, gap)):
                self.frontier.push(bound, child, len(child.cells) + len(weights) // 10)


def _region(relaxation: Relaxation, gap: float) -> tuple[int, NDArray[np.bool_]]:
    """The group that is most spread out, and the part of its cells around its favourite.

    The cut is at the mean distance of the nearest one and a half centroids' worth of shares. That
    parts one clump of cells from the next, or else goes through the middle of the only clump.
    """
    centres, shares, allowed = relaxation.cells.centres, relaxation.shares(gap), relaxation.allowed
    favourites = shares.argmax(axis=1)
    distances = np.sqrt(np.minimum(divergence_matrix(centres[favourites], centres), HUGE))
    order = distances.argsort(axis=1)
    reached = np.take_along_axis(shares, order, 1).cumsum(axis=1).clip(max=1.5)
    radii = np.vecdot(np.diff(reached, prepend=0), np.take_along_axis(distances, order, 1))
    group = int(np.where(allowed.sum(axis=1) > 1, radii, -1).argmax())
    near = allowed[group] & (distances[group] <= radii[group] / reached[group, -1])
    if (near == allowed[group]).all() or not near.any():
        near = np.arange(len(near)) == favourites[group]
    return group, near


def _children(relaxation: Relaxation, group: int, region: NDArray[np.bool_]) -> Iterator[Node]:
    """Either no centroid of the group lies in the region, or one does and becomes a new group."""
    allowed, counts = relaxation.allowed, relaxation.counts
    outside, split = allowed.copy(), np.append(counts, 1)
    outside[group] &= ~region
    split[group] -= 1
    inside = np.vstack([allowed, region])[split > 0]
    for mask, count in ((outside, counts), (inside, split[split > 0])):
        used = mask.any(axis=0)
        yield Node(relaxation.cells[used], mask[:, used], count, relaxation.prices)
