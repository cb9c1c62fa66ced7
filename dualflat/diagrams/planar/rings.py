"""Join chains into polygons, for the cells that lie whole and untwisted inside the window."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import shapely

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.chains import Chains
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.compiler import choose, kernel

_SECONDS_A_CHAIN = 8e-6
_USED = -2
_MOST_NEIGHBOURS = 64  # Cells at a busier vertex are left to the overlay.


class Rings(NamedTuple):
    """Closed rings with their cells on the left. Ring i's points begin at ``offsets[i]``."""

    points: Floats
    offsets: Indices
    owners: Indices
    convex: Mask

    def pick(self, rings: Indices) -> Rings:
        """Some of the rings."""
        sizes = np.diff(self.offsets)[rings]
        ring, place = spread(sizes)
        points = self.points.take(self.offsets[rings][ring] + place, axis=0)
        return Rings(points, np.r_[0, np.cumsum(sizes)], self.owners[rings], self.convex[rings])

    def areas(self) -> Floats:
        """Twice the signed area of each ring."""
        starts = self.offsets[:-1]
        x, y = (axis - axis[starts].repeat(np.diff(self.offsets)) for axis in self.points.T)
        return np.add.reduceat(x[:-1] * y[1:] - x[1:] * y[:-1], starts)


def whole_rings(chains: Chains, count: int, window: Window) -> Rings:
    """The rings of the cells whose chains all close up inside the window's bounding box."""
    # Half h of chain h // 2 starts at ends[h], and has the cell sides[h] on its left.
    sides, ends = (np.ascontiguousarray(array, np.int32).ravel() for array in chains[1:3])
    inside, whole = window.holds(chains.points), np.ones(count, bool)
    curved = np.flatnonzero(chains.counts)
    passed, firsts = np.r_[0, np.cumsum(~inside)], chains.firsts[curved]
    whole[chains.sides[curved[passed[firsts + chains.counts[curved]] > passed[firsts]]]] = False
    link = choose(_link, _SECONDS_A_CHAIN * len(chains.sides))
    halves, offsets, owners, convex = link(sides, ends, chains.points, inside, whole)
    indices = ends.take(halves)
    if whole[chains.sides[curved]].any():
        indices, offsets = _with_inner_points(chains, halves, indices, offsets)
        convex[:] = False
    rings = Rings(chains.points.take(indices, axis=0), offsets, owners, convex)
    whole[owners[np.diff(offsets) < 4]] = False
    return rings if (kept := whole[owners]).all() else rings.pick(np.flatnonzero(kept))


def polygons(rings: Rings, count: int) -> Any:
    """(count,): the polygons of the cells whose rings make valid ones, and None for the rest."""
    cells, (points, offsets, owners, convex) = np.full(count, None, object), rings
    if not len(owners):
        return cells
    polygon = shapely.GeometryType.POLYGON
    with _no_collection():
        loops = shapely.from_ragged_array(polygon, points, (offsets, np.arange(len(offsets))))
    good, shells = convex.copy(), convex.copy()
    if not convex.all():
        good[~convex], shells = shapely.is_valid(loops[~convex]), rings.areas() > 0
    alone = np.bincount(owners)[owners] == 1
    cells[owners[alone & good & shells]] = loops[alone & good & shells]
    if len(several := np.flatnonzero(~alone & ~np.isin(owners, owners[~good]))):
        several = several[np.argsort(owners[several], kind="stable")]
        _nest(cells, loops[several], owners[several], shells[several])
    return cells


@contextmanager
def _no_collection() -> Iterator[None]:
    """Making many objects sets off full garbage collections, which take longer than making them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _with_inner_points(
    chains: Chains, halves: Indices, starts: Indices, offsets: Indices
) -> tuple[Indices, Indices]:
    firsts, counts = chains.firsts[halves >> 1], chains.counts[halves >> 1]
    counts[offsets[1:] - 1] = 0  # The half that closes a ring gives only its start.
    half, place = spread(counts + 1)
    inner = firsts[half] + np.where(halves[half] & 1, counts[half] - place, place - 1)
    return np.where(place, inner, starts[half]), np.r_[0, np.cumsum(counts + 1)][offsets]


def _nest(cells: Any, loops: Any, owners: Indices, shells: Mask) -> None:
    """Cells with holes or in pieces. Their rings must nest as their directions say."""
    ids, groups = np.unique(owners, return_inverse=True)
    rings = shapely.get_exterior_ring(loops)
    nested = shapely.build_area(shapely.multilinestrings(rings, indices=groups))
    pieces = shapely.get_num_geometries(nested) == np.bincount(groups, shells)
    points = shapely.get_num_coordinates(nested) == np.bincount(
        groups, shapely.get_num_points(rings)
    )
    good = pieces & points & shapely.is_valid(nested)
    cells[ids[good]] = shapely.orient_polygons(nested[good])


@kernel
def _link(sides: Indices, ends: Indices, points: Floats, inside: Mask, whole: Mask) -> Any:
    """The halves of chains in rings, the rings' offsets and cells, and which rings are convex.

    Each ring repeats its first half at its end. A cell that fails to close stops being `whole`.
    """
    following = _successors(sides, ends, len(points))
    most = len(sides) // 2
    halves, offsets = np.empty(len(sides) + most + 1, np.int32), np.zeros(most + 1, np.intp)
    owners, convex = np.empty(most, np.intp), np.empty(most, np.bool_)
    rings = 0
    for first in range(len(sides)):
        if following[first] == _USED:
            continue
        half, place = first, offsets[rings]
        while following[half] >= 0 and inside[ends[half]]:
            halves[place], place = half, place + 1
            following[half], half = _USED, following[half]
        if half != first or place < offsets[rings] + 2:
            whole[sides[first]] = False
            continue
        convex[rings] = _is_convex(halves, offsets[rings], place, ends, points)
        halves[place], owners[rings], offsets[rings + 1] = first, sides[first], place + 1
        rings += 1
    return halves[: offsets[rings]], offsets[: rings + 1], owners[:rings], convex[:rings]


@kernel
def _successors(sides: Indices, ends: Indices, count: int) -> Indices:
    """For each half, the only one that goes on from its end beside the same cell, or −1."""
    latest, earlier = np.full(count, -1, np.int32), np.empty(len(sides), np.int32)
    for half in range(len(sides)):
        earlier[half], latest[ends[half]] = latest[ends[half]], half
    following = np.full(len(sides), -1, np.int32)
    for half in range(len(sides)):
        other, matches = latest[ends[half ^ 1]], 0
        for _ in range(_MOST_NEIGHBOURS):
            if sides[other] == sides[half]:
                following[half], matches = other, matches + 1
            other = earlier[other]
            if other < 0:
                break
        if other >= 0 or matches > 1:
            following[half] = -1
    return following


@kernel(_nrt=False)
def _is_convex(halves: Indices, start: int, stop: int, ends: Indices, points: Floats) -> bool:
    """Whether a ring certainly turns left everywhere, and goes round once."""
    tail, head = ends[halves[stop - 1]], ends[halves[stop - 1] ^ 1]
    dx, dy = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
    turns = 0
    for place in range(start, stop):
        tail, head = head, ends[halves[place] ^ 1]
        next_dx, next_dy = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
        if not dx * next_dy - dy * next_dx > 1e-15 * abs(dx * next_dy):
            return False
        turns += int(dy <= 0 < next_dy)
        dx, dy = next_dx, next_dy
    return turns == 1
