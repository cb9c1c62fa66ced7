"""Arrays of segments, as (k, 2, 2): which lie near each other, and on which side points lie."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely

from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.threads import blocks

_BLOCK = 256
_BRANCHES = 8


def cross(first: Floats, second: Floats) -> Floats:
    """The cross products of two arrays (..., 2)."""
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def turns(segments: Floats, others: Floats) -> Floats:
    """(k, 2): positive for the ends of the `others` that lie left of their segments' lines.

    Each is measured from the nearer end, so a long segment is as exact there as a short one.
    """
    early, late = others - segments[:, :1], others - segments[:, 1:]
    nearer = np.abs(early) @ [1.0, 1.0] < np.abs(late) @ [1.0, 1.0]
    return cross(segments[:, 1:] - segments[:, :1], np.where(nearer[..., None], early, late))


def overlapping(segments: Floats) -> Iterator[Indices]:
    """The pairs (2, k) whose bounding boxes meet, in both orders; in parts, as they can be many."""
    tree = shapely.STRtree(shapely.linestrings(segments))
    for block in blocks(len(segments), _BLOCK):
        yield tree.query(tree.geometries[block]) + np.array([[block.start], [0]])


def passing(segments: Floats, path: Floats) -> tuple[Indices, Indices]:
    """The pairs of a segment and one of the `path`, which are in order, that may meet.

    Boxes round ever shorter stretches of the path are held against the segments themselves. Long,
    slanted ones would overlap most of them with their own boxes.
    """
    levels = [(np.minimum(path[:, 0], path[:, 1]), np.maximum(path[:, 0], path[:, 1]))]
    while len(levels[-1][0]) > _BRANCHES:
        (low, high), starts = levels[-1], np.arange(0, len(levels[-1][0]), _BRANCHES)
        levels.append((np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)))
    rows, boxes = np.arange(len(segments)), np.zeros(len(segments), np.intp)
    for low, high in reversed(levels):
        boxes = boxes * _BRANCHES + np.arange(min(_BRANCHES, len(low)))[:, None]
        x0, y0, x1, y1 = np.hstack([low, high]).T.take(boxes, axis=1, mode="clip")
        a, b, c, d = segments.reshape(-1, 4).T.take(rows, axis=1)
        near = (x0 <= np.maximum(a, c)) & (x1 >= np.minimum(a, c)) & (boxes < len(low))
        near &= (y0 <= np.maximum(b, d)) & (y1 >= np.minimum(b, d))
        across, along = (c - a) * [y0 - b, y1 - b], (d - b) * [x0 - a, x1 - a]
        room = np.abs(across[1] - across[0]) + np.abs(along[1] - along[0])
        room += 8 * ROUNDING * (np.abs(across) + np.abs(along)).sum(axis=0)
        near &= np.abs((across - along).sum(axis=0)) <= room
        rows, boxes = rows[near.nonzero()[1]], boxes[near]
    return rows, boxes
