"""Follow many lines at once, from where a convex function is negative to its root."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.exits import has_quadratic_sides
from dualflat.diagrams.surface import Surface
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

# How a line ends: at a root; at a root too close to the domain's edge for floats; or at no root.
ROOT, BURIED, LOOSE = 2, 1, 0

_MOST_ROUNDS = 120
_BARRIER_STEPS = 3
_GRAIN = 2.0**-50
_APPROACH = 8.0 ** np.arange(1, 4)


class Lines(Protocol):
    """Convex functions g of t, each on a line through the domain."""

    @property
    def surface(self) -> Surface:
        """The manifold that they lie in."""

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The value of g, NaN outside the domain; its slope; and what rounding adds to it."""

    def exits(self, rows: Indices) -> Floats:
        """The t at which the lines leave the domain, which can be infinite."""


class Reach(NamedTuple):
    """How far to search each line.

    Attributes
    ----------
    limits : (k,) array
        The largest t.
    blurs : (k,) array
        The share of the way to the domain's edge at which to stop short of it.
    units : (k,) array
        A change of g that counts as large, however long the way. Beside an edge g bends within a
        short way, so a short step proves nothing there. A small g does.
    """

    limits: Floats
    blurs: Floats
    units: Floats


class Ends(NamedTuple):
    """The t of each root, or else the last t at which g was negative; and which it is."""

    t: Floats
    found: Mask
    at_edge: Mask


@np.errstate(all="ignore")
def roots(
    lines: Lines, depths: Floats, t: Floats, reach: Reach, accuracy: float, few: int = 4096
) -> Ends:
    """Search from the guesses `t`, where g is `depths` at 0. Roots err by about `accuracy`².

    Each step goes to the root of a model that has g's value at 0, and its tangent at t. For
    `few` lines, finding their exits first costs less than the rounds that it saves.
    """
    ends = Ends(np.zeros(len(t)), *np.zeros((2, len(t)), bool))
    rows, t, brackets = np.arange(len(t)), np.minimum(t, reach.limits), None
    space = lines.surface.space
    if 0 < len(t) < few and stated_sides(space) and has_quadratic_sides(space):
        brackets = _Brackets(reach, rows, depths)
        t = brackets.stop_short(lines.exits(rows), t)
    for count in range(_MOST_ROUNDS if len(t) else 0):
        g, rate, grain = lines.at(rows, t)
        edge = np.inf if brackets is None else brackets.edge
        trial, room = _step(t, g, rate, depths[rows], edge), np.fmin(t, edge - t)
        slack = accuracy * np.minimum(room * rate, reach.units[rows]) + _GRAIN * t * rate
        close = (np.abs(g) <= grain + slack) & (rate > 0) & (trial > 0)
        # A model of a nearly straight g is all rounding, and its root can be anywhere.
        ends.t[rows] = np.where(np.abs(trial - t) * rate <= 4 * np.abs(g), trial, t)
        ends.found[rows] = close
        if not len(going := np.flatnonzero(~close)):
            break
        rows, t, g, rate, trial = rows[going], t[going], g[going], rate[going], trial[going]
        brackets = brackets.keep(going) if brackets else _Brackets(reach, rows, depths[rows])
        trial, lost = brackets.advance(t, g, rate, trial, count), np.isnan(g)
        t = brackets.come_back(lines, rows, t, lost, trial) if lost.any() else trial
        done, found = brackets.collapsed(last=count == _MOST_ROUNDS - 1)
        ends.t[rows], ends.found[rows] = brackets.low, found
        if done.any():
            ends.at_edge[rows] = done & ~found & brackets.are_at_edge()
            if done.all():
                break
            rows, t, brackets = rows[~done], t[~done], brackets.keep(~done)
    return ends


def _step(t: Floats, g: Floats, rate: Floats, depth: Floats, edge: Any) -> Floats:
    """The root of a parabola; or of an exponential, a pole or a logarithm if g is more like one."""
    rise = g - depth
    sag = np.maximum(rate * t - rise, 0)
    trial = t - 2 * g / (rate + np.sqrt(rate**2 - 4 * sag * g / t**2))
    if len(near := np.flatnonzero(edge < 2 * t)):
        room = edge[near] - t[near]
        fall = _fall(g[near], rate[near] * room, sag[near], t[near] / room)
        trial[near] = t[near] - room * np.expm1(-fall)
    if len(steep := np.flatnonzero((sag > 2 * rise) & (g > -depth))):
        t, rise, room = t[steep], rise[steep], (edge - t)[steep]
        back = np.log(rise / -depth[steep]) * (length := rise / rate[steep])
        back = np.where(room < t, room * np.expm1(back / room) * (length < 2 * room), back)
        trial[steep] = np.fmin(trial[steep], t - np.fmin(back, 0.75 * t))
    return trial


def _fall(g: Floats, rate: Floats, sag: Floats, ratio: Floats) -> Floats:
    """By how much the logarithm of the distance to the domain's edge must fall to reach a root.

    With v for that, the model is ``g + linear * (1 - exp(-v)) + barrier * v``. Its `rate` is by v,
    and the way so far is `ratio` times that distance.
    """
    least = -np.log1p(ratio)
    barrier = sag / (ratio + least)
    linear = rate - barrier
    back = np.fmax(np.fmax(-g / barrier, -np.log1p(g / linear)), least)
    v = np.where(rate > 0, np.where((linear > 0) & (g > 0), back, 0), 1 + np.log(-linear / barrier))
    for _ in range(_BARRIER_STEPS):
        change = linear * np.expm1(-v)
        v = np.fmax(v - (g - change + barrier * v) / (linear + change + barrier), least)
    return v


