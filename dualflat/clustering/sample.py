"""Weighted points, and the accurate centroids and costs of their clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.geometry.kinds import facing
from dualflat.geometry.means import combine
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points, accuracy, divergence, divergence_matrix
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

Labels = NDArray[np.intp]

# Stands for an infinite divergence where it has to be added up or multiplied by zero.
HUGE = 1e200
# Rounding in floats that does no harm, as a fraction of a cost.
HARMLESS = 1e-10
# A cluster this narrow, as a fraction of a parameter, can feel the rounding of its centroid.
_NARROW = 1e-8


class Run(NamedTuple):
    """Where one search ended. If it has `centroids`, they and the cost have all their digits."""

    cost: float
    labels: Labels
    converged: bool = True
    centroids: Points | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """n points, kept in their parameters, with positive weights."""

    points: Points
    weights: Array

    @classmethod
    def of(cls, points: Points, weights: Array, kind: str = "dual") -> Sample:
        """The points of positive weight, in the space where `kind` is the dual kind."""
        sample = cls(facing(Points(points.space, points.params), kind), weights)
        return sample if weights.all() else sample[np.flatnonzero(weights)]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Labels) -> Sample:
        values = self.points.values.take(rows, axis=0)
        return Sample(Points(self.points.space, values), self.weights.take(rows))

    @property
    def dual(self) -> Sample:
        """The same sample in the dual space."""
        return Sample(self.points.dual, self.weights)

    @cached_property
    def offset(self) -> Array:
        """The middle of the location parameters, or 0 for one that subtracting it would round."""
        location = list(self.points.space.location)
        values = self.points.values[:: 1 + len(self) // 1000, location]
        middle = values.min(axis=0) / 2 + values.max(axis=0) / 2
        if not (far := np.ptp(values, axis=0) < np.abs(middle) / 2).any():
            return np.zeros(len(location))
        near = np.abs(self.points.values[:, location] - middle) <= np.abs(middle) / 2
        return np.where(far & near.all(axis=0), middle, 0)

    @cached_property
    def centred(self) -> Points:
        """The points less `offset`. All their divergences are exactly as before."""
        return self.points.shifted(-self.offset) if self.offset.any() else self.points

    def at_means(self, means: Array, noise: float) -> Points | None:
        """The centroids at means (k, d) of `centred` in η, as a short cut past `summarise`.

        It is None if they lose digits in floats, or if their cost does, by the fraction `noise`.
        """
        space, error = self.points.space, 4 * ROUNDING * np.abs(means)
        params, error, _ = space.trace(means, "eta", ("params",), error=error)[0]
        is_sharp = noise <= HARMLESS / 10 and (error <= HARMLESS / 10 * np.abs(params)).all()
        return Points(space, params).shifted(self.offset) if is_sharp else None

    def summarise(self, labels: Labels, k: int, objective: str = "sum") -> tuple[Points, Array]:
        """The centroid and the cost of each of k clusters, none of them empty."""
        if k * self.points.values.size <= BLOCK // 8:
            return self._weigh(labels == np.arange(k)[:, None], objective)
        order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(labels))[:-1])
        whole = np.ones((1, 1))
        run: Any = parallel_map if self.points.values.size > k * BLOCK // 8 else map
        return _joined(run(lambda rows: self[rows]._weigh(whole, objective), members))

    def weigh(self, memberships: NDArray[Any], objective: str = "sum") -> tuple[Points, Array]:
        """The centroid and the cost of each row of (clusters, n) memberships."""
        parts = blocks(len(memberships), BLOCK // self.points.values.size)
        return _joined(self._weigh(memberships[part], objective) for part in parts)

    def _weigh(self, memberships: NDArray[Any], objective: str) -> tuple[Points, Array]:
        """Each cluster is measured from one of its points, so it keeps its digits anywhere."""
        space, shares = self.points.space, memberships * self.weights
        heaviest = self.points[shares.argmax(axis=1)]
        offset = heaviest.values[:, list(space.location)]
        # A point outside a cluster gives way to one inside it, which is at a finite divergence.
        values = self.points.values[None]
        if not shares.all():
            values = np.where(shares[..., None] > 0, values, heaviest.values[:, None])
        members = Points(space, values).broadcast_to(shares.shape).shifted(-offset[:, None])
        alike = (members.values == members.values[:, :1]).all(axis=(1, 2))

        centres = members.values[:, 0].copy()
        costs = np.zeros(len(shares))
        if not alike.all():
            varied = ~alike if alike.any() else slice(None)
            centres[varied], costs[varied] = _spread(members[varied], shares[varied], objective)
        return Points(space, centres).shifted(offset), costs


def _joined(parts: Iterable[tuple[Points, Array]]) -> tuple[Points, Array]:
    centroids, costs = zip(*parts, strict=True)
    return Points.concatenate(centroids), np.concatenate(costs)


def _spread(members: Points, shares: Array, objective: str) -> tuple[Array, Array]:
    centres = combine(members, shares)
    divergences = divergence(centres[:, None], members)
    if objective == "pairs":
        # By Lemma 1, the sum over ordered pairs is the mass times the sum of both divergences.
        divergences += divergence(members, centres[:, None])
        divergences *= shares.sum(axis=1, keepdims=True)
    costs = (shares * np.where(shares > 0, divergences, 0)).sum(axis=1)
    # Rounding a centroid adds to its cost, which matters if the members are about as close.
    steps = np.abs(members.values[:, :: 1 + shares.shape[1] // 100] - centres.values[:, None])
    scales = _NARROW * np.abs(centres.values)
    rows = np.flatnonzero((steps.max(axis=1) < scales).any(axis=1))
    if rows.size:
        # Unequal errors keep a change of all probabilities from being a mere rescaling.
        blurs = blur(centres[rows], np.resize([8 * ROUNDING, 16 * ROUNDING], scales.shape[1]))
        masses = shares[rows].sum(axis=1) ** (1 + (objective == "pairs"))
        for row in rows[masses * blurs > HARMLESS * costs[rows]]:
            inside = shares[row] > 0
            cost = _cost_in_balls(members[row][inside], shares[row, inside], objective)
            costs[row] = cost if np.isfinite(cost) else costs[row]
    return centres.values, costs


def blur(points: Points, errors: Array) -> Array:
    """How far, as a divergence, a relative error in each parameter moves each point."""
    moved = Points(points.space, points.values * (1 - errors))
    return np.minimum(divergence(points, moved), divergence(moved, points))


def _cost_in_balls(members: Points, weights: Array, objective: str) -> float:
    """One cluster's cost by Lemma 2, with no centroid to round."""

    def compute(_: Any, step: Any = None) -> Any:
        theta, eta, phi = accuracy.lift((members, step), ("theta", "eta", "phi"))
        shares = to_balls(weights)
        mean = (eta * shares).sum(axis=1, keepdims=True) / (mass := shares.sum())
        if objective == "pairs":
            return mass * (theta * (eta - mean) * shares).sum(keepdims=True)
        middle = members.space._evaluate(("phi",), "eta", Traced(mean), BALLS)[0].value
        return ((phi - middle) * shares).sum(keepdims=True)

    return float((refine.rounded if members.interior.all() else refine.limit)(compute, 1).item())


