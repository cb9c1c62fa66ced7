"""Join chains into rings, and rings into polygons."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import shapely

from dualflat.diagrams.planar.chains import Chains
from dualflat.diagrams.tables import spread
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

EMPTY = shapely.Polygon()


class Rings(NamedTuple):
    """Closed rings with their cells on the left. Ring i's points begin at ``offsets[i]``."""

    points: Floats
    offsets: Indices
    owners: Indices

    @property
    def sizes(self) -> Indices:
        """The number of points in each."""
        return self.offsets[1:] - self.offsets[:-1]

    def pick(self, rings: Indices) -> Rings:
        """Some of the rings."""
        sizes = self.sizes[rings]
        ring, place = spread(sizes)
        points = self.points.take(self.offsets[rings][ring] + place, axis=0)
        return Rings(points, np.r_[0, np.cumsum(sizes)], self.owners[rings])

    def tidied(self) -> Rings:
        """The rings without repeated points, and without those that then have under three."""
        rings, points = self, self.points.view(complex)[:, 0]
        repeated = np.zeros(len(points), bool)
        repeated[1:], repeated[self.offsets[:-1]] = points[1:] == points[:-1], False
        if len(repeats := repeated.nonzero()[0]):
            offsets = self.offsets - np.searchsorted(repeats, self.offsets)
            rings = Rings(self.points.compress(~repeated, axis=0), offsets, self.owners)
        proper = rings.sizes > 3
        return rings if proper.all() else rings.pick(np.flatnonzero(proper))

    def areas(self) -> Floats:
        """Twice the signed area of each ring."""
        starts = self.offsets[:-1]
        x, y = (axis - axis[starts].repeat(self.sizes) for axis in self.points.T)
        return np.add.reduceat(x[:-1] * y[1:] - x[1:] * y[:-1], starts)


def join(chains: Chains, wanted: Mask) -> tuple[Rings, Mask]:
    """The rings of the wanted cells, and which of those cells have chains that do not close."""
    # Half h of chain h // 2 starts at ends[h], and has the cell sides[h] on its left.
    halves = np.flatnonzero(np.append(wanted, False).take(chains.sides.ravel()))
    cells, (starts, stops) = chains.sides.take(halves), chains.ends.take([halves, halves ^ 1])
    starts, stops = (end.astype(np.int64) << 32 | cells for end in (starts, stops))
    order = np.argsort(starts)
    following = order.take(np.searchsorted(starts.take(order), stops), mode="clip")
    broken = np.zeros(len(wanted), bool)
    matched = starts.take(following) == stops
    broken[cells[~matched | (np.bincount(following[matched], minlength=len(cells)) != 1)]] = True

    # All cells go round one of their rings in step, and then round the next.
    left, seeds = ~broken.take(cells), np.empty(len(wanted), np.intp)
    walked: Indices = np.zeros(0, np.intp)
    offsets: Indices = np.zeros(1, np.intp)
    while len(waiting := np.flatnonzero(left)):
        seeds[cells[waiting]] = waiting
        steps, ends = walk(following.take, waiting[seeds[cells[waiting]] == waiting])
        walked, offsets = np.append(walked, steps), np.append(offsets, len(walked) + ends[1:])
        left[steps] = False
    halves, owners = halves[walked], cells[walked[offsets[:-1]]]
    indices, offsets = _with_inner_points(chains, halves, offsets)
    return Rings(chains.points.take(indices, axis=0), offsets, owners).tidied(), broken


def walk(following: Callable[[Indices], Indices], firsts: Indices) -> tuple[Indices, Indices]:
    """The cycle through each of `firsts`, with that one again at its end, and the offsets."""
    rings: Indices = np.arange(len(firsts))
    here, sizes = firsts, np.empty(len(firsts), np.intp)
    steps = [(rings, here)]
    while len(rings):
        steps.append((rings, here := following(here)))
        if (closed := here == firsts[rings]).any():
            sizes[rings] = len(steps)
            rings, here = rings.compress(~closed), here.compress(~closed)
    offsets = np.append(0, np.cumsum(sizes))
    ordered = np.empty(offsets[-1], np.intp)
    for place, (rings, here) in enumerate(steps):
        ordered[place:][offsets.take(rings)] = here
    return ordered, offsets


