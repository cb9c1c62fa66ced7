"""Solving for a ray afresh, in interval arithmetic."""

from __future__ import annotations

from dualflat.polyhedral.cones.rays import ROUNDOFF, SLACK, UNDERFLOW, inline
from dualflat.polyhedral.cones.state import Cones, Floats, Words
from dualflat.runtime.compiler import kernel


@kernel(_nrt=False)
def recompute(points: Floats, cones: Cones, ray: int, facets: int) -> None:
    """Solve for a ray from the facets in `cones.comparisons`, which sheds inherited error.

    This is Gaussian elimination on intervals. It leaves the ray alone if a pivot may be zero.
    """
    width, corners = cones.rays.shape[1], points.shape[1]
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
    _write_equations(points, cones.comparisons[:facets], cones.pivots[: rank + 1], cones.system)
    if not _is_regular(cones.system, facets, rank + 1, rank):
        return
    # Back-substitution leaves the solution in the last column, with its free coordinate at 1.
    norm, error = 1.0, 0.0
    for row in range(rank - 1, -1, -1):
        x, dx = _divide(-values[row, rank], errors[row, rank], values[row, row], errors[row, row])
        for other in range(row):
            _subtract(cones.system, other, rank, -x, dx, values[other, row], errors[other, row])
        values[row, rank] = x
        norm, error = norm + abs(x), error + dx
    error = (error / norm + 2 * ROUNDOFF) * SLACK
    if error < cones.errors[ray]:
        cones.errors[ray] = error
        for row in range(rank):
            cones.rays[ray, cones.pivots[row]] = values[row, rank] / norm
        cones.rays[ray, free] = 1 / norm


@inline
def coefficient(comparisons: Words, row: int, label: int) -> int:
    """The sign with which a label's cost enters a row of `cones.comparisons`."""
    return int(comparisons[row, 2] == label) - int(comparisons[row, 1] == label)


@inline
def _write_equations(points: Floats, facets: Words, unknowns: Words, system: Floats) -> None:
    for column in range(len(unknowns)):
        label, corner = divmod(unknowns[column], points.shape[1])
        for row in range(len(facets)):
            sign = coefficient(facets, row, label)
            _write(system, row, column, sign * points[facets[row, 0], corner])


@inline
def _write(system: Floats, row: int, column: int, value: float) -> None:
    system[0, row, column] = value
    system[1, row, column] = 2 * ROUNDOFF * abs(value) + UNDERFLOW * (value != 0)


@inline
def tie_everywhere(points: Floats, facets: Words, tied: Words, pair: int, system: Floats) -> bool:
    """Whether the facets' points at which `tied` has both labels of a pair span the space."""
    rows, corners = 0, points.shape[1]
    for facet in range(len(facets)):
        if tied[facet] & pair == pair:
            for corner in range(corners):
                _write(system, rows, corner, points[facets[facet, 0], corner])
            rows += 1
    return rows >= corners and _is_regular(system, rows, corners, corners)


@kernel(_nrt=False)
def _is_regular(system: Floats, rows: int, columns: int, steps: int) -> bool:
    """Make the first columns of the system triangular. False if a pivot may be zero."""
    values, errors = system[0], system[1]
    for step in range(steps):
        best, margin = step, 0.0
        for row in range(step, rows):
            if abs(values[row, step]) - 2 * errors[row, step] > margin:
                best, margin = row, abs(values[row, step]) - 2 * errors[row, step]
        if margin == 0:
            return False
        for column in range(step, columns):
            for part in range(2):
                upper, lower = system[part, best, column], system[part, step, column]
                system[part, step, column], system[part, best, column] = upper, lower
        pivot, error = values[step, step], errors[step, step]
        for row in range(step + 1, rows):
            if errors[row, step] > 0:
                x, dx = _divide(values[row, step], errors[row, step], pivot, error)
                for j in range(step + 1, columns):
                    _subtract(system, row, j, x, dx, values[step, j], errors[step, j])
    return True


@inline
def _divide(a: float, da: float, b: float, db: float) -> tuple[float, float]:
    quotient = a / b
    error = (da + abs(quotient) * db) / (abs(b) - db) + ROUNDOFF * abs(quotient)
    return quotient, error * SLACK + UNDERFLOW


@inline
def _subtract(
    system: Floats, row: int, column: int, a: float, da: float, b: float, db: float
) -> None:
    """Take the product of two intervals from an entry of the system."""
    if db > 0:
        value = system[0, row, column] - a * b
        spread = abs(a) * db + da * (abs(b) + db) + ROUNDOFF * (abs(a * b) + abs(value))
        system[0, row, column] = value
        system[1, row, column] = (system[1, row, column] + spread) * SLACK + UNDERFLOW
