"""From edges, straight or curved, to polygonal chains that divide a window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.sampling import Chords, sample, trim
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.faces import incidence
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

LOOSE = -1
_NEAR = 100  # Windows. Between vertices nearer than this, a segment is rounded harmlessly.
_SHORT = 1e-2  # Windows.
_NOISE = 1e-3  # Windows.
_SHALLOW = 64  # Floors.
_RISE = 2.0**14  # More than rounding can explain.
_COMPASS = np.array([[0, -1], [-1, 0], [0, 1], [1, 0]])
_BACKS = 2.0 ** np.array([6, 10, 14, 18])
_RUNGS = 2.0 ** -np.array([0, 2, 5, 10, 20, 40, 80, 160])


class Edges(NamedTuple):
    """The edges of a planar diagram.

    Attributes
    ----------
    sides : (e, 2) array
        The cells on the left and on the right, in x.
    ends : (e, 2) array
        The vertex at the start and at the end, or LOOSE.
    vertices : (v, 2) array
        In y.
    straight : (e,) array of bool
        Which edges are straight in y.
    curves : callable
        Gives `Curves` for some of the edges. Their ``nodes()`` are parameters from end to end,
        and ``are_covered(arcs, u)`` says where they have points that a third cell hides.
    """

    sides: Indices
    ends: Indices
    vertices: Floats
    straight: Mask
    curves: Callable[[Indices], Any]


class Chains(NamedTuple):
    """Chain i goes from ``points[ends[i, 0]]`` through ``counts[i]`` points to ``ends[i, 1]``.

    Those inner points begin at ``points[firsts[i]]``. `sides` are the left and right cells, in y.
    `exits` are the places where edges reach the domain's edge.
    """

    points: Floats
    sides: Indices
    ends: Indices
    firsts: Indices
    counts: Indices
    exits: Floats


def merge_close(
    ends: Indices, vertices: Floats, errors: Floats, window: Window
) -> tuple[Indices, Floats]:
    """Contract the edges (e, 2) that are shorter than their errors, and loosen ends without a y.

    Rounding leaves such an edge with no direction, so it could twist its cells.
    """
    names = np.where(np.isnan(vertices[:, 0]), LOOSE, np.arange(len(vertices)))
    tiny = np.arange(len(ends))
    for axis in range(2):
        along = np.ascontiguousarray(vertices[:, axis])
        reach = np.minimum(errors[:, axis], window.slack[axis] / 64)
        first, second = ends[tiny].T if axis else ends.T
        tiny = tiny[np.abs(along[first] - along[second]) <= reach[first] + reach[second]]
    if len(tiny):
        from scipy.sparse.csgraph import connected_components

        first, second = ends[tiny].T
        labels = connected_components(
            incidence(first, second, (len(names), len(names))), directed=False
        )[1]
        names = names[np.unique(labels, return_index=True)[1]][labels]
    return names[ends], vertices


def chains(edges: Edges, lens: Lens, window: Window, least: Indices) -> Chains:
    """Chains for the edges in sight. Those of cell i have at least ``least[i]`` segments."""
    if (stranded := window.stranded(edges.vertices)).any():
        edges = edges._replace(
            ends=np.where(np.append(stranded, False)[edges.ends], LOOSE, edges.ends)
        )
    vertices, (tails, heads) = edges.vertices, edges.ends.T
    with np.errstate(all="ignore"):
        distance = np.maximum(*np.abs((vertices - window.centre) / window.size).T)
    near, beyond = np.append(distance < _NEAR, False), np.append(window.sides(vertices), 0)
    present = (tails != heads) | (tails == LOOSE)
    present &= ~edges.straight | (beyond[tails] & beyond[heads] == 0)
    plain = edges.straight & near[tails] & near[heads]

    none = np.zeros(np.count_nonzero(kept := present & plain), np.intp)
    sides, ends = (array.compress(kept, axis=0) for array in edges[:2])
    found = Chains(vertices, sides, ends, none, none, np.zeros((0, 2)))
    if len(rest := np.flatnonzero(present & ~plain)):
        found = _add_sampled(found, edges, rest, lens, window, least)
    return found._replace(sides=found.sides[:, ::-1]) if lens.mirrored else found


class _Afloat:
    """Curves that stop just short of the domain's flat sides, where they would all run together."""

    def __init__(self, curves: Any, count: int, window: Window) -> None:
        self._curves, self._window, self.bits = curves, window, curves.bits
        self.are_covered, self._exempt = curves.are_covered, np.zeros(count, bool)

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        y = self._curves(arcs, u)
        y[self._window.stranded(y) & ~self._exempt[arcs]] = np.nan
        return y

    def launch(self, chords: Chords) -> Chords:
        """The chords without their stranded points.

        Between such a point and its end, a curve may leave the shore again. If floats give out
        before it is afloat, it is exempt, so that its tangent can still be drawn.
        """
        if not len(self._window.shores):
            return chords
        unsure = (self._depths(chords) < 1) & np.isnan(chords.y[:, ::-1, 0])
        if len(rows := np.flatnonzero(unsure.any(axis=1))):
            trimmed = trim(self._curves, chords.pick(rows))
            chords.u[rows], chords.y[rows] = trimmed.u, trimmed.y
            start, end = (self._depths(trimmed)[side] for side in (unsure[rows], ~unsure[rows]))
            rising = (start > 0) & (end > _RISE * start)
            self._exempt[trimmed.arcs[rising & (end < _SHALLOW)]] = True
        chords.y[(self._depths(chords) < 1) & ~self._exempt[chords.arcs, None]] = np.nan
        return chords

    def _depths(self, chords: Chords) -> Floats:
        return self._window.depths(chords.y.reshape(-1, 2)).reshape(-1, 2)