def polygons(rings: Rings) -> tuple[Indices, Any]:
    """The cells that have rings, and their polygons, or None where the rings make no valid one."""
    points, offsets, owners = rings
    if not len(owners):
        return owners, np.zeros(0, object)
    polygon = shapely.GeometryType.POLYGON
    loops = shapely.from_ragged_array(polygon, points, (offsets, np.arange(len(offsets))))
    good = shells = _are_convex(rings)
    if not good.all():
        shells = rings.areas() > 0
        good[~good] = shapely.is_valid(loops[~good])
    alone = np.bincount(owners).take(owners) == 1
    cells = loops if good.all() and shells.all() else np.where(good & shells, loops, None)
    if alone.all():
        return owners, cells
    several = np.flatnonzero(~alone)
    several = several[np.argsort(owners[several], kind="stable")]
    ids, groups = np.unique(owners[several], return_inverse=True)
    nested = _nested(loops[several], groups, shells[several], good[several])
    return np.append(owners[alone], ids), np.append(cells[alone], nested)


@contextmanager
def no_collection() -> Iterator[None]:
    """Making many objects sets off full garbage collections, which take longer than making them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _with_inner_points(
    chains: Chains, halves: Indices, offsets: Indices
) -> tuple[Indices, Indices]:
    starts, counts = chains.ends.take(halves), chains.counts.take(halves >> 1)
    counts[offsets[1:] - 1] = 0  # The half that closes a ring gives only its start.
    backward, places = halves & 1, np.append(0, np.cumsum(counts + 1))
    steps = 1 - 2 * backward
    bases = chains.firsts.take(halves >> 1) + backward * (counts + 1) - 1 - steps * places[:-1]
    indices = bases.repeat(counts + 1) + steps.repeat(counts + 1) * np.arange(places[-1])
    indices[places[:-1]] = starts
    return indices, places[offsets]


def _nested(loops: Any, groups: Indices, shells: Mask, valid: Mask) -> Any:
    """Cells with holes or in pieces. Their rings must nest as their directions say."""
    rings = shapely.get_exterior_ring(loops)
    linework = shapely.multilinestrings(rings, indices=groups)
    nested = _enclosed(np.where(np.bincount(groups, ~valid) == 0, linework, None))
    pieces = shapely.get_num_geometries(nested) == np.bincount(groups, shells)
    points = shapely.get_num_coordinates(nested) == np.bincount(
        groups, shapely.get_num_points(rings)
    )
    good = pieces & points & shapely.is_valid(nested)
    return shapely.orient_polygons(np.where(good, nested, None))


def _enclosed(linework: Any) -> Any:
    """The area within each set of rings. GEOS can give up where they cross, and then it is None."""
    try:
        return shapely.build_area(linework)
    except shapely.errors.GEOSException:
        if len(linework) == 1:
            return np.array([None])
        return np.concatenate([_enclosed(half) for half in np.array_split(linework, 2)])


def _are_convex(rings: Rings) -> Mask:
    """Which rings certainly turn left everywhere, and go round once."""
    starts, lasts = rings.offsets[:-1], rings.offsets[1:] - 1
    dx, dy = np.empty((2, len(rings.points)))
    for steps, axis in zip((dx, dy), rings.points.T, strict=True):
        np.subtract(axis[1:], axis[:-1], out=steps[:-1])
        steps[lasts] = steps[starts]
    product, rises = dx[:-1] * dy[1:], (dy[:-1] <= 0) & (dy[1:] > 0)
    wrong = product - dy[:-1] * dx[1:] <= 1e-15 * np.abs(product)
    faults = rises.view(np.uint8) + 2 * wrong.view(np.uint8)
    faults[lasts[:-1]] = 0
    return np.add.reduceat(faults, starts, dtype=np.intp) == 1
