"""Join chains into polygons, for the cells that lie whole and untwisted inside the window."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.chains import Chains
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.compiler import choose, kernel

_SECONDS_A_CHAIN = 1.2e-5


def whole_cells(chains: Chains, count: int, window: Window) -> Any:
    """(count,): the polygons of those cells, and None for the rest."""
    # Half h of chain h // 2 starts at ends.flat[h], and has the cell sides.flat[h] on its left.
    sides, ends = (np.ascontiguousarray(array, np.intp).ravel() for array in chains[1:3])
    inside = window.holds(chains.points)
    passed = np.r_[0, np.cumsum(~inside)]
    strays = passed[chains.firsts + chains.counts] > passed[chains.firsts]
    wanted = np.ones(count, bool)
    wanted[chains.sides[strays]] = False
    link = choose(_link, _SECONDS_A_CHAIN * len(chains.sides))
    halves, offsets, owners, convex = link(sides, ends, chains.points, inside, wanted)

    indices = ends[halves]
    if chains.counts.any():
        indices, offsets = _with_inner_points(chains, halves, indices, offsets)
        convex[:] = False
    cells = np.full(count, None, object)
    if len(owners):
        _fill(cells, chains.points.take(indices, axis=0), offsets, owners, convex)
    return cells


def _with_inner_points(
    chains: Chains, halves: Indices, starts: Indices, offsets: Indices
) -> tuple[Indices, Indices]:
    firsts, counts = chains.firsts[halves >> 1], chains.counts[halves >> 1]
    half, place = spread(counts + 1)
    inner = firsts[half] + np.where(halves[half] & 1, counts[half] - place, place - 1)
    return np.where(place, inner, starts[half]), np.r_[0, np.cumsum(counts + 1)][offsets]


def _fill(cells: Any, points: Floats, offsets: Indices, owners: Indices, convex: Mask) -> None:
    """Make polygons of rings, which come by owner, and keep those that are valid."""
    if (short := np.diff(offsets) < 3).any():
        kept = ~np.isin(owners, owners[short])
        points, owners, convex = points[kept.repeat(np.diff(offsets))], owners[kept], convex[kept]
        offsets = np.r_[0, np.cumsum(np.diff(offsets)[kept])]
    points = np.insert(points, offsets[1:], points[offsets[:-1]], axis=0)
    ranks = np.arange(len(offsets))
    loops = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON, points, (offsets + ranks, ranks)
    )
    good, shells = convex.copy(), convex.copy()
    good[~convex] = shapely.is_valid(loops[~convex])
    shells[~convex] = shapely.is_ccw(shapely.get_exterior_ring(loops[~convex]))
    alone = np.bincount(owners)[owners] == 1
    cells[owners[alone & good & shells]] = loops[alone & good & shells]
    if (several := ~alone & ~np.isin(owners, owners[~good])).any():
        _nest(cells, loops[several], owners[several], shells[several])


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
def _link(sides: Indices, ends: Indices, points: Floats, inside: Mask, wanted: Mask) -> Any:
    """The halves of chains in rings, the rings' offsets and cells, and which rings are convex."""
    starts, grouped = _by_cell(sides, len(wanted))
    halves, offsets = np.empty_like(grouped), np.zeros(len(sides) + 1, np.intp)
    owners, convex = np.empty(len(sides), np.intp), np.empty(len(sides), np.bool_)
    leaving = np.full(len(points), -1)
    rings = 0
    for cell in range(len(wanted)):
        own, closed, before = grouped[starts[cell] : starts[cell + 1]], wanted[cell], rings
        for half in own:
            closed = closed and inside[ends[half]] and leaving[ends[half]] < 0
            leaving[ends[half]] = half
        for half in own:
            if closed and leaving[ends[half]] >= 0:
                stop = _walk(half, ends, leaving, halves, offsets[rings])
                closed = ends[halves[stop - 1] ^ 1] == ends[half]
                convex[rings] = _is_convex(halves, offsets[rings], stop, ends, points)
                owners[rings], offsets[rings + 1] = cell, stop
                rings += 1
            leaving[ends[half]] = -1
        rings = rings if closed else before
    return halves[: offsets[rings]], offsets[: rings + 1], owners[:rings], convex[:rings]


@kernel
def _by_cell(sides: Indices, count: int) -> tuple[Indices, Indices]:
    """A counting sort."""
    starts, grouped = np.zeros(count + 1, np.intp), np.empty(len(sides), np.intp)
    for cell in sides:
        starts[cell] += 1
    for cell in range(count):
        starts[cell + 1] += starts[cell]
    for half in range(len(sides)):
        starts[sides[half]] -= 1
        grouped[starts[sides[half]]] = half
    return starts, grouped


@kernel(_nrt=False)
def _walk(half: int, ends: Indices, leaving: Indices, halves: Indices, place: int) -> int:
    """Write down the halves that follow from one, and use them up."""
    while half >= 0:
        halves[place], leaving[ends[half]] = half, -1
        half = leaving[ends[half ^ 1]]
        place += 1
    return place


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
