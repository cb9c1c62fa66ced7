"""From edges, straight or curved, to polygonal chains that divide a window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.sampling import Chords, Focus, sample, untangle
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

LOOSE = -1  # As a vertex.
NOBODY = -1  # As a cell.
_NOISE = 1e-3  # Windows.
_COMPASS = np.array([[0, -1], [-1, 0], [0, 1], [1, 0]])
_BACKS = 2.0 ** np.array([6, 10, 14, 18])
_RUNGS = 2.0 ** -np.r_[0:96:4, 128, 192]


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
        Gives `Curves` for some of the edges. Their ``nodes()`` are parameters from end to end.
    """

    sides: Indices
    ends: Indices
    vertices: Floats
    straight: Mask
    curves: Callable[[Indices], Any]


class Chains(NamedTuple):
    """Chain i goes from ``points[ends[i, 0]]`` through ``counts[i]`` points to ``ends[i, 1]``.

    Those inner points begin at ``points[firsts[i]]``. `sides` are the left and right cells, in y.
    """

    points: Floats
    sides: Indices
    ends: Indices
    firsts: Indices
    counts: Indices

    def pick(self, which: Any) -> Chains:
        """Some of the chains."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return Chains(self.points, *(part.take(rows, axis=0) for part in self[1:]))

    def paths(self) -> tuple[Indices, Indices, Indices]:
        """Every point of every chain: its index, its chain, and its place in that."""
        owners, places = spread(self.counts + 2)
        indices, lasts = self.firsts.take(owners) + places - 1, np.cumsum(self.counts + 2) - 1
        indices[lasts - self.counts - 1], indices[lasts] = self.ends.T
        return indices, owners, places


def chains(edges: Edges, lens: Lens, window: Window) -> Chains:
    """Chains for the edges in sight. Those that are single segments come first."""
    plain, sampled = _kinds(edges, window)
    sides, ends = (array.compress(plain, axis=0) for array in edges[:2])
    none = np.zeros(len(ends), np.intp)
    found = Chains(edges.vertices, sides[:, :: -1 if lens.mirrored else 1], ends, none, none)
    return _add_sampled(found, edges, np.flatnonzero(sampled), lens, window)


def refined(
    found: Chains, edges: Edges, cells: Mask, share: float, lens: Lens, window: Window
) -> Chains:
    """The same, with the curves of some cells drawn again to a `share` of their own size."""
    plain, sampled = _kinds(edges, window)
    chosen = np.flatnonzero(cells[edges.sides].any(axis=1) & sampled)
    focus = Focus(lens.homes(edges.sides[chosen]), share)
    kept = ~cells[found.sides].any(axis=1) | (np.arange(len(found.sides)) < plain.sum())
    return _add_sampled(found.pick(kept), edges, chosen, lens, window, focus)


def _kinds(edges: Edges, window: Window) -> tuple[Mask, Mask]:
    """The edges that are a segment between their vertices, and those that need sampling."""
    (tails, heads), near = edges.ends.T, window.is_near(edges.vertices, edges.ends)
    present, plain = (tails != heads) | (tails == LOOSE), edges.straight & near[:, 0] & near[:, 1]
    return present & plain, present & ~plain


def _add_sampled(
    found: Chains,
    edges: Edges,
    chosen: Indices,
    lens: Lens,
    window: Window,
    focus: Focus | None = None,
) -> Chains:
    if not len(chosen):
        return found
    curves, ends = edges.curves(chosen), edges.ends[chosen]
    sides = edges.sides[chosen, :: -1 if lens.mirrored else 1]
    arcs, u = curves.nodes()
    limits = np.searchsorted(arcs, np.arange(len(chosen))[:, None] + [0, 1]) - [0, 1]
    y, fresh = np.empty((len(u), 2)), np.ones(len(u), bool)
    fresh[limits[ends != LOOSE]] = False
    y[fresh], y[~fresh] = curves(arcs[fresh], u[fresh]), np.nan
    y[limits[ends != LOOSE]] = edges.vertices[ends[ends != LOOSE]]
    straight = edges.straight[chosen]
    chords = sample(curves, Chords.through(arcs, u, y), window, focus)
    if focus is not None:
        chords = untangle(curves, chords, window)
    chords, landings = _afloat(chords, window)

    # Each end of a chord is a vertex, a joint with the next chord, or loose.
    landed = ~np.isnan(landings[..., 0])
    natural = (chords.u == u[limits][chords.arcs]) & ~landed
    names = np.where(natural, ends[chords.arcs], LOOSE)
    joints = np.zeros(names.shape, bool)
    joints[1:, 0] = joints[:-1, 1] = (
        (chords.arcs[1:] == chords.arcs[:-1])
        & (chords.u[1:, 0] == chords.u[:-1, 1])
        & ~(landed[1:, 0] | landed[:-1, 1])
    )
    rows, side = np.nonzero(~joints & (names == LOOSE))
    exits = chords.y[rows, side]
    tips = np.where(landed[rows, side, None], landings[rows, side], exits)
    going = ~landed[rows, side] & ~window.departs(chords.y[rows, 1 - side], exits)
    if going.any():
        tips[going] = _tips(curves, chords.pick(rows[going]), side[going], straight, lens, window)
    whiskers = np.stack(
        [np.where(side[:, None], exits, tips), np.where(side[:, None], tips, exits)], 1
    )
    order = np.argsort(np.r_[np.arange(len(names)), rows + (side - 0.5) / 2], kind="stable")
    joints[rows, side] = True
    segments = np.concatenate([chords.y, whiskers])[order]
    arcs = np.r_[chords.arcs, chords.arcs[rows]][order]
    names = np.concatenate([names, np.full((len(rows), 2), LOOSE)])[order]
    joined = np.r_[joints[:, 0], side == 1][order]
    if window.periods.any():
        segments, joined, source = _unrolled(segments, joined, window)
        arcs, names = arcs[source], np.full((len(source), 2), LOOSE)
    found = _extend(found, segments, joined, names, sides[arcs], window)
    if window.periods.any():  # Copies meet where their coordinates do.
        places = found.points.view(complex)[found.ends.ravel(), 0]
        _, firsts, same = np.unique(places, return_index=True, return_inverse=True)
        found = found._replace(ends=found.ends.ravel()[firsts][same].reshape(-1, 2))
    return found


@np.errstate(all="ignore")
def _afloat(chords: Chords, window: Window) -> tuple[Chords, Floats]:
    """The chords down to the shores' floors, below which they would all run together.

    Each end that is cut there gets a point (k, 2, 2) straight across the shore, and the others NaN.
    """
    landings = np.full(chords.y.shape, np.nan)
    for shore in window.shores:
        above = shore.heights(chords.y) - shore.floor
        if not (kept := (above[:, 0] > 0) | (above[:, 1] > 0)).all():
            chords, landings, above = chords.pick(kept), landings[kept], above[kept]
        rows, side = np.nonzero(above <= 0)
        low, high = chords.y[rows, side], chords.y[rows, 1 - side]
        shares = above[rows, side] / (above[rows, side] - above[rows, 1 - side])
        chords.y[rows, side] = points = low + shares[:, None] * (high - low)
        landings[rows, side] = points + 4 * shore.drop
    return chords, landings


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
        stops - starts,
    )
    return Chains._make(map(np.concatenate, zip(found, added, strict=True)))


@np.errstate(all="ignore")
def _tips(
    curves: Any, chords: Chords, side: Indices, straight: Mask, lens: Lens, window: Window
) -> Floats:
    """Where to draw each loose end on to, so that it certainly leaves the window or the domain.

    A curve stops where floats give out. Beside the domain's edge, a short step crosses that edge.
    Elsewhere the curve is on its way to infinity, and has become its own tangent.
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
    tips = ends + _rounded(tangents * window.size, window) * (reach + 1)[:, None]
    steps = _crossing_steps(ends, behind[:, -1], lens, window)
    tips = np.where(np.isnan(steps), tips, ends + steps)
    return np.where(np.isfinite(tips).all(axis=1, keepdims=True), tips, ends)


