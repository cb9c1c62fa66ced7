"""The arcs of a planar weighted diagram, in the form that the tiling draws."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.planar.chains import Edges
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.weighted.arcs import Arcs
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.threads import blocks, parallel_map

_WIDEST = 0.6  # Radians between the first points of an arc.
_BLOCK = 1 << 14


def edges(arcs: Arcs, lens: Lens, window: Window) -> Edges:
    """The arcs, with each closed one in two parts, which meet at points of their own."""
    y = arcs.vertices.picture(lens, window)
    walls, angles, ends = arcs.walls, arcs.angles.copy(), arcs.ends.copy()
    loops = np.flatnonzero((ends[:, 0] == ends[:, 1]) & (angles[:, 1] - angles[:, 0] > 6))
    if len(loops):
        low, high = angles[loops].T
        middles, starts = len(y) + np.arange(2 * len(loops)).reshape(2, -1)
        starts = np.where(ends[loops, 0] < 0, starts, ends[loops, 0])
        spots = _points(
            arcs, lens, window, np.tile(walls[loops], 2), np.append(low + 3, low), 2.0**-26
        )
        angles[loops, 1], ends[loops] = low + 3, np.column_stack([starts, middles])
        y, walls = np.vstack([y, spots]), np.append(walls, walls[loops])
        angles = np.vstack([angles, np.column_stack([low + 3, high])])
        ends = np.vstack([ends, np.column_stack([middles, starts])])
    ends[np.append(np.isnan(y[:, 0]), True)[ends]] = -1
    flats = arcs.fans.flats
    straight = (flats.rows[walls, -2] == 0) & lens.straight
    straight &= angles[:, 1] - angles[:, 0] < np.pi  # A wider one goes through infinity.

    def curves(chosen: Indices) -> _Curves:
        return _Curves(arcs, walls[chosen], angles[chosen], lens, window)

    return Edges(flats.cells[walls], ends, y, straight, curves)


class _Curves:
    """Some stretches of bisectors in the coordinates of a lens."""

    @np.errstate(all="ignore")
    def __init__(
        self, arcs: Arcs, walls: Indices, spans: Floats, lens: Lens, window: Window
    ) -> None:
        self._arcs, self._walls, self._spans, self._lens = arcs, walls, spans, lens
        self._window = window
        flats, exposed = arcs.fans.flats, ~arcs.enclosed[walls]
        steps = np.abs(np.diff(lens.sites[flats.cells[walls]], axis=1)[:, 0]) / window.size
        steps = np.maximum(*steps.T)
        # Between sites that are far apart or very close, a long way along is a tiny angle.
        apart = (flats.sizes / flats.charts.rows[:, 1, -2])[walls[exposed]].max(initial=64)
        stretch = np.fmax.reduce(1 / steps[exposed], initial=apart) / 64
        spare = 2 if lens.straight else 8  # Other coordinates can magnify the last stretch.
        self.bits = int(np.clip(spare + np.log2(stretch / window.tolerance), 8 + spare, 50))
        widest = np.fmax.reduce(steps, initial=1)
        self._accuracy = float(np.clip(np.sqrt(window.tolerance / widest) / 16, 2.0**-26, 2.0**-10))

    def __call__(self, rows: Indices, angles: Floats) -> Floats:
        def task(block: slice) -> Floats:
            walls = self._walls[rows[block]]
            return _points(
                self._arcs, self._lens, self._window, walls, angles[block], self._accuracy
            )

        return np.concatenate([*parallel_map(task, blocks(len(rows), _BLOCK) or [slice(0)])])

    def nodes(self) -> tuple[Indices, Floats]:
        low, high = self._spans.T
        exposed = np.flatnonzero(~self._arcs.enclosed[self._walls])
        surveyed, angles = self._arcs.survey(self._walls[exposed], self._spans[exposed])
        counts = np.ceil((high - low) / _WIDEST).astype(int).clip(1)
        counts[exposed] = 1
        rows, place = spread(counts + 1)
        even = np.where(
            place < counts[rows], low[rows] + (high - low)[rows] * place / counts[rows], high[rows]
        )
        # Each surveyed arc has two even nodes so far, and its own go between them.
        seconds = (counts + 1).cumsum()[exposed[surveyed]] - 1
        return np.insert(rows, seconds, exposed[surveyed]), np.insert(even, seconds, angles)


def _points(
    arcs: Arcs, lens: Lens, window: Window, walls: Indices, angles: Floats, accuracy: float
) -> Floats:
    """The y of bisectors at some angles, or NaN."""
    shots, origins = arcs.shoot(walls, angles, accuracy), arcs.fans.flats.charts.origins
    x, centres = shots.x, shots.rays.starts
    if isinstance(lens.surface, SliceSurface):
        x, centres = lens.surface.project(x), lens.surface.project(centres)
    origins = None if origins is None else origins.take(walls, axis=0)
    y = lens.picture(x, ROUNDING * (np.abs(x) + np.abs(centres)), origins)
    y[~shots.found] = np.nan
    # A ray without a root ends on the rest of the convex set's boundary. Where that lies along a
    # shore it carries the curve on, which saves a search for the curve's end.
    if window.shores and len(rest := np.flatnonzero(np.isnan(y[:, 0]))):
        x = x[rest] + (centres[rest] - x[rest]) * 64 * arcs.fans.blurs[walls[rest], None]
        ends = lens.picture(x, 0 * x, None if origins is None else origins[rest])
        y[rest] = np.where(window.stranded(ends)[:, None], ends, np.nan)
    return y
