"""The compiled search: split the points, and drop the functions that lose all over a part.

Nothing is built from the functions beforehand. In many dimensions splitting does not pay, and the
whole batch is screened at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats
from dualflat.polyhedral.location.boxes import (
    SHEARED,
    Batch,
    Box,
    Integers,
    fill_batch,
    fit_shear,
    fit_sides,
    split,
)
from dualflat.polyhedral.location.decision import Leaders, decide, insert_sorted
from dualflat.polyhedral.location.lanes import LANES
from dualflat.polyhedral.location.products import Problem
from dualflat.polyhedral.location.screening import (
    MOST_SCREENED,
    Screen,
    answer_clear_points,
    round_candidates,
)
from dualflat.runtime.compiler import kernel


class Room(NamedTuple):
    """Everything that the search writes to."""

    batch: Batch
    box: Box
    screen: Screen
    leaders: Leaders
    local: Floats  # (n, d + 2): a candidate's rise to each side of the box, value and slack.
    leading: Floats  # (count, d + 2): the same for the leaders.

    @classmethod
    def of(cls, problem: Problem, count: int, crowd: int) -> Room:
        """Room for a problem."""
        (size, dim), rows = problem.points.shape, len(problem.functions)
        x, u = np.empty((2, dim, size))
        names, moves = np.empty((2, size), np.int64)
        centre, floor, *sides = np.empty((6, dim))
        return cls(
            Batch(x, u, names, moves, np.empty(size), floor),
            Box(centre, np.zeros((dim, SHEARED)), *sides),
            Screen(np.empty((rows + 1, dim + 1), "f4"), np.zeros((dim + 3) * LANES, "f4")),
            Leaders(
                np.empty(count), np.zeros(count, int), np.empty(rows), np.full(rows, -1), crowd
            ),
            np.empty((rows, dim + 2)),
            np.empty((count, dim + 2)),
        )


@kernel
def splitting_helps(dim: int, functions: int) -> bool:
    """Whether so many functions leave room for boxes that meet only a few of their cells."""
    return dim <= 3 or 6.0 ** min(dim, 20) < functions


@kernel
def rank_by_pruning(problem: Problem, best: Integers, room: Room) -> list[int]:
    """Fill `best`, (q, count), and list (point, function) for the contenders where in doubt."""
    batch, box, screen, leaders, local, _ = room
    (size, dim), total = problem.points.shape, len(problem.functions)
    screened = best.shape[1] == 1 and total <= MOST_SCREENED
    fill_batch(batch, problem)
    pool, contenders = np.arange(total), [0][:0]
    stack = [(0, size, 0, total)]
    while stack:
        start, stop, first, last = stack.pop()
        if 2 * last - first > len(pool):
            pool = _doubled(pool)
        fit_shear(batch, start, stop, box)
        fit_sides(batch, start, stop, box)
        _over_box(problem, pool[first:last], box, local)
        kept = _prune(pool[first:], last - first, room)
        candidates = pool[last : last + kept]
        if kept > leaders.crowd and stop - start > 16 and _blurred(local, kept):
            _list_as_one_crowd(batch.names[start:stop], candidates, contenders)
            continue
        if splitting_helps(dim, total) and _worth_splitting(stop - start, kept, dim, screened):
            middle = split(batch, start, stop, _widest(local, kept))
            if start < middle < stop:
                stack.append((start, middle, last, last + kept))
                stack.append((middle, stop, last, last + kept))
                continue
        if screened:
            round_candidates(screen, local, kept)
            stop = answer_clear_points(screen, local, candidates, batch, box, (start, stop), best)
        for column in range(start, stop):
            decide(problem, batch.names[column], candidates, leaders, best, contenders)
    return contenders


@kernel(_nrt=False)
def _blurred(local: Floats, size: int) -> bool:
    """Whether most candidates' errors hide the gaps between cells, which shrink like a square."""
    dim, step, votes = local.shape[1] - 2, size // 32 + 1, 0
    gap = 16 * size ** (-2 / dim)
    for i in range(0, size, step):
        rise = abs(local[i, dim])
        for k in range(dim):
            rise += abs(local[i, k])
        votes += 1 if gap * rise < local[i, dim + 1] else -3
    return votes > 0


