"""Insertion unrolled for the plane, with quick filters, for several threads at once.

A thread owns a range of rows, and changes only triangles whose three vertices are all in it. Any
other triangle that it reads has a vertex there, so no other thread changes that one. A row that
needs more is left for a last pass that owns everything. Each row has two triangles set aside, so
the result does not depend on the order in which the threads run.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.insertion import DEAD, conflict
from dualflat.polyhedral.hull.lift import INFINITE
from dualflat.polyhedral.hull.predicates import Oracle, side_of_line, side_of_plane, sign
from dualflat.runtime.compiler import kernel

_LOOK_BACK = 16


class Sheet(NamedTuple):
    """A planar mesh under construction. Its last 2k triangles are set aside for the k `rows`."""

    simplices: NDArray[np.int32]
    adjacent: NDArray[np.int32]  # Starts with DEAD in an unused triangle.
    marks: NDArray[np.int32]  # One more than the row whose cavity holds the triangle.
    links: NDArray[np.int32]  # (n + 1,) a triangle at each vertex, or −1.
    tied: NDArray[np.bool_]
    rows: NDArray[np.int32]
    pending: NDArray[np.bool_]  # (k,)


class Share(NamedTuple):
    """What one thread owns: the vertices from `low` to below `high`, and scratch."""

    low: int
    high: int
    cavity: NDArray[np.int32]
    rim: NDArray[np.int32]  # (from, to, outer triangle, slot in it) for each side of the cavity.
    last: NDArray[np.int32]  # (1,) where the last insertion ended.


@kernel
def insert_planar(
    oracle: Oracle, work: Sheet, share: Share, start: int, stop: int, strict: bool
) -> int:
    """Insert what is pending of ``rows[start:stop]``, and return how far that got.

    A row that needs a sign which is MISSING stays pending. If `strict`, the work stops there.
    """
    for index in range(start, stop):
        if work.pending[index]:
            spare = len(work.simplices) - 2 * (len(work.rows) - index)
            if _insert(oracle, work, share, work.rows[index], spare):
                work.pending[index] = False
            elif strict:
                return index
    return stop


@kernel(_nrt=False, forceinline=True)
def _insert(oracle: Oracle, work: Sheet, share: Share, row: int, spare: int) -> bool:
    """Whether the row is dealt with. If not, the mesh is as it was."""
    first = _walk(oracle, work, share, row)
    found = MISSING if first < 0 else _conflict(oracle, work, first, row)
    if found == MISSING:
        return False
    size = sides = 0
    share.last[0] = first
    if found < 0:
        size, sides = _dig(oracle, work, share, first, row)
        if sides < 0:
            for i in range(size):
                work.marks[share.cavity[i]] = 0
            return False
    share.cavity[size], share.cavity[size + 1] = spare, spare + 1
    for i in range(sides, size + 2):  # The row is hidden, or has hidden some vertices.
        work.adjacent[share.cavity[i], 0] = DEAD
    _fill(work, share, sides, row)
    return True


@kernel(_nrt=False, forceinline=True)
def _owns(share: Share, a: int, b: int, c: int) -> bool:
    return (share.low <= min(a, b, c)) & (max(a, b, c) < share.high)


@kernel(_nrt=False, forceinline=True)
def _conflict(oracle: Oracle, work: Sheet, triangle: Any, row: int) -> int:
    t = np.uint32(triangle)
    a, b, c = work.simplices[t, 0], work.simplices[t, 1], work.simplices[t, 2]
    if a | b | c >= 0:
        found = side_of_plane(oracle, a, b, c, row)
    else:  # The row removes a vertical facet if it lies beyond its edge.
        a, b = (b, c) if a < 0 else (c, a) if b < 0 else (a, b)
        found = -side_of_line(oracle, a, b, row)
    return found or _close_conflict(oracle.matrix, oracle, work, triangle, row)


# Where `room` is None, Numba compiles nothing behind these two.


@kernel(_nrt=False, forceinline=True)
def _close_conflict(room: Any, oracle: Oracle, work: Sheet, triangle: int, row: int) -> int:
    if room is None:
        return MISSING
    return conflict(oracle, work, triangle, row)


@kernel(_nrt=False, forceinline=True)
def _close_side(room: Any, oracle: Oracle, a: int, b: int, row: int) -> int:
    if room is None:
        return MISSING
    oracle.ids[0], oracle.ids[1], oracle.ids[2] = a, b, row
    return sign(oracle, 2)


@kernel(_nrt=False, forceinline=True)
def _start(work: Sheet, share: Share, row: int) -> int:
    """A finite triangle of this share near the row, if there is one; rows are in spatial order."""
    for vertex in range(row - 1, max(row - _LOOK_BACK, share.low, -1), -1):
        t = work.links[vertex]
        a, b, c = work.simplices[t, 0], work.simplices[t, 1], work.simplices[t, 2]
        if t >= 0 and a | b | c >= 0 and _owns(share, a, b, c) and work.adjacent[t, 0] != DEAD:
            return t
    t = share.last[0]
    for slot in range(3):
        if t >= 0 and work.simplices[t, slot] == INFINITE:
            return work.adjacent[t, slot]
    return t


@kernel(_nrt=False, forceinline=True)
def _walk(oracle: Oracle, work: Sheet, share: Share, row: int) -> int:
    """The triangle over or under the row, or a vertical facet it lies beyond; −1 to give up."""
    simplices, adjacent = work.simplices, work.adjacent
    previous, here = -1, _start(work, share, row)
    while here != previous:
        t = np.uint32(here)
        a, b, c = simplices[t, 0], simplices[t, 1], simplices[t, 2]
        if not _owns(share, a, b, c):
            return -1
        if a | b | c < 0:
            break
        behind, previous = previous, here
        for slot in range(3):
            if adjacent[t, slot] != behind:
                found = side_of_line(oracle, b, c, row)
                found = found or _close_side(oracle.matrix, oracle, b, c, row)
                if found == MISSING:
                    return -1
                if found < 0:
                    here = adjacent[t, slot]
                    break
            a, b, c = b, c, a
    return here


@kernel(_nrt=False, forceinline=True)
def _dig(oracle: Oracle, work: Sheet, share: Share, first: int, row: int) -> tuple[int, int]:
    """List the cavity and its rim, and count both. The rim has −1 sides to give up."""
    simplices, adjacent, marks, rim = work.simplices, work.adjacent, work.marks, share.rim
    share.cavity[0], marks[first] = first, row + 1
    size, sides, done = 1, 0, 0
    while done < size:
        inner = np.uint32(share.cavity[done])
        done += 1
        a, b, c = simplices[inner, 0], simplices[inner, 1], simplices[inner, 2]
        for slot in range(3):
            outer = np.uint32(adjacent[inner, slot])
            if marks[outer] != row + 1:
                found = _conflict(oracle, work, np.int64(outer), row)
                if found == MISSING:
                    return size, -1
                if found < 0:
                    u, v, w = simplices[outer, 0], simplices[outer, 1], simplices[outer, 2]
                    if not _owns(share, u, v, w):
                        return size, -1
                    share.cavity[size], marks[outer] = outer, row + 1
                    size += 1
                else:
                    back = int(adjacent[outer, 1] == inner) + 2 * int(adjacent[outer, 2] == inner)
                    rim[sides, 0], rim[sides, 1], rim[sides, 2], rim[sides, 3] = b, c, outer, back
                    sides += 1
            a, b, c = b, c, a
    return size, sides


@kernel(_nrt=False, forceinline=True)
def _fill(work: Sheet, share: Share, sides: int, row: int) -> None:
    """Fan triangles from the row to the rim, in the cavity's own storage."""
    simplices, adjacent, rim, fan = work.simplices, work.adjacent, share.rim, share.cavity
    for side in range(sides):
        new, outer = np.uint32(fan[side]), np.uint32(rim[side, 2])
        simplices[new, 0], simplices[new, 1], simplices[new, 2] = row, rim[side, 0], rim[side, 1]
        adjacent[new, 0], adjacent[outer, np.uint32(rim[side, 3])] = outer, new
        work.links[rim[side, 0]] = work.links[row] = share.last[0] = new
    for side in range(sides):
        new, following = np.uint32(fan[side]), np.uint32(work.links[rim[side, 1]])
        adjacent[new, 1], adjacent[following, 2] = following, new
