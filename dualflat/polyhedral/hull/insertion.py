"""Exact insertion of rows into a lower hull of any dimension.

A row removes the simplices that it lies strictly below, and is joined to the rim of that cavity.
Nothing changes until every sign is known, so a kernel can stop for more digits or room, and resume.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.lift import INFINITE
from dualflat.polyhedral.hull.predicates import Oracle, sign
from dualflat.runtime.compiler import kernel

# Entries of `Work.state`.
NEXT, START, USED, FREE, STAMP = range(5)
# Why a kernel returned, unless it is MISSING.
DONE, FULL = 0, 1
DEAD = -1


class Work(NamedTuple):
    """A mesh under construction, with room to grow."""

    simplices: NDArray[np.int32]
    adjacent: NDArray[np.int32]  # Starts with DEAD in an unused simplex.
    marks: NDArray[np.int32]  # The stamp if in the cavity, one less if tested and outside it.
    cavity: NDArray[np.int32]
    rim: NDArray[np.int32]  # (simplex, slot) for each side of the cavity.
    free: NDArray[np.int32]  # A stack of unused simplices.
    tied: NDArray[np.bool_]  # (n + 1,) rows that lay exactly on some plane when inserted.
    state: NDArray[np.int64]


@kernel
def insert_rows(oracle: Oracle, work: Work, rows: NDArray[np.int32], stop: int) -> int:
    """Insert ``rows[work.state[NEXT]:stop]``."""
    state = work.state
    while state[NEXT] < stop:
        row = rows[state[NEXT]]
        state[STAMP] += 2
        first = _walk(oracle, work, row)
        if first < 0:
            return MISSING
        state[START] = first
        found = conflict(oracle, work, first, row)
        if found == MISSING:
            return MISSING
        if found < 0:
            size, sides = _dig(oracle, work, first, row)
            if size < 0:
                return MISSING
            if sides > state[FREE] + len(work.simplices) - state[USED]:
                return FULL
            _fill(work, sides, row)
            for i in range(size):
                _release(work, work.cavity[i])
        state[NEXT] += 1
    return DONE


@kernel(_nrt=False)
def conflict(oracle: Oracle, work: Any, simplex: int, row: int) -> int:
    """Negative if the row removes the simplex, else 0 or 1; or MISSING."""
    width, found = work.simplices.shape[1], 0
    for _ in range(2):
        for i in range(width):
            oracle.ids[i] = work.simplices[simplex, i]
        oracle.ids[width] = row
        found = sign(oracle, width)
        if found != 0:
            break
        work.tied[row] = True
        slot = _slot_of(work.simplices, simplex, INFINITE)
        if slot < 0:
            break
        # In the plane of a vertical facet, the simplex under it decides.
        simplex = work.adjacent[simplex, slot]
    return found


@kernel(_nrt=False, forceinline=True)
def _slot_of(table: NDArray[np.int32], simplex: int, entry: int) -> int:
    """Where `entry` is in a row of `table`, or −1."""
    for slot in range(table.shape[1]):
        if table[simplex, slot] == entry:
            return slot
    return -1


@kernel(_nrt=False, forceinline=True)
def _allocate(work: Work) -> int:
    if work.state[FREE]:
        work.state[FREE] -= 1
        return work.free[work.state[FREE]]
    work.state[USED] += 1
    return work.state[USED] - 1


@kernel(_nrt=False, forceinline=True)
def _release(work: Work, simplex: int) -> None:
    work.adjacent[simplex, 0] = DEAD
    work.free[work.state[FREE]] = simplex
    work.state[FREE] += 1


@kernel(_nrt=False)
def _walk(oracle: Oracle, work: Work, row: int) -> int:
    """The simplex over or under the row, or a vertical facet it lies beyond; −1 for MISSING."""
    simplices, adjacent = work.simplices, work.adjacent
    width, dice = simplices.shape[1], int(row) % 65537
    previous, here = -1, work.state[START]
    upward = _slot_of(simplices, here, INFINITE)
    if upward >= 0:
        here = adjacent[here, upward]
    while here != previous and _slot_of(simplices, here, INFINITE) < 0:
        behind, previous = previous, here
        # Trying the sides in a varying order rules out a cycle among flat simplices.
        dice = (75 * dice + 74) % 65537
        for turn in range(width):
            slot = (dice + turn) % width
            if adjacent[here, slot] != behind:
                for i in range(width):
                    oracle.ids[i] = row if i == slot else simplices[here, i]
                found = sign(oracle, width - 1)
                if found == MISSING:
                    return -1
                if found < 0:
                    here = adjacent[here, slot]
                    break
    return here


@kernel(_nrt=False)
def _dig(oracle: Oracle, work: Work, first: int, row: int) -> tuple[int, int]:
    """List the cavity and the sides of its rim, and count both. The size is −1 for MISSING."""
    marks, stamp = work.marks, work.state[STAMP]
    work.cavity[0], marks[first] = first, stamp
    size, sides, done = 1, 0, 0
    while done < size:
        inner = work.cavity[done]
        done += 1
        for slot in range(work.simplices.shape[1]):
            outer = work.adjacent[inner, slot]
            if marks[outer] < stamp - 1:
                found = conflict(oracle, work, outer, row)
                if found == MISSING:
                    return -1, 0
                marks[outer] = stamp if found < 0 else stamp - 1
                if found < 0:
                    work.cavity[size] = outer
                    size += 1
            if marks[outer] != stamp:
                if sides < len(work.rim):
                    work.rim[sides, 0], work.rim[sides, 1] = inner, slot
                sides += 1
    return size, sides


@kernel(_nrt=False)
def _fill(work: Work, sides: int, row: int) -> None:
    """Join the row to each side of the rim, leaving the cavity pointing at the new simplices."""
    simplices, adjacent, rim = work.simplices, work.adjacent, work.rim
    width = simplices.shape[1]
    for side in range(sides):
        inner, slot, new = rim[side, 0], rim[side, 1], _allocate(work)
        for i in range(width):
            simplices[new, i] = row if i == slot else simplices[inner, i]
        outer = adjacent[new, slot] = adjacent[inner, slot]
        adjacent[outer, _slot_of(adjacent, outer, inner)] = adjacent[inner, slot] = new
        work.state[START] = new
    for side in range(sides):
        inner, slot = rim[side, 0], rim[side, 1]
        for other in range(width):
            if other != slot:
                adjacent[adjacent[inner, slot], other] = _turn(work, inner, other, slot)


@kernel(_nrt=False)
def _turn(work: Work, here: int, leave: int, keep: int) -> int:
    """Turn through the cavity around the face without two slots, to the next new simplex."""
    beyond = work.adjacent[here, leave]
    while work.marks[beyond] == work.state[STAMP]:
        leave = _slot_of(work.simplices, beyond, work.simplices[here, keep])
        keep = _slot_of(work.adjacent, beyond, here)
        here, beyond = beyond, work.adjacent[beyond, leave]
    return beyond
