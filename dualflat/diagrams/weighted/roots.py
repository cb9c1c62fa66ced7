"""Follow many lines at once, from where a convex function is negative to its root."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

# How a line ends: at a root; at a root too close to the domain's edge for floats; or at no root.
ROOT, BURIED, LOOSE = 2, 1, 0

_MOST_ROUNDS = 120
_EDGE_ROUNDS = 24
_SETTLED = 1e-8  # The error after a last Newton step is about the square.
_GRAIN = 2.0**-50
_APPROACH = 8.0 ** np.arange(1, 4)


class Lines(Protocol):
    """Convex functions g of t, each on a line through the domain."""

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The value of g, NaN outside the domain; its slope; and what rounding adds to it."""

    def margins(self, rows: Indices, t: Floats) -> tuple[Floats, Floats]:
        """(k, inequalities): the domain's margins, and their slopes."""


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
def roots(lines: Lines, depths: Floats, t: Floats, reach: Reach, accuracy: float) -> Ends:
    """Search from the guesses `t`, where g is `depths` at 0. Roots err by about `accuracy`².

    Each step goes to the root of the parabola through g at 0 and its tangent at t.
    """
    ends = Ends(np.zeros(len(t)), *np.zeros((2, len(t)), bool))
    rows, t, brackets = np.arange(len(t)), np.minimum(t, reach.limits), None
    for count in range(_MOST_ROUNDS if len(t) else 0):
        g, rate, grain = lines.at(rows, t)
        bend = np.maximum(depths[rows] - g + rate * t, 0) / t**2
        trial = t - 2 * g / (rate + np.sqrt(rate**2 - 4 * bend * g))
        room = t if brackets is None else np.fmin(t, brackets.edge - t)
        slack = accuracy * np.minimum(room * rate, reach.units[rows]) + _GRAIN * t * rate
        close = np.abs(g) <= grain + slack
        close &= (rate > 0) & (trial > 0)
        ends.t[rows], ends.found[rows] = trial, close
        if not len(going := np.flatnonzero(~close)):
            break
        rows, t, g, rate, trial = (x[going] for x in (rows, t, g, rate, trial))
        brackets = _Brackets(reach, rows) if brackets is None else brackets.keep(going)
        t = brackets.advance(lines, rows, t, g, rate, trial, count)
        done, found = brackets.collapsed()
        ends.t[rows], ends.found[rows], ends.at_edge[rows] = brackets.low, found, False
        ends.at_edge[rows[done & ~found]] = brackets.high[done & ~found] < np.inf
        if done.all():
            break
        rows, t, brackets = rows[~done], t[~done], brackets.keep(~done)
    return ends


@np.errstate(all="ignore")
def endings(lines: Lines, ends: Ends, blurs: Floats) -> Indices:
    """ROOT, BURIED or LOOSE for each line. A root is buried where g grows without bound.

    Then its slope grows at least like the reciprocal of the distance to the edge.
    """
    kinds = np.where(ends.found, ROOT, LOOSE)
    if len(rows := np.flatnonzero(ends.at_edge)):
        t = ends.t[rows, None] * (1 - blurs[rows, None] * _APPROACH)
        near, middle, far = lines.at(rows.repeat(len(_APPROACH)), t.ravel())[1].reshape(t.shape).T
        kinds[rows[near - middle > np.maximum(5 * (middle - far), 1e-9 * np.abs(near))]] = BURIED
    return kinds


