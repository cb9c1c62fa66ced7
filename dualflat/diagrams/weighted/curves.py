"""The arcs of a planar weighted diagram, in the form that the tiling draws."""

from __future__ import annotations

from functools import partial

import numpy as np

from dualflat.diagrams.planar.chains import Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import every, spread
from dualflat.diagrams.weighted.arcs import Arcs
from dualflat.diagrams.weighted.fans import Shots
from dualflat.diagrams.weighted.pairing import TURN
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.threads import blocks, parallel_map

_WIDEST = 0.6  # Radians between the first points of an arc.
_FAR = 2.0**24  # Steps along a ray. Infinity too can look like a shore.
_SLIGHT = 2.0**-20  # A bend.
_STUB = np.append(0, 2.0 ** np.arange(-42, -21, 4))  # Radians.
_BLOCK = 1 << 14


class Stretches:
    """The arcs, with a joint on each closed one, and first angles along them, for any lens."""

    def __init__(self, arcs: Arcs) -> None:
        self.arcs, self._ends = arcs, arcs.ends.copy()
        loops = np.flatnonzero(every(arcs.ends < 0) & (np.diff(arcs.angles)[:, 0] > TURN - 1e-9))
        self._joints = arcs.shoot(arcs.walls[loops], arcs.angles[loops, 0], 2.0**-26)
        self._ends[loops] = len(arcs.vertices.genuine) + np.arange(len(loops))[:, None]
        self.nodes = _nodes(arcs, _without_stubs(arcs))

    def edges(self, lens: Lens, window: Window) -> Edges:
        """The stretches as a lens shows them."""
        y, flats = self.arcs.vertices.picture(lens, window), self.arcs.fans.flats
        y = np.vstack([y, _picture(self._joints, lens, window)])
        ends = np.where(np.append(np.isnan(y[:, 0]), True)[self._ends], -1, self._ends)
        straight = (flats.rows[self.arcs.walls, -2] == 0) & lens.straight
        straight &= np.diff(self.arcs.angles)[:, 0] < np.pi  # A wider one goes through infinity.
        curves = partial(_Curves, self, lens, window)
        return Edges(flats.cells[self.arcs.walls], ends, y, straight, curves)


def _without_stubs(arcs: Arcs) -> Floats:
    """The arcs' angles, less any stub that only sinks from a buried vertex to the domain's edge.

    Such a vertex stands in at a point just inside, which a straight wall passes on its way down.
    """
    flats, spans = arcs.fans.flats, arcs.angles.copy()
    straight = (flats.rows[:, -2] < _SLIGHT * flats.sizes)[arcs.walls, None]
    rows, side = np.nonzero(np.append(arcs.vertices.buried, False)[arcs.ends] & straight)
    if len(rows):
        ends, walls = spans[rows, side, None], arcs.walls[rows].repeat(len(_STUB))
        angles = ends + (spans.mean(axis=1)[rows, None] - ends).clip(-_STUB, _STUB)
        shots = arcs.shoot(walls, angles.ravel(), 2.0**-26)
        depths = np.where(shots.ends.found, flats.values(walls, shots.x)[1], 0).reshape(
            angles.shape
        )
        sunk = depths.max(axis=1) <= 2 * depths[:, 0]
        spans[rows[sunk], side[sunk]] = angles[sunk, -1]
    return spans


def _nodes(arcs: Arcs, spans: Floats) -> tuple[Indices, Floats]:
    """In order: arcs, and angles from end to end of each. Those that may leave are surveyed."""
    exposed, (low, high) = np.flatnonzero(~arcs.enclosed[arcs.walls]), spans.T
    surveyed, angles, _ = arcs.survey(arcs.walls[exposed], spans[exposed], arcs.ends[exposed])
    counts = np.ceil((high - low) / _WIDEST).astype(int).clip(1)
    counts[exposed] = 1
    rows, place = spread(counts + 1)
    even = low[rows] + (high - low)[rows] * (place / counts[rows])
    seconds = (counts + 1).cumsum()[exposed[surveyed]] - 1
    return np.insert(rows, seconds, exposed[surveyed]), np.insert(even, seconds, angles)


class _Curves:
    """The `chosen` stretches, in order, in the coordinates of a lens."""

    @np.errstate(all="ignore")
    def __init__(self, stretches: Stretches, lens: Lens, window: Window, chosen: Indices) -> None:
        self._stretches, self._chosen, self._view = stretches, chosen, (lens, window)
        self._walls = walls = stretches.arcs.walls[chosen]
        flats, exposed = stretches.arcs.fans.flats, ~stretches.arcs.enclosed[walls]
        first, second = (lens.sites.take(side, axis=0) for side in flats.cells[walls].T)
        steps = np.maximum(*(np.abs(first - second) / window.size).T)
        # Between sites that are far apart or very close, a long way along is a tiny angle.
        apart = (flats.sizes / flats.charts.rows[:, 1, -2])[walls[exposed]].max(initial=64)
        stretch = np.fmax.reduce(1 / steps[exposed], initial=apart) / 64
        # Coordinates that are not straight can magnify the last stretch to any length.
        fineness = window.tolerance / 4 if lens.straight else 16 * window.tolerance**2
        self.bits = int(np.clip(np.log2(max(stretch, 1) / fineness), 10, 50))
        widest = np.fmax.reduce(steps, initial=1)
        self._accuracy = float(np.clip(window.tolerance**0.75 / np.sqrt(widest), 2.0**-26, 2.0**-7))

    def __call__(self, rows: Indices, angles: Floats) -> Floats:
        def task(block: slice) -> Floats:
            walls = self._walls[rows[block]]
            shots = self._stretches.arcs.shoot(walls, angles[block], self._accuracy)
            return _picture(shots, *self._view)

        return np.concatenate([*parallel_map(task, blocks(len(rows), _BLOCK) or [slice(0)])])

    def nodes(self) -> tuple[Indices, Floats]:
        names, (rows, angles) = np.full(len(self._stretches.arcs.walls), -1), self._stretches.nodes
        names[self._chosen] = np.arange(len(self._chosen))
        kept = names[rows] >= 0
        return names[rows[kept]], angles[kept]


def _picture(shots: Shots, lens: Lens, window: Window) -> Floats:
    """The y of points of bisectors, or NaN."""
    x, centres, walls, fans = shots.x, shots.rays.starts, shots.rays.which, shots.rays.fans
    x, centres = lens.surface.project(x), lens.surface.project(centres)
    origins = fans.flats.charts.origins
    origins = None if origins is None else origins.take(walls, axis=0)
    y = lens.picture(x, ROUNDING * (np.abs(x) + np.abs(centres)), origins)
    y[~shots.ends.found] = np.nan
    # Where the domain's edge is a shore, the ends of rays there carry the curve on out of sight,
    # which saves a search for the curve's end.
    near_edge = np.isnan(y[:, 0]) & (shots.ends.found | shots.ends.at_edge) & (shots.ends.t < _FAR)
    if window.shores and len(rest := np.flatnonzero(near_edge)):
        x = x[rest] + (centres[rest] - x[rest]) * 64 * fans.blurs[walls[rest], None]
        ends = lens.picture(x, 0 * x, None if origins is None else origins[rest])
        y[rest] = np.where(window.stranded(ends)[:, None], ends, np.nan)
    return y
