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
    point, winner, loser = comparisons.T
    rows = np.full((len(point), k, points.shape[1]), type(points[0, 0])(0), points.dtype)
    each = np.arange(len(point))
    rows[each, loser] = points[point]
    rows[each, winner] = -points[point]
    return rows.reshape(len(point), k * points.shape[1])


def clear_margin(costs: Floats) -> float:
    """A difference of costs at a point has the right sign if it exceeds this."""
    return (costs.shape[-1] * len(costs) + 4) * 2.0**-52 * np.abs(costs).sum()


def separate(configuration: Configuration, points: Integers, labels: Integers) -> Verdict:
    """Decide whether some costs give these points these labels.

    Non-negative least squares proposes either costs or a combination of constraints that
    contradicts itself. Whichever it is gets checked, and the exact simplex method decides the rest.
    The costs of a cone thinner than rounding are only close to it.
    """
    from scipy.optimize import nnls

    k, corners = int(labels.max()) + 1, configuration.rank + 1
    if k == 1:
        return Verdict(np.zeros((1, corners)))
    comparisons = _comparisons(points, labels)
    rows = constraint_rows(configuration.coordinates, comparisons, k)
    system = np.ones((k * corners + 1, len(rows)))
    system[:-1] = rows.T
    target = np.zeros(len(system))
    target[-1] = 1
    try:
        multipliers, _ = nnls(system, target)
    except RuntimeError:  # It ran out of iterations.
        multipliers = np.ones(len(rows))
    costs = (multipliers @ rows).reshape(k, corners)
    if (rows @ costs.ravel()).min() > clear_margin(costs):
        return Verdict(costs)

    def decide(bits: int) -> Verdict:
        exact, suspects = configuration.exact(bits), comparisons[multipliers > 1e-11]
        combination = null_vector(constraint_rows(exact, suspects, k)[:, corners:].T)
        if combination is not None and signs(combination).min() >= 0:
            return Verdict(None, suspects[:, 0])
        solution = positive_solution(constraint_rows(exact, comparisons, k))
        if solution is None:
            return Verdict(None, points)
        return Verdict((solution / np.abs(solution).max()).astype(float).reshape(k, corners))

    return settle(decide)


def central_costs(configuration: Configuration, labels: Integers) -> Numbers:
    """Costs as balls, deep inside the cone of a separable labelling of all points, however thin.

    Newton's method takes them towards the least of ``‖costs‖² / 2 − mean(log(leads))``.
    """
    k, comparisons = int(labels.max()) + 1, _comparisons(np.arange(len(labels)), labels)

    def centre(bits: int) -> Numbers:
        exact = constraint_rows(configuration.exact(bits), comparisons, k)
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


def _comparisons(points: Integers, labels: Integers) -> Integers:
    index, loser = np.nonzero(labels[:, None] != np.arange(labels.max() + 1))
    return np.column_stack([points[index], labels[index], loser])
