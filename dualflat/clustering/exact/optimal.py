"""The exact solver, and its choice of method."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.branching import CentroidSearch
from dualflat.clustering.exact.dolls import DollSearch
from dualflat.clustering.exact.line import LineSearch
from dualflat.clustering.exact.search import OutOfTimeError, Search
from dualflat.clustering.local.kmeans import default_restarts, local_search
from dualflat.clustering.result import Clustering
from dualflat.clustering.task import Task
from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.progress import progress
from dualflat.spaces import Points

# For each dimension, the most points at which branching on labels beats branching on centroids.
_FEW = {2: 12, 3: 16, 4: 24}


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

    On a line, the objective ``"sum"`` takes dynamic programming and millions of points. Elsewhere
    the problem is NP-hard, and takes branch and bound: thousands of points in two or three
    dimensions, and dozens in many dimensions or for ``"pairs"``. A long run shows its gap. At the
    time limit, or at Ctrl-C, it returns the best clustering so far with that gap.

    Parameters
    ----------
    points : Points, shape (n,)
    k : int
        At most the number of distinct points.
    objective : {"sum", "pairs"}
        Σ w D(centroid‖point), which is Problem 1 of Inaba and Imai; or Σ w w′ D(point‖point′)
        over the ordered pairs within clusters, which is their Problem 2.
    time_limit : float, optional
        Seconds. The local search for a first clustering always finishes.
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
    if task.k in (1, len(task.sample)):
        return task.result(np.arange(len(task.sample)) % task.k, "proved", "inspection", np.inf)

    method, name = _method(task)
    with progress("Proving", bar_format="{desc}: {elapsed}{postfix}") as bar:
        search = Search(task, deadline, bar)
        try:
            if method is not LineSearch:
                _guess(task, search)
            method(search).run()
            stopped = "proved"
        except OutOfTimeError:
            stopped = "time limit"
        except KeyboardInterrupt:
            if search.best.cost == np.inf:
                raise
            stopped = "interrupted"
    return task.result(search.best.labels, stopped, name, search.lower_bound)


def _seconds(time_limit: Any) -> float:
    seconds = real_array(np.inf if time_limit is None else time_limit, "time_limit")
    if seconds.ndim or not seconds >= 0:
        raise InputError("time_limit", f"must be a number of seconds, but is {time_limit!r}")
    return float(seconds)


def _method(task: Task) -> tuple[Any, str]:
    points = task.sample.points
    dim, edge = points.space.dim, points[~points.interior]
    if task.objective == "sum" and np.isfinite(edge.eta).all() and np.isfinite(edge.phi).all():
        if dim == 1:
            return LineSearch, "dynamic programming"
        if len(points) > _FEW.get(dim, np.inf):
            return CentroidSearch, "branch and bound on the centroids"
    return DollSearch, "branch and bound on the labels"


def _guess(task: Task, search: Search) -> None:
    restarts = default_restarts(10 * len(task.sample), task.k)
    run = local_search(task).best_of(restarts, np.random.default_rng(0))
    if not np.isfinite(run.cost):
        raise task.infinite_cost()
    search.offer(run.labels)
