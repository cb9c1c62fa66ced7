"""The gap along lifted segments ``starts + t * steps``, from floats or from balls.

Either way t and the answers are floats, so that one search serves both. A search on balls that
runs out of digits in t goes on with a `part` of the segment.
"""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from dualflat.diagrams.domain import float_cuts, inequalities, stated_sides
from dualflat.diagrams.exits import closeness, has_quadratic_sides
from dualflat.diagrams.surface import Surface, is_implicit
from dualflat.diagrams.tables import dot, every
from dualflat.diagrams.weighted import gaps
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.runtime.rationals import precision
from dualflat.spaces.numeric.arithmetic import to_balls

_BLUR = 2.0**-30  # Parting planes are right to this share of their terms.
_FARTHEST = 2.0**150  # Rounded input can put a vertex 2⁵³ away, and z is like its square.


class Bounds(NamedTuple):
    """A value that must be negative above the surface, its slope, and the errors of both.

    It is the gap at points `inside` the domain. Elsewhere it is minus a margin that fails, or NaN
    if none is known.
    """

    values: Floats
    slopes: Floats
    noise: Floats
    drift: Floats
    inside: Mask


class Segments:
    """Floats (k, d + 1), each off by ``errors + t * step_errors``, for t up to `limits`."""

    exact, whole = False, True

    def __init__(self, surface: Surface, starts: Any, steps: Any, rays: Mask, *errors: Any) -> None:
        self.surface, self.starts, self.steps, self._errors = surface, starts, steps, errors
        self.implicit = is_implicit(surface.space)
        far = gaps.reach(surface, starts[:, :-1], steps[:, :-1], _FARTHEST)
        self.limits = np.where(rays, far, np.minimum(far, 1))

    def points(self, rows: Any, t: Floats) -> Any:
        """(k, d + 1): the points at t."""
        return self.starts.take(rows, axis=0) + t[:, None] * self.steps.take(rows, axis=0)

    def levelled(self) -> Segments:
        """The same at a constant z, whose slope could otherwise drown that of φ."""
        found = copy.copy(self)
        found.steps = self.steps.copy()
        found.steps[:, -1] *= 0
        return found

    def errors(self, rows: Indices, t: Floats) -> Floats:
        """(k, d + 1): their errors."""
        first, second = (part.take(rows, axis=0) for part in self._errors)
        return first + t[:, None] * second

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The gaps, NaN outside the domain; their slopes; and what rounding adds to them."""
        points, steps = self.points(rows, t), self.steps.take(rows, axis=0)
        margins, phi, theta = (part.value for part in gaps.potential(self.surface, points[:, :-1]))
        values = np.where(every(margins > 0), phi - points[:, -1], np.nan)
        grain = 4 * ROUNDING * (dot(np.abs(theta), np.abs(points[:, :-1])) + np.abs(phi))
        return values, dot(theta, steps[:, :-1]) - steps[:, -1], grain

    def exits(self, rows: Indices) -> Floats:
        """The t at which they leave the domain."""
        return 1 / closeness(self.surface.space, self.starts[rows, :-1], self.steps[rows, :-1])

    def bounds(self, rows: Indices, t: Floats) -> Bounds:
        """What the points at t say about where the segments can be above the surface."""
        points, errors = self.points(rows, t), self.errors(rows, t)
        steps, slips = self.steps.take(rows, axis=0), self._errors[1].take(rows, axis=0)
        values, noise, theta, doubts, _ = gaps.measure(self.surface, points, errors)
        inside = ~np.isnan(values)
        slopes = np.where(inside, dot(theta, steps[:, :-1]) - steps[:, -1], np.nan)
        drift = dot(np.abs(theta), slips[:, :-1]) + dot(doubts, np.abs(steps[:, :-1]))
        found = Bounds(values, slopes, noise, drift + slips[:, -1], inside)
        if not inside.all() and stated_sides(self.surface.space):
            x, steps, slips, errors = (a[~inside, :-1] for a in (points, steps, slips, errors))
            margins, blurs, normals = self.surface.space.trace(
                x, "eta", ("domain",), error=errors, jacobian=True
            )[0]
            sides = np.arange(len(x)), (margins > -blurs).argmin(axis=1)
            margins, normals, blurs = margins[sides], normals[sides], blurs[sides]
            margins[margins > -blurs] = np.nan
            values[~inside], noise[~inside] = -margins, blurs
            slopes[~inside] = 0 * margins - dot(normals, steps)
            found.drift[~inside] = dot(np.abs(normals), slips)
        self._bound_by_planes(found, points, self.steps.take(rows, axis=0))
        if not self.implicit:  # Floats that give out prove nothing.
            lost = np.isnan(slopes)
            found.drift[lost], slopes[lost] = np.inf, 0
        return found

    def _bound_by_planes(self, bounds: Bounds, points: Any, steps: Any) -> None:
        """Bound the points well outside by planes, unless the margins are known to be concave."""
        if bounds.inside.all() or (has_quadratic_sides(self.surface.space) and not self.implicit):
            return
        rows = np.flatnonzero(~bounds.inside)
        x, steps = points[rows, :-1].astype(float), steps[rows, :-1].astype(float)
        planes = _parting_planes(self.surface, x)
        terms = np.column_stack([planes[:, :-1] * x, planes[:, -1]]), planes[:, :-1] * steps
        table = [-part.sum(axis=1) for part in terms] + [_BLUR * abs(part).sum(1) for part in terms]
        for whole, part in zip(bounds, table, strict=False):
            whole[rows[table[0] > table[2]]] = part[table[0] > table[2]]


class ExactSegments(Segments):
    """The same on balls of `bits` bits. `whole` ones run between corners of the envelope."""

    exact = True

    def __init__(self, surface: Surface, starts: Any, steps: Any, rays: Mask, bits: int) -> None:
        super().__init__(surface, starts, steps, rays)
        self.bits = bits

    def part(self, rows: Indices, low: Floats, high: Floats) -> ExactSegments:
        """The stretches between two values of t, as segments of their own."""
        with precision(self.bits):
            steps = self.steps[rows] * (to_balls(high) - to_balls(low))[:, None]
        found = ExactSegments(self.surface, self.points(rows, low), steps, low > high, self.bits)
        found.whole = False
        return found

    def points(self, rows: Any, t: Floats) -> Any:
        """(k, d + 1): the points at t, as balls."""
        with precision(self.bits):
            return super().points(rows, to_balls(t))

    def at(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The gaps, NaN outside the domain; their slopes; and what rounding adds to them."""
        inside, gap, slope = self._gaps(rows, t)
        values, slopes, noise = np.full((3, len(t)), np.nan)
        (values[inside], noise[inside]), slopes[inside] = rounded(gap), slope.astype(float)
        return values, slopes, noise

    def exits(self, rows: Indices) -> Floats:
        """The t at which they leave the domain."""
        starts, steps = self.starts[rows, :-1], self.steps[rows, :-1]
        with precision(self.bits):
            return 1 / closeness(self.surface.space, starts, steps, self.bits).astype(float)

    def bounds(self, rows: Indices, t: Floats) -> Bounds:
        """What the points at t say about where the segments can be above the surface."""
        table = np.full((2, len(t)), arb.nan())
        inside, gap, slope = self._gaps(rows, t)
        with precision(self.bits):
            table[:, inside] = np.array([gap, slope]) / _overflow(gap)
            if not inside.all() and stated_sides(self.surface.space):
                margins, slopes = self._margins(rows[~inside], t[~inside])
                sides = np.arange(len(margins)), (margins > 0).argmin(axis=1)
                failing = np.where(margins[sides] > 0, np.nan, -1.0)
                table[:, ~inside] = failing * np.array([margins[sides], slopes[sides]])
        (values, slopes), (noise, drift) = rounded(table)
        found = Bounds(values, slopes, noise, drift, inside & ~np.isnan(values))
        self._bound_by_planes(found, self.points(rows, t), self.steps[rows])
        return found

    def _gaps(self, rows: Indices, t: Floats) -> tuple[Mask, Any, Any]:
        with precision(self.bits):
            points = self.points(rows, t)
            inside, (gap, theta) = gaps.exact_gaps(self.surface, points, self.bits, slopes=True)
            steps = self.steps[rows[inside]]
            return inside, gap, (theta * steps[:, :-1]).sum(axis=1) - steps[:, -1]

    def _margins(self, rows: Indices, t: Floats) -> Any:
        """Slopes are central differences, which are exact for quadratic sides."""
        with precision(self.bits):
            x, nudge = self.points(rows, t)[:, :-1], arb(2) ** -(self.bits // 3)
            steps = self.steps[rows, :-1] * nudge
            margins, ahead, behind = self.surface.margin_balls(
                np.array([x, x + steps, x - steps]), self.bits
            )
            return margins, (ahead - behind) / (2 * nudge)


def _parting_planes(surface: Surface, x: Floats) -> Floats:
    """Rows that are positive at (η, 1) in the domain, and negative at points (k, d) outside it.

    The horizon of an iteration counts as a side.
    """
    frame, planes = surface.diagram.frame, np.zeros((len(x), x.shape[1] + 1))
    near = every(np.abs(x) < surface.horizon) | (not is_implicit(surface.space))
    rows, axes = np.flatnonzero(~near), np.abs(x[~near]).argmax(axis=1)
    planes[rows, axes], planes[rows, -1] = -np.sign(x[rows, axes]), surface.horizon
    if near.any() and inequalities(surface.space):
        planes[near] = float_cuts(frame, frame.home[None], x[near])[0]
    return planes


# Dividing a gap and its slope by the same number changes no bound, and keeps them in floats.
_overflow = np.frompyfunc(lambda gap: gap.mid() if gap > 1e100 else 1, 1, 1)
