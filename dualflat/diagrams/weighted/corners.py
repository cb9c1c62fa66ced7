"""The corners and edges of an envelope over (x, z), and on which side of z = φ(x) each lies."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from flint import arb_mat

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.tables import every
from dualflat.diagrams.weighted.gaps import Gaps, exact_gaps, measure
from dualflat.diagrams.weighted.newton import FEW, SHARP, fine_corners
from dualflat.diagrams.weighted.segments import ExactSegments, Segments
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks
from dualflat.spaces.numeric.arithmetic import to_balls

# Where a corner lies. OUT is outside the domain or at infinity, and UP is infinitely far above.
OUT, UP, BELOW, ON, ABOVE = range(5)

_BLOCK = 1 << 11
_ASKEW = 0.7390851332151607  # Keeps the middle of a whole line off round numbers.
_LARGEST = 1e150


class Edges(NamedTuple):
    """Edges of the triangulated envelope, which can repeat a true one.

    Attributes
    ----------
    cells : (k, d + 1) array
        In the plane they go counter-clockwise round an edge that points down through the surface.
    ends : (k, 2) array
        The corners. The first is finite, and no lower in the list of sides than the second.
    """

    cells: Indices
    ends: Indices


class Corners:
    """The corners of an envelope, over the η of the surface's space.

    If the envelope has whole lines for edges, each is a corner with two more corners for rays.

    Attributes
    ----------
    points, errors : (c, d + 1) arrays
        Vertices, and the directions of `rays`.
    rays : (c,) array of bool
    sides : (c,) array
        Where each lies, exactly.
    depths : (c,) array
        The gaps, where floats can tell them.
    """

    def __init__(self, envelope: Envelope, surface: Surface) -> None:
        self.envelope, self.surface = envelope, surface
        self.dim, self.pointed = envelope.dim - 1, envelope.rank == envelope.dim
        self.weights = surface.weights[0]
        self._count = len(envelope.examples)
        table, errors = self._rough()
        self.rays = table[:, -1] == 0
        self.points, self.errors = table[:, :-1].copy(), errors[:, :-1].copy()
        gaps = measure(surface, self.points, self.errors)
        if self.pointed and envelope.lift.fine is not None:
            self._refine(gaps)
        self.sides, self.depths = self._sides(gaps), gaps.values
        # Only now, since a corner that floats got wrong can lie anywhere.
        sample = np.abs(self.points[~self.rays][:: len(table) // 256 + 1])
        self._sizes = np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else 1.0
        self._planes = _tangent_planes(self.points, gaps)
        self._planes[-2:, self.sides != BELOW] = np.nan
        self._columns = np.array([self.points.T, self.errors.T])
        self._columns[1] += 8 * ROUNDING * np.abs(self._columns[0])

    def edges(self) -> Edges:
        """The edges that may have points on both sides of the surface."""
        envelope, width = self.envelope, self.dim + 2
        simplices, adjacent, names = envelope.simplices, envelope.adjacent, envelope.corner_of
        finite = every(simplices != INFINITE)
        if not self.pointed:
            return self._half_lines(np.flatnonzero(finite & (envelope.rank == self.dim)))
        high = ((self.sides == ABOVE) | (self.sides == UP))[names]
        wanted = (adjacent > np.arange(len(adjacent))[:, None]) | ~finite[adjacent]
        wanted &= finite[:, None] & ~(high[:, None] & high[adjacent])
        near, slot = np.divmod(places := np.flatnonzero(wanted), width)
        first, second = names[near], names[adjacent.take(places)]
        kept = np.flatnonzero(first != second)
        kept = kept[~self._are_below(first[kept], second[kept])]
        near, slot, ends = near[kept], slot[kept], np.column_stack([first[kept], second[kept]])
        columns = np.arange(width - 1)
        cells = simplices[near[:, None], columns + (columns >= slot[:, None])].astype(np.intp)
        ranks = self.sides[ends].astype(np.intp) * len(self.sides) - ends
        backward = (ranks[:, 0] < ranks[:, 1]) & ~self.rays[ends[:, 1]]
        ends[backward] = ends[backward, ::-1]
        flip = backward ^ (slot % 2 == 0)
        cells[flip] = cells[flip, ::-1]
        # An edge between equal weights stands upright, over one x.
        weights = self.weights[cells]
        kept = (self.sides[ends[:, 0]] != OUT) | ~every(weights == weights[:, :1])
        return Edges(cells[kept], ends[kept])

    @np.errstate(all="ignore")
    def are_aloof(self, faces: Any) -> Mask:
        """Which faces, a CSR array of their corners, lie below the tangent over their middle."""
        usable = ~np.isnan(self.depths)
        middles = faces @ (self.points * usable[:, None]) / (faces @ (1.0 * usable))[:, None]
        planes = _tangent_planes(middles, measure(self.surface, middles, np.zeros_like(middles)))
        heights = self._heights(
            planes, np.arange(len(middles)).repeat(np.diff(faces.indptr)), faces.indices
        )
        return np.minimum.reduceat(heights, faces.indptr[:-1]) > 0

    def segments(self, starts: Floats, errors: Floats, targets: Indices) -> Segments:
        """From points (k, d + 1) to corners."""
        rays, scales = self.rays[targets], self._scales(starts, targets)
        steps = self.points.take(targets, axis=0) * scales - starts * ~rays[:, None]
        slips = self.errors.take(targets, axis=0) * scales + errors * ~rays[:, None]
        errors, slips = errors + ROUNDING * np.abs(starts), slips + 2 * ROUNDING * np.abs(steps)
        return Segments(self.surface, starts, steps, rays, errors, slips)

    def exact_segments(self, starts: Any, stops: Any, targets: Indices) -> ExactSegments:
        """The same from balls, to corners whose `balls` are the `stops`."""
        rays = self.rays[targets]
        with precision(self.bits):
            steps = stops * self._scales(starts, targets) - np.where(rays[:, None], 0, starts)
        return ExactSegments(self.surface, starts, steps, rays, self.bits)

    @property
    def bits(self) -> int:
        """The precision of `balls`. A sign that they leave open is a tie."""
        return self.envelope.lift.bits + 64

    def balls(self, which: Indices) -> Any:
        """An array of rows of `points`, as balls."""
        distinct, places = np.unique(which, return_inverse=True)
        real = distinct < self._count
        table = np.empty((len(distinct), self.dim + 2), object)
        if real.any():
            table[real] = self.envelope.corner_balls(distinct[real])
        with precision(self.bits):
            if self.envelope.rank == self.dim:
                (line,) = self.envelope.lineality
                table[real] += line * _ASKEW
                table[~real] = line * (1 - 2 * (distinct[~real, None] - self._count))
            if isinstance(self.surface, SliceSurface):
                table = table @ _lifted(self.surface.plane)
        return table[places.reshape(which.shape), :-1]

    def _scales(self, starts: Any, targets: Indices) -> Floats:
        """(k, 1): powers of two that make a ray's step about as long as the data are wide."""
        rays, scales = self.rays[targets], np.ones((len(targets), 1))
        sizes = self._sizes + np.abs(starts[rays].astype(float))
        lengths = (np.abs(self.points[targets[rays]]) / np.where(sizes > 0, sizes, 1)).max(axis=1)
        scales[rays, 0] = 2.0 ** -np.frexp(lengths)[1].clip(-400, 400)
        return scales

    def _rough(self) -> tuple[Floats, Floats]:
        envelope = self.envelope
        table, errors = envelope.rough_corners(envelope.examples)
        if envelope.rank == self.dim:
            line, slip = rounded(envelope.lineality)
            errors = errors + slip + ROUNDING * (np.abs(table) + np.abs(line))
            table = np.vstack([table + _ASKEW * line, line, -line])
            errors = np.vstack([errors, slip, slip])
        if isinstance(self.surface, SliceSurface):
            matrix = _lifted(self.surface.plane).astype(float)
            with np.errstate(invalid="ignore"):
                errors = (errors + 4 * ROUNDING * np.abs(table)) @ np.abs(matrix)
            table, errors = table @ matrix, np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
        return table, errors

    def _refine(self, gaps: Gaps) -> None:
        """Sharpen the corners whose errors would leave their edges to balls, if they are many."""
        vague = ~(SHARP * np.abs(gaps.values) > gaps.noise) & ~gaps.outside & ~self.rays
        if len(vague := np.flatnonzero(vague)) < FEW:
            return
        envelope = self.envelope
        for rows in (vague[block] for block in blocks(len(vague), 8 * _BLOCK)):
            try:
                cells = envelope.simplices[envelope.examples[rows]]
                points, errors = fine_corners(envelope.lift.fine, cells)
            except ValueError:  # A formula divides by zero on the way.
                return
            better = every(errors < np.inf)
            rows, points, errors = rows[better], points[better], errors[better]
            self.points[rows], self.errors[rows] = points, errors
            for whole, part in zip(gaps, measure(self.surface, points, errors), strict=True):
                whole[rows] = part

    def _sides(self, gaps: Gaps) -> Indices:
        sides = np.where(gaps.values < 0, ABOVE, BELOW).astype(np.int8)
        sides[gaps.outside | self.rays] = OUT
        if self.envelope.rank < self.dim:
            return np.full_like(sides, OUT)
        unsure = ~(np.abs(gaps.values) > gaps.noise) & (sides != OUT)
        gaps.values[unsure | (sides == OUT)] = np.nan
        unsure = np.flatnonzero(unsure | ~every(self.errors < np.inf))
        with progress("Settling corners", len(unsure)) as bar:
            for block in blocks(len(unsure), _BLOCK):
                sides[unsure[block]] = self._settle(unsure[block])
                bar.update(block.stop - block.start)
        if self.pointed:  # A ray between cells of the least weight points straight up.
            weights, rays = self.weights, np.flatnonzero(self.rays)
            cells = self.envelope.simplices[self.envelope.examples[rays]]
            sides[rays[every((weights[cells] == weights.min()) | (cells == INFINITE))]] = UP
        return sides

    @np.errstate(all="ignore")
    def _settle(self, which: Indices) -> Indices:
        balls, sides = self.balls(which), np.full(len(which), OUT)
        with precision(self.bits):
            inside, gaps = exact_gaps(self.surface, balls, self.bits)
            points, self.errors[which] = rounded(balls)
        self.points[which] = points.clip(-_LARGEST, _LARGEST)
        sides[inside] = np.select(
            [gaps < 0, gaps > 0, ~np.isnan(gaps.astype(float))], [ABOVE, BELOW, ON], OUT
        )
        return np.where(self.rays[which], OUT, sides)

    @np.errstate(all="ignore")
    def _are_below(self, first: Indices, second: Indices) -> Mask:
        """Which edges lie below the surface, as the tangent planes at their ends show."""
        low, below = self.sides == BELOW, np.zeros(len(first), bool)
        rows = np.flatnonzero((low[first] | low[second]) & (self.sides[first] != ABOVE))
        first, second = first[rows], second[rows]
        ahead = self._heights(self._planes, first, second)
        below[rows] = ahead > 0
        rest = np.flatnonzero(~(ahead > 0) & low[second])
        first, second, ahead = first[rest], second[rest], ahead[rest]
        behind, own = self._heights(self._planes, second, first), self._planes[-1]
        below[rows[rest]] = (behind > 0) | (own[first] * own[second] > ahead * behind)
        return below

    @np.errstate(all="ignore")
    def _heights(self, planes: Floats, which: Indices, corners: Indices) -> Floats:
        """Lower bounds on how far below the tangent planes `which` some corners lie."""
        count, total = self.points.shape[1] - 1, planes[-2][which] * ~self.rays[corners]
        total -= (self._columns[0, -1] + self._columns[1, -1])[corners]
        for slopes, doubts, (x, errors) in zip(
            planes[:count], planes[count:], self._columns.swapaxes(0, 1), strict=False
        ):
            slopes, x = slopes[which], x[corners]
            total += slopes * x - doubts[which] * np.abs(x) - np.abs(slopes) * errors[corners]
        return total

    def _half_lines(self, simplices: Indices) -> Edges:
        envelope = self.envelope
        cells = envelope.simplices[simplices].astype(np.intp).reshape(-1, self.dim + 1)
        if self.dim == 2 and len(cells):  # All the triangles turn the same way.
            with precision(self.bits):
                slopes = np.diff(envelope.lift.balls(cells[0], self.bits)[:, :-1], axis=0)
                if arb_mat([*slopes.tolist(), envelope.lineality[0, :-1].tolist()]).det() > 0:
                    cells = cells[:, ::-1]
        rays = self._count + np.arange(2).repeat(len(cells))
        ends = np.column_stack([np.tile(envelope.corner_of[simplices], 2), rays])
        return Edges(np.vstack([cells, cells[:, ::-1]]), ends)


@np.errstate(all="ignore")
def _tangent_planes(points: Floats, gaps: Gaps) -> Floats:
    """The surface's tangent planes over points, one a column.

    The rows are θ, its errors, and lower bounds on the plane's level and on the gap.
    """
    theta, x, least = gaps.theta.T.copy(), points.T[:-1].copy(), gaps.values - gaps.noise
    doubts = gaps.theta_errors.T + 8 * ROUNDING * np.abs(theta)
    levels = least + points[:, -1] - (theta * x + doubts * np.abs(x)).sum(axis=0)
    return np.vstack([theta, doubts, levels - 4 * ROUNDING * np.abs(points[:, -1]), least])


def _lifted(plane: Any) -> Any:
    """The balls that take a slice's rows (s, t, z, 1) to rows (x, z, 1)."""
    matrix = to_balls(np.zeros((4, plane.shape[1] + 2)))
    matrix[[0, 1, 3], :-2], matrix[2, -2], matrix[3, -1] = plane, 1, 1
    return matrix
