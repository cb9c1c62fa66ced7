"""Whether affine functions cut out a labelling: one linear feasibility problem, decided exactly.

A point takes the label of the least of k affine *costs*. A cost is held as its values at the
corners of the configuration's simplex.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.exact import Numbers, null_vector, positive_solution, settle, signs

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

_CENTRING_STEPS = 600


class Verdict(NamedTuple):
    """Costs (k, rank + 1) that give a labelling, or else points whose labels already clash."""

    costs: Floats | None
    clash: Integers | None = None


def constraint_rows(points: NDArray[Any], comparisons: Integers, k: int) -> NDArray[Any]:
    """The linear forms ``cost[loser] − cost[winner]`` for the rows (point, winner, loser)."""
    point, winner, loser = comparisons.reshape(-1, 3).T
    rows = np.full((len(point), k, points.shape[1]), type(points[0, 0])(0), points.dtype)
    each, chosen = np.arange(len(point)), points[point]
    rows[each, loser], rows[each, winner] = chosen, -chosen
    return rows.reshape(*comparisons.shape[:-1], k * points.shape[1])


def lead_rows(points: NDArray[Any], labels: Any, k: int) -> NDArray[Any]:
    """The forms (..., n·(k − 1), k·corners) that are positive if costs give labels (..., n)."""
    return constraint_rows(points, _comparisons(np.arange(len(points)), labels, k), k)


def clear_margin(costs: Floats) -> Any:
    """A difference of costs (..., k, corners) at a point has the right sign if it exceeds this."""
    return (costs.shape[-1] * costs.shape[-2] + 4) * 2.0**-52 * np.abs(costs).sum(axis=(-2, -1))


class Programs:
    """For rows of labels (count, m) of the same points, whether k costs can give them.

    Non-negative least squares proposes either costs or a combination of constraints that
    contradicts itself. Whichever it is gets checked, and the exact simplex method decides the rest.
    The costs of a cone thinner than rounding are only close to it.
    """

    def __init__(self, configuration: Configuration, points: Integers, labels: Any, k: int) -> None:
        self._configuration, self._shape = configuration, (k, configuration.rank + 1)
        self._comparisons = _comparisons(points, labels, k)
        rows = constraint_rows(configuration.coordinates, self._comparisons, k)
        self._systems = np.concatenate([rows.mT, np.ones((len(rows), 1, rows.shape[1]))], axis=1)
        self._target = np.eye(self._systems.shape[1])[-1]

    def decide(self, row: int) -> Verdict:
        """The verdict on one row of labels."""
        from scipy.optimize import nnls

        system = self._systems[row]
        try:
            multipliers, _ = nnls(system, self._target)
        except RuntimeError:  # It ran out of iterations.
            multipliers = np.ones(system.shape[1])
        costs = system[:-1] @ multipliers
        if (costs @ system[:-1]).min() > clear_margin(costs.reshape(self._shape)):
            return Verdict(costs.reshape(self._shape))
        return settle(lambda bits: self._exactly(self._comparisons[row], multipliers > 1e-11, bits))

    def _exactly(self, comparisons: Integers, suspect: Any, bits: int) -> Verdict:
        (k, corners), exact = self._shape, self._configuration.exact(bits)
        combination = null_vector(constraint_rows(exact, comparisons[suspect], k)[:, corners:].T)
        if combination is not None and signs(combination).min() >= 0:
            return Verdict(None, comparisons[suspect, 0])
        solution = positive_solution(constraint_rows(exact, comparisons, k))
        if solution is None:
            return Verdict(None, comparisons[:, 0])
        return Verdict((solution / np.abs(solution).max()).astype(float).reshape(k, corners))


def separate(configuration: Configuration, points: Integers, labels: Integers) -> Verdict:
    """Decide whether some costs give these points these labels."""
    if (k := int(labels.max()) + 1) == 1:
        return Verdict(np.zeros((1, configuration.rank + 1)))
    return Programs(configuration, points, labels[None], k).decide(0)


def central_costs(configuration: Configuration, labels: Integers) -> Numbers:
    """Costs as balls, deep inside the cone of a separable labelling of all points, however thin.

    Newton's method takes them towards the least of ``‖costs‖² / 2 − mean(log(leads))``.
    """
    k = int(labels.max()) + 1

    def centre(bits: int) -> Numbers:
        exact = lead_rows(configuration.exact(bits), labels, k)
        start: Any = positive_solution(exact)
        rows, costs = arb_mat(exact.tolist()), arb_mat((start / abs(start).max())[:, None].tolist())
        stiffness = arb_mat((len(exact) * np.eye(len(start))).tolist())
        ones, balls = arb_mat([[1]] * len(exact)), np.frompyfunc(arb, 1, 1)(exact)
        for _ in range(_CENTRING_STEPS):
            scaled = arb_mat((balls / np.array((rows * costs).tolist())).tolist())
            hessian = scaled.transpose() * scaled + stiffness
            step = hessian.solve(scaled.transpose() * ones - stiffness * costs, algorithm="approx")
            changes = np.array((scaled * step).entries(), float)
            costs = (costs + step * (0.8 / max(-changes.min(), 0.8))).mid()
            if np.abs(changes).max() < 0.1:
                break
        return np.array(costs.entries()).reshape(k, -1)

    return settle(centre)


def _comparisons(points: Integers, labels: Any, k: int) -> Integers:
    """The rows (point, winner, loser) that labels (..., m) ask for, shape (..., m·(k − 1), 3)."""
    table, rivals = np.empty((*labels.shape, k - 1, 3), np.intp), np.arange(k - 1)
    table[..., 0], table[..., 1] = points[:, None], labels[..., None]
    table[..., 2] = rivals + (rivals >= labels[..., None])
    return table.reshape(*labels.shape[:-1], -1, 3)
