"""Solving for a ray afresh, in interval arithmetic."""

from __future__ import annotations

from dualflat.polyhedral.cones.rays import ROUNDOFF, SLACK, UNDERFLOW, inline
from dualflat.polyhedral.cones.state import Cones, Problem
from dualflat.runtime.compiler import kernel


@kernel(_nrt=False)
def recompute(problem: Problem, cones: Cones, ray: int, facets: int) -> None:
    """Solve for a ray from the facets in `cones.comparisons`, which sheds inherited error.

    This is Gaussian elimination on intervals. It leaves the ray alone if a pivot may be zero.
    """
    width, corners = cones.rays.shape[1], problem.points.shape[1]
    values, errors = cones.system[0], cones.system[1]
    free = 0
    for column in range(width):
        if cones.rays[ray, column] > cones.rays[ray, free]:
            free = column
    rank = 0
    for column in range(width):
        if column != free and cones.labels[column % corners] != column // corners:
            cones.pivots[rank] = column
            rank += 1
    cones.pivots[rank] = free
    _write_equations(problem, cones, facets, rank + 1)
    if not _is_regular(cones, facets, rank + 1, rank):
        return
    # Back-substitution leaves the solution in the last column, with its free coordinate at 1.
    norm, error = 1.0, 0.0
    for row in range(rank - 1, -1, -1):
        x, dx = _divide(-values[row, rank], errors[row, rank], values[row, row], errors[row, row])
        for other in range(row):
            _subtract(cones, other, rank, -x, dx, values[other, row], errors[other, row])
        values[row, rank] = x
        norm, error = norm + abs(x), error + dx
    error = (error / norm + 2 * ROUNDOFF) * SLACK
    if error < cones.errors[ray]:
        cones.errors[ray] = error
        for row in range(rank):
            cones.rays[ray, cones.pivots[row]] = values[row, rank] / norm
        cones.rays[ray, free] = 1 / norm


@inline
def coefficient(cones: Cones, row: int, label: int) -> int:
    """The sign with which a label's cost enters a row of `cones.comparisons`."""
    return int(cones.comparisons[row, 2] == label) - int(cones.comparisons[row, 1] == label)


@inline
def _write_equations(problem: Problem, cones: Cones, facets: int, unknowns: int) -> None:
    corners = problem.points.shape[1]
    for unknown in range(unknowns):
        label, corner = divmod(cones.pivots[unknown], corners)
        for row in range(facets):
            sign = coefficient(cones, row, label)
            _write(cones, row, unknown, sign * problem.points[cones.comparisons[row, 0], corner])


@inline
def _write(cones: Cones, row: int, column: int, value: float) -> None:
    cones.system[0, row, column] = value
    cones.system[1, row, column] = 2 * ROUNDOFF * abs(value) + UNDERFLOW * (value != 0)


@inline
def tie_everywhere(problem: Problem, cones: Cones, facets: int, pair: int) -> bool:
    """Whether the points where `cones.tied` has both labels of a pair surely span the space."""
    rows, corners = 0, problem.points.shape[1]
    for facet in range(facets):
        if cones.tied[facet] & pair == pair:
            for corner in range(corners):
                _write(cones, rows, corner, problem.points[cones.comparisons[facet, 0], corner])
            rows += 1
    return rows >= corners and _is_regular(cones, rows, corners, corners)


@kernel(_nrt=False)
def _is_regular(cones: Cones, rows: int, columns: int, steps: int) -> bool:
    """Make the first columns of the system triangular. False if a pivot may be zero."""
    step = 0
    while step < steps and _eliminate(cones, step, rows, columns):
        step += 1
    return step == steps


@inline
def _eliminate(cones: Cones, step: int, rows: int, columns: int) -> bool:
    values, errors = cones.system[0], cones.system[1]
    best, margin = step, 0.0
    for row in range(step, rows):
        if abs(values[row, step]) - 2 * errors[row, step] > margin:
            best, margin = row, abs(values[row, step]) - 2 * errors[row, step]
    if margin == 0:
        return False
    for column in range(step, columns):
        values[step, column], values[best, column] = values[best, column], values[step, column]
        errors[step, column], errors[best, column] = errors[best, column], errors[step, column]
    for row in range(step + 1, rows):
        if errors[row, step] > 0:
            x, dx = _divide(
                values[row, step], errors[row, step], values[step, step], errors[step, step]
            )
            for column in range(step + 1, columns):
                _subtract(cones, row, column, x, dx, values[step, column], errors[step, column])
    return True


@inline
def _divide(a: float, da: float, b: float, db: float) -> tuple[float, float]:
    quotient = a / b
    error = (da + abs(quotient) * db) / (abs(b) - db) + ROUNDOFF * abs(quotient)
    return quotient, error * SLACK + UNDERFLOW


@inline
def _subtract(
    cones: Cones, row: int, column: int, a: float, da: float, b: float, db: float
) -> None:
    """Take the product of two intervals from an entry of the system."""
    if db > 0:
        value = cones.system[0, row, column] - a * b
        spread = abs(a) * db + da * (abs(b) + db) + ROUNDOFF * (abs(a * b) + abs(value))
        cones.system[0, row, column] = value
        cones.system[1, row, column] = (cones.system[1, row, column] + spread) * SLACK + UNDERFLOW
