"""The result of a hard clustering."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.clustering.rule import Rule
from dualflat.clustering.sample import Labels, Sample, least, nearest
from dualflat.geometry.kinds import facing, weighted
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points, common_space
from dualflat.spaces.points import Array

if TYPE_CHECKING:
    from dualflat.diagrams import Diagram

# The largest gap, as a fraction of the cost, that counts as a proof.
OPTIMAL_GAP = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Points in k clusters, with the cost and what is proved about it.

    Attributes
    ----------
    points : Points, shape (n,)
    weights : ndarray, shape (n,), or None
    labels : ndarray of int, shape (n,)
        Clusters are numbered in the order of their centroids' parameters, and none is empty.
    centroids : Points, shape (k,)
        The mean of each cluster in η, or in θ for the primal kind.
    cost : float
    lower_bound : float
        No clustering costs less. It is 0 after a local search.
    stopped : str
        Why the search ended: ``"proved"``, ``"time limit"``, ``"interrupted"``, ``"size limit"``
        (too many points for a proof) or ``"precision"`` (floats cannot tell the candidates
        apart); after a local search, ``"converged"`` or ``"step limit"``.
    objective : {"sum", "pairs"}
    kind : {"dual", "primal"}
    method : str
        The algorithm, in words.

    Examples
    --------
    >>> line = dualflat.Euclidean(1)
    >>> result = dualflat.optimal_clustering(line([0, 1, 5, 7]), 2)
    >>> result.labels, result.cost, result.optimal
    (array([0, 0, 1, 1]), 1.25, True)
    >>> result.predict(line([3, 4]))
    array([0, 1])
    """

    points: Points
    weights: Array | None
    labels: Labels
    centroids: Points
    cost: float
    lower_bound: float
    stopped: str
    objective: str
    kind: str
    method: str

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.centroids)

    @property
    def sizes(self) -> Labels:
        """The number of points in each cluster, shape (k,)."""
        return np.bincount(self.labels, minlength=self.k)

    @property
    def gap(self) -> float:
        """The cost less the lower bound, as a fraction of the cost."""
        return relative_gap(self.cost, self.lower_bound)

    @property
    def optimal(self) -> bool:
        """Whether the gap is at most 1e-9."""
        return self.gap <= OPTIMAL_GAP

    @cached_property
    def diagram(self) -> Diagram | None:
        """The Voronoi diagram of the centroids; cell j is cluster j's.

        It is None for the objective ``"pairs"``, whose clusters no such diagram gives, and if a
        centroid lies on an edge of the domain where its function in the envelope is infinite.
        """
        from dualflat.diagrams import voronoi

        if self.objective == "pairs":
            return None
        try:
            return voronoi(self.centroids, self.kind)
        except InputError:
            return None

    def predict(self, points: Points) -> Labels:
        """The cluster that each new point would join, in an array of the points' shape.

        That is the one with the nearest centroid, or for ``"pairs"`` the one with the least sum
        of divergences to and from its members. A tie goes to the lowest number.
        """
        common_space(centroids=self.centroids, points=points)
        if self.diagram is not None:
            return np.asarray(self.diagram.locate(points), np.intp)[()]
        flat = facing(points.reshape(-1), self.kind)
        if self.objective == "sum":
            labels, _ = nearest(facing(self.centroids, self.kind), flat)
        else:
            labels, _ = least(self._rule, flat, self.k)
        return labels.reshape(points.shape)[()]

    @cached_property
    def _rule(self) -> Rule:
        points, weights = weighted(self.points, self.weights)
        return Rule(Sample.of(points, weights, self.kind), self.labels[weights > 0], self.k)

    def to_dict(self) -> dict[str, Any]:
        """The result in plain lists and numbers, ready for JSON."""
        scalars = ("k", "objective", "kind", "method", "cost", "lower_bound", "gap", "optimal")
        return {name: getattr(self, name) for name in scalars} | {
            "stopped": self.stopped,
            "sizes": self.sizes.tolist(),
            "centroids": self.centroids.params.tolist(),
            "labels": self.labels.tolist(),
        }

    def __str__(self) -> str:
        verdict = "proved optimal" if self.optimal else f"not proved optimal ({self.stopped})"
        bound = f", lower bound {self.lower_bound:.10g}, gap {self.gap:.2g}"
        return (
            f"{len(self.labels):,} points in {self.k} cluster{'s' * (self.k > 1)}, "
            f"by {self.method}: {verdict}\n"
            f"cost {self.cost:.10g}{bound if self.lower_bound else ''}"
        )

    def __repr__(self) -> str:
        return f"<Clustering of {self}>".replace("\n", "; ")


def relative_gap(cost: float, lower_bound: float) -> float:
    """A cost less its lower bound, as a fraction of the cost."""
    return 1 - lower_bound / cost if cost else 0.0
