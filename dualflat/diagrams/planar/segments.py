"""Arrays of segments, as (k, 2, 2): which lie near each other, and on which side points lie."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely

from dualflat.polyhedral.hull.lift import Floats, Indices
from dualflat.runtime.threads import blocks

_BLOCK = 256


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


def overlapping(segments: Floats) -> Iterator[tuple[Indices, Indices]]:
    """The pairs whose bounding boxes meet, in both orders; in parts, as they can be many."""
    tree = shapely.STRtree(shapely.linestrings(segments))
    for block in blocks(len(segments), _BLOCK):
        rows, others = tree.query(tree.geometries[block])
        yield rows + block.start, others
