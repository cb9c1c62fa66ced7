"""Searches on many convex functions at once: for a point below zero, and from there for roots."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.brackets import last_good, lowest
from dualflat.diagrams.weighted.charts import dot
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

# How a ray ends: at a root; at a root too close to the domain's edge for floats; or at no root.
ROOT, BURIED, NONE = 2, 1, 0

_DESCENTS = 24
_NEWTON_STEPS = 10
_FARTHEST = 1e30
_APPROACH = 2.0 ** -np.array([22, 27, 32])


@np.errstate(all="ignore")
def descend(flats: Flats) -> tuple[Floats, Floats]:
    """On each flat, a nearby point where g is well below zero, or else its least; and g there.

    g is NaN where a flat misses the domain.
    """
    x, active = flats.feet.copy(), np.arange(len(flats.feet))
    g, depths = flats.values(active, x)
    enough = -flats.sizes / 16
    for _ in range(1 if flats.axes.shape[1] == 1 else _DESCENTS):
        active = active[~(g[active] < enough[active])]
        if not len(active):
            break
        start, step = x[active], _downhill(flats, active, x[active])
        t = lowest(_along(flats, active, start, step), enough[active])
        x[active] = start + t[:, None] * step
        before, shallower = g[active], depths[active]
        g[active], depths[active] = flats.values(active, x[active])
        deeper = np.isnan(before) & (depths[active] > shallower + np.abs(shallower) / 64)
        active = active[deeper | (g[active] < before - np.abs(before) / 64)]
    return x, g


def _along(flats: Flats, which: Indices, start: Floats, step: Floats) -> Any:
    return lambda rows, t: flats.values(which[rows], start[rows] + t[:, None] * step[rows])


def _downhill(flats: Flats, which: Indices, x: Floats) -> Floats:
    """Newton's direction within each flat; from outside the domain, the way into it."""
    axes = flats.axes[which]
    if axes.shape[1] == 1:
        return axes[:, 0]
    g, slopes = flats.slopes(which, x)
    if (outside := np.isnan(g)).any():
        margins, _, normals = flats.charts.space.trace(
            x[outside], "eta", ("domain",), jacobian=True
        )[0]
        if margins.shape[1]:
            slopes[outside] = -normals[
                np.arange(len(margins)), np.nan_to_num(margins).argmin(axis=1)
            ]
    round_axes = orthonormal(axes, np.where(outside[:, None, None], np.nan, flats.charts.metric(x)))
    rates = dot(round_axes, slopes[:, None])
    steepness = np.sqrt(dot(rates, rates))
    length = np.where(
        outside, 1, np.minimum(steepness / flats.rows[which, -2], 2 * abs(g) / steepness)
    )
    step = -np.einsum("kq,kqd->kd", rates, round_axes) * (length / steepness)[:, None]
    return np.where(np.isfinite(step), step, axes[:, 0])


class Fans:
    """Rays within flats from points where g is negative. Each meets the zero set at most once.

    Attributes
    ----------
    centres, axes : (k, d) and (k, q, d) arrays
        The axes are orthonormal at the centres, so a small zero set is about a sphere.
    """

    def __init__(self, flats: Flats, centres: Floats) -> None:
        self.flats, self.centres = flats, centres
        self.axes = orthonormal(flats.axes, flats.charts.metric(centres))
        self._depths, self._slopes = flats.slopes(np.arange(len(centres)), centres)

    def aim(self, which: Indices, headings: Floats) -> Floats:
        """Steps (k, d) from unit headings (k, q), sized so that a quadratic g has its root at 1."""
        with np.errstate(all="ignore"):
            steps = np.einsum("kq,kqd->kd", headings, self.axes.take(which, axis=0))
            rate, depth = dot(self._slopes.take(which, axis=0), steps), -self._depths[which]
            bend = self.flats.rows[which, -2]
            root = np.sqrt(rate**2 + 2 * bend * depth)
            length = np.where(rate > 0, 2 * depth / (rate + root), (root - rate) / bend)
            return steps * np.where((length > 0) & (length < np.inf), length, 1)[:, None]

    @np.errstate(all="ignore")
    def shoot(self, which: Indices, steps: Floats) -> tuple[Floats, Mask]:
        """Where each ray meets its root, leaves the domain or gets very far; and whether it is a root."""
        starts = self.centres.take(which, axis=0)
        t, low, high = self._newton(which, starts, steps)
        found = ~np.isnan(t)
        t[~found] = low[~found]
        if len(rest := np.flatnonzero(~found & (high < np.inf))):
            along = _along(self.flats, which[rest], starts[rest], steps[rest])
            low, high = np.arcsinh(low[rest] * 2.0**20), np.arcsinh(high[rest] * 2.0**20)
            low, high = last_good(
                lambda rows, u: along(rows, np.sinh(u) / 2**20)[0] < 0, low, high, 50
            )
            t[rest] = np.sinh(low) / 2**20
            found[rest] = np.isfinite(along(np.arange(len(rest)), np.sinh(high) / 2**20)[0])
        return starts + t[:, None] * steps, found

    @np.errstate(all="ignore")
    def endings(self, which: Indices, ends: Floats, found: Mask) -> Indices:
        """ROOT, BURIED or NONE for each shot. A root is buried where D grows without bound."""
        kinds = np.where(found, ROOT, NONE)
        rest = np.flatnonzero(~found & (self.flats.rows[which, -2] > 0))
        spans = ends[rest] - self.centres[which[rest]]
        trials = ends[rest, None] - _APPROACH[:, None] * spans[:, None]
        space = self.flats.charts.space
        first, second = np.diff(space.convert(trials, "eta", "phi"), axis=1).T
        at_edge = ~space.contains(ends[rest] + _APPROACH[0] * spans, "eta")
        kinds[rest[at_edge & (second > first / 2) & (first > 1e-6)]] = BURIED
        return kinds

    def _newton(self, which: Indices, starts: Floats, steps: Floats) -> tuple[Floats, ...]:
        """The roots that a few safeguarded steps find, NaN for the others, and their brackets."""
        roots, low, high = np.tile([[np.nan], [0], [np.inf]], len(which))
        rows, t = np.arange(len(which)), np.ones(len(which))
        for _ in range(_NEWTON_STEPS):
            g, slopes = self.flats.slopes(which, starts + t[:, None] * steps)
            rate = dot(slopes, steps)
            better = t - g / rate
            close = (np.abs(g) < -1e-6 * self._depths[which]) & (np.abs(g) < 1e-8 * t * rate)
            roots[rows[close]] = better[close]
            low[rows], high[rows] = np.where(g < 0, t, low[rows]), np.where(g < 0, high[rows], t)
            below, above = low[rows], high[rows]
            halfway = np.where(above < np.inf, np.sqrt((below + above / 16) * above), 4 * t * t)
            trusted = (rate > 0) & (below < better) & (better < above)
            t = np.minimum(
                np.where(trusted, better, np.minimum(halfway, (below + above) / 2)), _FARTHEST
            )
            if not (going := ~close & (below < _FARTHEST)).any():
                break
            rows, which, starts, steps, t = (
                x.compress(going, 0) for x in (rows, which, starts, steps, t)
            )
        else:
            high[rows] = np.minimum(high[rows], _FARTHEST)
        return roots, low, high
