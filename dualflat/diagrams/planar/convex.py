"""Cut convex rings down to a box, one side after another, as Sutherland and Hodgman do."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.planar.rings import Rings
from dualflat.diagrams.planar.window import NEAR, Window
from dualflat.diagrams.tables import spread
from dualflat.polyhedral.hull.lift import Floats, Indices


def boxed(rings: Rings, window: Window) -> Rings | None:
    """Their parts in a window's box, or None if a segment passes it with both ends far away."""
    points, labels = rings.points, spread(rings.sizes)[0]
    (x0, y0), (x1, y1), cuts = window.low, window.high, []
    for side in np.array([[1, 0, -x0], [-1, 0, x1], [0, 1, -y0], [0, -1, y1]]):
        points, labels, cut = halved(points, labels, side)
        cuts.append(cut)
    crossings, sources = window.distances(np.concatenate(cuts, axis=1))
    if not (sources < NEAR * (1 + crossings)).all():
        return None
    sizes = np.bincount(labels, minlength=len(rings.owners))
    ring, place = spread(closed := sizes + (sizes > 0))
    points = points.take((sizes.cumsum() - sizes)[ring] + place % sizes[ring], axis=0)
    offsets = np.concatenate([[0], closed.cumsum()[sizes > 0]])
    return Rings(points, offsets, rings.owners[sizes > 0]).tidied()


def halved(points: Floats, labels: Indices, side: Floats) -> tuple[Floats, Indices, list[Floats]]:
    """Rings, labelled in order, where ``side @ (y, 1) > 0``; and the crossings and their sources.

    Each crossing comes from the nearer end of its segment, so two cells find the very same point.
    """
    depths, following = points @ side[:2] + side[2], np.arange(1, len(points) + 1)
    lasts = labels.searchsorted(labels, "right") == following
    following[lasts] = labels.searchsorted(labels[lasts])
    inside = depths > 0
    crossed = inside != inside[following]
    tails, heads = crossed.nonzero()[0], following[crossed]
    near = np.where((depths[tails] + depths[heads] > 0) == inside[tails], heads, tails)
    far, sources = tails + heads - near, points[near]
    shares = depths[near] / (depths[near] - depths[far])
    crossings = sources + shares[:, None] * (points[far] - sources)
    axis = int(abs(side[1]) > abs(side[0]))  # Solving for this one puts them right on the side.
    solved = 0.0 - (side[2] + side[1 - axis] * crossings[:, 1 - axis]) / side[axis]
    np.copyto(crossings[:, axis], solved, where=points[far, axis] != sources[:, axis])
    counts = np.add(inside, crossed, dtype=np.intp)
    points = points.repeat(counts, axis=0)
    points[counts.cumsum()[tails] - 1] = crossings
    return points, labels.repeat(counts), [crossings, sources]
