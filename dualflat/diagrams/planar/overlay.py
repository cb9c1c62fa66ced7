"""The cells that rounding or sampling has twisted.

GEOS cuts their chains and the region's outline wherever they cross, and finds the faces between
them. Whatever the chains do, those faces tile the region. A face that is wider than the tolerance
goes to the cell of a point deep inside it; any other to its site, or to the cell its chains name.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.audit import shown_sites
from dualflat.diagrams.planar.chains import NOBODY, Chains
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.rings import EMPTY
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

_REACHES = np.r_[0, 64.0 ** np.arange(1, 6)]  # Units in the last place.
_ASKEW = np.array([0.53, 0.37])  # The very middle of a face can be a point where cells tie.


def fill_in(
    cells: Any, settled: Mask, chains: Chains, inside: Mask, region: Any, lens: Lens, window: Window
) -> None:
    """Write the cells that are not `settled`. A settled one that they disturb is done again too.

    The chains that are not `inside` the region only close gaps that rounding may have left.
    """
    # Scaling by powers of two is exact, and makes lengths along both axes comparable.
    scale = 2.0 ** -np.frexp(window.size)[1]
    region = shapely.transform(region, lambda y: y * scale)
    shapely.prepare(region)
    rim = chains.sides[:, 1] == NOBODY
    walls = chains.sides[inside & ~rim]
    for layers in itertools.count(1):
        for _ in range(layers**2):
            settled[walls[~settled[walls].all(axis=1)]] = False
        chosen = np.flatnonzero(rim | ~settled[chains.sides].all(axis=1))
        indices, lines, _ = chains.pick(chosen).paths()
        points, first = chains.points[indices] * scale, np.flatnonzero(lines[1:] == lines[:-1])
        segments, sources = points[first[:, None] + [0, 1]], chosen[lines[first]]
        sides = np.where(rim[sources, None], NOBODY, chains.sides[sources])
        faces = _faces(_noded(points, lines))
        spots = shapely.get_coordinates(shapely.point_on_surface(faces))
        held = shapely.contains_xy(region, spots)
        held[~held] = shapely.covers(region, faces[~held])  # A sliver can have no float inside.
        owners, whole = _vote(faces[held], segments, sides, settled)
        free = (owners == NOBODY) | ~settled[owners]
        faces, spots = faces[held][free], spots[held][free]
        owners = _checked(owners[free], faces, spots, ~settled, scale, lens, window)

        # A settled cell is disturbed if its boundary is cut, or if it is given a face.
        suspects = np.append(sides[~whole & inside[sources]], owners)
        if not settled[suspects := suspects[suspects != NOBODY]].any():
            break
        settled[suspects] = False
    faces, owners = _dissolved(faces[owners != NOBODY], owners[owners != NOBODY])
    cells[~settled] = EMPTY
    _gather(cells, shapely.transform(faces, lambda y: y / scale), owners)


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
    if own.any() and not lens.diagram.is_plain:  # A hidden site can win a tie at its own place.
        own &= ~np.isin(sites[rows], lens.diagram.hidden)
    owners[holders[own]] = sites[rows[own]]

    depth = (window.slack * scale).max()
    wide = np.flatnonzero(shapely.area(faces) > 3 * depth**2)
    cores = shapely.point_on_surface(shapely.buffer(faces[wide], -depth, quad_segs=1))
    cores, wide = (part[shapely.contains(faces[wide], cores)] for part in (cores, wide))
    spots[wide] = shapely.get_coordinates(cores) + depth * _ASKEW
    asked = np.union1d(wide, np.flatnonzero(owners == NOBODY))
    asked = asked[lens.contains(spots[asked] / scale)]
    owners[asked] = lens.owners(spots[asked] / scale)
    return owners


def _noded(points: Floats, lines: Indices) -> Any:
    """Lines through some points, cut wherever they cross.

    Each rounded crossing can make new ones. Where many lie within rounding of each other GEOS can
    miss some, and ever wider groups of points are merged first.
    """
    for reach in _REACHES * np.spacing(np.abs(points).max()):
        moved = _merged(points, reach) if reach else points
        linework = shapely.union_all(shapely.linestrings(moved, indices=lines))
        if _is_noded(linework):
            break
    return linework


def _merged(points: Floats, reach: float) -> Floats:
    """The points, with those round each node of a grid moved to the one nearest to it."""
    nodes = np.round(points / reach)
    order = np.argsort(np.abs(points / reach - nodes).max(axis=1), kind="stable")
    _, firsts, groups = np.unique(nodes[order] @ [1, 1j], return_index=True, return_inverse=True)
    return points[order[firsts[groups[np.argsort(order)]]]]


def _is_noded(linework: Any) -> bool:
    """Whether segments meet only at their ends. GEOS does not check that of its own result."""
    points, lines = shapely.get_coordinates(shapely.get_parts(linework), return_index=True)
    segments = shapely.linestrings(points[np.flatnonzero(np.diff(lines) == 0)[:, None] + [0, 1]])
    return bool(shapely.is_simple(shapely.multilinestrings(segments)))


def _faces(linework: Any) -> Any:
    """The bounded faces of some noded lines, each with its inside on the left."""
    return shapely.orient_polygons(shapely.get_parts(shapely.polygonize([linework])))


def _borders(faces: Any) -> tuple[Floats, Indices]:
    """The segments (k, 2, 2) round some faces, and the face on the left of each."""
    rings, face_of = shapely.get_rings(faces, return_index=True)
    corners, ring_of = shapely.get_coordinates(rings, return_index=True)
    first = np.flatnonzero(ring_of[1:] == ring_of[:-1])
    return corners[first[:, None] + [0, 1]], face_of[ring_of[first]]


def _find(wanted: Floats, among: Floats) -> Indices:
    """The place of each segment among some others, in the same direction, or −1."""
    both = np.concatenate([among, wanted]).reshape(-1, 2).view(complex)
    ends = np.unique(both, return_inverse=True)[1].reshape(-1, 2)
    _, firsts, same = np.unique(ends @ [len(both), 1], return_index=True, return_inverse=True)
    places = firsts[same[len(among) :]]
    return np.where(places < len(among), places, -1)


def _vote(faces: Any, segments: Floats, sides: Indices, settled: Mask) -> tuple[Indices, Mask]:
    """The cell that most of each face's boundary names, and which of the segments are uncut.

    A settled cell wins only where no other is named.
    """
    borders, voters = _borders(faces)
    source = _find(borders, np.concatenate([segments, segments[:, ::-1]]))
    cut, source = source < 0, source % len(segments)
    whole = _find(segments, np.concatenate([borders, borders[:, ::-1]])) >= 0
    whole |= (segments[:, 0] == segments[:, 1]).all(axis=1)
    if cut.any() and len(broken := np.flatnonzero(~whole)):
        tree = shapely.STRtree(shapely.linestrings(segments[broken]))
        source[cut] = broken[tree.nearest(shapely.points((borders[cut] / 2).sum(axis=1)))]
    steps = borders[:, 1] - borders[:, 0]
    against = (steps * (segments[source, 1] - segments[source, 0])).sum(axis=1) < 0
    votes = sides[source, against.astype(int)]
    cast, weights = votes != NOBODY, np.where(settled[votes], -1, np.hypot(*steps.T))
    return _winners(voters[cast], votes[cast], weights[cast], len(faces)), whole


def _winners(faces: Indices, cells: Indices, weights: Floats, count: int) -> Indices:
    base = cells.max(initial=0) + 1
    pairs, ballots = np.unique(faces * base + cells, return_inverse=True)
    faces, cells = np.divmod(pairs[np.argsort(-np.bincount(ballots, weights), kind="stable")], base)
    faces, best = np.unique(faces, return_index=True)
    owners = np.full(count, NOBODY)
    owners[faces] = cells[best]
    return owners


def _dissolved(faces: Any, owners: Indices) -> tuple[Any, Indices]:
    """The faces without the borders between those of one cell. A union could move points."""
    borders, left = _borders(faces)
    twins = _find(borders[:, ::-1], borders)
    inner = (twins >= 0) & (owners[left] == owners[left[twins]])
    if not inner.any():
        return faces, owners
    once = ~inner & (twins < np.arange(len(twins)))
    merged = _faces(shapely.multilinestrings(shapely.linestrings(borders[once])))
    around, face_of = _borders(merged)
    sources = _find(around[np.unique(face_of, return_index=True)[1]], borders)
    return merged[sources >= 0], owners[left[sources[sources >= 0]]]


def _gather(cells: Any, faces: Any, owners: Indices) -> None:
    alone = np.bincount(owners)[owners] == 1
    cells[owners[alone]] = faces[alone]
    if not alone.all():
        order = np.flatnonzero(~alone)[np.argsort(owners[~alone], kind="stable")]
        ids, groups = np.unique(owners[order], return_inverse=True)
        cells[ids] = shapely.multipolygons(faces[order], indices=groups)
