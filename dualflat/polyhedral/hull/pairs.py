"""Pairs of rows, each packed into one integer so that millions sort quickly and in place."""

from __future__ import annotations

import itertools

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 15


def simplex_pairs(simplices: Indices, flat: Mask | None, without: Indices) -> Indices:
    """(p, 2): the rows i < j that share a simplex, in order, but for those `without`.

    Planar simplices may have `flat` sides, which are left out too.
    """
    width = simplices.shape[1]
    # In the plane each edge comes up once in each direction, so one of them is enough.
    planar = width == 3
    slots = [(1, 2), (2, 0), (0, 1)] if planar else itertools.combinations(range(width), 2)
    first, second = np.array([*slots], np.intp).reshape(-1, 2).T

    def block_keys(block: slice) -> Indices:
        columns = simplices[block].T if planar else np.sort(simplices[block], axis=1).T
        low, high = columns[first].ravel(), columns[second].ravel()
        chosen = np.flatnonzero(low.view(np.uint32) < (high + 1).view(np.uint32))
        return low.take(chosen).astype(np.int64) << 32 | high.take(chosen)

    keys, filled = np.empty(len(first) * len(simplices), np.int64), 0
    for part in parallel_map(block_keys, blocks(len(simplices), _BLOCK // 2)):
        keys[filled : filled + len(part)] = part
        filled += len(part)
    dropped = _keys(*without.T)
    if planar and flat is not None:
        near, slot = np.nonzero(flat)
        diagonals = _keys(simplices[near, first[slot]], simplices[near, second[slot]])
        dropped = np.append(dropped, diagonals)
    return _unpacked(keys, filled, dropped)


def sorted_pairs(pairs: Indices, without: Indices) -> Indices:
    """The same for pairs that are already listed."""
    return _unpacked(_keys(*pairs.T), len(pairs), _keys(*without.T))


def _keys(first: Indices, second: Indices) -> Indices:
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def _unpacked(room: Indices, filled: int, dropped: Indices) -> Indices:
    """The distinct keys in ``room[:filled]`` but those dropped, as pairs that take over `room`."""
    keys, count = room[:filled], 0
    keys.sort()
    kept = np.ones(filled, bool)
    np.not_equal(keys[1:], keys[:-1], out=kept[1:])
    places = np.searchsorted(keys, dropped := np.sort(dropped)).clip(max=filled - 1)
    kept[places[keys[places] == dropped]] = False
    for block in blocks(filled, _BLOCK):
        part = keys[block][kept[block]]
        keys[count : count + len(part)] = part
        count += len(part)
    del keys  # Resizing may move the memory under a view.
    room.resize((count, 2), refcheck=False)
    for block in reversed(blocks(count, _BLOCK)):
        part = room.ravel()[block].copy()
        room[block, 0], room[block, 1] = part >> 32, part & 0xFFFFFFFF
    return room
