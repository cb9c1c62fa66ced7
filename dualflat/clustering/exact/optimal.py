"""The exact solver, and its choice of method."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.boxes import BoxSearch
from dualflat.clustering.exact.branching import CentroidSearch
from dualflat.clustering.exact.dolls import MOST_POINTS, DollSearch
from dualflat.clustering.exact.line import LineSearch
from dualflat.clustering.exact.search import LimitError, Search
from dualflat.clustering.local.kmeans import LOCAL_SEARCHES, STEPS, default_restarts
from dualflat.clustering.result import Clustering, relative_gap
from dualflat.clustering.rule import PairLift
from dualflat.clustering.sample import HARMLESS, Run
from dualflat.clustering.task import Task
from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.progress import progress
from dualflat.spaces import Points

# Seconds past the time limit, or Ctrl-C, that the first local search may take.
_GRACE = 0.25
# Seconds for a bound, when there is no time limit and the sample is too large for a proof.
_CONSOLATION = 10.0
# For each dimension, the numbers of points at which branching on centroids beats it on labels.
_SUITABLE = {2: range(13, 50_001), 3: range(21, 10_001), 4: range(31, 3001)}
# Halving boxes beats branching on labels up to so many axes, given enough points for each.
_MOST_AXES, _POINTS_AN_AXIS = 14, 3


def optimal_clustering(
    points: Points,
    k: int,
    objective: str = "sum",
    time_limit: float | None = None,
    *,
    weights: ArrayLike | None = None,
    kind: str = "dual",
) -> Clustering:
    """The clustering of least cost, with a lower bound that proves it.

    On a line, the objective ``"sum"`` takes dynamic programming and millions of points. Otherwise
    it is branch and bound: thousands of points in the plane (for ``"pairs"``, with k up to 4), and
    dozens in many dimensions. A long run shows its gap. At the time limit, or at Ctrl-C, it returns
    the best clustering so far with that gap.

    Parameters
    ----------
    points : Points, shape (n,)
    k : int
        At most the number of distinct points.
    objective : {"sum", "pairs"}
        Σ w D(centroid‖point), which is Problem 1 of Inaba and Imai; or Σ w w′ D(point‖point′)
        over the ordered pairs within clusters, which is their Problem 2.
    time_limit : float, optional
        Seconds. The local search for a first clustering may take a quarter of a second more.
    weights : array_like, shape (n,), optional
        How often each point counts.
    kind : {"dual", "primal"}
        The primal kind has the least Σ w D(point‖centroid), with means in θ.

    Returns
    -------
    Clustering

    Examples
    --------
    >>> points = dualflat.Exponential()([1, 4, 5, 20])
    >>> result = dualflat.optimal_clustering(points, 2, "pairs")
    >>> result.labels, round(result.cost, 9), result.optimal
    (array([0, 0, 1, 1]), 4.5, True)
    """
    deadline = time.monotonic() + _seconds(time_limit)
    task = Task(points, k, objective, weights, kind, merge=True)
    if task.k in (1, n := len(task.sample)):
        return task.result(Run(np.inf, np.arange(n) % task.k), "proved", "inspection", np.inf)

    def tick() -> None:
        if time.monotonic() >= deadline:
            raise LimitError(reason)
        gap = relative_gap(search.best.cost, search.lower_bound)
        bar.set_postfix_str(f"cost {search.best.cost:.10g}, gap {gap:.2g}", refresh=False)
        bar.update()

    search, name = Search(task.sample, task.k, objective, tick, deadline + _GRACE), "local search"
    reason = "time limit"
    with progress("Proving", bar_format="{desc}: {elapsed}{postfix}") as bar:
        try:
            name = (method := _choose_method(search)).name
            if isinstance(method, DollSearch):
                if search.best.cost == np.inf:
                    raise task.infinite_cost()
                if n > MOST_POINTS and time_limit is None:
                    deadline, reason = time.monotonic() + _CONSOLATION, "size limit"
                if objective == "sum":
                    _bound_by_parts(search)
            method.run()
            stopped = "proved"
        except LimitError as limit:
            stopped = str(limit)
        except KeyboardInterrupt:
            if not search.best.labels.size:
                search.deadline = time.monotonic() + _GRACE
                _guess(search)
            stopped = "interrupted"
    return task.result(search.best, stopped, name, search.lower_bound)


def _seconds(time_limit: Any) -> float:
    seconds = real_array(np.inf if time_limit is None else time_limit, "time_limit")
    if seconds.ndim or not seconds >= 0:
        raise InputError("time_limit", f"must be a number of seconds, but is {time_limit!r}")
    return float(seconds)


def _choose_method(search: Search) -> LineSearch | CentroidSearch | BoxSearch | DollSearch:
    """The method for a search. All but the dynamic program start from a local optimum."""
    points = search.sample.points
    edge = points[~points.interior]
    is_finite = bool(np.isfinite(edge.eta).all() and np.isfinite(edge.phi).all())
    if search.objective == "sum" and is_finite and points.space.dim == 1:
        return LineSearch(search)

    _guess(search)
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


def _bound_by_parts(search: Search) -> None:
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
            _choose_method(part).run()
            search.prove(total := total + part.lower_bound)
        if n > MOST_POINTS and search.deadline == np.inf:  # Larger parts might never end.
            break
        size *= 2


def _dimension(search: Search) -> int:
    """The number of coordinates η that vary in the sample."""
    eta = search.sample.points.eta
    return int(np.count_nonzero((eta != eta[0]).any(axis=0)))


def _guess(search: Search) -> None:
    """Offer a local optimum, or as much of one as the deadline allows."""
    sample, restarts = search.sample, default_restarts(10 * len(search.sample), search.k)
    local = LOCAL_SEARCHES[search.objective](sample, search.k, STEPS, restarts, search.deadline)
    search.offer(local.best_of(np.random.default_rng(0)).labels)
