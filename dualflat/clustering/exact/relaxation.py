"""A lower bound for Problem 1 when each centroid is known to lie in one of a list of cells.

Let a cluster S have its centroid in a cell with centre c and radius ρ. By Lemma 1,

    cost(S) ≥ Σ w (D(c‖x) − ρ),  over x in S.

Now put a price u on each point, and let a cell buy whichever points it likes. Its profit is
Σ w max(u − D(c‖x) + ρ, 0) over all points, so cost(S) ≥ Σ w u − profit, with the sum over S.
Add up the clusters: whatever the prices, the cost is at least Σ w u less k times the best profit.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.clustering.exact.cells import Cells
from dualflat.clustering.exact.descent import descend
from dualflat.clustering.sample import HUGE, Labels, Sample, distinct_sets
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import divergence_matrix
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# The temperature at which profits are smoothed, as a fraction of the gap for each centroid.
_HEAT = 0.1
_STEPS = 50


class Node(NamedTuple):
    """A set of clusterings: group g has `counts[g]` centroids, all in the cells `allowed[g]`."""

    cells: Cells
    allowed: NDArray[np.bool_]
    counts: Labels
    prices: Array


class Relaxation:
    """The bound for one node, as its prices improve and its cells shrink and drop out.

    Methods take the `gap` between the bound and the cost that is to be proved.
    """

    def __init__(self, node: Node, sample: Sample) -> None:
        self.cells, self.allowed, self.counts, self.prices = node
        self.sample, self.weights = sample, sample.weights
        self.costs = self._costs(node.cells)
        self.profits = self._profits(self.costs, self.prices)

    def _costs(self, cells: Cells) -> Array:
        costs = divergence_matrix(cells.centres, self.sample.points)
        costs -= cells.radii[:, None]
        return np.minimum(costs, HUGE, out=costs)

    def _profits(self, costs: Array, prices: Array) -> Array:
        paid = by_rows(lambda rows: np.vecdot(np.minimum(rows, prices), self.weights), costs)
        return (prices * self.weights).sum() - paid

    @property
    def _best_profits(self) -> Array:
        return np.where(self.allowed, self.profits, -np.inf).max(axis=1, initial=-np.inf)

    @property
    def bound(self) -> float:
        """No clustering of the node costs less."""
        if not self.allowed.any(axis=1).all():
            return np.inf
        values = self.prices * self.weights
        noise = np.sqrt(len(values)) * ROUNDING * (1 + self.counts.sum()) * np.abs(values).sum()
        return float(values.sum() - self.counts @ self._best_profits - 2 * noise)

    @property
    def regrets(self) -> Array:
        """(groups, cells): how far the bound rises if a centroid of the group is in the cell."""
        return np.where(self.allowed, self._best_profits[:, None] - self.profits, np.inf)

    def slacks(self) -> Array:
        """The part of each cell's profit that is due to its radius."""
        bought = by_rows(lambda rows: np.vecdot(rows < self.prices, self.weights), self.costs)
        return self.cells.radii * bought

    def discard(self, gap: float) -> None:
        """Drop the cells that would close the gap."""
        self.allowed = self.regrets < gap
        if not (used := self.allowed.any(axis=0)).all():
            self.cells, self.allowed = self.cells[used], self.allowed[:, used]
            self.costs, self.profits = self.costs[used], self.profits[used]

    def divide(self, rows: Labels) -> None:
        """Replace some cells with their quarters."""
        parts, parents = self.cells[rows].divided(2)
        self._replace(rows, parts, self.allowed[:, rows[parents]])

    def settle(self, gap: float) -> None:
        """Replace each cell that can serve only one set of points with the centroid of that set.

        To differ from what the cell buys by a single point would close the gap.
        """
        margins = by_rows(
            lambda rows: (np.abs(rows - self.prices) * self.weights).min(axis=1), self.costs
        )
        rows = np.flatnonzero((margins + self.regrets.min(axis=0) >= gap) & self.cells.divisible)
        bought = self.costs[rows] < self.prices
        if (rows := rows[useful := bought.any(axis=1)]).size:
            sets, places = distinct_sets(bought[useful])
            allowed = np.zeros((len(sets), len(self.counts)), bool)
            np.logical_or.at(allowed, places, self.allowed[:, rows].T)
            self._replace(rows, self.cells.at(self.sample.weigh(sets)[0]), allowed.T)

    def _replace(self, rows: Labels, cells: Cells, allowed: NDArray[np.bool_]) -> None:
        kept, costs = np.delete(np.arange(len(self.cells)), rows), self._costs(cells)
        table = np.empty((len(kept) + len(cells), costs.shape[1]))
        self.costs.take(kept, axis=0, out=table[: len(kept)], mode="clip")
        table[len(kept) :] = costs
        self.cells, self.costs = self.cells[kept] + cells, table
        self.allowed = np.hstack([self.allowed[:, kept], allowed])
        self.profits = np.append(self.profits[kept], self._profits(costs, self.prices))

    def shares(self, gap: float) -> Array:
        """(groups, cells): each group's centroids, spread over its most profitable cells."""
        return self._soften(self.profits, gap)[1]

    def _soften(self, profits: Array, gap: float) -> tuple[float, Array]:
        """A smooth stand-in for the sum of the best profits, and its gradient."""
        temperature = _HEAT * gap / self.counts.sum()
        table = np.where(self.allowed, profits, -np.inf)
        top = table.max(axis=1)
        shares = np.exp(np.maximum(table - top[:, None], -50 * temperature) / temperature)
        totals = shares.sum(axis=1)
        shares *= (self.counts / totals)[:, None]
        return self.counts @ (top + temperature * np.log(totals)), shares

    def improve_prices(self, gap: float, tick: Callable[[], None]) -> None:
        """Take quasi-Newton steps on the smoothed bound, and call `tick` at each."""
        bound, unit = self.bound, gap / np.sqrt(self.weights * self.weights.sum())

        def loss(change: Array) -> tuple[float, Array]:
            tick()
            prices = self.prices + unit * change
            total, shares = self._soften(self._profits(self.costs, prices), gap)
            demand = shares.sum(axis=0)
            buyers = np.flatnonzero(demand > 1e-4 * demand.max())
            excess = np.einsum("c,cn->n", demand[buyers], self.costs[buyers] < prices) - 1
            value = total - (prices * self.weights).sum() + bound
            return value / gap, excess * self.weights * unit / gap

        self.prices = self.prices + unit * descend(loss, np.zeros(len(unit)), _STEPS)
        self.profits = self._profits(self.costs, self.prices)


def by_rows(function: Callable[[Array], Any], table: Array) -> Array:
    """One number for each row of a table, from blocks that stay in the cache."""

    def run(rows: Array) -> Array:
        parts = blocks(len(rows), BLOCK // table.shape[1])
        return np.concatenate([function(rows[part]) for part in parts])

    tasks = (table[part] for part in blocks(len(table), 16 * BLOCK // table.shape[1]))
    return np.concatenate([*parallel_map(run, tasks)])
