"""Straight bisectors in x, as ``foot + t * step``, in floats or in balls.

Each has its first cell on the left, and lasts from one third cell to another. Its t is a function
of u that nears infinity or the domain's edge exponentially, so a few values of u cover every scale.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.brackets import lowest
from dualflat.diagrams.exits import REACH, closeness
from dualflat.diagrams.planar.lens import Lens, Sight
from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.tables import every
from dualflat.polyhedral.hull import INFINITE
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces.numeric.arithmetic import to_balls

_BOTH_WAYS = np.array([-1, 1])


class Bisectors:
    """What floats and balls share.

    Attributes
    ----------
    feet, steps : (k, 2) arrays
        The foot lies inside the domain, if any point of the line does.
    spans : (k, 2) array
        The t at which third cells begin.
    closeness : (k, 2) array
        1 / |t| where the line leaves the domain, backward and forward, or 0.
    """

    feet: Any
    steps: Any
    spans: Any
    closeness: Any
    _lens: Lens

    def margins(self, rows: Indices, t: Any) -> Any:
        """(k, inequalities): the domain's margins at a t of each line."""
        raise NotImplementedError

    def x(self, rows: Indices, t: Any) -> Any:
        """(k, 2): the point at a t of each line."""
        return self.feet.take(rows, axis=0) + self.steps.take(rows, axis=0) * t[:, None]

    def t(self, rows: Indices, u: Any) -> Any:
        """The t at a u of each line."""
        (back, on), rise = self.closeness.take(rows, axis=0).T, np.exp(u)
        return (rise - 1 / rise) / (1 + back / rise + on * rise)

    def limits(self) -> Floats:
        """(k, 2): the u of the spans, or ±REACH for those past the domain's edge."""
        forward = self.spans > 0
        t, (ahead, behind) = np.abs(self.spans), self.closeness.T[:, :, None]
        ahead, behind = np.where(forward, behind, ahead), np.where(forward, ahead, behind)
        room = 1 - ahead * t
        u = np.log((t + np.sqrt(t * t + 4 * room * (1 + behind * t))) / (2 * room)).astype(float)
        return np.where(forward, 1, -1) * np.where(room > 0, np.fmin(u, REACH), REACH)

    def enter(self) -> None:
        """Move the feet that lie outside the domain into it, where their lines meet it at all."""
        count = len(self.feet)

        def heights(rows: Indices, t: Floats) -> tuple[Floats, Floats]:
            depths = self.margins(lost[rows], t).astype(float).min(axis=1)
            return -depths, depths

        if len(lost := np.flatnonzero(~every(self.margins(np.arange(count), np.zeros(count)) > 0))):
            t = lowest(heights, np.zeros(len(lost)))
            self.feet[lost] = self.x(lost, t)
            self.spans[lost] -= t[:, None]

    def find_exits(self, rows: Indices, bits: int | None = None) -> None:
        """Set the `closeness` of some lines."""
        surface, feet, steps = self._lens.surface, self.feet[rows], self.steps[rows]
        if isinstance(surface, SliceSurface):
            feet, steps = surface.embed(feet, 0.0)[0], steps @ surface.axes
        both = np.concatenate([feet, feet]), np.concatenate([-steps, steps])
        self.closeness[rows] = closeness(surface.space, *both, bits).reshape(2, -1).T


class FloatBisectors(Bisectors):
    """Bisectors in floats, each in a frame of its own if the family can be shifted."""

    @np.errstate(all="ignore")
    def __init__(self, lens: Lens, sides: Indices, thirds: Indices) -> None:
        self._lens, surface, (left, right) = lens, lens.surface, sides.T
        start, end = np.where(thirds == INFINITE, sides[:, :1], thirds).T
        # Round this cycle come the bisector itself, and then a bisector through each end with
        # either of its cells; one of these is the better conditioned.
        cycle = np.array([left, right, start, left, end, right])
        ties = surface.ties(cycle, None, refine=False) if lens.straight else None
        self.origins = None
        if ties is None or ties.vague.any():
            self.origins = surface.origins(left)
            ties = surface.ties(cycle, self.origins)
        self._lines, self._doubts = ties.values[:, 0].T, ties.errors[:, 0].T
        spots = np.where(np.isfinite(ties.spots[:, :2]), ties.spots[:, :2], 0.0)
        self._units = np.abs(spots[:, 1] - spots[:, 0]) / 2**20
        self.feet, self.steps = _parametrise(ties.values[:, 0], spots)
        rates = np.abs((ties.values[:2] * self.steps.T[:, None]).sum(axis=0))
        leads = ((ties.values[:2] * self.feet.T[:, None]).sum(axis=0) - ties.values[2]) / rates
        low = np.where(ties.sizes[1] < ties.sizes[2], -leads[1], leads[2])
        high = np.where(ties.sizes[3] < ties.sizes[4], leads[3], -leads[4])
        self.spans = np.where(thirds == INFINITE, np.inf * _BOTH_WAYS, np.array([low, high]).T)
        self.closeness = np.zeros(self.spans.shape)
        if surface.is_bounded:
            self.enter()

    def margins(self, rows: Indices, t: Floats) -> Floats:
        """(k, inequalities): the domain's margins at a t of each line."""
        return self._lens.surface.margins(self.x(rows, t))

    @np.errstate(all="ignore")
    def picture(self, rows: Indices, u: Floats) -> Floats:
        """(k, 2): the y at a u of each line, or NaN."""
        return self._lens.picture(*self._rounded(rows, self.t(rows, u)))

    @np.errstate(all="ignore")
    def look(self, rows: Indices, t: Floats) -> Sight:
        """The same at a t, with errors that count those of the lines themselves."""
        x, rounding, origins = self._rounded(rows, t)
        return self._lens.look(x, rounding, origins, self.drift(rows, x))

    def drift(self, rows: Indices, x: Floats) -> Floats:
        """(k, 2): how far the true lines can be from points, along the axis that feels it less."""
        (a, b, _), (da, db, dc) = np.abs(self._lines[rows].T), self._doubts[rows].T
        (first, second), (wide, high) = np.abs(x.T), self._units[:, rows]
        doubt = da * first + db * second + dc
        across = (a * (first + wide) > b * (second + high)) | (b == 0)
        return np.array([np.where(across, doubt / a, 0), np.where(across, 0, doubt / b)]).T

    def _rounded(self, rows: Indices, t: Floats) -> tuple[Floats, Floats, Floats | None]:
        feet, moves = self.feet.take(rows, axis=0), self.steps.take(rows, axis=0) * t[:, None]
        origins = None if self.origins is None else self.origins.take(rows, axis=0)
        return feet + moves, ROUNDING * (np.abs(feet) + np.abs(moves)), origins