def _add_sampled(
    found: Chains, edges: Edges, chosen: Indices, lens: Lens, window: Window, least: Indices
) -> Chains:
    curves, sides, ends = edges.curves(chosen), edges.sides[chosen], edges.ends[chosen]
    arcs, u = curves.nodes()
    y, curves = curves(arcs, u), _Afloat(curves, len(chosen), window)
    limits = np.searchsorted(arcs, np.arange(len(chosen))[:, None] + [0, 1]) - [0, 1]
    y[limits[ends != LOOSE]] = edges.vertices[ends[ends != LOOSE]]
    straight = edges.straight[chosen]
    least = np.where(straight, 1, least[sides].max(axis=1))
    chords = sample(curves, curves.launch(Chords.through(arcs, u, y)), window, least)

    # Each end of a chord is a vertex, a joint with the next chord, or loose.
    natural = chords.u == u[limits][chords.arcs]
    names = np.where(natural, ends[chords.arcs], LOOSE)
    joints = np.zeros(names.shape, bool)
    joints[1:, 0] = joints[:-1, 1] = (chords.arcs[1:] == chords.arcs[:-1]) & (
        chords.u[1:, 0] == chords.u[:-1, 1]
    )
    rows, side = np.nonzero(~joints & (names == LOOSE))
    exits = chords.y[rows, side]
    tips = _tips(curves, chords.pick(rows), side, straight, lens, window)
    # An edge whose vertex is too far away to be placed does end there.
    tips = np.where((natural[rows, side] & ~window.holds(exits))[:, None], exits, tips)
    whiskers = np.stack(
        [np.where(side[:, None], exits, tips), np.where(side[:, None], tips, exits)], 1
    )
    order = np.argsort(np.r_[np.arange(len(names)), rows + (side - 0.5) / 2], kind="stable")
    joints[rows, side] = True
    segments = np.concatenate([chords.y, whiskers])[order]
    arcs = np.r_[chords.arcs, chords.arcs[rows]][order]
    names = np.concatenate([names, np.full((len(rows), 2), LOOSE)])[order]
    joined = np.r_[joints[:, 0], side == 1][order]
    # Drawn from tip to tip, a short straight edge would be rounded out of its place.
    steps = np.minimum(np.abs(chords.y[:, 1] - chords.y[:, 0]), window.size)
    lengths = (steps / window.size).sum(axis=1)
    straight = straight & (np.bincount(chords.arcs, lengths, len(chosen)) > _SHORT)
    found = found._replace(exits=exits[window.holds(exits)])
    if window.periods.any():
        segments, joined, source = _unrolled(segments, joined, window)
        arcs, names = arcs[source], np.full((len(source), 2), LOOSE)
    return _extend(found, segments, joined, names, sides[arcs], straight[arcs], window)


