"""Searches on many convex functions at once: for a point below zero, and from there for roots."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.brackets import last_good, lowest
from dualflat.diagrams.surface import is_implicit
from dualflat.diagrams.weighted.charts import dot
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

# How a ray ends: at a root; at a root too close to the domain's edge for floats; or at no root.
ROOT, BURIED, NONE = 2, 1, 0

_FAR_APART = 16
_SHARES = np.r_[0, 4.0 ** np.arange(-10, 0), 1 - 4.0 ** -np.array([0.5, 1, 2, 3, 5, 7, 10]), 1]
_DESCENTS = 24
_NEWTON_STEPS = 32
_FARTHEST = 1e30
_ROUGH, _FINE = 1e-5, 1e-8  # The error after a last Newton step is about the square.
_APPROACH = 2.0 ** np.array([10, 5, 0])  # In units of a fan's last step to the domain's edge.
_CLEARANCE = 64  # Roundings.


@np.errstate(all="ignore")
def descend(flats: Flats) -> tuple[Floats, Floats]:
    """On each flat, a nearby point where g is well below zero, or else its least; and g there.

    g is NaN where a flat misses the domain.
    """
    x, active = flats.feet.copy(), np.arange(len(flats.feet))
    g, depths = flats.values(active, x)
    enough = -flats.sizes / 16
    if flats.axes.shape[1] == x.shape[1] > 1 and len(rows := active[g >= enough]):
        x[rows] = _toward_centre(flats, rows, enough[rows])
        g[rows], depths[rows] = flats.values(rows, x[rows])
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


def _toward_centre(flats: Flats, which: Indices, enough: Floats) -> Floats:
    """The first good point on the way, straight in θ, from each foot to Lemma 3's centre.

    g falls all along it. Newton's steps in x would crawl along a curved edge of the domain.
    """
    space, feet = flats.charts.space, flats.feet[which]
    start = space.convert(feet, "eta", "theta")
    bend = np.maximum(flats.rows[which, -2], 2.0**-20 * flats.charts.rows[which, 0, -2])
    way = -flats.slopes(which, feet)[1] / bend[:, None]
    out = np.flatnonzero(~space.contains(start + way, "theta"))
    way[out] *= last_good(
        lambda rows, t: space.contains(start[out[rows]] + t[:, None] * way[out[rows]], "theta"),
        np.zeros(len(out)),
        np.ones(len(out)),
        48,
    )[0][:, None]
    x = space.convert(start[:, None] + _SHARES[:, None] * way[:, None], "theta", "eta")
    x[:, 0] = feet
    g = flats.values(which.repeat(len(_SHARES)), x.reshape(-1, feet.shape[1]))[0]
    g = np.where(np.isnan(g), np.inf, g).reshape(x.shape[:2])
    return x[np.arange(len(x)), np.where(g < enough[:, None], -np.inf, g).argmin(axis=1)]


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
    blurs : (k,) array
        The share of the way to the domain's edge that is lost in the rounding of that edge.
    """

    def __init__(self, flats: Flats, centres: Floats) -> None:
        self.flats, self.centres = flats, centres
        self.axes = orthonormal(flats.axes, flats.charts.metric(centres))
        self._depths, self._slopes = flats.slopes(np.arange(len(centres)), centres)
        self.blurs, space = np.zeros(len(centres)), flats.charts.space
        if space.domain("eta"):
            with np.errstate(all="ignore"):
                errors = _CLEARANCE * np.spacing(np.abs(centres))
                margins, slips, _ = space.trace(centres, "eta", ("domain",), error=errors)[0]
                self.blurs = np.fmax.reduce([*(slips / margins).T, self.blurs]).clip(max=2.0**-12)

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
    def shoot(self, which: Indices, steps: Floats, *, rough: bool = False) -> tuple[Floats, Mask]:
        """Where each ray meets its root, leaves the domain or gets far; and if it is a root.

        A `rough` root may be off by 10⁻¹⁰ of its ray.
        """
        rays = _Rays(self.flats, which, self.centres.take(which, axis=0), steps, self.blurs[which])
        rays.newton(np.arange(len(which)), np.ones(len(which)), rough=rough)
        rays.approach_edge()
        rays.bisect()
        return rays.starts + rays.low[:, None] * steps, rays.found

    @np.errstate(all="ignore")
    def endings(self, which: Indices, ends: Floats, found: Mask) -> Indices:
        """ROOT, BURIED or NONE for each shot. A root is buried where D grows without bound."""
        kinds = np.where(found, ROOT, NONE)
        rest = np.flatnonzero(~found & (self.flats.rows[which, -2] > 0))
        spans = ends[rest] - self.centres[which[rest]]
        trials = ends[rest, None] - self._approach(which[rest])[..., None] * spans[:, None]
        space = self.flats.charts.space
        trials = self.flats.charts.surface.within_reach(trials.reshape(-1, space.dim))
        first, second = np.diff(space.convert(trials, "eta", "phi").reshape(-1, 3), axis=1).T
        steep = (second > first / 2) & (first > 1e-6)
        kinds[rest[steep & self.at_edge(which[rest], ends[rest])]] = BURIED
        return kinds

    def at_edge(self, which: Indices, ends: Floats) -> Mask:
        """Which shots without a root ended at the domain's edge, and not far away."""
        beyond = ends + self._approach(which)[:, :1] * (ends - self.centres[which])
        return ~self.flats.charts.space.contains(beyond, "eta")

    def _approach(self, which: Indices) -> Floats:
        return self.blurs[which, None].clip(2.0**-32) * _APPROACH


