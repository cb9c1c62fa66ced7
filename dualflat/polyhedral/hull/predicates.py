"""The one question a hull asks: the sign of a determinant of differences between rows.

With d + 1 rows and the slope columns, it is the orientation of a simplex. With one more row and
the heights, it is negative when that row lies below a positively oriented simplex.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING, MOST_COMPILED_COLUMNS, ExactRows, exact_sign
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, UNDERFLOW, Floats, Indices, Lift
from dualflat.polyhedral.hull.planes import cache_blocks, planes_through
from dualflat.runtime.compiler import choose, kernel
from dualflat.runtime.threads import blocks, parallel_for, parallel_map


class Oracle(NamedTuple):
    """What a kernel needs to find signs."""

    values: Floats
    errors: Floats  # Not rearranged: those of ``values[i]`` are at ``rows[i]``.
    rows: NDArray[np.int32]
    ids: NDArray[np.int32]  # The rows in question.
    matrix: Floats
    radii: Floats
    exact: Any


class Table:
    """Chosen rows and columns of a lift. Everything below counts rows by their position here."""

    def __init__(self, lift: Lift, rows: Indices | None, columns: Sequence[int]) -> None:
        values, self._errors = (
            part if len(columns) == part.shape[1] else part.take(columns, axis=1)
            for part in (lift.values, lift.errors)
        )
        self.values = values if rows is None else gather(values, rows)
        self.rows = (
            np.arange(len(lift), dtype=np.int32)
            if rows is None
            else rows.astype(np.int32, copy=False)
        )
        self.width, self.exact = len(columns), ExactRows(lift, self.rows, columns)
        self._unmoved = values
        if rows is None:
            self.errors = self._errors

    @cached_property
    def errors(self) -> Floats:
        """The errors of `values`."""
        return gather(self._errors, self.rows)

    def excess_errors(self, relative: float) -> Floats:
        """For each column, the most by which an error exceeds `relative` times its value."""

        def excess(block: slice) -> list[float]:
            parts = self._errors[block] - relative * np.abs(self._unmoved[block])
            return [column.max(initial=0) for column in parts.T]

        return np.max([*parallel_map(excess, blocks(len(self._errors), 1 << 15))], axis=0)

    def __len__(self) -> int:
        return len(self.rows)

    def bind(self, function: Callable[..., Any], questions: float) -> Callable[..., Any]:
        """A kernel with its first argument, the oracle, filled in; compiled if it asks much."""
        width, seconds = self.width, questions * 4.5e-6 * self.width**2
        chosen = choose(function, seconds) if self.width <= MOST_COMPILED_COLUMNS else function

        def run(*arguments: Any) -> Any:
            exact = self.exact if chosen is function else self.exact.digits()
            ids, (matrix, radii) = np.zeros(width + 1, np.int32), np.zeros((2, width, width))
            oracle = Oracle(self.values, self._errors, self.rows, ids, matrix, radii, exact)
            with np.errstate(all="ignore"):
                return chosen(oracle, *arguments)

        return run

    def signs(self, questions: Indices) -> NDArray[np.int8]:
        """The sign for each row of an (m, k) array of positions, of which one may be INFINITE."""
        questions = np.ascontiguousarray(questions, np.int32)
        answers = np.full(len(questions), MISSING, np.int8)
        if (size := questions.shape[1] - 1) > MOST_COMPILED_COLUMNS:
            values, errors = self.values[:, :size], self.errors[:, :size]
            for block in cache_blocks(len(questions), size):
                planes = planes_through(values, errors, questions[block, :-1])
                sides = planes.sides(values, errors, questions[block, -1])
                answers[block] = np.where(sides == 0, MISSING, sides)
        if len(questions):
            answer = self.bind(_answer, len(questions))
            parts = blocks(len(questions), 1 << 14)
            parallel_for(lambda block: answer(questions[block], answers[block]), parts)
            if len(unanswered := questions[answers == MISSING]):
                self.exact.load(unanswered[unanswered != INFINITE])
                parallel_for(lambda block: answer(questions[block], answers[block]), parts)
        return answers


def gather(source: Any, indices: Indices, out: Any = None) -> Any:
    """``source[indices]``, on several threads if it is large."""
    if out is None:
        out = np.empty((*indices.shape, *source.shape[1:]), source.dtype)
    parallel_for(
        lambda block: source.take(indices[block], axis=0, out=out[block], mode="wrap"),
        blocks(len(indices), 1 << 16),
    )
    return out


@kernel
def _answer(oracle: Oracle, questions: NDArray[np.int32], answers: NDArray[np.int8]) -> None:
    size = questions.shape[1] - 1
    for i in range(len(questions)):
        if answers[i] == MISSING:
            for j in range(size + 1):
                oracle.ids[j] = questions[i, j]
            answers[i] = sign(oracle, size)


@kernel(_nrt=False)
def sign(oracle: Oracle, size: int) -> int:
    """The sign for the rows ``oracle.ids[:size + 1]``, which it may reorder; or MISSING."""
    ids, factor = oracle.ids, 1
    for i in range(size + 1):
        if ids[i] == INFINITE:  # Expanding along its row (0, ..., 0, 1) leaves an orientation.
            ids[i], factor = ids[size], 1 if i == size else -1
            size -= 1
            break
    # Larger matrices are never compiled, and `Table.signs` filters them in bulk.
    found = _float_sign(oracle, size) if size <= MOST_COMPILED_COLUMNS else 0
    if found == 0:
        found = exact_sign(oracle.exact, ids, size)
    return found if found == MISSING else factor * found


@kernel(_nrt=False)
def _float_sign(oracle: Oracle, size: int) -> int:
    """Gaussian elimination on balls: the sign, or 0 if a pivot may be zero."""
    values, errors, rows, ids, matrix, radii, _ = oracle
    for i in range(size):
        for j in range(size):
            matrix[i, j] = values[ids[i + 1], j] - values[ids[0], j]
            radii[i, j] = errors[rows[ids[i + 1]], j] + errors[rows[ids[0]], j] + UNDERFLOW
            radii[i, j] += ROUNDING * abs(matrix[i, j])
    found = 1
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            if abs(matrix[i, k]) > abs(matrix[pivot, k]):
                pivot = i
        if not abs(matrix[pivot, k]) > 2 * radii[pivot, k]:
            return 0
        if (pivot != k) != (matrix[pivot, k] < 0):
            found = -found
        for j in range(k, size):
            matrix[k, j], matrix[pivot, j] = matrix[pivot, j], matrix[k, j]
            radii[k, j], radii[pivot, j] = radii[pivot, j], radii[k, j]
        _eliminate(matrix, radii, k, size)
    return found


@kernel(_nrt=False)
def _eliminate(matrix: Floats, radii: Floats, k: int, size: int) -> None:
    for i in range(k + 1, size):
        ratio = matrix[i, k] / matrix[k, k]
        doubt = (radii[i, k] + abs(ratio) * radii[k, k]) / (abs(matrix[k, k]) - radii[k, k])
        doubt += 2 * ROUNDING * abs(ratio) + UNDERFLOW
        for j in range(k + 1, size):
            matrix[i, j] -= ratio * matrix[k, j]
            radii[i, j] += (abs(ratio) + doubt) * radii[k, j] + doubt * abs(matrix[k, j])
            radii[i, j] += ROUNDING * abs(matrix[i, j]) + UNDERFLOW


def affine_basis(lift: Lift, distinct: Indices) -> tuple[list[int], list[int]]:
    """Rows whose slopes span all slopes affinely, and one fewer columns that tell them apart."""
    dim = lift.values.shape[1] - 1
    basis = [int(distinct[0])]
    axes: list[int] = []
    # A few rows from all over nearly always hold an answer.
    few = distinct[1:][:: -max(1, len(distinct) // (dim + 16))]
    for axis in range(dim):
        if len(basis) == len(distinct):
            break
        for candidates in (few[:1], few, distinct):
            table = Table(lift, np.r_[basis, candidates], [*axes, axis])
            questions = np.tile(np.arange(len(basis) + 1), (len(candidates), 1))
            questions[:, -1] += np.arange(len(candidates))
            if (signs := table.signs(questions)).any():
                basis.append(int(candidates[np.argmax(signs != 0)]))
                axes.append(axis)
                few = few[few != basis[-1]]
                break
    return basis, axes