class _Brackets:
    """g is negative at `low`, and not at `high`, which can be outside the domain (`walled`).

    An `edge` is infinite until a trial has left the domain, and NaN if it could not be found.
    """

    def __init__(self, reach: Reach, rows: Indices) -> None:
        self._table = np.full((7, len(rows)), np.inf)
        self._table[:2], self._table[2], self._table[3] = 0, reach.limits[rows], reach.blurs[rows]
        self.keep(slice(None))

    def keep(self, chosen: Indices | Mask | slice) -> _Brackets:
        self._table = self._table[:, chosen]
        self.low, self.walled, self.limit, self.blur, self.high, self.edge, self.last = self._table
        return self

    def advance(
        self, lines: Lines, rows: Indices, t: Floats, g: Floats, rate: Floats, trial: Floats, n: int
    ) -> Floats:
        """Take in g and its slope at t, and give the next t: `trial`, if that is to be trusted."""
        inside, lost, gap = g < 0, np.isnan(g), self.edge - t
        np.copyto(self.low, t, where=inside)
        np.copyto(self.high, t, where=~inside)
        np.copyto(self.walled, lost, where=~inside)
        if (near := (gap < t / 8) & (rate > 0)).any():  # There g is like a logarithm.
            back = np.maximum(t - gap * np.expm1(g / (rate * gap)), np.fmin(0.75 * t, trial))
            trial = np.where(near, back, trial)
        trusted = (self.low < trial) & (trial < self.high) & ~(g / self.last > 1 / 4)
        self.last[:] = g
        if not trusted.all():
            trial = np.where(trusted, trial, self._split(n))
        if lost.any():
            self.blur[lost & (self.edge < np.inf) & (self.blur < 2.0**-18)] *= 64
            if (new := lost & (self.edge == np.inf)).any():
                self.edge[new] = _edges(lines, rows[new], t[new])
            np.fmin(self.limit, self.edge * (1 - self.blur), out=self.limit)
            trial = np.where(lost & (self.limit < t), self.limit, trial)
        return np.minimum(trial, self.limit)

    def collapsed(self) -> tuple[Mask, Mask]:
        """Which searches are over, and which of those have a root."""
        width = 1 - self.low / self.high
        found = (self.walled == 0) & (width <= _GRAIN)
        return found | (self.low >= self.limit) | (self.walled * self.blur > width), found

    def _split(self, count: int) -> Floats:
        """A middle, on a scale that is logarithmic toward 0, infinity and the domain's edge."""
        low, high, edge, leap = self.low, self.high, self.edge, 2.0 ** min(3**count, 64)
        middle = np.where(
            high > 4 * low, np.sqrt(np.maximum(low, high / leap) * high), (low + high) / 2
        )
        beside = edge - np.sqrt((edge - low) * (edge - high))
        middle = np.where((edge - high < (edge - low) / 4) & (high < edge), beside, middle)
        return np.where(high < np.inf, middle, low * leap)


def _edges(lines: Lines, rows: Indices, outside: Floats) -> Floats:
    """Where lines leave the domain before the t that lie `outside`, or NaN."""
    edges, t, todo = np.full(len(rows), np.nan), outside.copy(), np.arange(len(rows))
    margins, rates = lines.margins(np.tile(rows, 2), np.append(0 * t, t))
    starts, margins, rates = margins[: len(t)], margins[len(t) :], rates[len(t) :]
    for _ in range(_EDGE_ROUNDS):
        shares = _first_zeros(starts[todo], margins, rates * t[todo, None])
        t[todo] *= shares
        settled = np.abs(shares - 1) < _SETTLED
        edges[todo[settled]] = t[todo[settled]]
        if not len(todo := todo[~settled & (shares > 0) & (shares < np.inf)]):
            break
        margins, rates = lines.margins(rows[todo], t[todo])
    return np.where(edges < outside * (1 + _SETTLED), edges, np.nan)


def _first_zeros(starts: Floats, ends: Floats, rates: Floats) -> Floats:
    """Where the first margin of each line (k, sides) vanishes, from those at 0, 1 and rates at 1.

    A parabola through them is exact for quadratic sides. Close by, Newton's step cancels less.
    """
    bends = (rates - ends + starts).clip(max=0)
    slopes = ends - starts - bends
    root = np.sqrt(slopes**2 - 4 * bends * starts)
    zeros = np.where(slopes < 0, 2 * starts / (root - slopes), (root + slopes) / (-2 * bends))
    steps = np.where(rates < 0, 1 - ends / rates, np.inf)
    usable = (np.abs(steps - 1) > 1e-4) & (zeros > 0) & ((zeros < steps) | (steps < 1e-4))
    return np.where(usable, zeros, steps).min(axis=1, initial=np.inf)
