"""The arcs of a planar weighted diagram, in the form that the tiling draws."""

from __future__ import annotations

from functools import partial

import numpy as np

from dualflat.diagrams.planar.chains import Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import spread
from dualflat.diagrams.weighted.arcs import Arcs
from dualflat.diagrams.weighted.fans import Shots
from dualflat.diagrams.weighted.pairing import TURN
from dualflat.diagrams.weighted.vertices import within_range
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.threads import blocks, parallel_map

_WIDEST = 0.6  # Radians between the first points of an arc.
_FAR = 2.0**24  # Steps along a ray. Infinity too can look like a shore.
_BLOCK = 1 << 14


class Stretches:
    """The arcs, with each closed one in two parts, and first angles along them, for any lens."""

    def __init__(self, arcs: Arcs) -> None:
        self.arcs, walls, spans, ends = arcs, arcs.walls, arcs.angles.copy(), arcs.ends.copy()
        loops = np.flatnonzero((ends[:, 0] == ends[:, 1]) & (np.diff(spans)[:, 0] > TURN - 1e-9))
        low, high = spans[loops].T
        middles, starts = len(arcs.vertices.genuine) + np.arange(2 * len(loops)).reshape(2, -1)
        starts = np.where(ends[loops, 0] < 0, starts, ends[loops, 0])
        self._joints = arcs.shoot(np.tile(walls[loops], 2), np.append(low + 3, low), 2.0**-26)
        spans[loops, 1], ends[loops] = low + 3, np.column_stack([starts, middles])
        self.walls = np.append(walls, walls[loops])
        self.spans = np.vstack([spans, np.column_stack([low + 3, high])])
        self._ends = np.vstack([ends, np.column_stack([middles, starts])])
        self.nodes = self._nodes()

    def edges(self, lens: Lens, window: Window) -> Edges:
        """The stretches as a lens shows them."""
        y, flats = self.arcs.vertices.picture(lens, window), self.arcs.fans.flats
        y = np.vstack([y, _picture(self._joints, lens, window)])
        ends = np.where(np.append(np.isnan(y[:, 0]), True)[self._ends], -1, self._ends)
        straight = (flats.rows[self.walls, -2] == 0) & lens.straight
        straight &= np.diff(self.spans)[:, 0] < np.pi  # A wider one goes through infinity.
        curves = partial(_Curves, self, lens, window)
        return Edges(flats.cells[self.walls], ends, y, straight, curves)

    def _nodes(self) -> tuple[Indices, Floats]:
        (low, high), ends = self.spans.T, self._ends.copy()
        ends[ends >= len(self.arcs.vertices.buried)] = -1
        exposed = np.flatnonzero(~self.arcs.enclosed[self.walls])
        surveyed, angles = self.arcs.survey(self.walls[exposed], self.spans[exposed], ends[exposed])
        counts = np.ceil((high - low) / _WIDEST).astype(int).clip(1)
        counts[exposed] = 1
        rows, place = spread(counts + 1)
        even = np.where(
            place < counts[rows], low[rows] + (high - low)[rows] * place / counts[rows], high[rows]
        )
        # Each surveyed arc has two even nodes so far, and its own go between them.
        seconds = (counts + 1).cumsum()[exposed[surveyed]] - 1
        return np.insert(rows, seconds, exposed[surveyed]), np.insert(even, seconds, angles)


class _Curves:
    """The `chosen` stretches, in order, in the coordinates of a lens."""

    @np.errstate(all="ignore")
    def __init__(self, stretches: Stretches, lens: Lens, window: Window, chosen: Indices) -> None:
        self._stretches, self._chosen, self._view = stretches, chosen, (lens, window)
        self._walls = walls = stretches.walls[chosen]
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
        names, (rows, angles) = np.full(len(self._stretches.walls), -1), self._stretches.nodes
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
    y[~shots.found] = np.nan
    # Where the domain's edge is a shore, the ends of rays there carry the curve on out of sight,
    # which saves a search for the curve's end.
    near_edge = np.isnan(y[:, 0]) & (shots.found | shots.ends.at_edge) & (shots.ends.t < _FAR)
    if window.shores and len(rest := np.flatnonzero(near_edge)):
        x = x[rest] + (centres[rest] - x[rest]) * 64 * fans.blurs[walls[rest], None]
        ends = lens.picture(x, 0 * x, None if origins is None else origins[rest])
        y[rest] = np.where(window.stranded(ends)[:, None], ends, np.nan)
    return within_range(y)
