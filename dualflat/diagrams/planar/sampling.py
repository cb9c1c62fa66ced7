"""Sample many parametrised curves at once, to within a window's tolerance."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from dualflat.diagrams.brackets import last_good, spread
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices

_MOST_ROUNDS = 40
_MOST_PARTS = 48
_TRUST = 0.6  # Two probes may miss a chord's farthest point, so they get only this much tolerance.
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

    def pick(self, which: Any) -> Chords:
        """Some of the chords."""
        return Chords(self.arcs[which], self.u[which], self.y[which])

    @staticmethod
    def join(parts: list[Chords]) -> Chords:
        """All the chords of several sets."""
        return Chords(*map(np.concatenate, zip(*parts, strict=True)))

    @staticmethod
    def through(arcs: Indices, u: Floats, y: Floats) -> Chords:
        """The chords between consecutive points of the same curve."""
        first = np.flatnonzero(arcs[1:] == arcs[:-1])
        ends = np.column_stack([first, first + 1])
        return Chords(arcs[first], u[ends], y[ends])


def sample(curves: Curves, chords: Chords, window: Window, least: Indices) -> Chords:
    """Split chords until they follow their curves inside the window; the result is in order.

    Those of curve i are cut in at least ``least[i]`` parts. Where a curve has no points there are
    no chords, and out of sight they stay coarse.
    """
    chords = _trim(curves, chords)
    parts, done = least[chords.arcs], [chords.pick(slice(0))]
    # Rounding noise can look like a curve that never gets flat.
    allowance = 64 * least + 32 / np.sqrt(window.tolerance)
    for remaining in range(_MOST_ROUNDS, -1, -1):
        if not len(chords.arcs):
            break
        arcs, u, y = _probe(curves, chords, parts)
        broken = np.isnan(y[:, 1:, 0]).any(axis=1) | np.isnan(y[:, 0, 0])
        parts = _parts_needed(y, window)
        allowance -= np.bincount(arcs, minlength=len(least))
        spent = (allowance[arcs] < 0) | (u[:, 1] <= u[:, 0]) | (not remaining)
        chords = Chords(arcs, u[:, ::3], y[:, ::3])
        whole = ~(np.isnan(y[:, 0, 0]) | np.isnan(y[:, 3, 0]))
        done.append(chords.pick(whole & (spent | (~broken & (parts == 1)))))
        again = ~spent & ~broken & (parts > 1)
        chords, parts = chords.pick(again), parts[again]
        if (broken := broken & ~(spent & whole)).any():
            thirds = _trim(curves, _thirds(arcs[broken], u[broken], y[broken]))
            chords, parts = Chords.join([chords, thirds]), np.r_[parts, np.ones_like(thirds.arcs)]
    chords = Chords.join(done)
    return chords.pick(np.lexsort((chords.u.sum(axis=1), chords.arcs)))


def _probe(curves: Curves, chords: Chords, parts: Indices) -> tuple[Indices, Floats, Floats]:
    """Cut the chords in parts, and give each part's curve at its ends and thirds: (k, 4, ...)."""
    parent, place = spread(parts)
    (low, high), arcs = chords.u[parent].T, chords.arcs[parent]
    shares = (3 * place[:, None] + np.arange(4)) / (3 * parts[parent, None])
    u, y = low[:, None] + (high - low)[:, None] * shares, np.empty((len(arcs), 4, 2))
    fresh = np.ones(u.shape, bool)
    last = parts.cumsum() - 1
    fresh[:, 0] = fresh[last, 3] = False
    y[fresh] = curves(arcs.repeat(4)[fresh.ravel()], u[fresh])
    u[last, 3], y[last, 3] = chords.u[:, 1], chords.y[:, 1]
    y[1:, 0] = y[:-1, 3]
    y[place == 0, 0] = chords.y[:, 0]
    return arcs, u, y


def _thirds(arcs: Indices, u: Floats, y: Floats) -> Chords:
    ends = [[0, 1], [1, 2], [2, 3]]
    return Chords(arcs.repeat(3), u[:, ends].reshape(-1, 2), y[:, ends].reshape(-1, 2, 2))


def _trim(curves: Curves, chords: Chords) -> Chords:
    """Drop the chords with no point, and shorten those with one to where their curve stops."""
    missing = np.isnan(chords.y[:, :, 0])
    kept = ~(missing[:, 0] & missing[:, 1])
    arcs, u, y = chords = chords.pick(kept)
    rows, side = np.nonzero(missing[kept])
    if len(rows):
        start, ids = u[rows, 1 - side], arcs[rows]
        stop, _ = last_good(
            lambda which, at: ~np.isnan(curves(ids[which], at)[:, 0]),
            start,
            u[rows, side],
            curves.bits,
        )
        u[rows, side] = stop
        y[rows, side] = np.where((stop == start)[:, None], y[rows, 1 - side], curves(ids, stop))
    return chords


@np.errstate(all="ignore")
def _parts_needed(y: Floats, window: Window) -> Indices:
    """In how many parts to cut each chord, given four points (k, 4, 2) of its curve."""
    y = y - window.centre
    if window.periods.any():
        y -= window.periods * window.turns(y[:, :1])
        y -= window.periods * window.turns(y - y[:, :1])
    points = np.ascontiguousarray((y / window.slack).T)
    offsets = points[:, 1:] - points[:, :1]
    probes, chord = offsets[:, :2], offsets[:, 2:]
    square = (chord**2).sum(axis=0)
    along = np.nan_to_num((probes * chord).sum(axis=0) / square).clip(0, 1)
    stray = np.sqrt(((probes - along * chord) ** 2).sum(axis=0).max(axis=0))
    parts = np.where(stray <= _TRUST, 1, np.sqrt(stray / _TRUST) * 1.1 + 1)

    # Probes that crowd together say nothing about the rest of the chord.
    widest = np.maximum(np.maximum(along[0], 1 - along[1]), along[1] - along[0])
    blind = (widest > 0.7) & (square[0] > _TRUST**2)
    blind |= ~(square[0] < (_FAR / window.tolerance) ** 2)
    parts = np.where(blind, np.fmin(np.fmax(parts, 4), 8), parts)

    gaps = np.abs(points) - (window.size / 2 / window.slack)[:, None, None]
    steps = points[:, 1:] - points[:, :-1]
    beyond = (gaps.min(axis=1) > 0) & (np.abs(np.sign(points).sum(axis=1)) == 4)
    steady = np.abs(np.sign(steps).sum(axis=1)) == 3
    # Between its probes, a parabola dips by at most an eighth of these steps.
    dips = np.where(steady, np.abs(steps).min(axis=1), np.abs(steps).sum(axis=1)) / 8
    aloof = gaps.min(axis=1) > dips
    return np.where((beyond & aloof).any(axis=0), 1, np.fmin(parts, _MOST_PARTS)).astype(np.intp)
