"""Problem 3: fractional memberships, with each cluster's cost scaled by a function of its mass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.local.lloyd import Lloyd
from dualflat.clustering.sample import HUGE, Labels, Sample
from dualflat.clustering.task import Task, effort, require_room
from dualflat.geometry.kinds import facing
from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.progress import progress
from dualflat.spaces import Points, divergence_matrix
from dualflat.spaces.points import Array

# What moving memberships still promises, as a fraction of the cost, when a start is ranked and
# when the best one ends.
_ROUGH, _FINE = 1e-4, 1e-10


@dataclass(frozen=True, eq=False)
class FractionalClustering:
    """A local optimum of Problem 3. A better one may exist.

    Attributes
    ----------
    memberships : ndarray, shape (n, k)
        Each row sums to 1.
    centroids : Points, shape (k,)
    cost : float
    stopped : {"converged", "step limit"}
    """

    memberships: Array
    centroids: Points
    cost: float
    stopped: str

    @property
    def labels(self) -> Labels:
        """The cluster in which each point has its greatest share."""
        return self.memberships.argmax(axis=1)

    def __str__(self) -> str:
        (n, k), split = self.memberships.shape, (self.memberships.max(axis=1) < 1).sum()
        found = "a local optimum" if self.stopped == "converged" else "short of a local optimum"
        return (
            f"{n:,} points in {k} clusters, {split:,} of them split: {found}, cost {self.cost:.10g}"
        )


def fractional_clustering(
    points: Points,
    k: int,
    w: Callable[[float], float],
    seed: Any = 0,
    *,
    weights: ArrayLike | None = None,
    kind: str = "dual",
    restarts: int = 5,
    steps: int = 1000,
) -> FractionalClustering:
    """A local optimum of Σⱼ w(mⱼ) Σₗ ζⱼₗ D(centroidⱼ‖pointₗ), Problem 3 of Inaba and Imai.

    The memberships ζ of a point sum to 1, and mⱼ = Σₗ ζⱼₗ is the mass of cluster j. With w = 1
    this is k-means; a w that grows evens out the masses, and can split points. The search is
    projected gradient descent from k-means clusterings, in O(nk) memory.

    Parameters
    ----------
    points : Points, shape (n,)
    k : int
    w : callable
        A smooth, positive function of one positive number.
    seed : int, Generator or None
    weights : array_like, shape (n,), optional
        How often each point counts, in the masses too.
    kind : {"dual", "primal"}
    restarts, steps : int
        How many starts to try, and the most steps from each.

    Returns
    -------
    FractionalClustering

    Examples
    --------
    >>> points = dualflat.Euclidean(1)([-1, 0, 1])
    >>> result = fractional_clustering(points, 2, lambda mass: mass**2)
    >>> print(result)
    3 points in 2 clusters, 1 of them split: a local optimum, cost 0.75
    >>> result.memberships[1].round(4)
    array([0.5, 0.5])
    """
    task = Task(points, k, "sum", weights, kind, merge=False)
    if not callable(w):
        raise InputError("w", f"must be a function of a cluster's mass, not {type(w).__name__}")
    require_room(len(task.points), task.k)
    restarts, steps = effort(restarts, steps)
    random, problem = np.random.default_rng(seed), _Problem(task.sample, w)
    # Restarts differ more if k-means has no time to draw them together.
    starts = (
        Lloyd(task.sample, task.k, 1 if restart else steps, 1 if restart else 3).best_of(random)
        for restart in range(restarts)
    )
    runs = (problem.descend(np.eye(task.k)[start.labels], _ROUGH, steps)[0] for start in starts)
    best, converged = problem.descend(min(runs, key=lambda run: run.cost).memberships, _FINE, steps)
    if not np.isfinite(best.cost):
        raise task.infinite_cost()

    order, counted = np.lexsort(best.centroids.values.T[::-1]), task.weights > 0
    memberships = np.empty((len(counted), task.k))
    memberships[counted] = best.memberships
    idle = problem.marginal_costs(best, facing(task.points[~counted], kind))
    memberships[~counted] = np.eye(task.k)[idle.argmin(axis=1)]
    stopped = "converged" if converged else "step limit"
    return FractionalClustering(
        memberships[:, order], facing(best.centroids[order], kind), best.cost, stopped
    )


class _State(NamedTuple):
    memberships: Array
    masses: Array
    centroids: Points
    spreads: Array
    cost: float


class _Problem:
    def __init__(self, sample: Sample, w: Callable[[float], float]) -> None:
        self.sample, self.w = sample, w

    def scales(self, masses: Array) -> Array:
        """The user's function at each mass."""
        values = real_array([self.w(mass) for mass in masses.tolist()], "w")
        if values.shape != masses.shape or not ((values > 0) & (values < np.inf)).all():
            raise InputError("w", f"must give one positive number, but gives {values} at {masses}")
        return values

    def state(self, memberships: Array) -> _State:
        masses = self.sample.weights @ memberships
        centroids, spreads = self.sample.weigh(memberships.T)
        return _State(memberships, masses, centroids, spreads, float(self.scales(masses) @ spreads))

    def marginal_costs(self, state: _State, points: Points) -> Array:
        """(n, k): what a little more of each point adds to each cluster's cost."""
        step = 1e-5 * state.masses
        slopes = (self.scales(state.masses + step) - self.scales(state.masses - step)) / (2 * step)
        divergences = np.minimum(divergence_matrix(state.centroids, points).T, HUGE)
        return self.scales(state.masses) * divergences + slopes * state.spreads

    def descend(self, memberships: Array, tolerance: float, steps: int) -> tuple[_State, bool]:
        """Projected gradient descent with the step lengths of Barzilai and Borwein."""
        state, weights, last = self.state(memberships), self.sample.weights[:, None], None
        if not 0 < state.cost < np.inf:
            return state, True
        length = weights.sum() / state.cost
        with progress("Problem 3", unit=" steps") as bar:
            for _ in range(steps):
                gradient = self.marginal_costs(state, self.sample.points)
                gradient -= gradient.min(axis=1, keepdims=True)
                if (weights * state.memberships * gradient).sum() <= tolerance * state.cost:
                    return state, True
                if last is not None:
                    moved = state.memberships - last[0]
                    bend = (weights * moved * (gradient - last[1])).sum()
                    length = (
                        (weights * moved**2).sum() / bend if 0 < bend < HUGE**0.5 else 4 * length
                    )
                if (after := self._along(state, gradient, length)) is None:
                    return state, True
                last, state = (state.memberships, gradient), after
                bar.update()
        return state, False

    def _along(self, state: _State, gradient: Array, length: float) -> _State | None:
        """A cheaper state down the gradient, or None if floats can show none."""
        weights = self.sample.weights
        while True:
            trial = _onto_simplex(state.memberships - np.minimum(length * gradient, 2))
            promise = weights @ np.vecdot(
                state.memberships - trial, np.minimum(gradient, state.cost)
            )
            if promise <= 1e-15 * state.cost:
                return None
            if trial.any(axis=0).all() and (after := self.state(trial)).cost < state.cost:
                return after
            length /= 4


def _onto_simplex(rows: Array) -> Array:
    """The nearest non-negative rows that sum to 1."""
    excess = np.cumsum(np.sort(rows)[:, ::-1], axis=1) - 1
    rows = np.maximum(rows - (excess / np.arange(1, rows.shape[1] + 1)).max(axis=1)[:, None], 0)
    return rows / rows.sum(axis=1, keepdims=True)
