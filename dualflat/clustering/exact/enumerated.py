"""The method of Inaba and Imai: list every partition that can be optimal, and keep the best."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.labellings import labelling_costs
from dualflat.clustering.exact.search import ROUNDOFF
from dualflat.clustering.result import Clustering
from dualflat.clustering.sample import Run
from dualflat.clustering.task import Task
from dualflat.geometry.kinds import facing
from dualflat.runtime.errors import InputError, first_row
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points
from dualflat.spaces.tracing import BLOCK


def enumerated_clustering(
    points: Points,
    k: int,
    objective: str = "sum",
    *,
    weights: ArrayLike | None = None,
    kind: str = "dual",
) -> Clustering:
    """The best of all the partitions that k affine functions cut out of the lifted points.

    The lift is η for the objective ``"sum"``, and (θ, η, θ·η) for ``"pairs"``. The time is
    polynomial in n but of high degree, so this is for teaching and for checking
    `optimal_clustering`, whose arguments it shares. `method` tells how many partitions there were.

    Examples
    --------
    >>> points = dualflat.Exponential()([1, 4, 5, 20])
    >>> result = enumerated_clustering(points, 2)
    >>> result.labels, result.method, result.optimal
    (array([0, 0, 0, 1]), 'enumeration of 3 partitions', True)
    """
    from dualflat.enumeration import lifted_partitions

    task = Task(points, k, objective, weights, kind, merge=True)
    _require_finite_lift(task)
    sample, costs = task.sample, labelling_costs(task.sample, task.k, objective)
    best, least, count = None, np.inf, 0
    for block in lifted_partitions(partial(_lift, sample.points, objective), task.k).blocks():
        count += len(block)
        for rows in blocks(len(block), 4 * BLOCK // (len(sample) * task.k)):
            values = costs(block[rows])
            if values.min() < least:
                best, least = block[rows][values.argmin()].astype(np.intp), values.min()
    if best is None:
        raise task.infinite_cost()
    method = f"enumeration of {count:,} partition{'s' * (count > 1)}"
    return task.result(Run(least, best), "proved", method, least * (1 - ROUNDOFF))


def _require_finite_lift(task: Task) -> None:
    points = facing(task.points, task.kind)
    lift = points.eta if task.objective == "sum" else np.hstack([points.theta, points.eta])
    if (infinite := ~np.isfinite(lift).all(axis=1) & (task.weights > 0)).any():
        cause = "is on the edge of the domain, where its lift is infinite. Use optimal_clustering"
        raise InputError("points", cause, first_row(infinite))


def _lift(points: Points, objective: str, bits: int) -> Any:
    """The lift in rationals where it is rational, and in balls elsewhere."""
    from dualflat.enumeration.lifts import exact_values

    eta = exact_values(points, "eta", bits, decimal=False)
    if objective == "sum":
        return eta
    theta = exact_values(points, "theta", bits, decimal=False)
    return np.column_stack([theta, eta, (theta * eta).sum(axis=1)])
