"""The costs of many labellings of one small sample at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.clustering.rule import jeffreys
from dualflat.clustering.sample import HARMLESS, HUGE, Sample, distinct_sets
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array


class SumCosts:
    """Problem 1, by Lemma 2: a cluster costs Σ w φ less its mass times φ at its mean."""

    def __init__(self, sample: Sample, k: int) -> None:
        self.sample, self.k, self.space = sample, k, sample.points.space
        eta, phi = self.space.trace(sample.centred.values, "params", ("eta", "phi"), error=0)
        with np.errstate(all="ignore"):
            values = np.column_stack([eta.value, phi.value])
            errors = np.column_stack([eta.error, phi.error]) + 8 * ROUNDING * np.abs(values)
        terms = np.column_stack([values, np.nan_to_num(errors, posinf=0), np.ones(len(sample))])
        self._terms = terms * sample.weights[:, None]

    @np.errstate(all="ignore")
    def __call__(self, labels: NDArray[Any], first: int = 0, rest: float = 0.0) -> Array:
        """Bounds for labellings (count, m) of m points from `first` on.

        `rest` bounds the cost of the points after those. With none left, the bound is the cost.
        """
        members, d = _members(labels, self.k), self.space.dim
        rows = np.arange(first, first + labels.shape[1])
        crowded = np.flatnonzero(members.sum(axis=1) > 1)
        sums = members[crowded] @ self._terms[rows]
        means = sums / sums[:, -1:]
        phi = self.space.trace(means[:, :d], "eta", ("phi",), error=means[:, d + 1 : -2])[0]
        costs, errors = np.zeros((2, len(members)))
        costs[crowded] = sums[:, d] - sums[:, -1] * phi.value
        errors[crowded] = sums[:, -2] + sums[:, -1] * phi.error

        sure = np.fmax(costs - errors, 0).reshape(-1, self.k).sum(axis=1) + rest
        doubtful = ~(errors <= HARMLESS / self.k * sure.repeat(self.k)) | np.isinf(costs)
        if doubtful.any():
            sets, places = distinct_sets(members[doubtful] > 0)
            costs[doubtful] = self.sample[rows].weigh(sets)[1][places]
        return costs.reshape(-1, self.k).sum(axis=1) + rest


class PairCosts:
    """Problem 2, from the divergences of all pairs. Nothing in it cancels."""

    def __init__(self, sample: Sample, k: int) -> None:
        self.k = k
        self._pairs = np.minimum(jeffreys(sample.points, sample.points), HUGE)
        self._pairs *= np.outer(sample.weights, sample.weights)

    def __call__(self, labels: NDArray[Any], first: int = 0, rest: float = 0.0) -> Array:
        """See `SumCosts`. Each later point adds the least value of the rule over the clusters."""
        (count, m), members = labels.shape, _members(labels, self.k)
        rule = members @ self._pairs[first : first + m, first:]
        within = np.vecdot(rule[:, :m], members).reshape(count, self.k).sum(axis=1) / 2
        return within + rule[:, m:].reshape(count, self.k, -1).min(axis=1).sum(axis=1) + rest


def labelling_costs(sample: Sample, k: int, objective: str) -> SumCosts | PairCosts:
    """The costs for an objective."""
    return (SumCosts if objective == "sum" else PairCosts)(sample, k)


def _members(labels: NDArray[Any], k: int) -> Array:
    """A row of zeros and ones for each cluster of each labelling."""
    return (labels[:, None] == np.arange(k)[:, None]).reshape(-1, labels.shape[1]).astype(float)
