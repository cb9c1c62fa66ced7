"""Where to draw the loose ends of curves on to, so that they leave the window or the domain.

A curve stops at a shore's floor, or where floats give out. Beside the domain's edge, a short step
crosses that edge. Elsewhere the curve is on its way to infinity, and has become its own tangent.
A stretch that heads back to its sites from afar is on no such way: rounding has left it behind.
"""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.sampling import Chords, Curves
from dualflat.diagrams.planar.window import NEAR, Window
from dualflat.diagrams.tables import dot, every, picked
from dualflat.polyhedral.hull.lift import Floats, Indices

_NOISE = 1e-3  # A shorter step, in windows or beside its own coordinates, may be all rounding.
_BACKS = 2.0 ** np.arange(6, 44, 3)
_COMPASS = np.array([[0, -1], [-1, 0], [0, 1], [1, 0]])
_RUNGS = 2.0 ** -np.r_[0:96:4, 128, 192]


@np.errstate(all="ignore")
def afloat(chords: Chords, window: Window) -> tuple[Chords, Floats]:
    """The chords down to the shores' floors, below which they would all run together.

    Each end that is cut there gets a tip (k, 2, 2) straight across the shore, and the others NaN.
    """
    landings = np.full(chords.y.shape, np.nan)
    for shore in window.shores:
        above = shore.heights(chords.y) - shore.floor
        kept = (above[:, 0] > 0) | (above[:, 1] > 0)
        chords, landings, above = picked(chords, kept), landings.compress(kept, 0), above[kept]
        rows, side = np.nonzero(above <= 0)
        low, high = chords.y[rows, side], chords.y[rows, 1 - side]
        shares = above[rows, side] / (above[rows, side] - above[rows, 1 - side])
        chords.y[rows, side] = points = low + shares[:, None] * (high - low)
        landings[rows, side] = points + 4 * shore.drop
    return chords, landings


@np.errstate(all="ignore")
def onward(
    curves: Curves, chords: Chords, side: Indices, sites: Floats, lens: Lens, window: Window
) -> Floats:
    """(k, 2): the tip for one end of each chord, whose cells have these `sites` (k, 2, 2)."""
    rows = np.arange(len(side))
    tips, behind = chords.y[rows, side], chords.y[rows, 1 - side]
    if len(rows := rows[~window.departs(behind, tips)]):
        steps = _across_the_edge(tips[rows], behind[rows], lens, window)
        if len(free := rows[endless := np.isnan(steps[:, 0])]):
            tangents = _along(curves, picked(chords, free), side[free], window)
            gains = dot(tips[free, None] - sites[free], (tangents / window.size**2)[:, None])
            astray = every(gains < 0) & (window.distances(tips[free]) > NEAR)
            steps[endless] = tangents * ~astray[:, None]
        tips[rows] += np.where(every(np.isfinite(steps))[:, None], steps, 0)
    return tips


def _across_the_edge(ends: Floats, behind: Floats, lens: Lens, window: Window) -> Floats:
    """A short step out of the domain for each curve that ends beside its edge, or else NaN."""
    steps = _COMPASS * window.slack
    trials = ends[:, None, None] + steps[:, None] * _RUNGS[:, None]
    # In a huge window, a curve can give out near the edge as it is leaving it.
    moving = (np.abs(ends - behind) > _NOISE * np.abs(ends)).any(axis=1, keepdims=True)
    leaving = moving & (lens.margins(ends) >= lens.margins(behind).clip(1e-300))
    outside = ~(lens.margins(trials.reshape(-1, 2)) > 0).reshape(
        *trials.shape[:3], leaving.shape[1]
    )
    counts = (outside & ~leaving[:, None, None]).any(axis=3).sum(axis=2)
    return np.where(counts.any(axis=1, keepdims=True), 4 * steps[counts.argmax(axis=1)], np.nan)


def _along(curves: Curves, chords: Chords, side: Indices, window: Window) -> Floats:
    """A step past the window along the shortest secant that is long enough for so long a way."""
    rows = np.arange(len(side))
    ends, u = chords.y[rows, side], chords.u[rows, side]
    backs = (2.0**-curves.bits * _BACKS).clip(max=0.25) * (1 - 2 * side[:, None])
    behind = curves(chords.arcs.repeat(len(_BACKS)), (u[:, None] + backs).ravel())
    behind = np.hstack([behind.reshape(len(u), len(_BACKS), 2), chords.y[rows, 1 - side, None]])
    secants = ends[:, None] - behind
    lengths = np.abs(secants / window.size).max(axis=2)
    reach = window.distances(ends)
    long = lengths > (reach - 0.5).clip(0)[:, None] / 64
    sizes = np.abs(ends / window.size).max(axis=1, keepdims=True)
    long |= lengths > sizes / 2
    best = rows, (long * (1 + (lengths > _NOISE * np.minimum(sizes, 1)))).argmax(axis=1)
    tangents = secants[best] / np.where(long, lengths, np.nan)[best][:, None]
    return _rounded(tangents, window) * (reach + 1)[:, None]


def _rounded(steps: Floats, window: Window) -> Floats:
    """Steps (k, 2) with fewer digits, so that parallel asymptotes do not cross by their noise."""
    grain = 2.0 ** np.floor(np.log2(window.tolerance) - 10)
    shares = np.abs(steps / window.size)
    longest = np.take_along_axis(np.abs(steps), shares.argmax(axis=1)[:, None], axis=1)
    fractions, exponents = np.frexp(steps / longest)
    return np.ldexp(np.round(fractions / grain) * grain, exponents) * longest * (shares > grain)
