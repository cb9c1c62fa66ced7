"""The two planar determinants written out, with one quick error bound. Each gives 0 in doubt.

An infinite sum is in doubt too: the one term that overflowed may be outweighed by the others.
"""

from __future__ import annotations

import numpy as np

from dualflat.polyhedral.hull.predicates import RELATIVE, Oracle
from dualflat.runtime.compiler import kernel

# Keeps every bound clear of underflow, and hands anything so small to the general predicates.
_TINY = 2.0**-300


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
