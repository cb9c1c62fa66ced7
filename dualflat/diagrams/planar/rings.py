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
from dualflat.runtime.threads import blocks

_ONE = np.int64(1) << 32
_BLOCK = 1 << 12


class Rings(NamedTuple):
    """Closed rings with their cells on the left. Ring i's points begin at ``offsets[i]``."""

    points: Floats
    offsets: Indices
    owners: Indices

    def pick(self, rings: Indices) -> Rings:
        """Some of the rings."""
        sizes = np.diff(self.offsets)[rings]
        ring, place = spread(sizes)
        points = self.points.take(self.offsets[rings][ring] + place, axis=0)
        return Rings(points, np.r_[0, np.cumsum(sizes)], self.owners[rings])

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
    following = _successors(sides, ends, inside, whole) if len(ends) else ends
    halves, offsets = _walk(following, sides, whole)
    indices: Indices = ends.take(halves)
    owners = sides.take(halves[offsets[:-1]])
    if whole[chains.sides[curved]].any():
        indices, offsets = _with_inner_points(chains, halves, indices, offsets)
    rings = Rings(chains.points.take(indices, axis=0), offsets, owners)
    whole[owners[np.diff(offsets) < 4]] = False
    return rings if (kept := whole[owners]).all() else rings.pick(np.flatnonzero(kept))


def polygons(rings: Rings, count: int) -> Any:
    """(count,): the polygons of the cells whose rings make valid ones, and None for the rest."""
    cells, (points, offsets, owners) = np.full(count, None, object), rings
    if not len(owners):
        return cells
    polygon = shapely.GeometryType.POLYGON
    with _no_collection():
        loops = shapely.from_ragged_array(polygon, points, (offsets, np.arange(len(offsets))))
    convex = _are_convex(rings)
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


def _successors(sides: Indices, ends: Indices, inside: Mask, whole: Mask) -> Indices:
    """The next half round each half's cell. A cell that fails to close stops being `whole`."""
    from scipy.sparse import csr_array

    # Entries at the same place add up, so their high bits count them.
    table = csr_array((_ONE + np.arange(len(ends)), (ends, sides)), (len(inside), len(whole)))
    following = table[ends.reshape(-1, 2)[:, ::-1].ravel(), sides] - _ONE
    following[(following < 0) | (following >= _ONE)] = len(ends)
    reached = np.zeros(len(ends) + 1, bool)
    reached[following] = True
    whole[sides[~(reached[:-1] & inside.take(ends))]] = False
    return following


def _walk(following: Indices, sides: Indices, whole: Mask) -> tuple[Indices, Indices]:
    """The halves of the whole cells ring by ring, each ring's first again at its end, and offsets.

    All cells go round one of their rings in step, and then round the next.
    """
    left, seeds = whole.take(sides), np.empty(len(whole), np.intp)
    walked, sizes = [np.zeros(0, np.intp)], [np.zeros(1, np.intp)]
    while len(waiting := np.flatnonzero(left)):
        owners = sides.take(waiting)
        seeds[owners] = waiting
        firsts = waiting[seeds.take(owners) == waiting]
        steps, size = [(np.arange(len(firsts)), firsts)], np.ones(len(firsts), np.intp)
        rings, halves = steps[0]
        while len(rings):
            steps.append((rings, halves := following.take(halves)))
            size[rings] = len(steps)
            going = np.flatnonzero(halves != firsts.take(rings))
            rings, halves = rings.take(going), halves.take(going)
        starts, ordered = np.cumsum(size) - size, np.empty(size.sum(), np.intp)
        for place, (rings, halves) in enumerate(steps):
            ordered[starts.take(rings) + place] = halves
        left[ordered] = False
        walked.append(ordered)
        sizes.append(size)
    return np.concatenate(walked), np.cumsum(np.concatenate(sizes))


def _are_convex(rings: Rings) -> Mask:
    """Which rings certainly turn left everywhere, and go round once."""

    def check(block: slice) -> Mask:
        offsets = rings.offsets[block.start : block.stop + 1]
        starts, lasts = offsets[:-1] - offsets[0], offsets[1:] - offsets[0] - 1
        dx, dy = (np.diff(axis, append=0) for axis in rings.points[offsets[0] : offsets[-1]].T)
        dx[lasts], dy[lasts] = dx[starts], dy[starts]
        product, rises = dx[:-1] * dy[1:], np.append((dy[:-1] <= 0) & (dy[1:] > 0), False)
        wrong = np.append(product - dy[:-1] * dx[1:] <= 1e-15 * np.abs(product), False)
        faults = rises.view(np.uint8) + 2 * wrong.view(np.uint8)
        faults[lasts] = 0
        return np.add.reduceat(faults, starts, dtype=np.intp) == 1

    return np.concatenate([*map(check, blocks(len(rings.owners), _BLOCK))])
