"""A checked request for a clustering, and the way from labels back to the user's result."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from dualflat.clustering.result import Clustering
from dualflat.clustering.sample import Labels, Run, Sample, distinct
from dualflat.geometry.kinds import facing, weighted
from dualflat.runtime.errors import InputError, first_row, one_of, whole_number
from dualflat.spaces import Points
from dualflat.spaces.points import Array

_MOST_RESTARTS, _MOST_SHARING, _MOST_SHARES = 100_000, 5000, 10**8


class Task:
    """What the user asked for.

    `sample` is what solvers work on: the points of positive weight, in the space where `kind` is
    the dual kind. With `merge`, equal points become one and the rest are sorted.
    """

    def __init__(
        self, points: Points, k: Any, objective: str, weights: Any, kind: str, *, merge: bool
    ) -> None:
        one_of(objective, ("sum", "pairs"), "objective")
        self.points, self.weights = weighted(points, weights)
        self.k, self.objective, self.kind = whole_number(k, "k"), objective, kind
        self.is_weighted = weights is not None

        self.sample = Sample.of(self.points, self.weights, kind)
        self._places: Labels | slice = slice(None)
        if merge:
            values, totals, self._places = distinct(self.sample.points.values, self.sample.weights)
            self.sample = Sample(Points(self.sample.points.space, values), totals)
        require_distinct(self.sample.points.values, self.k, "points")

    def result(
        self,
        run: Run,
        stopped: str,
        method: str,
        lower_bound: float = 0.0,
        *,
        renumber: bool = True,
    ) -> Clustering:
        """The result for a run on `sample`. Clusters are numbered in their centroids' order."""
        cost, labels, _, centroids = run
        if centroids is None:
            centroids, costs = self.sample.summarise(labels, self.k, self.objective)
            cost = costs.sum()
        if not np.isfinite(cost := float(cost)):
            raise self.infinite_cost()
        if renumber:
            order = np.lexsort(centroids.values.T[::-1])
            centroids, labels = centroids[order], np.argsort(order).take(labels)
        everyone = labels[self._places]
        if (idle := self.weights == 0).any():
            everyone, counted = np.zeros(len(idle), np.intp), everyone
            everyone[~idle] = counted
        result = Clustering(
            points=self.points,
            weights=self.weights if self.is_weighted else None,
            labels=everyone,
            centroids=facing(centroids, self.kind),
            cost=cost,
            lower_bound=min(max(float(lower_bound), 0.0), cost),
            stopped=stopped,
            objective=self.objective,
            kind=self.kind,
            method=method,
        )
        if idle.any():
            everyone[idle] = result.predict(self.points[idle])
        if stopped == "proved" and not result.optimal:
            return dataclasses.replace(result, stopped="precision")
        return result

    def infinite_cost(self) -> InputError:
        """The error for points on edges of the domain that k clusters cannot keep apart."""
        edge = ~self.points.interior & (self.weights > 0)
        cause = (
            f"is on the edge of the domain, at an infinite divergence from other points, and "
            f"k = {self.k} clusters cannot keep all such points apart. Raise k, or move them inside"
        )
        if not edge.any():
            return InputError("points", "are so far apart that the cost overflows")
        return InputError("points", cause, first_row(edge))


def effort(restarts: Any, steps: Any) -> tuple[int, int]:
    """Check the number of starts of a local search, and the most steps from each."""
    return whole_number(restarts, "restarts", most=_MOST_RESTARTS), whole_number(steps, "steps")


def require_room(n: int, k: int) -> None:
    """Refuse a k at which the shares of n points in k clusters would fill the memory."""
    whole_number(k, "k", most=min(_MOST_SHARING, max(_MOST_SHARES // n, 2)))


def require_distinct(rows: Array, k: int, noun: str) -> None:
    """Refuse a k above the number of distinct rows. The first few usually settle it."""
    for head in (rows[: 2 * k], rows[: 100 * k], rows):
        if (count := len(distinct(head, np.ones(len(head)))[0])) >= k:
            return
    raise InputError("k", f"is {k}, more than the {count} distinct {noun} of positive weight")