def lowest(table: Array) -> tuple[Labels, Array]:
    """The first place and the value of the least entry along the first axis.

    These passes are five times as fast as NumPy's argmin, which makes a call for each column.
    """
    values, last = table.min(axis=0), len(table) - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))
    hits = ((table == values).view(np.uint8).T * countdown).T
    return np.subtract(last, hits.max(axis=0), dtype=np.intp), values


def least(table: Callable[[Points], Array], points: Points, columns: int) -> tuple[Labels, Array]:
    """The place and the value of the least entry in each column of ``table(points)``, (k, n).

    The table is made block by block, so memory does not grow with n·k.
    """
    labels, values = np.empty(len(points), np.intp), np.empty(len(points))
    for block in blocks(len(points), 16 * BLOCK // columns):
        labels[block], values[block] = lowest(table(points[block]))
    return labels, values


def nearest(centroids: Points, points: Points) -> tuple[Labels, Array]:
    """The centroid c with the least D(c‖point), the first in a tie, and that divergence."""
    return least(lambda block: divergence_matrix(centroids, block), points, len(centroids))


def distinct(rows: Array, weights: Array) -> tuple[Array, Array, Labels]:
    """The distinct rows in sorted order, their total weights, and the place of each given row."""
    order = np.argsort(rows[:, 0])
    ordered = rows.take(order, axis=0)
    places = np.empty(len(rows), np.intp)
    if (ordered[1:, 0] != ordered[:-1, 0]).all():
        places[order] = np.arange(len(rows))
        return ordered, weights.take(order), places
    if rows.shape[1] > 1:
        order = np.lexsort(rows.T[::-1])
        ordered = rows.take(order, axis=0)
    first = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    places[order] = np.cumsum(first) - 1
    return ordered[first], np.bincount(places, weights).astype(float, copy=False), places


def distinct_sets(members: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], Labels]:
    """The distinct rows of a boolean table, and the place of each given row among them."""
    packed = np.packbits(members, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, chosen, places = np.unique(keys, return_index=True, return_inverse=True)
    return members[chosen], places