@np.errstate(all="ignore")
def steepening(lines: Lines, ends: Ends, blurs: Floats) -> Floats:
    """The power of the distance to the domain's edge by which g's slope grows as it ends there.

    It is 1 for a logarithm, and less where g stays finite. It is NaN for other lines.
    """
    powers = np.full(len(blurs), np.nan)
    if len(rows := np.flatnonzero(ends.at_edge)):
        t = ends.t[rows, None] * (1 - blurs[rows, None] * _APPROACH)
        near, middle, far = lines.at(rows.repeat(len(_APPROACH)), t.ravel())[1].reshape(t.shape).T
        growth = np.where(near - middle > 1e-9 * np.abs(near), (near - middle) / (middle - far), 1)
        powers[rows] = np.log(growth) / np.log(_APPROACH[0])
    return powers


def endings(ends: Ends, powers: Floats) -> Indices:
    """ROOT, BURIED or LOOSE for each line. A root is buried where g grows without bound."""
    return np.select([ends.found, powers > 3 / 4], [ROOT, BURIED], LOOSE)


class _Brackets:
    """g is `below` zero at `low`. At `high` it is `above` zero, or NaN outside the domain.

    An `edge` is infinite until it is looked for, and NaN if it could not be found.
    """

    def __init__(self, reach: Reach, rows: Indices, depths: Floats) -> None:
        self._table = np.full((7, len(rows)), np.inf)
        self._table[:4] = 0 * depths, depths, reach.limits[rows], reach.blurs[rows]
        self.keep(slice(None))

    def keep(self, chosen: Indices | Mask | slice) -> _Brackets:
        self._table = self._table[:, chosen]
        self.low, self.below, self.limit, self.blur, self.high, self.above, self.edge = self._table
        return self

    def advance(self, t: Floats, g: Floats, rate: Floats, trial: Floats, count: int) -> Floats:
        """Take in g and its slope at t, and give the next t: `trial`, if that is to be trusted."""
        inside = g < 0
        slow = (g / np.where(inside, self.below, self.above) > 1 / 4) & (count % 3 == 2)
        for end, value, side in (self.low, self.below, inside), (self.high, self.above, ~inside):
            np.copyto(end, t, where=side)
            np.copyto(value, g, where=side)
        if len(rows := np.flatnonzero(slow | ~((self.low < trial) & (trial < self.high)))):
            tangent = np.where(rate > 0, t - g / rate, np.inf)
            trial[rows] = _middles(self._table[:, rows], tangent[rows], count)
        return np.minimum(trial, self.limit)

    def come_back(
        self, lines: Lines, rows: Indices, t: Floats, lost: Mask, trial: Floats
    ) -> Floats:
        """Move the next `trial` of the lines that are `lost` at t to just inside the domain."""
        self.blur[lost & (self.edge < np.inf) & (self.blur < 2.0**-18)] *= 64
        if (new := lost & (self.edge == np.inf)).any():
            edges = lines.exits(rows[new])
            self.edge[new] = np.where(edges < t[new] * (1 + 1e-8), edges, np.nan)
        trial = self.stop_short(self.edge, trial)
        return np.where(lost & (self.limit < t), self.limit, trial)

    def stop_short(self, edges: Floats, trial: Floats) -> Floats:
        """Note where the lines leave the domain, and keep some trials inside it."""
        self.edge[:] = edges
        np.fmin(self.limit, edges * (1 - self.blur), out=self.limit)
        return np.minimum(trial, self.limit)

    def are_at_edge(self) -> Mask:
        """Which searches have met the domain's edge, or come as near to it as they may."""
        return (self.high < np.inf) | (self.low >= self.edge * (1 - self.blur))

    def collapsed(self, *, last: bool) -> tuple[Mask, Mask]:
        """Which searches are over, as all are in the `last` round, and which have a root."""
        width, walled = 1 - self.low / self.high, np.isnan(self.above)
        found = ~walled & (width <= _GRAIN) | last & (self.above < np.inf)
        return last | found | (self.low >= self.limit) | walled & (width < self.blur), found


def _middles(brackets: Floats, tangent: Floats, count: int) -> Floats:
    """Between the roots of a chord and a `tangent`; logarithmically toward 0, ∞ and the edge."""
    low, below, _, _, high, above, edge = brackets
    chord = np.fmax(low, low + (high - low) * below / (below - above))
    narrower = chord < np.minimum(tangent, high)
    low, high = np.where(narrower, [chord, np.minimum(tangent, high)], [low, high])
    leap = 2.0 ** min(3**count, 64)
    middle = np.where(
        high > 4 * low, np.sqrt(np.maximum(low, high / leap) * high), (low + high) / 2
    )
    beside = edge - np.sqrt((edge - low) * (edge - high))
    middle = np.where((edge - high < (edge - low) / 4) & (high < edge), beside, middle)
    return np.where(high < np.inf, middle, low * leap)
