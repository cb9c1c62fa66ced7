"""The cells that the window cuts, or that rounding and sampling have twisted.

GEOS cuts their chains and the region's outline wherever they cross, and finds the faces between
them. Whatever the chains do, those faces tile the region. Each goes to the cell its chains name.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.chains import Chains
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

NOBODY = -1
_MOST_CHECKED = 16


def fill_in(
    cells: Any, settled: Mask, chains: Chains, region: Any, lens: Lens, window: Window
) -> None:
    """Write the cells that are not `settled`. A settled one that they disturb is done again too."""
    # Scaling by powers of two is exact, and makes lengths along both axes comparable.
    scale = 2.0 ** -np.frexp(window.size)[1]
    region = shapely.transform(region, lambda y: y * scale)
    shapely.prepare(region)
    while True:
        points, lines, sides = _linework(chains, settled, scale, region)
        faces = _faces(shapely.multilinestrings(shapely.linestrings(points, indices=lines)))
        spots = shapely.get_coordinates(shapely.point_on_surface(faces))
        inside = shapely.contains_xy(region, spots)
        faces, spots = faces[inside], spots[inside]
        first = np.flatnonzero(lines[1:] == lines[:-1])
        owners, disputed, whole = _vote(faces, points, first, sides[lines[first]])
        asked = owners == NOBODY
        doubted = _doubted(faces, spots / scale, ~asked & ~settled[owners], disputed, lens)
        depths = shapely.distance(shapely.boundary(faces[doubted]), shapely.points(spots[doubted]))
        asked[doubted], spots = depths > 2 * (window.slack * scale).max(), spots / scale

        beside = sides[lines[first[~whole]]].ravel()
        if len(unnamed := np.flatnonzero(asked)):
            unnamed = unnamed[lens.contains(spots[unnamed])]
            owners[unnamed] = lens.owners(spots[unnamed])
        suspects = np.r_[beside[beside != NOBODY], owners[unnamed]]
        if not (settled[suspects] & ~shapely.is_empty(cells[suspects])).any():
            break
        settled[suspects] = False
    kept = (owners != NOBODY) & ~settled[owners]
    cells[~settled] = shapely.Polygon()
    _gather(cells, shapely.transform(faces[kept], lambda y: y / scale), owners[kept])


def _doubted(faces: Any, spots: Floats, named: Mask, disputed: Indices, lens: Lens) -> Indices:
    """The faces whose names to check: curves closer than the tolerance can swap places."""
    if lens.straight:
        return disputed[:0]
    doubted = np.union1d(disputed, np.argsort(-shapely.area(faces) * named)[:_MOST_CHECKED])
    return doubted[named[doubted] & lens.in_range(spots[doubted])]


def _linework(
    chains: Chains, settled: Mask, scale: Floats, region: Any
) -> tuple[Floats, Indices, Indices]:
    """The points of the unsettled chains and the outline, their lines, and the lines' sides."""
    chosen = np.flatnonzero(~(settled[chains.sides[:, 0]] & settled[chains.sides[:, 1]]))
    lines, place = spread(chains.counts[chosen] + 2)
    indices = chains.firsts[chosen][lines] + place - 1
    indices[place == 0], indices[np.roll(place == 0, -1)] = chains.ends[chosen].T
    rings = shapely.get_rings(shapely.get_parts(region))
    outline, ring = shapely.get_coordinates(rings, return_index=True)
    return (
        np.concatenate([chains.points[indices] * scale, outline]),
        np.r_[lines, len(chosen) + ring],
        np.concatenate([chains.sides[chosen], np.full((len(rings), 2), NOBODY)]),
    )


def _faces(linework: Any) -> Any:
    """The bounded faces of some lines, each with its inside on the left."""
    try:
        noded = shapely.node(linework)
    except shapely.errors.GEOSException:  # Rounded crossings keep making new ones; this one snaps.
        noded = shapely.union_all(linework)
    return shapely.orient_polygons(shapely.get_parts(shapely.polygonize([noded])))


def _vote(faces: Any, points: Any, first: Indices, sides: Indices) -> tuple[Indices, Indices, Mask]:
    """The cell that most of each face's boundary names, disputed faces, and uncut segments.

    The segments run from ``points[first]`` to the next point, and have the cells `sides`.
    """
    rings, face_of = shapely.get_rings(faces, return_index=True)
    corners, ring_of = shapely.get_coordinates(rings, return_index=True)
    start = np.flatnonzero(ring_of[1:] == ring_of[:-1])
    names = np.unique(np.concatenate([points, corners]).view(complex), return_inverse=True)[
        1
    ].ravel()
    keys = np.minimum(names[:-1], names[1:]) * len(names) + np.maximum(names[:-1], names[1:])
    given, found = keys[first], keys[len(points) + start]
    order = np.argsort(given)
    source = order[np.searchsorted(given, found, sorter=order).clip(max=len(order) - 1)]
    cut = given[source] != found
    whole = np.isin(given, found[~cut]) | (names[first] == names[first + 1])

    if cut.any() and len(broken := np.flatnonzero(~whole)):
        tree = shapely.STRtree(shapely.linestrings(points[first[broken, None] + [0, 1]]))
        middles = shapely.points(corners[start[cut]] / 2 + corners[start[cut] + 1] / 2)
        source[cut] = broken[tree.nearest(middles)]
    steps = corners[start + 1] - corners[start]
    against = (steps * np.diff(points, axis=0)[first[source]]).sum(axis=1) < 0
    votes = sides[source, against.astype(int)]
    cast = votes != NOBODY
    voters, votes = face_of[ring_of[start[cast]]], votes[cast]
    owners = _winners(voters, votes, np.hypot(*steps[cast].T), len(faces))
    return owners, np.unique(voters[votes != owners[voters]]), whole


def _winners(faces: Indices, cells: Indices, weights: Floats, count: int) -> Indices:
    base = cells.max(initial=0) + 1
    pairs, ballots = np.unique(faces * base + cells, return_inverse=True)
    faces, cells = np.divmod(pairs[np.argsort(-np.bincount(ballots, weights), kind="stable")], base)
    faces, best = np.unique(faces, return_index=True)
    owners = np.full(count, NOBODY)
    owners[faces] = cells[best]
    return owners


def _gather(cells: Any, faces: Any, owners: Indices) -> None:
    alone = np.bincount(owners)[owners] == 1
    cells[owners[alone]] = faces[alone]
    if not alone.all():
        order = np.flatnonzero(~alone)[np.argsort(owners[~alone], kind="stable")]
        ids, groups = np.unique(owners[order], return_inverse=True)
        merged = shapely.multipolygons(faces[order], indices=groups)
        touching = ~shapely.is_valid(merged)
        merged[touching] = shapely.orient_polygons(
            shapely.union_all(merged[touching, None], axis=1)
        )
        cells[ids] = merged
