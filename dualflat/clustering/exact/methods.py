"""Which exact method suits a sample."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from dualflat.clustering.exact.boxes import BoxSearch
from dualflat.clustering.exact.branching import CentroidSearch
from dualflat.clustering.exact.dolls import MOST_POINTS, DollSearch
from dualflat.clustering.exact.line import LineSearch
from dualflat.clustering.exact.search import Search
from dualflat.clustering.local.kmeans import LOCAL_SEARCHES, STEPS, default_restarts
from dualflat.clustering.rule import PairLift
from dualflat.clustering.sample import HARMLESS

# For each dimension, the numbers of points at which branching on centroids beats it on labels.
_SUITABLE = {2: range(13, 50_001), 3: range(21, 10_001), 4: range(31, 3001)}
# Halving boxes beats branching on labels up to so many axes, given enough points for each.
_MOST_AXES, _POINTS_AN_AXIS = 14, 3


class Method(Protocol):
    """An algorithm, set up for one search."""

    name: str

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""


def choose_method(search: Search) -> Method:
    """The method for a search. All but the dynamic program start from a local optimum."""
    points = search.sample.points
    edge = points[~points.interior]
    is_finite = bool(np.isfinite(edge.eta).all() and np.isfinite(edge.phi).all())
    if search.objective == "sum" and is_finite and points.space.dim == 1:
        return LineSearch(search)

    guess(search)
    search.tick()
    if search.objective == "pairs":
        axes = (_dimension(search) + 1) * (search.k - 1)
        suits = axes <= _MOST_AXES and len(points) > _POINTS_AN_AXIS * axes
        if suits and 2 * (lift := PairLift(search.sample)).noise < HARMLESS * search.best.cost:
            return BoxSearch(search, lift)
        return DollSearch(search)
    suits = is_finite and len(points) in _SUITABLE.get(max(_dimension(search), 2), ())
    if suits and (method := CentroidSearch(search)).fits:
        return method
    return DollSearch(search)


def bound_by_parts(search: Search) -> None:
    """Bound the cost by the optima of disjoint parts of the sample, and then of larger parts.

    Splitting a cluster never raises its cost. This is a fair bound long before a proof is in sight.
    """
    n = len(search.sample)
    size = MOST_POINTS if n > 2 * MOST_POINTS and _dimension(search) <= 2 else 2 * search.k + 8
    while search.k < size <= min(n // 2, MOST_POINTS):
        count, total = -(-n // size), 0.0
        for first in range(count):
            sample = search.sample[np.arange(first, n, count)]
            part = Search(sample, search.k, search.objective, search.tick, search.deadline)
            choose_method(part).run()
            search.prove(total := total + part.lower_bound)
        if n > MOST_POINTS and search.deadline == np.inf:  # Larger parts might never end.
            break
        size *= 2


def _dimension(search: Search) -> int:
    """The number of coordinates η that vary in the sample."""
    eta = search.sample.points.eta
    return int(np.count_nonzero((eta != eta[0]).any(axis=0)))


def guess(search: Search) -> None:
    """Offer a local optimum, or as much of one as the deadline allows."""
    sample, restarts = search.sample, default_restarts(10 * len(search.sample), search.k)
    local = LOCAL_SEARCHES[search.objective](sample, search.k, STEPS, restarts, search.deadline)
    search.offer(local.best_of(np.random.default_rng(0)).labels)
