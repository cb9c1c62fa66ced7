"""Sample many parametrised curves at once, to within a window's tolerance."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from dualflat.diagrams.brackets import last_good
from dualflat.diagrams.planar.segments import overlapping, turns
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import dot, joined, picked, spread
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask

_MOST_ROUNDS = 40
_MOST_PARTS = 48
_MOST_CUTS = 12
_MOST_OVERLAPS = 32  # For each chord. With more, the curves are noise or a bundle.
_SPARE = 512  # So many parts cost less to probe than another round does.
_TRUST = 0.6  # Two probes may miss a chord's farthest point, so they get only this much tolerance.
_HUGE = 1e150  # Its square is finite.
_FAR = 1e3  # A chord longer than so many windows would be rounded visibly.


class Curves(Protocol):
    """Numbered curves. `bits` says how closely to find the places where one stops."""

    bits: int

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        """(k, 2): the point of each curve at each parameter, or NaN where it has none."""


class Chords(NamedTuple):
    """Pieces of curves: the curve, and the parameter (k, 2) and point (k, 2, 2) at both ends."""

    arcs: Indices
    u: Floats
    y: Floats

    @staticmethod
    def through(arcs: Indices, u: Floats, y: Floats) -> Chords:
        """The chords between consecutive points of the same curve."""
        first = np.flatnonzero(arcs[1:] == arcs[:-1])
        ends = np.column_stack([first, first + 1])
        return Chords(arcs[first], u[ends], y[ends])


class Focus(NamedTuple):
    """A demand for curves that stray by no more than a `share` of their distance from their sites.

    Both are measured across the chord, so it holds alike for cells of any size or slant.
    """

    sites: Floats  # (curves, 2, 2)
    share: float

    @np.errstate(all="ignore")
    def parts(self, arcs: Indices, y: Floats) -> Indices:
        """In how many parts to cut each chord, given four points (k, 4, 2) of its curve."""
        across = (y[:, 3:] - y[:, :1])[..., ::-1] * [1, -1]
        offsets = np.concatenate([y[:, 1:3], self.sites[arcs]], axis=1) - y[:, :1]
        gaps = np.abs((offsets * across).sum(axis=2)).T
        noise = 8 * ROUNDING * (np.abs(y).max(axis=1) * np.abs(across[:, 0])).sum(axis=1)
        room = self.share * np.fmax(np.fmin(*gaps[2:]), np.fmax(*gaps[2:]) / 16) + noise
        excess = np.nan_to_num(np.maximum(*gaps[:2]) / room)
        return np.ceil(np.sqrt(excess)).clip(1, 8).astype(np.intp)


def sample(curves: Curves, chords: Chords, window: Window, focus: Focus | None = None) -> Chords:
    """Split chords until they follow their curves inside the window; the result is in order.

    Where a curve has no points there are no chords, and out of sight they stay coarse.
    """
    chords = _trim(curves, chords)
    parts: Indices = np.ones(len(chords.arcs), np.intp)
    done, their_parts = [picked(chords, parts[:0])], [parts[:0]]
    # Rounding noise can look like a curve that never gets flat.
    allowance = np.full(chords.arcs.max(initial=0) + 1, 256 + 32 / np.sqrt(window.tolerance))
    for remaining in range(_MOST_ROUNDS, -1, -1):
        if not len(chords.arcs):
            break
        thirds = _divided(curves, chords, 3 * parts)
        arcs, u = thirds.arcs[::3], thirds.u.reshape(-1, 6)[:, ::5]
        y = thirds.y.reshape(-1, 6, 2).take([0, 2, 4, 5], axis=1)
        missing = np.isnan(y[:, :, 0].T)
        broken, whole = np.logical_or.reduce(missing), ~(missing[0] | missing[3])
        parts, regular = _parts_needed(y, window)
        if focus is not None:
            wanted = focus.parts(arcs, y) * (parts > 0)
            parts, regular = np.maximum(parts, wanted), regular & (wanted <= parts)
        allowance -= np.bincount(arcs, minlength=len(allowance))
        spent = (allowance[arcs] < 0) | (thirds.u[::3, 1] <= u[:, 0]) | (not remaining)
        chords, split = Chords(arcs, u, y[:, ::3]), ~spent & ~broken & (parts > 1)
        if parts[split].sum() < _SPARE / 2:  # Parts to spare make the next round the last.
            parts, regular = 2 * parts, ~split
        again = split & ~regular
        final = whole & (spent | ~broken) & ~again
        done.append(picked(chords, final))
        their_parts.append(np.where(split, parts, 1)[final])
        chords, parts = picked(chords, again), parts[again]
        parts = np.minimum(parts, max(4, _SPARE // max(len(parts), 1)))
        if (broken := broken & ~spent).any():
            thirds = _trim(curves, picked(thirds, broken.repeat(3)))
            chords, parts = joined([chords, thirds]), np.append(parts, np.ones_like(thirds.arcs))
    chords, parts = joined(done), np.concatenate(their_parts)
    order = np.lexsort((chords.u[:, 0] + chords.u[:, 1], chords.arcs))
    return _bridged(_divided(curves, picked(chords, order), parts[order]))


@np.errstate(all="ignore")
def untangle(curves: Curves, chords: Chords, window: Window) -> Chords:
    """Cut chords that cross, each abreast of the other's ends, while that is getting anywhere.

    Chords that begin and end side by side do not cross, however close their curves are.
    """
    allowance = _MOST_OVERLAPS * len(chords.arcs) + 2**19
    for _ in range(_MOST_CUTS):
        y, cuts = chords.y / window.size, [np.zeros(0)]
        for pairs in overlapping(y):
            if (allowance := allowance - pairs.shape[1]) < 0:
                return chords
            own, other = chords.y[pairs]
            apart = [
                np.sign(turns(*both)).prod(axis=1) < 0 for both in ((own, other), (other, own))
            ]
            rows, others = pairs[:, apart[0] & apart[1]]
            ways = y[rows, 1:] - y[rows, :1]
            shares = dot(y[others] - y[rows, :1], ways) / dot(ways, ways)
            cuts.append((rows[:, None] + shares)[np.abs(shares - 0.5) < 0.5 - 1e-7])
        shares, rows = np.modf(np.unique(np.concatenate(cuts)))
        if not len(rows):
            break
        chords = _bridged(_cut(curves, chords, rows.astype(np.intp), shares))
    return chords


def _cut(curves: Curves, chords: Chords, rows: Indices, shares: Floats) -> Chords:
    """Cut some chords, in order, at shares of their parameters."""
    if not len(rows):
        return chords
    low, high = chords.u.take(rows, axis=0).T
    y = np.ascontiguousarray(curves(chords.arcs[rows], u := low + shares * (high - low)))
    count, later = len(chords.arcs), np.arange(1, len(rows) + 1) + rows
    chords = picked(chords, np.arange(count).repeat(np.bincount(rows, minlength=count) + 1))
    # As complex numbers, points move in one piece.
    for ends, cuts in (chords.u, u), (chords.y.view(complex)[..., 0], y.view(complex)[:, 0]):
        ends[later, 0] = ends[later - 1, 1] = cuts
    return chords


def _divided(curves: Curves, chords: Chords, parts: Indices) -> Chords:
    rows, places = spread(parts - 1)
    return _cut(curves, chords, rows, (places + 1) / parts[rows])


def _bridged(chords: Chords) -> Chords:
    """The same, with a cut that found no point moved back to the one before it."""
    for row in np.isnan(chords.y[:, 1, 0]).nonzero()[0]:
        chords.y[row, 1] = chords.y[row + 1, 0] = chords.y[row, 0]
    return chords


def _trim(curves: Curves, chords: Chords) -> Chords:
    """Drop the chords with no point, and shorten those with one to where their curve stops."""
    missing = np.isnan(chords.y[:, :, 0])
    kept = ~(missing[:, 0] & missing[:, 1])
    arcs, u, y = chords = picked(chords, kept)
    rows, side = np.nonzero(missing[kept])
    tried: list[Any] = [(np.arange(len(rows)), u[rows, 1 - side], y[rows, 1 - side])]

    def has_point(which: Indices, at: Floats) -> Mask:
        tried.append((which, at, curves(arcs[rows[which]], at)))
        return ~np.isnan(tried[-1][2][:, 0])

    if len(rows):
        u[rows, side] = stops = last_good(has_point, tried[0][1], u[rows, side], curves.bits)[0]
        for which, at, points in reversed(tried):
            last = (at == stops[which]) & ~np.isnan(points[:, 0])
            y[rows[which[last]], side[which[last]]] = points[last]
    return chords


@np.errstate(all="ignore")
def _parts_needed(y: Floats, window: Window) -> tuple[Indices, Mask]:
    """In how many parts to cut each chord, given four points (k, 4, 2) of its curve.

    One that is out of sight needs 0. Also which curves are so much like a parabola that their parts
    need no check.
    """
    points = np.ascontiguousarray(y.T) - window.centre[:, None, None]
    if window.periods.any():
        points -= (window.periods * window.turns(points[:, :1].T)).T
        points -= (window.periods * window.turns((points - points[:, :1]).T)).T
    points = (points / window.slack[:, None, None]).clip(-_HUGE, _HUGE)
    offsets = points[:, 1:] - points[:, :1]
    probes, chord = offsets[:, :2], offsets[:, 2:]
    length = np.hypot(*chord[:, 0])
    along = np.fmin(np.fmax((probes * chord).sum(axis=0) / length**2, 0), 1)
    first, second = probes - along * chord
    stray = np.sqrt(np.maximum(*(first**2 + second**2)))
    parts = np.where(stray <= _TRUST, 1, np.sqrt(stray / _TRUST) * 1.1 + 1)

    regular = np.hypot(first[0] - first[1], second[0] - second[1]) < stray / 12
    regular &= np.maximum(abs(along[0] - 1 / 3), abs(along[1] - 2 / 3)) < 0.04
    regular &= stray < length / 6
    # A cell far below the tolerance still keeps its shape, if no chord turns by much.
    bends = stray / length / (8 * np.sqrt(window.tolerance))
    parts = np.where(regular, np.maximum(parts, np.ceil(bends)), parts)
    for shore in window.shores:  # Cells along a shore are as thin as they are near it.
        heights = np.maximum(shore.heights(y[:, 1:3]).T, shore.floor)
        across = shore.side[:2] * window.slack
        shares = np.maximum(*(np.abs(across[0] * first + across[1] * second) / heights))
        excess = shares / max(5 * np.sqrt(window.tolerance), 1 / 64)
        crowded = excess > 1
        parts = np.where(crowded, np.maximum(parts, np.fmin(np.sqrt(excess) + 1, 8)), parts)
        regular &= ~crowded
    # Probes that crowd together say nothing about the rest of the chord.
    widest = np.maximum(np.maximum(along[0], 1 - along[1]), along[1] - along[0])
    blind = (widest > 0.7) & (length > _TRUST) | ~(length < _FAR / window.tolerance)
    parts = np.where(blind, np.fmin(np.fmax(parts, 4), 8), parts)
    regular &= ~blind & (parts <= _MOST_PARTS)
    parts = np.where(_out_of_sight(points, window), 0, np.fmin(parts, _MOST_PARTS))
    return parts.astype(np.intp), regular


def _out_of_sight(points: Floats, window: Window) -> Mask:
    """Which curves stay beyond one side of the window, judging by four points (2, 4, k) of each."""
    gaps = np.maximum(points.min(axis=1), -points.max(axis=1))
    gaps -= (window.size / 2 / window.slack)[:, None]
    beyond = ((gaps[0] > 0) | (gaps[1] > 0)).nonzero()[0]
    steps = points[:, 1:, beyond] - points[:, :-1, beyond]
    steady = np.abs(np.sign(steps).sum(axis=1)) == 3
    # Between its probes, a parabola dips by at most an eighth of these steps.
    dips = np.where(steady, np.abs(steps).min(axis=1), np.abs(steps).sum(axis=1)) / 8
    hidden = np.zeros(points.shape[2], bool)
    hidden[beyond] = (gaps[:, beyond] > dips).any(axis=0)
    return hidden
