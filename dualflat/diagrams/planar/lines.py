"""The edges of a diagram whose cells are straight in x, as segments or as curves in y."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.bisectors import REACH, BallBisectors, FloatBisectors
from dualflat.diagrams.planar.chains import LOOSE, Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask

_HALF = np.r_[0.7, 1.4, 2.1, 3, 4, 5.5, 7.5, 10:35:3, 38, 44, 52, 64, 90, 140]
_LADDER = np.r_[-_HALF[::-1], 0, _HALF]
_MANY = 1000
_SHORT = 1 / 32  # Windows.
_LONGEST = 2.0**30  # Steps. A longer segment is rounded visibly where it passes its sites.


def straight_edges(
    sides: Indices, thirds: Indices, ends: Indices, vertices: Floats, lens: Lens, window: Window
) -> Edges:
    """The edges between `sides` (e, 2), which `thirds` cut off at the vertices `ends`."""
    if lens.straight:
        rows = np.flatnonzero(~window.is_near(vertices, ends).all(axis=1))
        ends, vertices = _closed(rows, sides, thirds, ends, vertices, lens, window)

    def curves(chosen: Indices) -> Lines:
        tips = np.append(vertices, [[np.nan, np.nan]], axis=0)[ends[chosen]]
        return Lines(lens, window, sides[chosen], thirds[chosen], tips)

    return Edges(sides, ends, vertices, np.full(len(sides), lens.straight), curves)


@np.errstate(all="ignore")
def _closed(
    rows: Indices,
    sides: Indices,
    thirds: Indices,
    ends: Indices,
    vertices: Floats,
    lens: Lens,
    window: Window,
) -> tuple[Indices, Floats]:
    """Give some edges that are straight in y new ends just past the window, if floats can.

    A loose end lies outside the domain, so the line beyond it does too.
    """
    if not len(rows):
        return ends, vertices
    lines, every = FloatBisectors(lens, sides[rows], thirds[rows]), np.arange(len(rows))
    foot, slopes = lines.look(every, np.zeros(len(rows))), lens.slopes(lines.origins)
    steps = (slopes @ lines.steps[..., None])[..., 0]
    tips, named = np.append(vertices, [[0, 0]], axis=0)[ends[rows]], ends[rows] != LOOSE
    weights = steps / window.size / window.size
    spans = ((tips - foot.y[:, None]) * weights[:, None]).sum(axis=2)
    spans = np.where(named, spans / (steps * weights).sum(axis=1)[:, None], [-np.inf, np.inf])
    walls = (window.centre + [[[-1]], [[1]]] * window.size - foot.y) / steps
    box = np.array([walls.min(axis=0).max(axis=1), walls.max(axis=0).min(axis=1)]).T
    t = spans.clip(box[:, :1], box[:, 1:])
    absent = ~(t[:, 0] < t[:, 1])
    absent |= ~named.any(axis=1) & ((lines.spans[:, 0] > 0) | (lines.spans[:, 1] < 0))

    t[absent] = 0
    moves = steps[:, None] * t[..., None]
    y, drift = (
        foot.y[:, None] + moves,
        lines.drift(every.repeat(2), lines.x(every.repeat(2), t.ravel())),
    )
    errors = drift.reshape(-1, 2, 2) @ np.abs(slopes).swapaxes(-1, -2) + ROUNDING * np.abs(moves)
    good = window.resolves(y, errors + foot.errors[:, None]).all(axis=1)
    good &= np.abs(t).min(axis=1) < _LONGEST
    fresh = len(vertices) + np.arange(2 * len(rows)).reshape(-1, 2)
    closed = np.where(absent[:, None], fresh[:, :1], np.where(t == spans, ends[rows], fresh))
    closed[foot.outside], ends = fresh[foot.outside, :1], ends.copy()
    ends[rows[good | foot.outside]] = closed[good | foot.outside]
    return ends, np.concatenate([vertices, y.reshape(-1, 2)])


@np.errstate(all="ignore")
def straightened(edges: Edges, lens: Lens, window: Window) -> Edges:
    """The same edges, with the short ones that bend by less than the tolerance called straight.

    One look at each edge's middle is far quicker than sampling, and good enough for a picture.
    """
    if lens.straight or window.periods.any() or len(edges.ends) < _MANY:
        return edges
    y = np.where(window.stranded(edges.vertices)[:, None], np.nan, edges.vertices)
    ends = np.append(y, [[np.nan, np.nan]], axis=0).take(edges.ends.T, axis=0)
    short = np.flatnonzero(np.hypot(*((ends[1] - ends[0]) / window.size).T) < _SHORT)
    x = lens.position(y).take(edges.ends[short].T, axis=0)
    middles = (x[0] + x[1]) / 2
    start, end = ends.take(short, axis=1)
    probes = lens.picture(middles, ROUNDING * np.abs(middles), None)
    (a, b), (c, d) = ((end - start) / window.slack).T, ((probes - start) / window.slack).T
    lengths = np.hypot(a, b)
    central = np.abs((a * c + b * d) / lengths**2 - 1 / 2) < 1 / 4
    straight = edges.straight.copy()
    straight[short] = central & (np.abs(a * d - b * c) < lengths / 2)
    return edges._replace(straight=straight)


class Lines:
    """Edges as curves in y: by floats where those follow them to the end, and else in balls.

    `tips` (k, 2, 2) are the vertices at their ends, or NaN.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, lens: Lens, window: Window, sides: Indices, thirds: Indices, tips: Floats
    ) -> None:
        self._window, self._rough = window, FloatBisectors(lens, sides, thirds)
        self._fine_row = np.full(len(sides), -1)
        loose = np.isnan(tips[..., 0])
        if lens.surface.is_stated:
            self.bits = 8
            if lens.surface.is_bounded:
                self._rough.find_exits(np.flatnonzero(loose[:, 0] | loose[:, 1]))
        else:  # The edge is found by bisection, and other coordinates go as a root of x there.
            self.bits = int(np.clip(6 - 2 * np.log2(window.tolerance), 24, 44))
        arcs, u = _rungs(self._rough.limits())
        seen = self._rough.look(arcs, self._rough.t(arcs, np.nan_to_num(u)))
        y = np.where(window.resolves(seen.y, seen.errors)[:, None], seen.y, np.nan)
        followed, needed = self._judge(arcs, u, y, tips)
        followed |= np.bincount(arcs, ~seen.outside) == 0
        arcs, u = arcs[needed], u[needed]
        if lens.surface.has_balls and len(failed := np.flatnonzero(~followed)):
            self._fine = BallBisectors(lens, sides[failed], thirds[failed])
            self._fine_row[failed] = np.arange(len(failed))
            rows, at = _rungs(self._fine.limits())
            needed = self._judge(rows, at, self._fine.picture(rows, at), tips[failed])[1]
            kept = followed[arcs]
            arcs, u = np.r_[arcs[kept], failed[rows[needed]]], np.r_[u[kept], at[needed]]
            order = np.argsort(arcs, kind="stable")
            arcs, u = arcs[order], u[order]
        self._nodes = arcs, u

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        """(k, 2): the y of each line at each parameter, or NaN."""
        y, rows = self._rough.picture(arcs, u), self._fine_row.take(arcs)
        if (fine := rows >= 0).any():
            y[fine] = self._fine.picture(rows[fine], u[fine])
        return y

    def are_covered(self, arcs: Indices, u: Floats) -> Mask:
        """Never: the hull says exactly where a line ends."""
        return np.zeros(len(arcs), bool)

    def nodes(self) -> tuple[Indices, Floats]:
        """Parameters along each line, from end to end of the part that matters."""
        return self._nodes

    def _judge(self, arcs: Indices, u: Floats, y: Floats, tips: Floats) -> tuple[Mask, Mask]:
        """Which lines the points y follow from end to end, and which of the points are needed."""
        window, places, good = self._window, np.arange(len(arcs)), ~np.isnan(y[:, 0] + u)
        starts = np.searchsorted(arcs, np.arange(len(tips)))
        limits = np.array([starts, np.append(starts[1:], len(arcs)) - 1])
        first = np.minimum.reduceat(np.where(good, places, len(arcs)), starts)
        last = np.maximum.reduceat(np.where(good, places, -1), starts)
        followed = np.add.reduceat(good, starts, dtype=int) == last - first + 1
        needed = np.ones(len(arcs), bool)
        for way, limit, tip, end in zip(
            (-1, 1), limits, tips.swapaxes(0, 1), (first, last), strict=True
        ):
            loose = np.isnan(tip[:, 0])
            followed &= loose | good[limit] & window.resolves(tip, np.abs(y[limit] - tip) / 4)
            rows = np.flatnonzero(loose & followed)
            trail = end[rows] - way * np.arange(3)[:, None]
            trail = y[trail.clip(first[rows], last[rows])]
            open_ended = np.abs(u[limit[rows]]) == REACH
            done = window.departs(trail[1], trail[0]) | open_ended & self._converges(trail)
            followed[rows] = done | open_ended & (end == limit)[rows]
            # Past the first step away from the window, or on a shore, no point is needed.
            over = np.zeros(len(tips), bool)
            over[rows[done]] = True
            later = np.roll(y, -way, axis=0)
            idle = window.departs(y, later) | window.stranded(y) & window.stranded(later)
            busy = good & ~idle & (way * places < way * end[arcs])
            edge = way * np.maximum.reduceat(np.where(busy, way * places, -len(arcs)), starts)
            edge = np.where(way > 0, np.maximum(edge, first - 1), np.minimum(edge, last + 1))
            needed &= ~over[arcs] | (way * places <= np.minimum(way * edge + 2, way * end)[arcs])
        # A line with no u has no point in the domain, unless floats are wrong about that.
        absent = np.isnan(u[starts]) & np.isnan(tips[..., 0]).all(axis=1)
        needed[starts[np.add.reduceat(needed, starts, dtype=int) == 0]] = True
        return followed | absent & ~np.isnan(y[starts, 0]), needed

    def _converges(self, trail: Floats) -> Mask:
        """Whether steps that shrink like those to the first of three points (3, k, 2) soon end."""
        late, early = np.abs(np.diff(trail, axis=0) / self._window.slack).max(axis=2)
        return (late * late <= 4 * (early - late)) & (trail[1] != trail[2]).any(axis=1)


def _rungs(limits: Floats) -> tuple[Indices, Floats]:
    """Each line's limits (k, 2) with the ladder's rungs between; NaN if it misses the domain."""
    low, high = limits.T
    absent = (low == REACH) | (high == -REACH)
    first = np.searchsorted(_LADDER, low, side="right")
    counts = np.maximum(np.searchsorted(_LADDER, high) - first, 0) + 2
    arcs, place = spread(counts)
    u, lasts = _LADDER.take(first[arcs] + place - 1, mode="clip"), counts.cumsum() - 1
    u[lasts - counts + 1], u[lasts] = low, np.maximum(low, high)
    u[absent[arcs]] = np.nan
    return arcs, u