def _rounded(steps: Floats, window: Window) -> Floats:
    """Steps (k, 2) with fewer digits, so that parallel asymptotes do not cross by their noise."""
    grain = 2.0 ** np.floor(np.log2(window.tolerance) - 10)
    shares = np.abs(steps / window.size)
    longest = np.take_along_axis(np.abs(steps), shares.argmax(axis=1)[:, None], axis=1)
    fractions, exponents = np.frexp(steps / longest)
    return np.ldexp(np.round(fractions / grain) * grain, exponents) * longest * (shares > grain)


def _crossing_steps(ends: Floats, behind: Floats, lens: Lens, window: Window) -> Floats:
    """A short step out of the domain for each curve that ends beside its edge, or else NaN."""
    steps = _COMPASS * window.slack
    trials = ends[:, None, None] + steps[:, None] * _RUNGS[:, None]
    margins = lens.margins(np.vstack([ends, behind, trials.reshape(-1, 2)]))
    now, before, tried = np.split(margins, [len(ends), 2 * len(ends)])
    outside = ~(tried.reshape(*trials.shape[:3], margins.shape[1]) > 0)
    # In a huge window, a curve can give out near the edge as it is leaving it.
    moving = (np.abs(ends - behind) > _NOISE * np.abs(ends)).any(axis=1, keepdims=True)
    leaving = moving & (now >= before) & (now > 0)
    counts = (outside & ~leaving[:, None, None]).any(axis=3).sum(axis=2)
    return np.where(counts.any(axis=1, keepdims=True), 4 * steps[counts.argmax(axis=1)], np.nan)
