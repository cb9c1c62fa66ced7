"""Where the edges of an envelope leave the set above the surface.

That set is convex. So an edge leaves it once if one end is inside, and twice or never if none is.
Floats find most of those places, and check them. An edge that fails a check is done in balls.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.tables import picked
from dualflat.diagrams.weighted import placing
from dualflat.diagrams.weighted.corners import ABOVE, BELOW, ON, UP, Corners, Edges
from dualflat.diagrams.weighted.dips import HIT, MISS, TOUCH, UNSURE, dips
from dualflat.diagrams.weighted.gaps import least_blur
from dualflat.diagrams.weighted.roots import (
    BURIED,
    LOOSE,
    ROOT,
    Ends,
    Reach,
    endings,
    roots,
    steepening,
)
from dualflat.diagrams.weighted.segments import Segments
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.rationals import precision

_BLUR = 2.0**-32  # Nearer to the domain's edge, a root in floats would fail its checks.
_STEP_BACK = 2.0**-20
_SHORT = 2.0**-16
_ACCURACY = 2.0**-24
_ZOOM = 16 * _ACCURACY  # On a long enough way any bend is a kink, and a root errs by that much.


class Crossings(NamedTuple):
    """The places where edges leave the set above the surface.

    Attributes
    ----------
    edges, ends : (k,) arrays
        The edge, and the end of it (0 or 1) toward which it leaves.
    kinds : (k,) array
        ROOT or BURIED at the surface. LOOSE at the domain's edge or at infinity.
    grazing : (k,) array of bool
        Whether it is at that end itself, or the edge only touches the surface there.
    x, errors, origins, params
        As in `placing.Places`.
    """

    edges: Indices
    ends: Indices
    kinds: Indices
    grazing: Mask
    x: Floats
    errors: Floats
    origins: Floats
    params: Floats


@np.errstate(all="ignore")
def by_floats(corners: Corners, edges: Edges, which: Indices) -> tuple[Crossings, Indices]:
    """The crossings of the edges `which`, and those edges that floats cannot settle."""
    first, second = edges.ends[which].T
    seeds, errors = corners.points.take(first, axis=0), corners.errors.take(first, axis=0)
    depths, sides, last_sides = corners.depths[first], corners.sides[first], corners.sides[second]
    verdicts = np.where(depths < 0, HIT, UNSURE)
    rising = (depths > 0) & (last_sides == UP)
    seeds[rising, -1] += 2 * depths[rising]
    verdicts[rising], depths[rising] = HIT, -depths[rising]
    verdicts[last_sides == ON] = UNSURE
    rows: Indices
    if len(rows := np.flatnonzero((sides < ON) & (last_sides != UP))):
        segments = corners.segments(seeds[rows], errors[rows], second[rows])
        verdicts[rows], t, depths[rows], _ = dips(segments)
        every_row = np.arange(len(rows))
        seeds[rows], errors[rows] = segments.points(every_row, t), segments.errors(every_row, t)

    rows, ends, targets = _ways_out(corners, edges.ends[which], verdicts == HIT)
    seeds = seeds.take(rows, axis=0)
    segments = corners.segments(seeds, errors.take(rows, axis=0), targets)
    guesses = np.fmin(depths[rows] / (depths[rows] - corners.depths[targets]), 1)
    blurs = np.full(len(rows), max(_BLUR, least_blur(corners.surface)))
    found, kinds, deep = _search(segments, depths[rows], guesses, blurs, 2.0**-16)
    cells = edges.cells.take(which[rows], axis=0)
    places, good = placing.polished(segments, found, cells)
    if len(rest := np.flatnonzero(kinds != ROOT)):
        ending = _stay_inside(segments, rest, found) & (corners.sides[targets[rest]] != BELOW)
        good[rest] &= np.where(kinds[rest] == BURIED, deep[rest], ending)
        good[rest] |= segments.implicit
    verdicts[rows[~good]] = UNSURE
    crossings = Crossings(which[rows], ends, kinds, np.zeros(len(rows), bool), *places)
    unsure = verdicts == UNSURE
    return picked(crossings, ~unsure[rows]) if unsure.any() else crossings, which[unsure]


@np.errstate(all="ignore")
def by_balls(corners: Corners, edges: Edges, which: Indices) -> Crossings:
    """The crossings of the edges `which`, exactly."""
    first, second = edges.ends[which].T
    balls, upright = corners.balls(edges.ends[which]), corners.sides[second] == UP
    verdicts = np.where((corners.sides[first] == ABOVE) | upright, HIT, UNSURE)
    seeds, todo = balls[:, 0].copy(), np.flatnonzero(verdicts == UNSURE)
    segments = corners.exact_segments(seeds[todo], balls[todo, 1], second[todo])
    for _ in range(corners.bits // 32):
        if not len(todo):
            break
        verdicts[todo], t, _, brackets = dips(segments)
        seeds[todo], going = segments.points(np.arange(len(t)), t), verdicts[todo] == UNSURE
        todo, segments = todo[going], segments.part(np.flatnonzero(going), *brackets[going].T)
    verdicts[todo] = MISS

    rows, ends, targets = _ways_out(corners, edges.ends[which], verdicts != MISS)
    seeds, stops, at_corner = seeds[rows], balls[rows, ends], corners.sides[targets] == ON
    tips, kinds = np.where(at_corner[:, None], stops, seeds), np.full(len(rows), ROOT)
    grazing = at_corner | (verdicts[rows] == TOUCH)
    if len(rest := np.flatnonzero(~grazing & ~upright[rows])):  # An upright edge has only one x.
        segments = corners.exact_segments(seeds[rest], stops[rest], targets[rest])
        tips[rest], kinds[rest] = _exact_ends(segments, corners.bits // 20)
    x, lost = tips[:, :-1].copy(), np.zeros(len(rows), bool)
    if (buried := kinds == BURIED).any():
        with precision(corners.bits):
            ways = tips[buried] - seeds[buried]
        x[buried], lost[buried] = placing.dug(corners.surface, tips[buried], ways)
    places = placing.exactly(corners, x, edges.cells[which[rows]], lost)
    return Crossings(which[rows], ends, kinds, grazing, *places)


def _ways_out(corners: Corners, ends: Indices, met: Mask) -> tuple[Indices, Indices, Indices]:
    """For edges (k, 2) that have `met` the set: the rows, ends and corners that are outside it."""
    sides = corners.sides[ends]
    rows, end = np.divmod(np.flatnonzero(met[:, None] & (sides != ABOVE) & (sides != UP)), 2)
    return rows, end, ends[rows, end]


def _search(
    segments: Segments, depths: Floats, guesses: Floats, blurs: Floats, accuracy: float
) -> tuple[Ends, Indices, Mask]:
    """The ends, their kinds, and the buried roots that can be dug for: those of a logarithm."""
    units = np.full(len(blurs), 1.0 if stated_sides(segments.surface.space) else np.inf)
    reach = Reach(segments.limits, blurs, units)
    found = roots(segments, depths, guesses, reach, accuracy, 16 if segments.exact else 4096)
    powers = steepening(segments.levelled(), found, blurs)
    return found, endings(found, powers), np.abs(powers - 1) < 1 / 8


def _stay_inside(segments: Segments, rows: Indices, found: Ends) -> Mask:
    """Which lines are certainly still above the surface where they end, unless φ is unbounded."""
    back = found.t[rows] * found.at_edge[rows] * (2.0**-40 if segments.exact else _STEP_BACK)
    values, slopes, noise, _, inside = segments.bounds(rows, found.t[rows] - back)
    return inside & (values + noise + 4 * back * np.abs(slopes) < 0)


def _exact_ends(segments: Any, passes: int) -> tuple[Any, Indices]:
    """The crossings as balls, and their kinds. Each pass searches round the last one's answer."""
    todo = np.arange(len(segments.starts))
    tips, kinds = segments.starts.copy(), np.full(len(todo), LOOSE)
    for count in range(passes):
        rows, ones = np.arange(len(todo)), np.ones(len(todo))
        depths, rates, _ = segments.at(rows, 0 * ones)
        guesses = np.where((rates > 0) & (count > 0), -depths / rates, 1)
        blurs = ones * least_blur(segments.surface, exact=True)
        found, kinds[todo], deep = _search(segments, depths, guesses, blurs, _ACCURACY)
        tips[todo] = segments.points(rows, found.t)
        # The answer is sharp once the way there is short, and the gap straight along it.
        way, size = (
            np.abs(x[:, :-1].astype(float)).max(axis=1) for x in (segments.steps, tips[todo])
        )
        straight = found.found & (np.abs(found.t - guesses) < _SHORT * found.t)
        done = (count > 0) & (found.t * way <= _SHORT * size) & (straight | deep)
        done |= ~found.found & ~found.at_edge
        done |= ~found.found & segments.implicit | ~(depths < 0)
        if len(loose := np.flatnonzero((kinds[todo] == LOOSE) & ~done)):
            done[loose] = _stay_inside(segments, loose, found)
        if not len(todo := todo[~done]):
            break
        t, limits = found.t[~done], segments.limits[~done]
        low, high = t * (1 - _ZOOM), np.minimum(t * (1 + _ZOOM), limits)
        # Just past a kink the gap is steep, and looks as if its root were near.
        past = segments.at(rows[~done], low)[0] > 0
        segments = segments.part(rows[~done], np.where(past, 0, low), np.where(past, low, high))
    return tips, kinds
