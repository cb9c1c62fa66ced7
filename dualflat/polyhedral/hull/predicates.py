"""The one question a hull asks: the sign of a determinant of differences between rows.

With d + 1 rows and the slope columns, it is the orientation of a simplex. With one more row and
the heights, it is negative when that row lies below a positively oriented simplex.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING, ExactRows, digit_sign
from dualflat.polyhedral.hull.fine import FINE_ROUNDING, minus, over, times, times_modulo
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, UNDERFLOW, Floats
from dualflat.runtime.compiler import before_compiling, kernel

RELATIVE = 16 * ROUNDING
_TINY = 2.0**-300  # Keeps the quick bounds clear of underflow.


class Oracle(NamedTuple):
    """What a kernel needs to find signs. `tails` and `residues` may have no rows."""

    values: Floats
    errors: Floats  # Not rearranged: those of ``values[i]`` are at ``rows[i]``.
    rows: NDArray[np.int32]
    floors: tuple[float, ...]  # Of three columns: no error exceeds this + RELATIVE * abs(value).
    tails: Floats  # Added to `values`, they leave only the share `slack` of the errors.
    slack: float
    residues: NDArray[np.int64]
    ids: NDArray[np.int32]  # The rows in question.
    matrix: Any  # (3, d + 1, d + 1) room for heads, tails and radii; None to try no balls.
    modular: NDArray[np.int64]  # (d + 1, d + 1)
    exact: Any  # `ExactRows` uncompiled; `Digits` or None compiled.


@kernel
def answer(
    oracle: Oracle, answers: NDArray[np.int8], start: int, stop: int, questions: NDArray[np.int32]
) -> None:
    """Replace what is MISSING of some answers by the signs for those rows of `questions`."""
    size = questions.shape[1] - 1
    for i in range(start, stop):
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
    found = _finite_sign(oracle, size)
    return found if found == MISSING else factor * found


def _finite_sign(oracle: Oracle, size: int) -> int:
    """Uncompiled, long integers are quicker than any filter. Numba compiles only the filters."""
    if isinstance(oracle.exact, ExactRows):
        return oracle.exact.sign(oracle.ids[: size + 1].tolist())
    return _filtered_sign(oracle, size)


def _filtered_sign(oracle: Oracle, size: int) -> int:
    """Try pairs of floats, then residues, then digits."""
    found = _ball_sign(oracle, size)
    if found != 0 or (len(oracle.residues) > 0 and _cancels(oracle, size)):
        return found
    return digit_sign(oracle.exact, oracle.ids, size)


@kernel(_nrt=False)
def _ball_sign(oracle: Oracle, size: int) -> int:
    """Gaussian elimination on balls about pairs of floats: the sign, or 0 if a pivot may be 0."""
    values, errors, rows, _, tails, slack, _, ids, matrix, _, _ = oracle
    for i in range(size):
        row, base = ids[i + 1], ids[0]
        for j in range(size):
            ends = (tails[row, j], tails[base, j]) if len(tails) else (0.0, 0.0)
            entry = minus((values[row, j], ends[0]), (values[base, j], ends[1]))
            radius = slack * (errors[rows[row], j] + errors[rows[base], j]) + UNDERFLOW
            matrix[0, i, j], matrix[1, i, j] = entry
            matrix[2, i, j] = radius + FINE_ROUNDING * abs(entry[0])
    found = 1
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            if abs(matrix[0, i, k]) > abs(matrix[0, pivot, k]):
                pivot = i
        if not abs(matrix[0, pivot, k]) > 2 * matrix[2, pivot, k]:
            return 0
        if (pivot != k) != (matrix[0, pivot, k] < 0):
            found = -found
        for part in range(3 * (pivot != k)):
            for j in range(k, size):
                moved = matrix[part, k, j]
                matrix[part, k, j], matrix[part, pivot, j] = matrix[part, pivot, j], moved
        _eliminate(matrix, k, size)
    return found


@kernel(_nrt=False)
def _eliminate(matrix: Floats, k: int, size: int) -> None:
    heads, tails, radii = matrix[0], matrix[1], matrix[2]
    for i in range(k + 1, size):
        ratio = over((heads[i, k], tails[i, k]), (heads[k, k], tails[k, k]))
        scale = abs(ratio[0])
        doubt = (radii[i, k] + scale * radii[k, k]) / (abs(heads[k, k]) - radii[k, k])
        doubt += 3 * FINE_ROUNDING * scale + UNDERFLOW
        for j in range(k + 1, size):
            change = times(ratio, (heads[k, j], tails[k, j]))
            heads[i, j], tails[i, j] = minus((heads[i, j], tails[i, j]), change)
            radii[i, j] += (scale + doubt) * radii[k, j] + doubt * abs(heads[k, j])
            radii[i, j] += FINE_ROUNDING * abs(heads[i, j]) + UNDERFLOW


@kernel(_nrt=False)
def _cancels(oracle: Oracle, size: int) -> bool:
    """Whether the determinant of the residues is zero, by elimination without division."""
    residues, ids, matrix = oracle.residues, oracle.ids, oracle.modular
    for i in range(size):
        for j in range(size):
            matrix[i, j] = residues[ids[i + 1], j] - residues[ids[0], j]
    for k in range(size):
        pivot = k
        while matrix[pivot, k] == 0:
            pivot += 1
            if pivot == size:
                return True
        for j in range(k, size):
            matrix[k, j], matrix[pivot, j] = matrix[pivot, j], matrix[k, j]
        for i in range(k + 1, size):
            for j in range(k + 1, size):
                kept = times_modulo(matrix[i, j], matrix[k, k])
                matrix[i, j] = kept - times_modulo(matrix[k, j], matrix[i, k])
    return False


# The two planar determinants written out, with one quick error bound. Each gives 0 in doubt.
# An infinite sum is in doubt too: the one term that overflowed may be outweighed by the others.


@kernel(_nrt=False, forceinline=True)
def side_of_plane(oracle: Oracle, a: int, b: int, c: int, row: int) -> int:
    """The `sign` of four finite rows."""
    ax, bx, cx, x, ex = _column(oracle, a, b, c, row, 0)
    ay, by, cy, y, ey = _column(oracle, a, b, c, row, 1)
    az, bz, cz, z, ez = _column(oracle, a, b, c, row, 2)
    depth = az * (bx * cy - by * cx) + bz * (cx * ay - cy * ax) + cz * (ax * by - ay * bx)
    if 3 * ((ex * y + x * ey) * z + x * y * ez) < abs(depth) < np.inf:
        return -1 if depth > 0 else 1
    return 0


@kernel(_nrt=False, forceinline=True)
def side_of_line(oracle: Oracle, a: int, b: int, row: int) -> int:
    """The `sign` of three finite rows."""
    ax, bx, _, x, ex = _column(oracle, a, b, row, row, 0)
    ay, by, _, y, ey = _column(oracle, a, b, row, row, 1)
    area = ax * by - ay * bx
    if 2 * (ex * y + x * ey) < abs(area) < np.inf:
        return 1 if area > 0 else -1
    return 0


@kernel(_nrt=False, forceinline=True)
def _column(
    oracle: Oracle, a: int, b: int, c: int, row: int, j: int
) -> tuple[float, float, float, float, float]:
    """One column of three rows less `row`, a bound on those entries, and one on their errors."""
    values, tails = oracle.values, oracle.tails
    p, q, r, s = np.uint32(a), np.uint32(b), np.uint32(c), np.uint32(row)
    base = values[s, j]
    x, y, z = values[p, j] - base, values[q, j] - base, values[r, j] - base
    if len(tails):
        low = tails[s, j]
        x, y, z = x + (tails[p, j] - low), y + (tails[q, j] - low), z + (tails[r, j] - low)
    size = abs(x) + abs(y) + abs(z)
    error = 2 * (oracle.slack * (oracle.floors[j] + RELATIVE * abs(base)) + _TINY + RELATIVE * size)
    return x, y, z, size + error, error


def _register() -> None:
    from numba.extending import overload

    options: Any = {"_nrt": False, "error_model": "numpy"}
    overload(_finite_sign, jit_options=options, strict=False)(lambda oracle, size: _filtered_sign)


before_compiling(_register)
