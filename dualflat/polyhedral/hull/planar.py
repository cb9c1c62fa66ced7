"""Insertion unrolled for the plane, with quick filters in front of the general predicates."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.insertion import (
    DONE,
    NEXT,
    STAMP,
    START,
    Work,
    allocate,
    conflict,
    release,
    slot_of,
)
from dualflat.polyhedral.hull.lift import ROUNDING, Floats
from dualflat.polyhedral.hull.predicates import INFINITE, Oracle, sign
from dualflat.runtime.compiler import kernel

# Keeps every bound clear of underflow, and hands anything so small to the general predicates.
_FLOOR = 2.0**-300


@kernel
def insert_planar(oracle: Oracle, work: Work, rows: NDArray[np.int32], stop: int) -> int:
    """Insert ``rows[work.state[NEXT]:stop]``. There must be room for 2n triangles."""
    state = work.state
    while state[NEXT] < stop:
        row = rows[state[NEXT]]
        state[STAMP] += 2
        first = _walk(oracle, work, row)
        if first < 0:
            return MISSING
        state[START] = first
        found = _conflict(oracle, work, first, row)
        if found == MISSING:
            return MISSING
        if found < 0:
            size, sides = _dig(oracle, work, first, row)
            if size < 0:
                return MISSING
            _fill(work, size, sides, row)
        state[NEXT] += 1
    return DONE


@kernel(_nrt=False, forceinline=True)
def _column(
    values: Floats, errors: Floats, a: int, b: int, c: int, row: int, j: int
) -> tuple[float, float, float, float, float]:
    """One column of three rows less `row`, a bound on those entries, and one on their errors."""
    u, v, w, q = np.uint32(a), np.uint32(b), np.uint32(c), np.uint32(row)
    x, y, z = values[u, j] - values[q, j], values[v, j] - values[q, j], values[w, j] - values[q, j]
    error = errors[u, j] + errors[v, j] + errors[w, j] + (errors[q, j] + _FLOOR)
    size = abs(x) + abs(y) + abs(z) + error
    return x, y, z, size, error + 2 * ROUNDING * size


@kernel(_nrt=False, forceinline=True)
def _conflict(oracle: Oracle, work: Work, triangle: int, row: int) -> int:
    t = np.uint32(triangle)
    a, b, c = work.simplices[t, 0], work.simplices[t, 1], work.simplices[t, 2]
    if a | b | c >= 0:
        ax, bx, cx, x, ex = _column(oracle.values, oracle.errors, a, b, c, row, 0)
        ay, by, cy, y, ey = _column(oracle.values, oracle.errors, a, b, c, row, 1)
        az, bz, cz, z, ez = _column(oracle.values, oracle.errors, a, b, c, row, 2)
        depth = az * (bx * cy - by * cx) + bz * (cx * ay - cy * ax) + cz * (ax * by - ay * bx)
        if abs(depth) > 2 * ((ex * y + x * ey) * z + x * y * ez):
            return -1 if depth > 0 else 1
    return conflict(oracle, work, triangle, row)


@kernel(_nrt=False, forceinline=True)
def _orientation(oracle: Oracle, a: int, b: int, row: int) -> int:
    ax, bx, _, x, ex = _column(oracle.values, oracle.errors, a, b, row, row, 0)
    ay, by, _, y, ey = _column(oracle.values, oracle.errors, a, b, row, row, 1)
    area = ax * by - ay * bx
    if abs(area) > 2 * (ex * y + x * ey):
        return 1 if area > 0 else -1
    oracle.ids[0], oracle.ids[1], oracle.ids[2] = a, b, row
    return sign(oracle, 2)


@kernel(_nrt=False, forceinline=True)
def _walk(oracle: Oracle, work: Work, row: int) -> int:
    """The triangle over or under the row, or a vertical facet it lies beyond; −1 for MISSING."""
    simplices, adjacent = work.simplices, work.adjacent
    here, previous = work.state[START], -1
    if (slot := slot_of(simplices, here, INFINITE)) >= 0:
        here = adjacent[here, slot]
    while True:
        t = np.uint32(here)
        a, b, c = simplices[t, 0], simplices[t, 1], simplices[t, 2]
        if a | b | c < 0:
            return here
        for slot in range(3):
            beyond = adjacent[t, slot]
            if beyond != previous:
                found = _orientation(oracle, b, c, row)
                if found == MISSING:
                    return -1
                if found < 0:
                    previous, here = here, beyond
                    break
            a, b, c = b, c, a
        else:
            return here


@kernel(_nrt=False, forceinline=True)
def _dig(oracle: Oracle, work: Work, first: int, row: int) -> tuple[int, int]:
    """List the cavity, and its rim as (from, to, outer, slot in outer). Size −1 is MISSING."""
    simplices, adjacent, marks, rim = work.simplices, work.adjacent, work.marks, work.rim
    stamp = work.state[STAMP]
    work.cavity[0], marks[first] = first, stamp
    size, sides, done = 1, 0, 0
    while done < size:
        inner = np.uint32(work.cavity[done])
        done += 1
        a, b, c = simplices[inner, 0], simplices[inner, 1], simplices[inner, 2]
        for slot in range(3):
            outer = np.uint32(adjacent[inner, slot])
            if marks[outer] != stamp:
                found = _conflict(oracle, work, outer, row)
                if found == MISSING:
                    return -1, 0
                if found < 0:
                    work.cavity[size], marks[outer] = outer, stamp
                    size += 1
                else:
                    back = int(adjacent[outer, 1] == inner) + 2 * int(adjacent[outer, 2] == inner)
                    rim[sides, 0], rim[sides, 1], rim[sides, 2], rim[sides, 3] = b, c, outer, back
                    sides += 1
            a, b, c = b, c, a
    return size, sides


@kernel(_nrt=False, forceinline=True)
def _fill(work: Work, size: int, sides: int, row: int) -> None:
    """Fan triangles from the row to the rim, in the cavity's own storage."""
    simplices, adjacent, rim, fan = work.simplices, work.adjacent, work.rim, work.cavity
    for side in range(sides, size):  # The row has hidden some vertices.
        release(work, fan[side])
    for side in range(size, sides):
        fan[side] = allocate(work)
    for side in range(sides):
        new, outer = np.uint32(fan[side]), np.uint32(rim[side, 2])
        simplices[new, 0], simplices[new, 1], simplices[new, 2] = row, rim[side, 0], rim[side, 1]
        adjacent[new, 0], adjacent[outer, np.uint32(rim[side, 3])] = outer, new
        work.links[rim[side, 0]] = new
    for side in range(sides):
        new, following = np.uint32(fan[side]), np.uint32(work.links[rim[side, 1]])
        adjacent[new, 1], adjacent[following, 2] = following, new
    work.state[START] = fan[sides - 1]
