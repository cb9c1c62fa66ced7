"""Cut chains and the region's outline where they cross, and give each piece of outline a cell.

Every piece inside then has a cell on its left, and all but the outline's have one on the right.
So if each cell's pieces join into a valid polygon, those polygons tile the region, whatever
rounding did to the crossings. The cells for which they do not are left to `overlay`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from dualflat.diagrams.planar.chains import NOBODY, Chains
from dualflat.diagrams.planar.region import Outline
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask


class Clipped(NamedTuple):
    """Pieces of chains. Those of the outline come last, and have NOBODY on the right."""

    chains: Chains
    inside: Mask


class _Segments(NamedTuple):
    """Segment i is number ``places[i]`` of chain ``chains[i]``, and runs from start to end."""

    chains: Indices
    places: Indices
    starts: Floats
    ends: Floats

    def pick(self, rows: Indices) -> _Segments:
        return _Segments(*(part.take(rows, axis=0) for part in self))


@np.errstate(all="ignore")
def clip(chains: Chains, outline: Outline, window: Window, count: int) -> Clipped:
    """Cut the chains of `count` cells. A point on the outline counts as outside."""
    held, rim = outline.holds(chains.points), outline.chains
    segments, sides = _near(chains, held & outline.is_convex, window), _segments(rim)
    segments, sides, points, entering = _crossings(segments, sides, outline.inward)

    # Crossings at the same place are one node, and so is the start of a ring there.
    origins = rim.points[rim.ends[:, 0]]
    nodes, names = np.unique(np.vstack([points, origins]).view(complex), return_inverse=True)
    base = len(chains.points) + len(rim.points)
    names, origins = np.split(base + names.ravel(), [len(points)])
    rim = rim._replace(
        ends=origins.repeat(2).reshape(-1, 2), firsts=rim.firsts + len(chains.points)
    )

    inner, begins, _ = _split(chains, segments, points, names, entering)
    inside = np.append(entering, held[chains.ends[::-1, 0]])[begins]
    outer, begins, order = _split(rim, sides, points, names, entering)
    cells = chains.sides[segments.chains]
    cells = np.where(entering[:, None], cells, cells[:, ::-1])
    owners = _owners(begins, sides.chains, cells, order, len(origins))
    outer.sides[:, 0] = np.where((owners >= 0) & (owners < count), owners, NOBODY)

    points = np.vstack([chains.points, rim.points, nodes.view(float).reshape(-1, 2)])
    found = Chains(points, *map(np.concatenate, zip(inner[1:], outer[1:], strict=True)))
    kept = (found.ends[:, 0] != found.ends[:, 1]) | (found.counts > 1)
    return Clipped(found.pick(kept), np.append(inside, np.ones(len(owners), bool))[kept])


def _segments(chains: Chains) -> _Segments:
    indices, owners, places = chains.paths()
    first = np.flatnonzero(places[1:])
    starts, ends = chains.points.take(indices.take([first, first + 1]), axis=0)
    return _Segments(owners[first], places[first], starts, ends)


def _near(chains: Chains, safe: Mask, window: Window) -> _Segments:
    """The segments that may cross the outline. Those between `safe` points do not."""
    risks = np.append(0, np.cumsum(~safe))
    rows = np.flatnonzero(
        ~(safe.take(chains.ends[:, 0]) & safe.take(chains.ends[:, 1]))
        | (risks.take(chains.firsts + chains.counts) > risks.take(chains.firsts))
    )
    found = _segments(chains.pick(rows))
    found = found._replace(chains=rows[found.chains])
    return found.pick(np.flatnonzero(window.sides(found.starts) & window.sides(found.ends) == 0))


def _crossings(
    segments: _Segments, sides: _Segments, inward: Floats
) -> tuple[_Segments, _Segments, Floats, Mask]:
    """The pairs that cross, where they do, and whether the segment enters the region there.

    Ties are settled as if each corner of the outline had moved a little `inward`.
    """
    lines = [shapely.linestrings(np.stack(part[2:], axis=1)) for part in (segments, sides)]
    rows, columns = shapely.STRtree(lines[1]).query(lines[0])
    p, q = (end.take(rows, axis=0) for end in segments[2:])
    a, b = (end.take(columns, axis=0) for end in sides[2:])
    depths = _turns(a, b, np.array([p, q]))
    kept = np.flatnonzero((depths[0] > 0) != (depths[1] > 0))
    p, q, a, b, rows, columns = (part.take(kept, axis=0) for part in (p, q, a, b, rows, columns))
    depths, turns = depths[:, kept], _turns(p, q, np.array([a, b]))
    corners = columns + sides.chains[columns] + np.array([[0], [1]])
    left = np.where(turns == 0, _cross(q - p, inward[corners]), turns) > 0
    kept = left[0] != left[1]

    # From the nearer end, and then onto the side: exactly, if that runs along an axis.
    nearer = (np.abs(depths[0]) <= np.abs(depths[1]))[:, None]
    shares = np.where(nearer[:, 0], *depths) / (depths[0] - depths[1])
    points = np.where(nearer, p, q) + shares[:, None] * (q - p)
    points = np.where(turns[0, :, None] == 0, a, np.where(turns[1, :, None] == 0, b, points))
    points = points.clip(np.minimum(a, b), np.maximum(a, b)) + 0.0
    return segments.pick(rows[kept]), sides.pick(columns[kept]), points[kept], depths[1, kept] > 0


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _turns(starts: Floats, ends: Floats, points: Floats) -> Floats:
    """Positive for points on the left of their lines, as measured from the nearer end."""
    early, late = points - starts, points - ends
    nearer = np.abs(early) @ [1.0, 1.0] < np.abs(late) @ [1.0, 1.0]
    return _cross(ends - starts, np.where(nearer[..., None], early, late))


def _split(
    chains: Chains, crossed: _Segments, points: Floats, names: Indices, entering: Mask
) -> tuple[Chains, Indices, Indices]:
    """The pieces between crossings, where each begins, and the crossings in order.

    A piece begins at a crossing, or at the start of chain i, which is written ~i.
    """
    steps, count = crossed.ends - crossed.starts, len(chains.ends)
    flat = np.abs(steps[:, 0]) > np.abs(steps[:, 1])
    along = points * np.sign(steps)
    keys = np.where(flat, *along.T[::-1]), np.where(flat, *along.T)
    order = np.lexsort((~entering, *keys, crossed.places, crossed.chains))
    sizes = np.bincount(crossed.chains, minlength=count) + 1
    source = np.arange(count).repeat(sizes)
    later = np.arange(len(order)) + crossed.chains[order] + 1
    ends, firsts, begins = chains.ends.take(source, axis=0), chains.firsts[source], ~source
    stops = firsts + chains.counts[source]
    ends[later, 0] = ends[later - 1, 1] = names[order]
    firsts[later] = stops[later - 1] = firsts[later] + crossed.places[order]
    begins[later] = order
    sides = chains.sides.take(source, axis=0)
    return Chains(chains.points, sides, ends, firsts, stops - firsts), begins, order


def _owners(begins: Indices, rings: Indices, cells: Indices, order: Indices, count: int) -> Indices:
    """The cell of each piece of the outline, from the `cells` before and after each crossing.

    Summing the changes makes the order of the crossings at one node immaterial.
    """
    changes = np.append(cells[:, 1] - cells[:, 0], 0)
    levels, ring_of = np.cumsum(changes[begins.clip(-1)]), np.cumsum(begins < 0) - 1
    rings, offsets = rings[order], cells[order, 1] - levels[begins >= 0]
    sizes = np.bincount(rings, minlength=count)
    medians = np.append(offsets[np.lexsort((offsets, rings))], 0)[sizes.cumsum() - (sizes + 1) // 2]
    return np.where(sizes[ring_of] > 0, levels + medians[ring_of], NOBODY)