def centred(flats: Flats) -> tuple[Fans, Floats]:
    """Fans from which the zero sets fill a wide angle, and the values of g from `descend`.

    From one of two sites that are very far apart, most rays meet the domain's edge first.
    """
    centres, least = descend(flats)
    far = np.flatnonzero(least < -_FAR_APART * flats.charts.rows[:, 0, -2])
    if len(far) and flats.axes.shape[1] == centres.shape[1] and flats.charts.space.domain("eta"):
        ends, found = Fans(flats, centres).shoot(far, flats.charts.last_sites(far) - centres[far])
        middles = centres[far] / 2 + ends / 2
        metric = flats.charts.metric(middles)
        with np.errstate(all="ignore"):  # Angles mean nothing where the metric is nearly singular.
            found &= np.linalg.det(metric) > 1e-6 * np.einsum("kii->ki", metric).prod(axis=1)
        centres[far[found]] = middles[found]
    return Fans(flats, centres), least


class _Rays:
    """The search along rays ``starts + t * steps``. g is negative at `low`, and not at `high`.

    A ray is `open` until its root is `found`, which then becomes `low`, or is known to be missing.
    """

    def __init__(
        self, flats: Flats, which: Indices, starts: Floats, steps: Floats, blurs: Floats
    ) -> None:
        self.flats, self.which, self.starts, self.steps = flats, which, starts, steps
        self.low, self.high = np.zeros(len(which)), np.full(len(which), np.inf)
        self.bits = 30 if is_implicit(flats.charts.space) else 42  # How near to come to an edge.
        # Beside an edge g bends within a short way, so a short step proves nothing. A small g does.
        bends = flats.rows[which, -2] * bool(flats.charts.space.domain("eta"))
        self._bends = np.where(bends > 0, bends, np.inf)
        self.almost = 1 - blurs.clip(2.0**-self.bits)
        self.found, self.open = np.zeros(len(which), bool), np.ones(len(which), bool)

    def newton(
        self, rows: Indices, t: Floats, edges: Floats | None = None, *, rough: bool = False
    ) -> None:
        """A few safeguarded steps. Those that leave the domain stop there.

        Given where the rays leave it, steps are taken in the logarithm of the distance to there.
        """
        for _ in range(_NEWTON_STEPS):
            if not len(rows):
                break
            steps = self.steps.take(rows, axis=0)
            x = self.starts.take(rows, axis=0) + t[:, None] * steps
            g, slopes = self.flats.slopes(self.which[rows], x)
            move = -g / (rate := dot(slopes, steps))
            if edges is not None:
                move = (t - edges[rows]) * np.expm1(move / (t - edges[rows]))
            low, high = np.where(g < 0, t, self.low[rows]), np.where(g < 0, self.high[rows], t)
            scale = np.minimum(t * rate, self._bends[rows])
            grain = 4e-15 * t * rate + 1e-15 * dot(np.abs(slopes), np.abs(x))
            if edges is None:
                close = np.abs(g) < grain + (_ROUGH if rough else _FINE) * scale
            else:
                room = np.minimum(t, edges[rows] - t)
                close = (np.abs(g) < grain) | (np.abs(move) < _FINE * room)
            close &= rate > 0
            self.low[rows], self.high[rows] = np.where(close, t + move, low), high
            limit = _FARTHEST if edges is None else edges[rows] * self.almost[rows]
            self.found[rows], self.open[rows] = close, (going := ~close & (low < limit))
            halfway = np.where(high < np.inf, low / 2 + high / 2, 4 * t * t)
            trusted = (rate > 0) & (low < t + move) & (t + move < high)
            going &= ~np.isnan(g)
            rows, t = rows[going], np.minimum(np.where(trusted, t + move, halfway), limit)[going]

    def approach_edge(self) -> None:
        """Find the edge for rays that left the domain, and come back from there."""
        rows, edges = np.flatnonzero(self.open & (self.high < np.inf)), self.high.copy()
        if is_implicit(self.flats.charts.space) and not self.flats.charts.space.domain("eta"):
            return
        if not len(rows):
            return
        space, reached = self.flats.charts.space, []
        inner = space.convert(self.starts[rows], "eta", "domain")
        for _ in range(_NEWTON_STEPS):
            if not len(rows):
                break
            x = self.starts[rows] + edges[rows, None] * self.steps[rows]
            margins, _, normals = space.trace(x, "eta", ("domain",), jacobian=True)[0]
            rates = dot(normals, self.steps[rows, None]) * edges[rows, None]
            shares = _first_zeros(inner, margins, rates)
            edges[rows] *= shares
            reached.append(rows[settled := np.abs(shares - 1) < _FINE])
            going = ~settled & (shares > 0) & (shares < np.inf)
            rows, inner = rows[going], inner[going]
        rows = np.concatenate(reached)
        self.newton(rows, edges[rows] * self.almost[rows], edges)

    def bisect(self) -> None:
        """Settle the rest slowly, on a scale that is logarithmic far out."""
        if not len(rows := np.flatnonzero(self.open)):
            return
        along = _along(self.flats, self.which[rows], self.starts[rows], self.steps[rows])
        low, high = np.arcsinh(np.minimum([self.low[rows], self.high[rows]], _FARTHEST) * 2.0**20)
        low, high = last_good(
            lambda some, u: along(some, np.sinh(u) / 2**20)[0] < 0, low, high, self.bits + 8
        )
        self.low[rows] = np.sinh(low) / 2**20
        high = np.sinh(high) / 2**20
        self.found[rows] = ~np.isnan(along(np.arange(len(rows)), high)[0]) & (high < _FARTHEST / 2)


def _first_zeros(starts: Floats, ends: Floats, rates: Floats) -> Floats:
    """Where the first margin of each ray (k, sides) vanishes, from those at 0 and 1 and rates at 1.

    A parabola through them is exact for quadratic sides. Close by, Newton's step cancels less.
    """
    bends = (rates - ends + starts).clip(max=0)
    slopes = ends - starts - bends
    roots = np.sqrt(slopes**2 - 4 * bends * starts)
    zeros = np.where(slopes < 0, 2 * starts / (roots - slopes), (roots + slopes) / (-2 * bends))
    steps = np.where(rates < 0, 1 - ends / rates, np.inf)
    zeros = np.where((np.abs(steps - 1) > 1e-4) & (zeros > 0) & (zeros < steps), zeros, steps)
    return np.minimum.reduce([*zeros.T, np.full(len(zeros), np.inf)])
