"""The edges of a diagram whose cells are straight in x, as segments or as curves in y."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.domain import is_unstated
from dualflat.diagrams.exits import REACH
from dualflat.diagrams.planar.bisectors import BallBisectors, FloatBisectors
from dualflat.diagrams.planar.chains import LOOSE, Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window, named
from dualflat.diagrams.tables import spans, spread
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.rationals import precision

_HALF = np.r_[0.7, 1.4, 2.1, 3, 4, 5.5, 7.5, 10:35:3, 38, 44, 52, 64, 90, 140]
_LADDER = np.r_[-_HALF[::-1], 0, _HALF]
_MANY = 1000
_SHORT = 1 / 32  # Windows.
_LONGEST = 2.0**30  # Steps. A longer segment is rounded visibly where it passes its sites.


def straight_edges(
    sides: Indices, thirds: Indices, ends: Indices, vertices: Floats, lens: Lens, window: Window
) -> Edges:
    """The edges between `sides` (e, 2), which `thirds` cut off at the vertices `ends`."""
    if lens.straight and len(rows := np.flatnonzero(~window.is_near(vertices, ends).all(axis=1))):
        lines, ends = FloatBisectors(lens, sides[rows], thirds[rows]), ends.copy()
        ends[rows], vertices = _closed(lines, ends[rows], vertices, lens, window)

    def curves(chosen: Indices) -> Lines:
        tips = named(vertices, ends[chosen])
        return Lines(lens, window, sides[chosen], thirds[chosen], tips)

    return Edges(sides, ends, vertices, np.full(len(sides), lens.straight), curves)


@np.errstate(all="ignore")
def _closed(
    lines: FloatBisectors, ends: Indices, vertices: Floats, lens: Lens, window: Window
) -> tuple[Indices, Floats]:
    """Give edges that are straight in y new vertices just past the window, where floats can.

    A loose end lies outside the domain, and so does the line beyond it. An edge that is out of
    sight gets the same vertex at both ends.
    """
    rows, loose = np.arange(len(ends)), ends == LOOSE
    foot, slopes = lines.look(rows, np.zeros(len(ends))), lens.slopes(lines.origins)
    steps = (slopes @ lines.steps[..., None])[..., 0]
    weights = steps / window.size / window.size
    given = ((named(vertices, ends) - foot.y[:, None]) * weights[:, None]).sum(axis=2)
    given = np.where(loose, [-np.inf, np.inf], given / (steps * weights).sum(axis=1)[:, None])
    walls = (window.centre + [[[-1]], [[1]]] * window.size - foot.y) / steps
    t = given.clip(np.minimum(*walls).max(axis=1)[:, None], np.maximum(*walls).min(axis=1)[:, None])
    absent = loose.all(axis=1) & ((lines.spans[:, 0] > 0) | (lines.spans[:, 1] < 0))
    absent |= ~(t[:, 0] < t[:, 1])
    t[absent] = 0

    moves, twice = steps[:, None] * t[..., None], rows.repeat(2)
    drift = lines.drift(twice, lines.x(twice, t.ravel())).reshape(moves.shape)
    errors = drift @ np.abs(slopes).swapaxes(-1, -2) + ROUNDING * np.abs(moves)
    y = foot.y[:, None] + moves
    good = window.resolves(y, errors + foot.errors[:, None]).all(axis=1)
    good = good & (np.abs(t).min(axis=1) < _LONGEST) | foot.outside
    fresh = len(vertices) + np.arange(ends.size).reshape(ends.shape)
    closed = np.where(absent[:, None], fresh[:, :1], np.where(t == given, ends, fresh))
    return np.where(good[:, None], closed, ends), np.concatenate([vertices, y.reshape(-1, 2)])


@np.errstate(all="ignore")
def straightened(edges: Edges, lens: Lens, window: Window) -> Edges:
    """The same edges, with the short ones that bend by less than the tolerance called straight.

    One look at each edge's middle is far quicker than sampling, and good enough for a picture.
    """
    if lens.straight or window.periods.any() or len(edges.ends) < _MANY:
        return edges
    y = np.where(window.stranded(edges.vertices)[:, None], np.nan, edges.vertices)
    ends = named(y, edges.ends.T)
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
        self._window, surface = window, lens.surface
        self._rough = FloatBisectors(lens, sides, thirds)
        # Bisection finds an edge that no formula states, and other coordinates go as a root there.
        bits = min(max(int(6 - 2 * np.log2(window.tolerance)), 24), 44)
        self.bits = bits if is_unstated(surface.space) else 8
        if surface.is_stated and surface.is_bounded:
            self._rough.find_exits(np.flatnonzero(np.isnan(tips[:, 0, 0] + tips[:, 1, 0])))
        arcs, u = _rungs(self._rough.limits())
        seen = self._rough.look(arcs, self._rough.t(arcs, np.where(np.isnan(u), 0, u)))
        y = np.where(window.resolves(seen.y, seen.errors)[:, None], seen.y, np.nan)
        followed, needed = self._judge(arcs, u, y, tips)
        self._is_fine = ~followed & (np.bincount(arcs, ~seen.outside) > 0) & surface.has_balls
        self._nodes = arcs[needed], u[needed]
        if len(failed := np.flatnonzero(self._is_fine)):
            with precision(surface.bits):
                self._fine = BallBisectors(lens, sides[failed], thirds[failed])
                self._follow_in_balls(failed, tips[failed])

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        """(k, 2): the y of each line at each parameter, or NaN."""
        y = self._rough.picture(arcs, u)
        if (fine := self._is_fine.take(arcs)).any():
            y[fine] = self._fine.picture(self._is_fine.cumsum()[arcs[fine]] - 1, u[fine])
        return y

    def nodes(self) -> tuple[Indices, Floats]:
        """Parameters along each line, from end to end of the part that matters."""
        return self._nodes

    def _follow_in_balls(self, failed: Indices, tips: Floats) -> None:
        rows, at = _rungs(self._fine.limits())
        needed = self._judge(rows, at, self._fine.picture(rows, at), tips)[1]
        arcs, u = self._nodes
        kept = ~self._is_fine[arcs]
        arcs, u = np.append(arcs[kept], failed[rows[needed]]), np.append(u[kept], at[needed])
        order = np.argsort(arcs, kind="stable")
        self._nodes = arcs[order], u[order]

    def _judge(self, arcs: Indices, u: Floats, y: Floats, tips: Floats) -> tuple[Mask, Mask]:
        """Which lines the points y follow from end to end, and which of the points are needed."""
        absent = np.isnan(u)
        seen, y = ~np.isnan(y[:, 0]), np.where(absent[:, None], np.nan, y)
        forward, late = _ending(arcs, u, y, tips[:, 1], self._window)
        backward, early = _ending(
            arcs[-1] - arcs[::-1], u[::-1], y[::-1], tips[::-1, 0], self._window
        )
        fresh, good = np.append(True, arcs[1:] != arcs[:-1]), seen & ~absent
        runs = np.bincount(arcs, good & (fresh | ~np.roll(good, 1)))
        followed, needed = forward & backward[::-1] & (runs == 1), late & early[::-1]
        needed[fresh] |= np.bincount(arcs, needed) == 0
        # Floats may be wrong that an edge misses the domain, if it has a vertex or no clear foot.
        return followed | (absent & seen)[fresh] & np.isnan(tips).all(axis=(1, 2)), needed


def _ending(arcs: Indices, u: Floats, y: Floats, tips: Floats, window: Window) -> tuple[Mask, Mask]:
    """Which lines the points y follow to their last ends, and which points that takes.

    A line ends at its vertex, or by leaving the window, or by closing in on the domain's edge.
    """
    places, (starts, stops) = np.arange(len(arcs)), spans(arcs, len(tips)).T
    last = np.maximum.reduceat(np.where(np.isnan(y[:, 0]), -1, places), starts).clip(starts)
    end, before, earlier = y.take((last - np.arange(3)[:, None]).clip(starts), axis=0)
    late, early = (
        np.abs(step / window.slack) @ [1, 1] for step in (end - before, before - earlier)
    )
    closes = (late <= 3 / 4 * early) & (late * late <= 4 * (early - late)) & (last >= starts + 2)
    loose, endless = np.isnan(tips[:, 0]), np.abs(u[stops]) == REACH
    done = loose & (window.departs(before, end) | endless & closes)
    arrives = (last == stops) & np.where(loose, endless, window.resolves(tips, abs(end - tips) / 4))

    # Of the last steps, which lead away from one side or along a shore, only the first matters.
    later, sides, stranded = np.roll(y, -1, axis=0), window.sides(y), window.stranded(y)
    idle = window.departs(y, later) & (sides & sides[last][arcs] != 0)
    idle |= stranded & np.roll(stranded, -1)
    busy = np.where(~idle & (places < last[arcs]), places, -1)
    cut = np.minimum(np.maximum(np.maximum.reduceat(busy, starts) + 2, starts + 1), last)
    return done | arrives, places <= np.where(done, cut, stops)[arcs]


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
