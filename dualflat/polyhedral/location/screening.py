"""Try every candidate at every point of a box, in float32 and many points at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.lift import Floats
from dualflat.polyhedral.location.boxes import Batch, Box, Integers
from dualflat.polyhedral.location.lanes import LANES, if_greater, load, multiply_add, repeat, store
from dualflat.runtime.compiler import kernel

Singles = NDArray[np.float32]

MOST_SCREENED = 1 << 24  # A float32 counts the candidates.


class Screen(NamedTuple):
    """Room for the work."""

    table: Singles  # (n + 1, d + 1): a candidate's rises, and a bound on its value at the centre.
    lanes: Singles  # (d + 3) × LANES, flat: coordinates, then the best, the second and the winner.


@kernel(_nrt=False)
def round_candidates(screen: Screen, local: Floats, size: int) -> None:
    """Scale rows (rises, value, slack) to size one and round them; the slacks grow to match."""
    dim, largest = local.shape[1] - 2, 1e-300
    for i in range(size):
        magnitude = local[i, dim + 1]
        for k in range(dim + 1):
            magnitude += abs(local[i, k])
        local[i, dim + 1] += (dim + 4) * 2.0**-23 * magnitude
        largest = max(largest, magnitude if magnitude < np.inf else np.inf)
    scale = 1 / largest
    for i in range(size):
        for k in range(dim):
            screen.table[i, k] = local[i, k] * scale
        local[i, dim + 1] = local[i, dim + 1] * scale + 1e-30 if scale else np.inf
        screen.table[i, dim] = local[i, dim] * scale + local[i, dim + 1]
    for k in range(dim + 1):  # Candidates go in pairs, so an odd one out needs a partner.
        screen.table[size, k] = 0.0 if k < dim else -np.inf


@kernel(_nrt=False)
def answer_clear_points(
    screen: Screen,
    local: Floats,
    candidates: Integers,
    batch: Batch,
    box: Box,
    span: tuple[int, int],
    best: Integers,
) -> int:
    """Answer the clear cases; move the names of the others to the front, and say where they end."""
    dim, lanes, (end, stop) = len(batch.u), screen.lanes, span
    for start in range(end, stop, LANES):
        used = min(LANES, stop - start)
        for k in range(dim):
            u, scale = batch.u[k, start:], 1 / box.half[k] if box.half[k] > 1e-300 else 0.0
            column, middle = lanes[k * LANES :], box.middle[k]
            for lane in range(used):
                column[lane] = (u[lane] - middle) * scale
        _race(screen.table, len(candidates), lanes)
        for lane in range(used):
            name, winner = batch.names[start + lane], int(lanes[(dim + 2) * LANES + lane])
            lead = lanes[dim * LANES + lane] - lanes[(dim + 1) * LANES + lane]
            best[name, 0], batch.names[end] = candidates[winner], name
            end += not lead > 2 * local[winner, dim + 1]
    return end


@kernel(_nrt=False, forceinline=True)
def _race(table: Singles, size: int, lanes: Singles) -> None:
    dim = table.shape[1] - 1
    top = second = repeat(np.float32(-np.inf))
    winner = repeat(np.float32(0))
    for pair in range((size + 1) // 2):
        p, q = table[2 * pair], table[2 * pair + 1]
        a, b = repeat(p[dim]), repeat(q[dim])
        for k in range(dim):
            x = load(lanes, k * LANES)
            a, b = multiply_add(repeat(p[k]), x, a), multiply_add(repeat(q[k]), x, b)
        for value, index in ((a, 2 * pair), (b, 2 * pair + 1)):
            winner = if_greater(value, top, repeat(np.float32(index)), winner)
            loser = if_greater(top, value, value, top)
            second = if_greater(loser, second, loser, second)
            top = if_greater(value, top, value, top)
    store(lanes, dim * LANES, top)
    store(lanes, (dim + 1) * LANES, second)
    store(lanes, (dim + 2) * LANES, winner)
