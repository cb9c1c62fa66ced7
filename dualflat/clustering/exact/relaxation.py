"""A lower bound for Problem 1 when each centroid is known to lie in one of a list of cells.

Let a cluster S have its centroid in a cell with centre c and radius ρ. By Lemma 1,

    cost(S) ≥ Σ w (D(c‖x) − ρ),  over x in S.

Now put a price u on each point, and let a cell buy whichever points it likes. Its profit is
Σ w max(u − D(c‖x) + ρ, 0) over all points, so cost(S) ≥ Σ w u − profit, with the sum over S.
Add up the clusters: whatever the prices, the cost is at least Σ w u less the k greatest profits.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.clustering.exact.cells import Cells
from dualflat.clustering.sample import HUGE, Labels
from dualflat.spaces import Points, divergence_matrix
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array

STEPS = 40
HEAT = 0.05
EVALS = [0, 0]


@dataclass(frozen=True, eq=False)
class Node:
    """A set of clusterings: group g has `counts[g]` centroids, all in the cells `allowed[g]`."""

    cells: Cells
    allowed: NDArray[np.bool_]
    counts: Labels
    prices: Array


class Relaxation:
    """The bound for one node, as its prices improve and its cells shrink and drop out."""

    def __init__(self, node: Node, points: Points, weights: Array) -> None:
        self.cells, self.allowed, self.counts = node.cells, node.allowed, node.counts
        self.points, self.weights = points, weights
        self.costs = self._costs(node.cells)
        self.set_prices(node.prices)

    def _costs(self, cells: Cells) -> Array:
        costs = divergence_matrix(cells.centres, self.points)
        costs -= cells.radii[:, None]
        return np.minimum(costs, HUGE, out=costs)

    def _profits(self, costs: Array, prices: Array) -> Array:
        return prices @ self.weights - np.minimum(costs, prices) @ self.weights

    def set_prices(self, prices: Array) -> None:
        """Work out every cell's profit at these prices."""
        self.prices, self.profits = prices, self._profits(self.costs, prices)

    @property
    def _greatest(self) -> Array:
        return np.where(self.allowed, self.profits, -np.inf).max(axis=1, initial=-np.inf)

    @property
    def bound(self) -> float:
        """No clustering of the node costs less."""
        terms = self.prices @ self.weights, self.counts @ self._greatest
        size = (1 + self.counts.sum()) * np.abs(self.prices) @ self.weights
        return terms[0] - terms[1] - 4 * np.sqrt(len(self.prices)) * ROUNDING * size

    @property
    def regrets(self) -> Array:
        """(groups, cells): how far the bound rises if a centroid of the group is in the cell."""
        return np.where(self.allowed, self._greatest[:, None] - self.profits, np.inf)

    def slacks(self, rows: Labels) -> Array:
        """The part of some cells' profits that is due to their radii."""
        return self.cells.radii[rows] * ((self.costs[rows] < self.prices) @ self.weights)

    def discard(self, gap: float) -> None:
        """Drop the cells that would raise the bound by `gap` or more."""
        self.allowed = self.regrets < gap
        if not (used := self.allowed.any(axis=0)).all():
            self._keep(used)

    def divide(self, rows: Labels, cuts: int) -> None:
        """Replace some cells with their parts."""
        parts, parents = self.cells[rows].divided(cuts)
        allowed, costs = self.allowed[:, rows[parents]], self._costs(parts)
        self._keep(np.delete(np.arange(len(self.cells)), rows))
        self.cells += parts
        self.allowed = np.hstack([self.allowed, allowed])
        self.costs = np.vstack([self.costs, costs])
        self.profits = np.append(self.profits, self._profits(costs, self.prices))

    def _keep(self, rows: Any) -> None:
        self.cells, self.allowed = self.cells[rows], self.allowed[:, rows]
        self.costs, self.profits = self.costs[rows], self.profits[rows]

    def shares(self, gap: float) -> Array:
        """(groups, cells): each group's centroids, spread over its most profitable cells."""
        return self._soften(self.profits, self._temperature(gap))[1]

    def _temperature(self, gap: float) -> float:
        return HEAT * gap / self.counts.sum()

    def _soften(self, profits: Array, temperature: float) -> tuple[float, Array]:
        """A smooth stand-in for the sum of the greatest profits, and its gradient."""
        table = np.where(self.allowed, profits, -np.inf)
        top = table.max(axis=1)
        shares = np.exp(np.maximum(table - top[:, None], -50 * temperature) / temperature)
        totals = shares.sum(axis=1)
        shares *= (self.counts / totals)[:, None]
        return self.counts @ (top + temperature * np.log(totals)), shares

    def improve_prices(self, gap: float) -> None:
        """Take quasi-Newton steps on the smoothed bound."""
        from scipy.optimize import fmin_l_bfgs_b

        start, temperature = self.prices, self._temperature(gap)
        unit = gap / np.sqrt(self.weights * self.weights.sum())

        def loss(change: Array) -> tuple[float, Array]:
            EVALS[0] += 1
            EVALS[1] += self.costs.size
            prices = start + unit * change
            total, shares = self._soften(self._profits(self.costs, prices), temperature)
            demand = shares.sum(axis=0)
            buyers = np.flatnonzero(demand > 1e-6)
            excess = demand[buyers] @ (self.costs[buyers] < prices) - 1
            return (total - prices @ self.weights - base) / gap, excess * self.weights * unit / gap

        base = -self.bound
        change = fmin_l_bfgs_b(loss, np.zeros(len(start)), maxfun=STEPS, pgtol=1e-7)[0]
        self.set_prices(start + unit * change)
