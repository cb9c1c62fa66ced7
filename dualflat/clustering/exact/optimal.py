"""The exact solver, and its choice of method."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.dolls import MOST_POINTS, DollSearch
from dualflat.clustering.exact.methods import bound_by_parts, choose_method, guess
from dualflat.clustering.exact.search import LimitError, Search
from dualflat.clustering.result import Clustering, relative_gap
from dualflat.clustering.sample import Run
from dualflat.clustering.task import Task
from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.progress import progress
from dualflat.spaces import Points

# Seconds past the time limit, or Ctrl-C, that the first local search may take.
_GRACE = 0.25
# Seconds for a bound, when there is no time limit and the sample is too large for a proof.
_CONSOLATION = 10.0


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
            name = (method := choose_method(search)).name
            if isinstance(method, DollSearch):
                if search.best.cost == np.inf:
                    raise task.infinite_cost()
                if n > MOST_POINTS and time_limit is None:
                    deadline, reason = time.monotonic() + _CONSOLATION, "size limit"
                if objective == "sum":
                    bound_by_parts(search)
            method.run()
            stopped = "proved"
        except LimitError as limit:
            stopped = str(limit)
        except KeyboardInterrupt:
            if not search.best.labels.size:
                search.deadline = time.monotonic() + _GRACE
                guess(search)
            stopped = "interrupted"
    return task.result(search.best, stopped, name, search.lower_bound)


def _seconds(time_limit: Any) -> float:
    seconds = real_array(np.inf if time_limit is None else time_limit, "time_limit")
    if seconds.ndim or not seconds >= 0:
        raise InputError("time_limit", f"must be a number of seconds, but is {time_limit!r}")
    return float(seconds)
