"""Pairs of rows, each packed into one integer so that millions sort quickly and in place."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 15


def simplex_pairs(simplices: Indices, flat: Mask | None, without: Indices, count: int) -> Indices:
    """(p, 2): those of `count` rows i < j that share a simplex, in order, but for those `without`.

    Planar simplices may have `flat` sides, which are left out too.
    """
    width, shift = simplices.shape[1], count.bit_length()
    # In the plane each edge comes up once in each direction, so one of them is enough.
    planar = width == 3
    slots = [(1, 2), (2, 0), (0, 1)] if planar else itertools.combinations(range(width), 2)
    first, second = np.array([*slots], np.intp).reshape(-1, 2).T

    def block_keys(block: slice) -> Indices:
        columns = simplices[block].T.copy()
        low, high = columns.take(first, axis=0).ravel(), columns.take(second, axis=0).ravel()
        if not planar:
            return _keys(low, high, shift)
        chosen = low.view(np.uint32) < (high + 1).view(np.uint32)
        if flat is not None:
            chosen &= ~flat[block].T.ravel()
        places = chosen.nonzero()[0]
        return low.take(places).astype(_key_type(shift)) << shift | high.take(places)

    keys, filled = np.empty(len(first) * len(simplices), _key_type(shift)), 0
    for part in parallel_map(block_keys, blocks(len(simplices), _BLOCK // 2)):
        keys[filled : filled + len(part)] = part
        filled += len(part)
    return _unpacked(keys, filled, _keys(without[:, 0], without[:, 1], shift), shift)


def _key_type(shift: int) -> Any:
    return np.int32 if shift < 16 else np.int64


def _keys(first: Indices, second: Indices, shift: int) -> Indices:
    """Negative for a pair with INFINITE."""
    keys = np.minimum(first, second).astype(_key_type(shift), copy=False)
    keys <<= shift
    keys |= np.maximum(first, second)
    return keys


def _unpacked(room: Indices, filled: int, dropped: Indices, shift: int) -> Indices:
    """The distinct keys in ``room[:filled]`` but those dropped, as pairs that take over `room`."""
    keys, count = room[:filled], 0
    keys.sort()
    kept = keys >= 0
    kept[1:] &= keys[1:] != keys[:-1]
    if len(dropped):
        dropped.sort()
        places = np.minimum(keys.searchsorted(dropped), filled - 1)
        kept[places[keys[places] == dropped]] = False
    for block in blocks(filled, _BLOCK):
        part = keys[block].compress(kept[block])
        keys[count : count + len(part)] = part
        count += len(part)
    del keys  # Resizing may move the memory under a view.
    room.resize((count, 2), refcheck=False)
    room = room.astype(np.int64, copy=False)
    for block in reversed(blocks(count, _BLOCK)):
        part = room.ravel()[block].copy()
        room[block, 0], room[block, 1] = part >> shift, part & (1 << shift) - 1
    return room
