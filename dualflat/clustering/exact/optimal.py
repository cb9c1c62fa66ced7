"""The exact solver, and its choice of method."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.boxes import BoxSearch
from dualflat.clustering.exact.branching import CentroidSearch
from dualflat.clustering.exact.dolls import DollSearch
from dualflat.clustering.exact.line import LineSearch
from dualflat.clustering.exact.search import LimitError, Search
from dualflat.clustering.local.kmeans import default_restarts, local_search
from dualflat.clustering.result import Clustering
from dualflat.clustering.rule import PairLift
from dualflat.clustering.sample import HARMLESS, Run
from dualflat.clustering.task import Task
from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.progress import progress
from dualflat.spaces import Points

# For each dimension, the numbers of points at which branching on centroids beats it on labels.
_SUITABLE = {2: range(13, 400_000), 3: range(17, 40_000), 4: range(25, 5_000), 5: range(31, 500)}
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
        only = Run(np.inf, np.arange(len(task.sample)) % task.k)
        return task.result(only, "proved", "inspection", np.inf)

    with progress("Proving", bar_format="{desc}: {elapsed}{postfix}") as bar:
        search = Search(task, deadline, bar)
        method = _method(task, search)
        try:
            method(search).run()
            stopped = "proved"
        except LimitError as limit:
            stopped = str(limit)
        except KeyboardInterrupt:
            if not search.best.labels.size:
                raise
            stopped = "interrupted"
    return task.result(search.best, stopped, method.name, search.lower_bound)


def _seconds(time_limit: Any) -> float:
    seconds = real_array(np.inf if time_limit is None else time_limit, "time_limit")
    if seconds.ndim or not seconds >= 0:
        raise InputError("time_limit", f"must be a number of seconds, but is {time_limit!r}")
    return float(seconds)


def _method(task: Task, search: Search) -> Any:
    """The method for a task. All but the dynamic program start from a local optimum."""
    points = task.sample.points
    edge = points[~points.interior]
    is_finite = np.isfinite(edge.eta).all() and np.isfinite(edge.phi).all()
    if task.objective == "sum" and is_finite and points.space.dim == 1:
        return LineSearch

    _guess(task, search)
    dim = int(np.count_nonzero((points.eta != points.eta[0]).any(axis=0)))
    if task.objective == "sum":
        suits = is_finite and len(points) in _SUITABLE.get(max(dim, 2), ())
        return CentroidSearch if suits else DollSearch
    axes = (dim + 1) * (task.k - 1)
    suits = axes <= _MOST_AXES and len(points) > _POINTS_AN_AXIS * axes
    is_accurate = suits and 2 * PairLift(task.sample).noise <= HARMLESS * search.best.cost
    return BoxSearch if is_accurate else DollSearch


def _guess(task: Task, search: Search) -> None:
    restarts = default_restarts(10 * len(task.sample), task.k)
    run = local_search(task).best_of(restarts, np.random.default_rng(0))
    if not np.isfinite(run.cost):
        raise task.infinite_cost()
    search.offer(run.labels)