class BallBisectors(Bisectors):
    """Bisectors in balls, which are some hundred times slower and do not give out.

    Make them, and ask for their `limits`, at the surface's precision.
    """

    def __init__(self, lens: Lens, sides: Indices, thirds: Indices) -> None:
        self._lens, surface = lens, lens.surface
        ends = np.where(thirds == INFINITE, sides[:, 1:], thirds)
        left, right, *others = surface.balls(np.column_stack([sides, ends]).T)
        base, other = surface.spot_balls(sides.T)
        normals, heights = np.split(left - right, [2], axis=1)
        across = np.where(_dot(normals, other - base) != 0, other - base, normals)
        self.feet = base + across * (heights - _dot(normals, base)) / _dot(normals, across)
        self.steps = normals[:, ::-1] * [1, -1]
        self.steps *= np.sqrt(_dot(across, across) / _dot(normals, normals))
        spans = [
            (lead[:, 2:] - _dot(lead[:, :2], self.feet)) / _dot(lead[:, :2], self.steps)
            for lead in (left - third for third in others)
        ]
        endless = to_balls(np.exp(2 * REACH) * _BOTH_WAYS)
        self.spans = np.where(thirds == INFINITE, endless, np.hstack(spans))
        self.closeness = to_balls(np.zeros(sides.shape))
        if surface.is_bounded:
            self.enter()
            self.find_exits(np.arange(len(sides)), surface.bits)

    def margins(self, rows: Indices, t: Any) -> Any:
        """(k, inequalities): the domain's margins at a t of each line."""
        surface = self._lens.surface
        return midpoints(surface.margin_balls(self.x(rows, t), surface.bits))

    def picture(self, rows: Indices, u: Floats) -> Floats:
        """(k, 2): the y at a u of each line, or NaN."""
        with precision(self._lens.surface.bits):
            x = self.x(rows, midpoints(self.t(rows, to_balls(u))))
        return self._lens.picture_of_balls(x)


def _dot(first: Any, second: Any) -> Any:
    return (first * second).sum(axis=1, keepdims=True)


def _parametrise(lines: Floats, spots: Floats) -> tuple[Floats, Floats]:
    """A foot (k, 2) on each line (3, k), and a step along it about as long as its sites are apart.

    The foot is where the line through the sites crosses. With no weights that is inside the domain.
    """
    normals, height = lines[:2], lines[2]
    base, apart = spots[:, 0], spots[:, 1] - spots[:, 0]
    across = np.where((normals * apart).sum(axis=0) != 0, apart, normals)
    feet = base + across * (height - (normals * base).sum(axis=0)) / (normals * across).sum(axis=0)
    # Solving for one coordinate again puts the foot on the line to its last bit.
    axis, each = np.abs(normals * feet).argmax(axis=0), np.arange(len(height))
    solved = (height - (normals * feet)[1 - axis, each]) / normals[axis, each]
    feet[axis, each] = np.where(np.isfinite(solved), solved, feet[axis, each])
    scale = np.abs(np.sort(apart, axis=1)[:, [len(height) // 4, -len(height) // 4]])
    scale = scale.sum(axis=1, keepdims=True) if scale.any(axis=1).all() else np.ones((2, 1))
    steps = np.array([normals[1], -normals[0]])
    steps *= np.hypot(*(across / scale)) / np.hypot(*(steps / scale))
    return np.ascontiguousarray(feet.T), np.ascontiguousarray(steps.T)