def _unrolled(segments: Floats, joined: Mask, window: Window) -> tuple[Floats, Mask, Indices]:
    """A copy of the segments for each turn of an angle that the window shows, and their sources."""
    first, last = window.turns(np.array([window.low, window.high])).sum(axis=1)
    turns = np.arange(first - 1, last + 2)[:, None, None, None]
    jumps = window.turns(segments - segments[:, :1])
    copies = segments + (turns - jumps) * window.periods
    joined = joined & ~np.roll(jumps.any(axis=(1, 2)), 1)
    source = np.tile(np.arange(len(segments)), len(turns))
    return copies.reshape(-1, 2, 2), joined[source], source


def _extend(
    found: Chains,
    segments: Floats,
    joined: Mask,
    names: Indices,
    sides: Indices,
    straight: Mask,
    window: Window,
) -> Chains:
    """Add the runs of `segments` (k, 2, 2) in sight; `joined` ones follow on from the last."""
    seen = window.sides(segments[:, 0]) & window.sides(segments[:, 1]) == 0
    joined = joined & np.roll(seen, 1)
    segments, joined, names = segments[seen], joined[seen], names[seen]
    starts = np.flatnonzero(~joined)
    stops = np.append(starts[1:], len(joined))[: len(starts)] - 1
    ends = np.column_stack([names[starts, 0], names[stops, 1]])
    places = len(found.points) + np.column_stack([starts, len(joined) + np.arange(len(stops))])
    added = (
        np.concatenate([segments[:, 0], segments[stops, 1]]),
        sides[seen][starts],
        np.where(ends == LOOSE, places, ends),
        places[:, 0] + 1,
        np.where(straight[seen][starts], 0, stops - starts),
    )
    return Chains._make([*map(np.concatenate, zip(found[:5], added, strict=True)), found.exits])


@np.errstate(all="ignore")
def _tips(
    curves: _Afloat, chords: Chords, side: Indices, straight: Mask, lens: Lens, window: Window
) -> Floats:
    """Where to draw each loose end on to, so that it certainly leaves the window or the domain.

    A curve stops where floats give out. Beside the domain's edge, a short step crosses that edge.
    Elsewhere the curve is on its way to infinity, and has become its own tangent; unless it is
    only covered by a third cell, at a vertex too fine for floats.
    """
    rows = np.arange(len(side))
    ends, u = chords.y[rows, side], chords.u[rows, side]
    straight = straight[chords.arcs]
    reach = np.abs((ends - window.centre) / window.size).max(axis=1)
    # The tangent is the shortest secant that is long enough for the way it has to go.
    backs = np.where(straight[:, None], 0.25, (2.0**-curves.bits * _BACKS).clip(max=0.25)) * (
        1 - 2 * side[:, None]
    )
    behind = curves(chords.arcs.repeat(len(_BACKS)), (u[:, None] + backs).ravel())
    behind = np.hstack([behind.reshape(len(u), len(_BACKS), 2), chords.y[rows, 1 - side, None]])
    secants = (ends[:, None] - behind) / window.size
    lengths = np.abs(secants).max(axis=2)
    long = lengths > np.where(straight, 0, (reach - 0.5).clip(0) / 64)[:, None]
    long[:, -1] |= lengths[:, -1] > np.abs(ends / window.size).max(axis=1) / 2
    # The very shortest may be rounding noise.
    best = (long * (1 + (lengths > _NOISE))).argmax(axis=1)
    tangents = (secants / np.where(long, lengths, np.nan)[..., None])[rows, best]
    covered = curves.are_covered(chords.arcs, u + 2.0 ** (2 - curves.bits) * (2 * side - 1))
    tips = ends + tangents * np.where(covered, window.tolerance, reach + 1)[:, None] * window.size
    if len(curved := np.flatnonzero(~straight)):
        steps = _COMPASS * window.slack
        trials = ends[curved, None, None] + steps[:, None] * _RUNGS[:, None]
        outside = ~lens.contains(trials.reshape(-1, 2)).reshape(trials.shape[:3])
        counts = outside.sum(axis=2)
        # In a huge window, a curve can give out near a shore as it is leaving it.
        leaving = window.depths(ends[curved]) > 2 * np.fmin(
            *(window.depths(behind[curved, back]) for back in (-2, -1))
        )
        beside = counts.any(axis=1) & ~leaving
        tips[curved[beside]] = (ends[curved] + 4 * steps[counts.argmax(axis=1)])[beside]
    return np.where(np.isfinite(tips).all(axis=1, keepdims=True), tips, ends)
