"""Cut chains and the region's outline where they cross, and give each piece of outline a cell.

Every piece inside then has a cell on its left, and all but the outline's have one on the right.
So if each cell's pieces join into a valid polygon, those polygons tile the region, whatever
rounding did to the crossings. The cells for which they do not are left to `overlay`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.diagrams.planar.chains import NOBODY, Chains
from dualflat.diagrams.planar.region import Outline
from dualflat.diagrams.planar.segments import cross, passing, turns
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import picked
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask


class _Segments(NamedTuple):
    """Segment i is number ``places[i]`` of chain ``chains[i]``."""

    chains: Indices
    places: Indices
    y: Floats  # (k, 2, 2)


@np.errstate(all="ignore")
def clip(chains: Chains, outline: Outline, window: Window, count: int) -> tuple[Chains, Mask]:
    """The pieces of the chains of `count` cells and of the outline, and which are inside.

    The outline's have NOBODY on the right. A point on the outline counts as outside.
    """
    held, rim = outline.holds(chains.points), outline.chains
    segments = _near(chains, held & outline.is_convex, window)
    sides = _segments(rim, np.zeros(len(rim.points), bool))
    segments, sides, points, entering = _crossings(segments, sides, outline.inward)

    # Crossings at the same place are one node, and so is the start of a ring there.
    starts = rim.points.take(rim.ends[:, 0], axis=0)
    nodes, names = np.unique(np.concatenate([points, starts]).view(complex), return_inverse=True)
    names = len(chains.points) + len(rim.points) + names.ravel()
    names, loops = names[: len(points)], names[len(points) :].repeat(2).reshape(-1, 2)
    rim = rim._replace(ends=loops, firsts=rim.firsts + len(chains.points))

    inner, begins = _split(chains, segments, points, names, entering)
    inside = np.append(entering, held.take(chains.ends[::-1, 0]))[begins]
    outer, begins = _split(rim, sides, points, names, entering)
    cells = chains.sides.take(segments.chains, axis=0)
    owners = _owners(begins, np.where(entering[:, None], cells, cells[:, ::-1]))
    outer.sides[:, 0] = np.where((owners >= 0) & (owners < count), owners, NOBODY)

    points = np.concatenate([chains.points, rim.points, nodes.view(float).reshape(-1, 2)])
    found = Chains(points, *map(np.concatenate, zip(inner[1:], outer[1:], strict=True)))
    kept = (found.ends[:, 0] != found.ends[:, 1]) | (found.counts > 1)
    return found.pick(kept), np.append(inside, np.ones(len(owners), bool))[kept]


def _segments(chains: Chains, safe: Mask) -> _Segments:
    """Those that do not join two `safe` points."""
    indices, owners, places = chains.paths()
    safe = safe.take(indices)
    first = np.flatnonzero((places[1:] > 0) & ~(safe[:-1] & safe[1:]))
    y = chains.points.take(indices[first[:, None] + np.arange(2)], axis=0)
    return _Segments(owners[first], places[first], y)


def _near(chains: Chains, safe: Mask, window: Window) -> _Segments:
    """The segments that may cross the outline. Those between `safe` points do not."""
    risks = np.append(0, np.cumsum(~safe))
    rows = np.flatnonzero(
        ~(safe.take(chains.ends[:, 0]) & safe.take(chains.ends[:, 1]))
        | (risks.take(chains.firsts + chains.counts) > risks.take(chains.firsts))
    )
    found = _segments(chains.pick(rows), safe)
    beyond = window.sides(found.y.reshape(-1, 2))
    found = found._replace(chains=rows[found.chains])
    return picked(found, beyond[::2] & beyond[1::2] == 0)


def _crossings(
    segments: _Segments, sides: _Segments, inward: Floats
) -> tuple[_Segments, _Segments, Floats, Mask]:
    """The pairs that cross, where they do, and whether the segment enters the region there.

    Ties are settled as if each corner of the outline had moved a little `inward`.
    """
    rows, columns = passing(segments.y, sides.y)
    lines, rims = segments.y.take(rows, axis=0), sides.y.take(columns, axis=0)
    depths, leans, steps = turns(rims, lines), turns(lines, rims), lines[:, 1:] - lines[:, :1]
    corners = (columns + sides.chains[columns])[:, None] + [0, 1]
    left = np.where(leans == 0, cross(steps, inward[corners]), leans) > 0
    kept = (left[:, 0] != left[:, 1]) & ((depths[:, 0] > 0) != (depths[:, 1] > 0))

    # From the nearer end, and then onto the side: exactly, if that runs along an axis.
    nearer = np.arange(len(rows)), np.abs(depths).argmin(axis=1)
    points = lines[nearer] + (depths[nearer] / (depths[:, 0] - depths[:, 1]))[:, None] * steps[:, 0]
    points[(leans == 0).nonzero()[0]] = rims[leans == 0]
    points = points.clip(rims.min(axis=1), rims.max(axis=1))[kept] + 0.0  # No negative zeros.
    return picked(segments, rows[kept]), picked(sides, columns[kept]), points, depths[kept, 1] > 0


def _split(
    chains: Chains, crossed: _Segments, points: Floats, names: Indices, entering: Mask
) -> tuple[Chains, Indices]:
    """The pieces between crossings, and where each begins: at crossing i, or chain i's start ~i."""
    steps, count = crossed.y[:, 1] - crossed.y[:, 0], len(chains.ends)
    along = (points * np.sign(steps)).T
    minor, major = np.where(np.abs(steps[:, 0]) > np.abs(steps[:, 1]), along[::-1], along)
    order = np.lexsort((~entering, minor, major, crossed.places, crossed.chains))
    source = np.arange(count).repeat(np.bincount(crossed.chains, minlength=count) + 1)
    later = np.arange(len(order)) + crossed.chains[order] + 1
    ends, firsts, begins = chains.ends.take(source, axis=0), chains.firsts[source], ~source
    stops = firsts + chains.counts[source]
    ends[later, 0] = ends[later - 1, 1] = names[order]
    firsts[later] = stops[later - 1] = firsts[later] + crossed.places[order]
    begins[later] = order
    sides = chains.sides.take(source, axis=0)
    return Chains(chains.points, sides, ends, firsts, stops - firsts), begins


def _owners(begins: Indices, cells: Indices) -> Indices:
    """The cell of each piece of the outline, from the `cells` before and after each crossing.

    Summing the changes makes the order of the crossings at one node immaterial. Most crossings of
    a ring agree on where its sum starts.
    """
    crossed, rings = begins >= 0, np.cumsum(begins < 0) - 1
    before, after = cells[begins[crossed]].T
    levels = np.zeros(len(begins), np.intp)
    levels[crossed] = after - before
    levels = levels.cumsum()
    offsets, sizes = after - levels[crossed], np.bincount(rings) - 1
    offsets = np.append(offsets[np.lexsort((offsets, rings[crossed]))], 0)
    medians = offsets[sizes.cumsum() - (sizes + 1) // 2]
    return np.where(sizes[rings] > 0, levels + medians[rings], NOBODY)