@kernel
def _list_as_one_crowd(points: Integers, candidates: Integers, contenders: list[int]) -> None:
    """Link them all, through the first point and the first candidate."""
    for i in range(len(points) + len(candidates) - 1):
        contenders.append(points[i] if i < len(points) else points[0])
        contenders.append(candidates[max(0, i + 1 - len(points))])


@kernel
def _doubled(pool: Integers) -> Integers:
    larger = np.empty(2 * len(pool), np.int64)
    for i in range(len(pool)):
        larger[i] = pool[i]
    return larger


@kernel
def _worth_splitting(points: int, candidates: int, dim: int, screened: bool) -> bool:
    """Weigh, in nanoseconds, the trials that a split saves against its own cost."""
    # The more candidates crowd in a box, the more often float32 cannot tell the winner.
    unclear = min(1.0, 1e-5 * candidates ** (2 / dim)) if screened else 1.0
    trial = (dim + 5) * (0.015 + unclear)
    return 0.35 * trial * points * candidates > dim * (16 * candidates + 3 * points) + 500


@kernel(_nrt=False)
def _over_box(problem: Problem, candidates: Integers, box: Box, local: Floats) -> None:
    """Each candidate's rises, its value at the centre, and its error anywhere in the box."""
    functions, errors, dim = problem.functions, problem.function_errors, len(box.half)
    for i in range(len(candidates)):
        row = np.uint64(candidates[i])
        value = -functions[row, dim]
        slack = errors[row, dim] + 2 * dim * ROUNDING * abs(value) + UNDERFLOW
        for k in range(dim):
            slope = functions[row, k]
            value += slope * box.centre[k]
            slack += errors[row, k] * (box.reach[k] + box.blur[k]) + abs(slope) * box.blur[k]
            for j in range(k + 1, dim if k < SHEARED else 0):
                slope += functions[row, j] * box.shear[j, k]
            local[i, k] = slope * box.half[k]
        local[i, dim], local[i, dim + 1] = value, slack


@kernel(_nrt=False)
def _prune(pool: Integers, size: int, room: Room) -> int:
    """Append to `pool` those of its first `size` that the leaders don't all beat, and count them.

    Their rows in `local` move to the front, less that of the first leader.
    """
    local, leading, (lows, names, _, _, _) = room.local, room.leading, room.leaders
    dim, kept = local.shape[1] - 2, 0
    for place in range(len(lows)):
        lows[place], names[place] = -np.inf, 0
    for i in range(size):
        insert_sorted(lows, names, local[i, dim] - local[i, dim + 1], i)
    for place in range(len(lows)):
        for k in range(dim + 1):
            leading[place, k] = local[names[place], k]
    for i in range(size):
        alive = False
        for place in range(len(lows)):
            ceiling = local[i, dim] + local[i, dim + 1]
            for k in range(dim):
                ceiling += abs(local[i, k] - leading[place, k])
            alive |= not ceiling < lows[place]
        if alive:
            pool[size + kept], local[kept, dim + 1] = pool[i], local[i, dim + 1]
            for k in range(dim + 1):
                local[kept, k] = local[i, k] - leading[0, k]
            kept += 1
    return kept


@kernel(_nrt=False)
def _widest(local: Floats, size: int) -> int:
    """The axis of the box along which the candidates part the most from the leader."""
    axis, most = 0, -1.0
    for k in range(local.shape[1] - 2):
        spread = 0.0
        for i in range(0, size, size // 64 + 1):
            spread += abs(local[i, k])
        if spread > most:
            axis, most = k, spread
    return axis
