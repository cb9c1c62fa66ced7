"""Exact linear algebra on object arrays of rationals, or of balls around irrational numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from flint import arb, fmpq, fmpq_mat
from numpy.typing import NDArray

from dualflat.runtime.rationals import precision

T = TypeVar("T")
Numbers = NDArray[np.object_]

PRECISIONS = (768, 1536, 3072, 6144, 12288)
# A ball that holds zero is taken as zero once it is this narrow.
NEGLIGIBLE = 2.0**-512


class ImpreciseError(ArithmeticError):
    """A ball is too wide to tell its sign."""


def settle(decide: Callable[[int], T]) -> T:
    """Call ``decide(bits)`` at rising working precision, until every sign that it asks is known."""
    for bits in PRECISIONS:
        with precision(bits):
            try:
                return decide(bits)
            except ImpreciseError:
                continue
    raise ImpreciseError(f"the points cannot be told apart with {PRECISIONS[-1]} bits")


def sign(number: Any) -> int:
    """The sign of a rational or a ball."""
    if number > 0:
        return 1
    if number < 0:
        return -1
    if isinstance(number, arb) and not number.rad() < NEGLIGIBLE:
        raise ImpreciseError
    return 0


def signs(numbers: Numbers) -> NDArray[np.int8]:
    """The sign of each number."""
    return np.array([sign(x) for x in numbers.flat], np.int8).reshape(numbers.shape)


def pivot(matrix: Numbers, row: int, column: int) -> None:
    """Turn a column into a unit vector by row operations, in place."""
    matrix[row] /= matrix[row, column]
    for other, factor in enumerate(matrix[:, column].tolist()):
        if other != row and sign(factor):
            matrix[other] -= matrix[row] * factor


def eliminate(matrix: Numbers) -> tuple[Numbers, list[int]]:
    """A basis of the row space that is the identity matrix in some columns, and those columns."""
    matrix, rows, columns = matrix.copy(), [], []
    for row in range(len(matrix)):
        if len(nonzero := np.flatnonzero(signs(matrix[row]))):
            pivot(matrix, row, column := int(nonzero[np.abs(matrix[row, nonzero]).argmax()]))
            rows.append(row)
            columns.append(column)
    return matrix[rows], columns


def null_vector(matrix: Numbers) -> Numbers | None:
    """A non-zero solution of ``matrix @ x == 0``, or None if there is none."""
    height, width = matrix.shape
    if isinstance(matrix[0, 0], fmpq):  # FLINT is ten times as fast as the loop.
        echelon, rank = fmpq_mat(height, width, matrix.ravel().tolist()).rref()
        rows: Any = echelon.tolist()[:rank]
        pivots = [next(column for column, x in enumerate(row) if x) for row in rows]
    else:
        rows, pivots = eliminate(matrix)
    if len(pivots) == width:
        return None
    free = min(set(range(width)) - set(pivots))
    vector = np.full(width, type(matrix[0, 0])(0))
    vector[free] += 1
    vector[pivots] = [-row[free] for row in rows]
    return vector


def positive_solution(matrix: Numbers) -> Numbers | None:
    """A solution of ``matrix @ x > 0``, or None if there is none.

    By Gordan's theorem there is none just when zero is a convex combination of the rows. The first
    phase of the simplex method looks for one, and if it fails, its dual values are a solution.
    """
    count, width = matrix.shape
    one = type(matrix[0, 0])(1)
    slack = np.eye(width + 1, dtype=object) * one
    table = np.hstack([np.vstack([matrix.T, np.full(count, one)]), slack, slack[:, -1:]])
    table = np.vstack([table, table.sum(axis=0)])
    gains = table[-1, :count]
    while sign(table[-1, -1]):
        entering = np.flatnonzero(signs(gains) > 0)
        if not len(entering):
            return -table[-1, count : count + width]
        column = entering[np.argmax(gains[entering])]
        row = _leaving(table[:-1, count:][:, ::-1], table[:-1, column])
        pivot(table, row, column)
    return None


def _leaving(keys: Numbers, column: Numbers) -> int:
    """The lexicographic ratio test, which keeps the simplex method from cycling."""
    rows = np.flatnonzero(signs(column) > 0)
    for key in keys.T:
        ratios = key[rows] / column[rows]
        rows = rows[signs(ratios - ratios.min()) == 0]
        if len(rows) == 1:
            break
    return int(rows[0])
