"""The cells that rounding or sampling has twisted.

GEOS cuts their chains and the region's outline wherever they cross, and finds the faces between
them. Whatever the chains do, those faces tile the region. A face that is wider than the tolerance
goes to the cell of a point deep inside it; any other to its site, or to the cell its chains name.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.audit import shown_sites
from dualflat.diagrams.planar.chains import NOBODY, Chains
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask


def fill_in(
    cells: Any, settled: Mask, chains: Chains, region: Any, lens: Lens, window: Window
) -> None:
    """Write the cells that are not `settled`. A settled one that they disturb is done again too."""
    # Scaling by powers of two is exact, and makes lengths along both axes comparable.
    scale = 2.0 ** -np.frexp(window.size)[1]
    region = shapely.transform(region, lambda y: y * scale)
    shapely.prepare(region)
    left, right = chains.sides.T
    settled[chains.sides[(right != NOBODY) & (settled[left] != settled[right])]] = False
    while True:
        points, lines, sides = _linework(chains, settled, scale)
        faces = _faces(shapely.multilinestrings(shapely.linestrings(points, indices=lines)))
        spots = shapely.get_coordinates(shapely.point_on_surface(faces))
        inside = shapely.contains_xy(region, spots)
        faces, spots = faces[inside], spots[inside]
        first = np.flatnonzero(lines[1:] == lines[:-1])
        sides = np.where(sides[:, 1:] == NOBODY, NOBODY, sides)
        owners, whole = _vote(faces, points, first, sides[lines[first]])
        free = np.flatnonzero((owners == NOBODY) | ~settled[owners])
        faces, spots = faces[free], spots[free]
        owners = _checked(owners[free], faces, spots, ~settled, scale, lens, window)

        # A settled cell is disturbed if its boundary is cut, or if it is given a face.
        suspects = np.append(sides[lines[first[~whole]]], owners)
        if not settled[suspects := suspects[suspects != NOBODY]].any():
            break
        settled[suspects] = False
    cells[~settled], kept = shapely.Polygon(), owners != NOBODY
    _gather(cells, shapely.transform(faces[kept], lambda y: y / scale), owners[kept])


def _checked(
    owners: Indices,
    faces: Any,
    spots: Floats,
    unsettled: Mask,
    scale: Floats,
    lens: Lens,
    window: Window,
) -> Indices:
    """Better names than the chains give, since curves closer than the tolerance can swap places."""
    sites, y = shown_sites(unsettled, lens, window)
    rows, holders = shapely.STRtree(faces).query(shapely.points(y * scale), "within")
    own = lens.diagram.locate(lens.diagram.sites[sites[rows]]) == sites[rows]
    owners[holders[own]] = sites[rows[own]]

    depth = (window.slack * scale).max()
    wide = np.flatnonzero(shapely.area(faces) > 3 * depth**2)
    cores = shapely.point_on_surface(shapely.buffer(faces[wide], -depth, quad_segs=1))
    cores, wide = (part[shapely.contains(faces[wide], cores)] for part in (cores, wide))
    spots[wide] = shapely.get_coordinates(cores)
    asked = np.union1d(wide, np.flatnonzero(owners == NOBODY))
    asked = asked[lens.contains(spots[asked] / scale)]
    owners[asked] = lens.owners(spots[asked] / scale)
    return owners


def _linework(chains: Chains, settled: Mask, scale: Floats) -> tuple[Floats, Indices, Indices]:
    """The points of the unsettled chains and the outline, their lines, and the lines' sides."""
    left, right = chains.sides.T
    chains = chains.pick((right == NOBODY) | ~(settled[left] & settled[right]))
    indices, lines, _ = chains.paths()
    return chains.points[indices] * scale, lines, chains.sides


def _faces(linework: Any) -> Any:
    """The bounded faces of some lines, each with its inside on the left."""
    try:
        noded = shapely.node(linework)
    except shapely.errors.GEOSException:  # Rounded crossings keep making new ones; this one snaps.
        noded = shapely.union_all(linework)
    return shapely.orient_polygons(shapely.get_parts(shapely.polygonize([noded])))


def _vote(faces: Any, points: Any, first: Indices, sides: Indices) -> tuple[Indices, Mask]:
    """The cell that most of each face's boundary names, and which segments are uncut.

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
    return _winners(voters, votes, np.hypot(*steps[cast].T), len(faces)), whole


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
