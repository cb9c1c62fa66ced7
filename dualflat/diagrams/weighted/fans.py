"""Rays within flats, from points where g is negative. Each meets the zero set at most once."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.weighted import gaps
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.diagrams.weighted.gaps import Section, dot, every
from dualflat.diagrams.weighted.roots import Ends, Reach, endings, roots
from dualflat.diagrams.weighted.sides import margins_along, sides_of
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask

TILT = 2.0**-10  # Keeps rays off the points of contact that symmetric input has on its axes.

_FARTHEST = 2.0**84
_FAR_APART = 16
_CLEARANCE = 64  # Roundings.
_MOST_CORNERS = 256


class Fans:
    """A centre in each flat, and the rays from there.

    Attributes
    ----------
    centres, axes : (k, d) and (k, q, d) arrays
        The axes are orthonormal at the centres, so a small zero set is about a sphere.
    depths, slopes : (k,) and (k, d) arrays
        g and its gradient at the centres.
    blurs : (k,) array
        The share of the way to the domain's edge that is lost in the rounding of that edge.
    """

    @np.errstate(all="ignore")
    def __init__(self, flats: Flats, centres: Floats) -> None:
        self.flats, self.centres, self.surface = flats, centres, flats.charts.surface
        self.axes = orthonormal(flats.axes, flats.charts.metric(centres))
        self.depths, self.slopes = flats.slopes(np.arange(len(centres)), centres)
        self.blurs, space = np.full(len(centres), gaps.closeness(self.surface)), self.surface.space
        self.units = np.full(len(centres), np.inf)
        if sides_of(space):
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
        return steps * np.where((length > 0) & (length < np.inf), length, 1)[:, None]

    def shoot(self, which: Indices, steps: Floats, accuracy: float = 2.0**-16) -> Shots:
        """Follow rays to their roots, which err by about `accuracy`² of the way, or their ends."""
        rays = _Rays(self, which, self.centres.take(which, axis=0), steps)
        limits = gaps.reach(self.surface, rays.starts, steps, _FARTHEST)
        reach = Reach(limits, self.blurs[which], self.units[which])
        ends = roots(rays, self.depths[which], np.ones(len(which)), reach, accuracy)
        return Shots(rays.starts + ends.t[:, None] * steps, rays, ends)

    @np.errstate(all="ignore")
    def landmarks(self, which: Indices) -> tuple[Indices, Floats]:
        """Rows of `which`, and unit headings in which the zero set can do much in a narrow angle.

        Those lead to the lightest site, to the domain's corners, and to the least of g.
        """
        charts, rows = self.flats.charts, np.arange(len(which))
        open_rows, open_ways = self._ways_down(which)
        rows = np.append(rows, open_rows)
        ways = np.vstack([charts.last_sites(which) - self.centres[which], open_ways])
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
        if not sides_of(space.dual) or isinstance(self.surface, Section):
            return which[:0], centres[:0]
        theta = space.convert(centres, "eta", "theta")
        theta -= self.slopes[which] / self.flats.rows[which, -2:-1]
        margins, _, normals = space.trace(theta, "theta", ("domain",), jacobian=True)[0]
        (rows, sides), held = np.nonzero(margins <= 0), np.flatnonzero(every(margins > 0))
        to_centres = space.convert(theta[held], "theta", "eta") - centres[held]
        return np.append(rows, held), np.vstack([-normals[rows, sides], to_centres])

    def _corner_headings(self, which: Indices) -> tuple[Indices, Floats]:
        dim, space = self.axes.shape[1], self.surface.space
        if not 0 < math.comb(sides_of(space), dim) <= _MOST_CORNERS:
            return which[:0], np.zeros((0, dim))
        margins, _, normals = space.trace(self.centres[which], "eta", ("domain",), jacobian=True)[0]
        sides = np.array([*itertools.combinations(range(margins.shape[1]), dim)])
        rates = np.einsum("ksd,kqd->ksq", normals / margins[..., None], self.axes[which])[:, sides]
        owners, corners = np.nonzero(np.abs(np.linalg.det(rates)) > 0)
        return owners, np.linalg.solve(rates[owners, corners], -np.ones(dim))


def centred(flats: Flats, centres: Floats, least: Floats) -> Fans:
    """Fans from which the zero sets fill a wide angle, given points where g is `least`.

    From one of two sites that are very far apart, most rays meet the domain's edge first.
    """
    fans = Fans(flats, centres)
    far = np.flatnonzero(least < -_FAR_APART * flats.charts.rows[:, 0, -2])
    if not (len(far) and flats.axes.shape[1] == centres.shape[1] and sides_of(fans.surface.space)):
        return fans
    shots = fans.shoot(far, flats.charts.last_sites(far) - centres[far])
    middles = centres[far] / 2 + shots.x / 2
    metric = flats.charts.metric(middles)
    with np.errstate(all="ignore"):  # Angles mean nothing where the metric is nearly singular.
        good = np.linalg.det(metric) > 1e-6 * np.einsum("kii->ki", metric).prod(axis=1)
    centres = centres.copy()
    centres[far[good & shots.found]] = middles[good & shots.found]
    return Fans(flats, centres)


class _Rays(NamedTuple):
    """The functions g along ``starts + t * steps``."""

    fans: Fans
    which: Indices
    starts: Floats
    steps: Floats

    @property
    def surface(self) -> Surface:
        return self.fans.surface

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        x, steps = self._points(rows, t)
        flats, which = self.fans.flats, self.which[rows]
        g, slopes = flats.slopes(which, x)
        sizes = np.abs(slopes) + np.abs(flats.rows[:, :-2]).take(which, axis=0)
        return g, dot(slopes, steps), 4 * ROUNDING * dot(sizes, np.abs(x))

    def margins(self, rows: Indices, t: Floats) -> Any:
        return margins_along(self.fans.surface, *self._points(rows, t))

    def _points(self, rows: Indices, t: Floats) -> tuple[Floats, Floats]:
        steps = self.steps.take(rows, axis=0)
        return self.starts.take(rows, axis=0) + t[:, None] * steps, steps


class Shots(NamedTuple):
    """The points (k, d) where rays meet their roots, leave the domain or get far."""

    x: Floats
    rays: _Rays
    ends: Ends

    @property
    def found(self) -> Mask:
        """Which of the points are roots."""
        return self.ends.found

    def kinds(self) -> Indices:
        """ROOT, BURIED or LOOSE for each."""
        return endings(self.rays, self.ends, self.rays.fans.blurs[self.rays.which])
