"""k-means by divergence."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.local.lloyd import Lloyd
from dualflat.clustering.local.pairs import PairSearch
from dualflat.clustering.result import Clustering
from dualflat.clustering.task import Task, effort
from dualflat.geometry.kinds import facing
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points, common_space

STEPS = 300
LOCAL_SEARCHES: dict[str, type[Lloyd | PairSearch]] = {"sum": Lloyd, "pairs": PairSearch}


def kmeans(
    points: Points,
    k: int,
    seed: Any = 0,
    *,
    objective: str = "sum",
    weights: ArrayLike | None = None,
    kind: str = "dual",
    start: Points | None = None,
    restarts: int | None = None,
    steps: int = STEPS,
) -> Clustering:
    """A locally optimal clustering, by Lloyd's iteration from k-means++ seeds.

    A step takes O(nkd) time, and memory grows with n + k. No cluster is left empty.

    Parameters
    ----------
    points : Points, shape (n,)
    k : int
        At most the number of distinct points.
    seed : int, Generator or None
        It fixes the result, whatever the number of threads.
    objective : {"sum", "pairs"}
        Σ w D(centroid‖point), or Σ w w′ D(point‖point′) over the ordered pairs within clusters.
        For pairs, the search ends when no move of one point lowers the cost.
    weights : array_like, shape (n,), optional
        How often each point counts.
    kind : {"dual", "primal"}
        The primal kind has the least Σ w D(point‖centroid), with means in θ.
    start : Points, shape (k,), optional
        Centroids to start from, in place of seeds. The clusters keep their order.
    restarts : int, optional
        How many seeded starts to try. The default is 10, falling to 1 as n·k reaches 10⁷.
    steps : int
        The most steps from one start.

    Returns
    -------
    Clustering

    See Also
    --------
    optimal_clustering : The optimum, with a proof.

    Examples
    --------
    >>> result = dualflat.kmeans(dualflat.Poisson()([0, 1, 2, 20, 30]), 2)
    >>> result.labels, result.centroids.params.ravel(), result.stopped
    (array([0, 0, 0, 1, 1]), array([ 1., 25.]), 'converged')
    """
    task = Task(points, k, objective, weights, kind, merge=False)
    if start is not None:
        common_space(points=points, start=start)
        if start.shape != (k,):
            raise InputError("start", f"needs k = {k} points, but has the shape {start.shape}")
        if restarts not in (None, 1):
            raise InputError("restarts", "cannot be combined with a given start")
        restarts = 1
    elif restarts is None:
        restarts = default_restarts(len(task.sample), task.k)
    restarts, steps = effort(restarts, steps)

    search = LOCAL_SEARCHES[objective](task.sample, task.k, steps, restarts)
    if start is None:
        run = search.best_of(np.random.default_rng(seed))
    else:
        run = search.from_centroids(facing(start.to("params"), kind))
    return task.result(
        run,
        "converged" if run.converged else "step limit",
        "k-means" if objective == "sum" else "local search",
        renumber=start is None,
    )


def default_restarts(n: int, k: int) -> int:
    """Ten starts, or fewer where each one is long."""
    return min(max(10**7 // (n * k), 1), 10)
