"""Rays within flats, from points where g is negative. Each meets the zero set at most once."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.domain import flat_sides, inequalities, stated_sides
from dualflat.diagrams.exits import closeness
from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.tables import dot, every
from dualflat.diagrams.weighted import gaps
from dualflat.diagrams.weighted.descent import falls
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.diagrams.weighted.roots import Ends, Reach, endings, roots, steepening
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.spaces import Space

TILT = 2.0**-10  # Keeps rays off the points of contact that symmetric input has on its axes.

_FARTHEST = 2.0**84
_VERY_CLOSE = 2.0**-8
_FAR_APART = 16
_CLEARANCE = 64  # Roundings.
_MOST_CORNERS = 256
_STRIDES = 0.6 ** np.arange(1, 22)


class Fans:
    """A centre in each flat, and the rays from there.

    Attributes
    ----------
    centres, axes : (k, d) and (k, q, d) arrays
        The axes are orthonormal at the centres, so a small zero set is about a sphere.
    depths, slopes : (k,) and (k, d) arrays
        g and its gradient at the centres.
    affine : (k, d) and (k,) arrays
        The gradient of g less its multiple of φ, and the value of that at the centres.
    blurs : (k,) array
        The share of the way to the domain's edge that is lost in the rounding of that edge.
    """

    @np.errstate(all="ignore")
    def __init__(self, flats: Flats, centres: Floats) -> None:
        self.flats, self.centres, self.surface = flats, centres, flats.charts.surface
        self.axes = orthonormal(flats.axes, flats.metric(slice(None), centres))
        self.depths, self.slopes = flats.slopes(np.arange(len(centres)), centres)
        self.affine = flats.charts.affine_parts(flats.rows, centres)
        self.blurs, space = np.full(len(centres), gaps.least_blur(self.surface)), self.surface.space
        self.units = np.full(len(centres), np.inf)
        if stated_sides(space):
            errors = _CLEARANCE * np.spacing(np.abs(centres))
            margins, slips, _ = space.trace(centres, "eta", ("domain",), error=errors)[0]
            self.blurs = np.fmax.reduce([*(slips / margins).T, self.blurs]).clip(max=2.0**-12)
            self.units = np.where(flats.rows[:, -2] > 0, flats.rows[:, -2], np.inf)

    @np.errstate(all="ignore")
    def aim(self, which: Indices, headings: Floats) -> Floats:
        """Steps (k, d) from unit headings (k, q), sized so that a quadratic g has its root at 1."""
        steps = np.einsum("kq,kqd->kd", headings, self.axes.take(which, axis=0))
        rate, depth = dot(self.slopes.take(which, axis=0), steps), -self.depths[which]
        bend = self.flats.rows[which, -2]
        root = np.sqrt(rate**2 + 2 * bend * depth)
        length = np.where(rate > 0, 2 * depth / (rate + root), (root - rate) / bend)
        length = np.where((length > 0) & (length < np.inf), length, 1)
        # A step that is lost in the rounding of its centre would never get to its root.
        grains = np.spacing(np.abs(self.centres.take(which, axis=0)))
        return steps * np.fmax(length, np.minimum.reduce([*(grains / np.abs(steps)).T]))[:, None]

    def shoot(self, which: Indices, steps: Floats, accuracy: float = 2.0**-16) -> Shots:
        """Follow rays to their roots, which err by about `accuracy`² of the way, or their ends."""
        rays = _Rays(self, which, steps)
        limits = gaps.reach(self.surface, rays.starts, steps, _FARTHEST)
        reach = Reach(limits, self.blurs[which], self.units[which])
        ends = roots(rays, self.depths[which], np.ones(len(which)), reach, accuracy)
        return Shots(rays.starts + ends.t[:, None] * steps, rays, ends)

    @np.errstate(all="ignore")
    def landmarks(self, which: Indices) -> tuple[Indices, Floats]:
        """Rows of `which`, and unit headings in which the zero set can do much in a narrow angle.

        Those lead to the lightest site, to the domain's corners, and to the extremes of g.
        """
        to_sites = np.arange(len(which)), self.flats.charts.last_sites(which) - self.centres[which]
        found: Any = to_sites, self._ways_down(which), self._ways_up(which)
        rows, ways = map(np.concatenate, zip(*found, strict=True))
        axes = self.axes[which[rows]]
        usable = np.isfinite(ways.sum(axis=1) + axes.sum(axis=(1, 2)))
        rows, ways, axes = rows[usable], ways[usable], axes[usable]
        scales = np.abs(axes).sum(axis=1).clip(np.finfo(float).tiny)
        headings = np.einsum("kd,kdq->kq", ways / scales, np.linalg.pinv(axes / scales[:, None]))
        owners, to_corners = self._corner_headings(which)
        owners, headings = np.append(rows, owners), np.vstack([headings, to_corners])
        lengths = np.linalg.norm(headings, axis=1)
        usable = (lengths > 0) & (lengths < np.inf)
        return owners[usable], (headings / lengths[:, None])[usable]

    def _ways_down(self, which: Indices) -> tuple[Indices, Floats]:
        """To Lemma 3's centre. If that is beyond a side of its domain, along that side's normal."""
        space, centres = self.surface.space, self.centres[which]
        if not stated_sides(space.dual) or isinstance(self.surface, SliceSurface):
            return which[:0], centres[:0]
        theta, rows, ways, _ = falls(self.flats, which)
        held = np.setdiff1d(np.arange(len(which)), rows)
        to_centres = space.convert(theta[held], "theta", "eta") - centres[held]
        return np.append(rows, held), np.vstack([ways, to_centres])

    def _ways_up(self, which: Indices) -> tuple[Indices, Floats]:
        """To the summits of g along a curved edge of the domain, if φ is finite there.

        Each point of that edge is the limit of η along a ray in θ, so the search turns those rays.
        """
        space, starts = self.surface.space, _finite_ways(self.surface.space)
        if not len(starts):
            return which[:0], starts
        rows, ways = np.arange(len(which)).repeat(len(starts)), np.tile(starts, (len(which), 1))
        bends, slopes = self.flats.rows[which[rows], -2:-1], self.affine[0][which[rows], None]
        for stride in _STRIDES:
            trials = ways[:, None] + stride * np.vstack([np.eye(space.dim), -np.eye(space.dim)])
            eta, phi = _far_out(space, trials := np.hstack([ways[:, None], trials]))
            best = np.arange(len(rows)), np.fmax(bends * phi + dot(slopes, eta), -np.inf).argmax(1)
            ways = trials[best]
        distinct = np.unique(np.column_stack([rows, ways.round(2)]), axis=0, return_index=True)[1]
        return rows[distinct], (eta[best] - self.centres[which[rows]])[distinct]

    def _corner_headings(self, which: Indices) -> tuple[Indices, Floats]:
        """In a plane, the corners at infinity count too. They lie both ways along each side."""
        dim, space = self.axes.shape[1], self.surface.space
        if not stated_sides(space) or math.comb(stated_sides(space), dim) > _MOST_CORNERS:
            return which[:0], np.zeros((0, dim))
        margins, _, normals = space.trace(self.centres[which], "eta", ("domain",), jacobian=True)[0]
        rates = np.einsum("ksd,kqd->ksq", normals / margins[..., None], self.axes[which])
        sides = np.array([*itertools.combinations(range(margins.shape[1]), dim)], int)
        systems = rates[:, sides.reshape(-1, dim)]
        owners, corners = np.nonzero(np.abs(np.linalg.det(systems)) > 0)
        headings = np.linalg.solve(systems[owners, corners], -np.ones(dim))
        if dim != 2:
            return owners, headings
        along = rates.reshape(-1, 2)[:, ::-1] * [1, -1]
        rows = np.arange(len(which)).repeat(margins.shape[1])
        return np.r_[owners, rows, rows], np.vstack([headings, along, -along])


@np.errstate(all="ignore")
def centred(flats: Flats, centres: Floats, least: Floats) -> Fans:
    """Fans from which the zero sets fill a wide angle, given points where g is `least`."""
    fans, space, moved = Fans(flats, centres), flats.charts.space, centres.copy()
    # From one of two sites that are very far apart, most rays meet the domain's edge first.
    far = np.flatnonzero(least < -_FAR_APART * flats.charts.rows[:, 0, -2])
    if len(far) and flats.axes.shape[1] == centres.shape[1] and stated_sides(space):
        shots = fans.shoot(far, flats.charts.last_sites(far) - centres[far])
        metric = flats.charts.metric(middles := centres[far] / 2 + shots.x / 2)
        # Angles mean nothing where the metric is nearly singular.
        good = np.linalg.det(metric) > 1e-6 * np.einsum("kii->ki", metric).prod(axis=1)
        moved[far[good & shots.ends.found]] = middles[good & shots.ends.found]

    # From between two very close sites, nearly all of their bisector lies in two tiny angles.
    rates = dot(fans.axes, fans.slopes[:, None])
    steepness = np.sqrt(dot(rates, rates))
    ways = np.einsum("kq,kqd->kd", rates / -steepness[:, None], fans.axes)
    lengths = flats.extent / np.maximum.reduce([*np.abs(ways).T])
    lengths = lengths.clip(max=1) if stated_sides(space) or stated_sides(space.dual) else lengths
    if len(close := np.flatnonzero((least < 0) & (-least < steepness * lengths * _VERY_CLOSE**2))):
        steps = ways[close] * (lengths[close, None] * _VERY_CLOSE)
        moved[close] += np.fmin(fans.shoot(close, steps).ends.t / 2, 1)[:, None] * steps
    return Fans(flats, moved) if len(far) or len(close) else fans


def _far_out(space: Space, ways: Floats, reach: float = 2.0**16) -> list[Floats]:
    """The η and φ far along some directions (..., d) in θ."""
    theta = space.anchor.theta + reach * ways / np.linalg.norm(ways, axis=-1, keepdims=True)
    return [part.value for part in space.trace(theta, "theta", ("eta", "phi"))]


@functools.lru_cache(maxsize=64)
def _finite_ways(space: Space) -> Floats:
    """(k, d): some directions in θ along which φ stays finite, unless all sides are flat."""
    ways = np.random.default_rng(0).normal(size=(8 * space.dim, space.dim))
    ways = ways[: len(ways) * (inequalities(space) > len(flat_sides(space)))]
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    return ways[np.abs(_far_out(space, ways)[1] - _far_out(space, ways, 2.0**15)[1]) < 1 / 64]


class _Rays:
    """The functions g along ``starts + t * steps``: a multiple of φ, and a line in t."""

    def __init__(self, fans: Fans, which: Indices, steps: Floats) -> None:
        self.fans, self.surface, self.which, self.steps = fans, fans.surface, which, steps
        self.starts, slopes = fans.centres.take(which, axis=0), fans.affine[0].take(which, axis=0)
        self._bends, self._levels = fans.flats.rows[which, -2], fans.affine[1][which]
        self._rates = dot(slopes, steps)

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        steps = self.steps.take(rows, axis=0)
        x = self.starts.take(rows, axis=0) + t[:, None] * steps
        margins, phi, theta = (part.value for part in gaps.potential(self.surface, x))
        bends, levels, rates = self._bends[rows], self._levels[rows], self._rates[rows]
        curved, rises = np.where(bends, [bends * phi, bends * dot(theta, steps)], 0)
        g = np.where(every(margins > 0) & (curved < np.inf), curved + levels + t * rates, np.nan)
        grain = np.abs(levels) + t * np.abs(rates) + np.abs(curved)
        flats = self.fans.flats
        if flats.charts.precise.any() and (some := flats.charts.precise[self.which[rows]]).any():
            g[some], slopes = flats.slopes(self.which[rows[some]], x[some])
            grain[some] = dot(np.abs(slopes), np.abs(x[some]))
        return g, rises + rates, 4 * ROUNDING * grain

    def exits(self, rows: Indices) -> Floats:
        return 1 / closeness(self.surface.space, self.starts[rows], self.steps[rows])


class Shots(NamedTuple):
    """The points (k, d) where rays meet their roots, leave the domain or get far."""

    x: Floats
    rays: _Rays
    ends: Ends

    def kinds(self) -> Indices:
        """ROOT, BURIED or LOOSE for each."""
        blurs = self.rays.fans.blurs[self.rays.which]
        return endings(self.ends, steepening(self.rays, self.ends, blurs))
