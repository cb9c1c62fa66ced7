"""Orders of points that keep walks short and memory local."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.memory import scratch
from dualflat.runtime.threads import blocks, parallel_for

CROWD = 128  # More points than this in one box of the grid get a grid of their own.
_GROWTH = 16


def spatial_order(layout: NDArray[np.float64]) -> NDArray[Any]:
    """The order of (n, d) points along a Z-curve that is refined wherever they crowd."""
    count, dim = layout.shape
    if count <= CROWD:
        return np.arange(count)
    low = np.array([column.min() for column in layout.T])
    span = max(column.max() / 2 - least / 2 for column, least in zip(layout.T, low, strict=True))
    index_bits = count.bit_length()
    bits = min(16, (63 - index_bits) // dim, index_bits)
    if not (bits and 1e-300 < span < np.inf):
        return np.arange(count)
    keys = scratch((count,), np.int64)

    def add_boxes(block: slice) -> None:
        keys[block] = np.arange(block.start, block.stop)
        for axis in range(dim):
            steps = (layout[block, axis] - low[axis]) * ((2**bits - 1) / 2 / span)
            keys[block] |= _spread_bits(bits, dim)[steps.astype(np.intp)] << (index_bits + axis)

    parallel_for(add_boxes, blocks(count, 1 << 16))
    keys.sort()
    order = keys.astype(np.int32)
    order &= (1 << index_bits) - 1
    keys >>= index_bits
    probes = keys[:: CROWD // 2]
    for box in np.unique(probes[1:][probes[1:] == probes[:-1]]):
        crowd = order[slice(*np.searchsorted(keys, [box, box + 1]))]
        if len(crowd) < count:
            crowd[:] = crowd[spatial_order(layout[crowd])]
    return order


def in_rounds(positions: NDArray[Any]) -> tuple[NDArray[np.int32], list[int]]:
    """Deal spatially ordered positions into ever larger random rounds, each still in order.

    The randomness bounds the expected work on any input; the order keeps each walk short.
    Returns all the rounds in one array, and where each ends.
    """
    random, rounds = np.random.default_rng(0), []
    while len(positions):
        early = random.integers(256, size=len(positions), dtype=np.uint8) < 256 // _GROWTH
        rounds.append(positions[~early])
        positions = positions.compress(early)
    rounds.reverse()
    return np.concatenate(rounds, dtype=np.int32), np.cumsum([*map(len, rounds)]).tolist()


@functools.cache
def _spread_bits(bits: int, dim: int) -> NDArray[np.int64]:
    """Each number below 2**bits with its bits moved `dim` places apart."""
    spread = np.zeros(1, np.int64)
    for bit in range(bits):
        spread = np.concatenate([spread, spread + (1 << bit * dim)])
    return spread
