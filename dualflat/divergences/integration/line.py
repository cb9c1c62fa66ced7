"""Integrals over the line, and sums over the integers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.divergences.integration import tails
from dualflat.divergences.integration.adaptive import (
    BLUR,
    NOTHING,
    VALUE,
    Goal,
    Panels,
    Sums,
    integrate,
    joined,
)
from dualflat.divergences.integration.integrand import Terms
from dualflat.divergences.integration.rays import FARTHEST, OCTAVE, VERY_NEAREST, Rays, cover
from dualflat.divergences.integration.rules import NODES, counting_rule, smooth_rule
from dualflat.divergences.laws.law import Landmarks, Rows
from dualflat.spaces.points import Array

# Where rays are probed, and cut into their first panels.
_LADDER = OCTAVE * np.array([0, 2.75, 4.5, 8, 14, 26, 44, 72, 120, 200, 320, np.inf])[:, None]
# A tail is what it will stay from this far out.
_FAR = 40
# What is this far below the highest probe, in logarithms, adds nothing.
_NEGLIGIBLE = 36


class Line(NamedTuple):
    """One integral for each row of `marks`, of ``terms(owners, base, offset)``."""

    terms: Callable[[Rows, Array, Array], Terms]
    marks: Landmarks
    discrete: bool
    goal: Goal

    def integrate(self) -> Sums:
        """The sums of every row."""
        count = len(self.marks.base)
        rays = self._outward() if self.discrete else cover(self.marks)
        rays, unfinished = self._shortened(rays)
        if self.discrete:
            rule = counting_rule(
                lambda rows, x: self.terms(rows, np.zeros(len(rows)), x), self.goal.kind
            )
            sums = integrate(rule, self._runs(rays), count, self.goal)
        else:
            rays = self._deepened(rays, unfinished)
            rule = smooth_rule(lambda lines, u: self._along(rays, lines, u), self.goal.kind)
            sums = integrate(rule, _panels(rays), count, self.goal)
        if not unfinished.size:
            return sums
        rest = tails.remainders(self._at_rungs(rays, unfinished), self.goal)
        owners = np.concatenate([np.arange(count), rays.owner[unfinished]])
        return joined([sums, rest]).gathered(owners, count)[0]

    def _along(self, rays: Rays, lines: Rows, u: Array) -> tuple[Terms, Array]:
        offset, slope = rays.at(lines, u)
        offset = np.round(offset) if self.discrete else offset
        return self.terms(rays.owner[lines], rays.base[lines], offset), slope

    def _at_rungs(self, rays: Rays, lines: Rows) -> Terms:
        terms, slope = self._along(rays, lines, rays.end[lines] + tails.RUNGS)
        return terms.times_exp(np.log(slope))

    def _shortened(self, rays: Rays) -> tuple[Rays, Rows]:
        """End each ray after the last probe that matters, and list those that leave a tail."""
        lines = np.arange(len(rays.owner))
        u = np.minimum(
            _LADDER[: np.searchsorted(_LADDER[:, 0], rays.end.max() - 1e-9) + 1], rays.end
        )
        terms, slope = self._along(rays, lines, u)
        logs = np.fmax(terms.logs() + np.log(slope), NOTHING)
        if terms.doubt is not None:
            logs[VALUE] = np.fmax(
                logs[VALUE], np.minimum(terms.doubt + np.log(slope), logs[VALUE].max(axis=0))
            )

        # Stop before densities are lost, if that is far enough out to see the tail.
        known = np.logical_and.accumulate(tails.is_known(terms), axis=0)
        horizon = np.where(known, u, 0).max(axis=0)
        end = np.where(rays.open & (horizon > _FAR), horizon, rays.end)
        logs[:, u > end] = NOTHING

        top = np.full((len(self.marks.base), 3), NOTHING)
        np.maximum.at(top, rays.owner, logs.max(axis=1).T)
        least = (top - _NEGLIGIBLE - BLUR * np.abs(top)).T[:, None, rays.owner]
        matters = ((logs >= least) & (logs > NOTHING)).any(axis=0)
        if self.goal.kind.logarithmic:  # The highest peak can lie between two low probes.
            matters |= ~rays.open & (logs[VALUE] > NOTHING)
        following = np.vstack([u[1:], u[-1:]])
        last = np.minimum(np.where(matters, following, 0).max(axis=0), end)
        unfinished = rays.open & (matters & (u >= end - 1e-9)).any(axis=0)
        return rays._replace(end=last), np.flatnonzero(unfinished)

    def _deepened(self, rays: Rays, unfinished: Rows) -> Rays:
        """Go on towards a rounded edge where no power law can take over."""
        lines = unfinished[(rays.rising[unfinished] == 0) & (rays.grain[unfinished] > 0)]
        if lines.size:
            lines = lines[
                ~(tails.is_power_law(self._at_rungs(rays, lines)) & self.goal.kind.invariant)
            ]
            rays.end[lines] = rays.take(lines).reaching(VERY_NEAREST)
        return rays

    def _positions(self) -> Array:
        position = np.floor(self.marks.base + self.marks.offset)
        return np.where(np.isfinite(position), position, np.nan)

    def _outward(self) -> Rays:
        """One ray down from the lowest landmark of each row, and then one up from the highest."""
        position, count = self._positions(), len(self.marks.base)
        offset = np.concatenate(
            [np.fmin.reduce(position, axis=1), np.fmax.reduce(position, axis=1)]
        )
        zero, sign = np.zeros(2 * count), np.repeat([-1.0, 1.0], count)
        return Rays(
            np.tile(np.arange(count), 2),
            zero,
            offset - sign,
            sign,
            zero,
            zero + FARTHEST,
            zero == 0,
            zero,
        )

    def _runs(self, rays: Rays) -> Panels:
        """Aligned runs of 2ᵏ integers between the rays' ends, the shortest at the landmarks."""
        ends = rays.offset + rays.rising * np.exp(rays.end) * (1 - 1e-9)
        low, high = np.round(ends).reshape(2, -1, 1)
        top = np.log2(max(np.abs(ends).max() + 2, NODES))
        sizes = np.exp2(np.arange(np.log2(NODES), np.ceil(top) + 1))
        starts = (np.floor(self._positions()[..., None] / sizes) * sizes)[..., None]
        breaks = (starts + sizes[:, None] * [0, 1]).reshape(len(low), -1)
        around_zero = np.broadcast_to([0, *sizes, *-sizes], (len(low), 2 * len(sizes) + 1))
        breaks = np.sort(np.hstack([breaks, around_zero]), axis=1)
        start, stop = breaks[:, :-1], breaks[:, 1:]
        owner, _ = chosen = np.nonzero((stop > start) & (stop > low) & (start <= high))
        return Panels(owner, owner, start[chosen], stop[chosen])


def _panels(rays: Rays) -> Panels:
    breaks: Any = np.minimum(_LADDER, rays.end).T
    lines, _ = chosen = np.nonzero(breaks[:, 1:] > breaks[:, :-1])
    return Panels(rays.owner[lines], lines, breaks[:, :-1][chosen], breaks[:, 1:][chosen])
