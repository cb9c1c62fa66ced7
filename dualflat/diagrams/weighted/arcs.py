"""The arcs of a planar weighted diagram.

Each bisector bounds a convex set, so the angle round a point of that set is its parameter. Its
vertices cut it into gaps, and a gap is an arc as far as no third cell is cheaper on it.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.diagrams.brackets import spread
from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.weighted.cut import Cut
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.probes import TILT, are_shown, landmarks
from dualflat.diagrams.weighted.search import BURIED, NONE, centred
from dualflat.diagrams.weighted.vertices import Vertices
from dualflat.polyhedral.hull.faces import incidence
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

if TYPE_CHECKING:
    from dualflat.diagrams.planar.chains import Edges
    from dualflat.diagrams.planar.lens import Lens
    from dualflat.diagrams.planar.window import Window

_TURN = 2 * np.pi
_SURVEY = 32  # Angles in a turn at which a bisector that may leave the domain is looked for.
_NEAR_ENDS = 2.0 ** -np.array([10, 22, 34])
_PAST_CUSPS = 2.0 ** -np.array([3, 4, 5, 7, 10])
_TINY = 2.0**-22
_WIDEST = 0.6  # Radians between the first points of an arc.
_BLOCK = 1 << 15


class Arcs:
    """The gaps that may hold arcs, each counter-clockwise round the heavier of its two cells.

    Attributes
    ----------
    walls : (a,) array
        The bisector of each, as a row of ``fans.flats.cells``.
    angles : (a, 2) array
    ends : (a, 2) array
        The cuts at both ends: vertices, or further points that close a curve; −1 if the arc does
        not reach its cut.
    """

    def __init__(self, cut: Cut, vertices: Vertices) -> None:
        self.vertices, faces = vertices, cut.faces(2)
        flats, self._rivals = Flats(cut.surface, faces.members), partial(cut.rivals, faces)
        self.fans, self.enclosed = centred(flats)[0], cut.are_enclosed(faces)
        walls, cuts, angles = self._cuts()
        following = np.arange(1, len(walls) + 1)
        lasts = np.flatnonzero(np.diff(walls, append=-1))
        following[lasts] = np.r_[0, lasts[:-1] + 1][: len(lasts)]
        self.walls, self.ends = walls, np.column_stack([cuts, cuts[following]])
        self.angles = np.column_stack([angles, angles[following]])
        self.angles[lasts, 1] += _TURN
        tiny = self._are_tiny()
        whole = tiny | self.enclosed[walls]
        self._keep(self._reaching_ends(whole, tiny), whole)

    def points(self, arcs: Indices, angles: Floats) -> tuple[Floats, Mask]:
        """The x of the arcs' bisectors at some angles, and whether they have a point there."""
        walls = self.walls[arcs]
        headings = np.column_stack([np.cos(angles), np.sin(angles)])
        return self.fans.shoot(walls, self.fans.aim(walls, headings), rough=True)

    def count(self) -> int:
        """How many arcs there are. Each ends at a vertex, at the domain's edge or at infinity."""
        arcs, _, x, found, shown = self.survey
        kinds = self.fans.endings(self.walls[arcs], x, found)
        arcs, shown, lost = (a[kinds != BURIED] for a in (arcs, shown, kinds == NONE))
        leaves = (arcs[1:] == arcs[:-1]) & (shown[1:] & lost[:-1] | shown[:-1] & lost[1:])
        real = (self.ends >= 0) & (self.ends < len(self.vertices))
        tips = np.r_[self.walls[arcs[1:][leaves]], self.walls[np.nonzero(real)[0]], self._buried]
        tips = np.bincount(tips, minlength=len(self.enclosed))
        return int(np.maximum((tips + 1) // 2, 1).sum())

    def edges(self, lens: Lens, window: Window) -> Edges:
        """The arcs, ready to be drawn."""
        from dualflat.diagrams.planar.chains import Edges

        vertices, flats = self.vertices, self.fans.flats
        extra, found = self.fans.shoot(self._closers, self._closing_steps)
        y = np.vstack(
            [
                _picture(lens, vertices.x, vertices.found, vertices.seeds, vertices.origins),
                _picture(
                    lens,
                    extra,
                    found,
                    self.fans.centres[self._closers],
                    _rows(flats.charts.origins, self._closers),
                ),
                [[np.nan, np.nan]],
            ]
        )
        ends = np.where(np.isnan(y[self.ends, 0]), -1, self.ends)
        straight = (flats.rows[self.walls, -2] == 0) & lens.straight
        straight &= np.diff(self.angles, axis=1)[:, 0] < np.pi  # A wider one goes through infinity.
        sides = flats.cells[self.walls]
        return Edges(
            sides, ends, y[:-1], straight, lambda chosen: _Curves(self, chosen, lens, window)
        )

    def _cuts(self) -> tuple[Indices, Indices, Floats]:
        """The bisector, name and angle of every cut, in order. Each bisector has two or more."""
        vertices, cells = self.vertices, self.fans.flats.cells
        count = vertices.cells.shape[1]
        by_cell = vertices.cells.T.tocsr()
        fewer = np.diff(by_cell.indptr)[cells].argmin(axis=1)
        first, second = (cells[np.arange(len(cells)), side] for side in (fewer, 1 - fewer))
        walls, cuts = (
            incidence(np.arange(len(cells)), first, (len(cells), count)) @ by_cell
        ).nonzero()
        if len(walls):
            both = np.ravel(vertices.cells[cuts, second[walls]])
            walls, cuts = walls[both].astype(np.intp), cuts[both].astype(np.intp)
        self._buried = walls[~vertices.found[cuts]]
        angles = self._angles(walls, self._vertices_in(walls, cuts))

        missing = np.maximum(2 - np.bincount(walls, minlength=len(cells)), 0)
        self._closers, place = spread(missing)
        opposite = np.ones(len(cells))
        opposite[walls] = angles + 3
        closing = (opposite[self._closers] + 3 * place) % _TURN
        headings = np.column_stack([np.cos(closing), np.sin(closing)])
        self._closing_steps = self.fans.aim(self._closers, headings)
        walls, angles = np.r_[walls, self._closers], np.r_[angles, closing]
        cuts = np.r_[cuts, len(vertices) + np.arange(len(closing))]
        order = np.lexsort((angles, walls))
        return walls[order], cuts[order], angles[order]

    def _vertices_in(self, walls: Indices, cuts: Indices) -> Floats:
        """The x of vertices in the charts of bisectors."""
        vertices, charts = self.vertices, self.fans.flats.charts
        if vertices.origins is None:
            return vertices.x[cuts]
        shifts = vertices.origins[cuts] - charts.shifts(walls)
        params = charts.space.convert(vertices.x[cuts], "eta", "params") + shifts
        return charts.space.convert(params, "params", "eta")

    @np.errstate(all="ignore")
    def _angles(self, walls: Indices, x: Floats) -> Floats:
        offsets, axes = x - self.fans.centres[walls], self.fans.axes[walls]
        surface = self.fans.flats.charts.surface
        if isinstance(surface, SliceSurface):
            offsets, axes = (part @ np.linalg.pinv(surface.axes) for part in (offsets, axes))
        # Cramer's rule, less the determinant, which is positive.
        (a, b), (c, d) = axes.transpose(1, 2, 0)
        along, across = offsets[:, 0] * d - offsets[:, 1] * c, a * offsets[:, 1] - b * offsets[:, 0]
        return np.arctan2(across, along) % _TURN

    def _are_tiny(self) -> Mask:
        """Which gaps are so short that a step off them lands in other cells."""
        tiny = np.diff(self.angles, axis=1)[:, 0] < _TINY
        tiny &= np.maximum(*self.ends.T) < len(self.vertices)
        if tiny.any():
            walls = self.walls[tiny]
            start, end = (self._vertices_in(walls, cuts) for cuts in self.ends[tiny].T)
            sizes = np.minimum(np.abs(start - self.fans.centres[walls]), np.abs(start))
            tiny[tiny] = np.abs(end - start).max(axis=1) < _TINY * sizes.max(axis=1)
        return tiny

    def _reaching_ends(self, whole: Mask, tiny: Mask) -> Mask:
        """(a, 2): whether each gap begins and ends as an arc. Gaps that do not are shortened.

        The `whole` ones stay in the domain, so they are arcs all along or nowhere.
        """
        rotations = np.vstack([self.vertices.rotations(), np.full((len(self._closers), 3), -1)])
        around, (heavy, light) = rotations[self.ends].T, self.fans.flats.cells[self.walls].T
        # An arc leaves a vertex with the later of its cells on the left.
        leaves = np.logical_or.reduce((around == light) & (np.roll(around, -1, axis=0) == heavy))
        reaching, known = (leaves != [[False], [True]]).T, (around[0] >= 0).T
        spans = np.diff(self.angles, axis=1)[:, 0]
        reaching[tiny] = (reaching | ~known)[tiny].all(axis=1, keepdims=True)
        middles = np.flatnonzero(whole & ~tiny & ~(known[:, 0] & known[:, 1]))
        reaching[middles] = self.look(middles, self.angles[middles].mean(axis=1))[2][:, None]
        arcs, side = np.nonzero(~whole[:, None] & ~(known & reaching))
        reaching[arcs, side] |= ~known[arcs, side]
        unsure = ~self._start_in_a_cusp(arcs, side, known[arcs, side])
        arcs, side = arcs[unsure], side[unsure]
        for share in _NEAR_ENDS:
            angles = self.angles[arcs, side] + share * spans[arcs] * (1 - 2 * side)
            _, found, shown = self.look(arcs, angles)
            covered = found & ~shown | ~reaching[arcs, side]
            where = arcs[covered], side[covered]
            reaching[where], self.angles[where] = False, angles[covered]
            if (settled := found | covered).all():
                break
            arcs, side = arcs[~settled], side[~settled]
        return reaching

    def _start_in_a_cusp(self, arcs: Indices, side: Indices, known: Mask) -> Mask:
        """Which ends, at vertices where curves may touch, belong to an arc seen further along.

        Close to a point of contact the cell between two curves is too thin to probe.
        """
        placed = np.append(self.vertices.found, np.zeros(len(self._closers), bool))
        good = ~known & placed[self.ends[arcs, side]]
        for share in _PAST_CUSPS:
            if not len(rows := np.flatnonzero(good)):
                break
            near, far = (self.angles[arcs[rows], end[rows]] for end in (side, 1 - side))
            _, found, shown = self.look(arcs[rows], near + share * (far - near))
            good[rows] = found & shown if share == _PAST_CUSPS[0] else found
        return good

    def _keep(self, reaching: Mask, whole: Mask) -> None:
        """Drop the gaps with no arc, after a survey of those that may leave the domain."""
        self.ends[~reaching] = -1
        arcs, angles = self._survey_angles(np.flatnonzero(~whole))
        x, found, shown = self.look(arcs, angles)
        kept = reaching[:, 0] | reaching[:, 1]
        kept[arcs[shown]] = True
        mixed = ~(reaching[:, 0] & reaching[:, 1])
        mixed[arcs[found & ~shown]] = True
        self.mixed = mixed[kept]
        self.walls, self.angles, self.ends = self.walls[kept], self.angles[kept], self.ends[kept]
        names = np.cumsum(kept) - 1
        self.survey: Any = tuple(a[kept[arcs]] for a in (names[arcs], angles, x, found, shown))

    def _survey_angles(self, arcs: Indices) -> tuple[Indices, Floats]:
        """In order: angles all over the gaps, toward the lighter site and the domain's corners."""
        (low, high), walls = self.angles[arcs].T, self.walls[arcs]
        counts = np.maximum(np.ceil((high - low) * _SURVEY / _TURN), 4).astype(int)
        rows, place = spread(counts + 1)
        first, last = low + (high - low) * _NEAR_ENDS[0], high - (high - low) * _NEAR_ENDS[0]
        # The tilt keeps off the points of contact that symmetric input has in the middle.
        even = first[rows] + (last - first)[rows] * (place / counts[rows]) ** (1 + TILT)
        owners, headings = landmarks(self.fans, walls)
        marks = low[owners] + (np.arctan2(*headings.T[::-1]) - low[owners]) % _TURN
        shares = (marks - low[owners]) / (high - low)[owners]
        within = np.minimum(shares, 1 - shares) > _NEAR_ENDS[1]
        rows, angles = np.r_[rows, owners[within]], np.r_[even, marks[within]]
        order = np.lexsort((angles, rows))
        return arcs[rows[order]], angles[order]

    def look(self, arcs: Indices, angles: Floats) -> tuple[Floats, Mask, Mask]:
        """`points`, and which of them the diagram shows."""
        x, found = self.points(arcs, angles)
        shown = found.copy()
        shown[found] = self.are_shown(arcs[found], x[found])
        return x, found, shown

    def are_shown(self, arcs: Indices, x: Floats) -> Mask:
        """Whether no third cell is cheaper at points of the arcs' bisectors."""
        return are_shown(self.fans, self.walls[arcs], x, self._rivals)


class _Curves:
    """Some arcs in the coordinates of a lens."""

    def __init__(self, arcs: Arcs, chosen: Indices, lens: Lens, window: Window) -> None:
        self._arcs, self._chosen, self._lens = arcs, chosen, lens
        flats, walls = arcs.fans.flats, arcs.walls[chosen]
        # Between sites that are far apart or very close, a long way along is a tiny angle.
        walls = walls[~arcs.enclosed[walls]]
        apart = (flats.sizes[walls] / flats.charts.rows[walls, 1, -2]).max(initial=64)
        with np.errstate(all="ignore"):
            steps = np.abs(np.diff(lens.sites[flats.cells[walls]], axis=1)[:, 0]) / window.size
            stretch = np.fmax.reduce(1 / steps.max(axis=1), initial=apart) / 64
        self.bits = int(np.clip(8 + np.log2(stretch / window.tolerance), 16, 50))

    def __call__(self, rows: Indices, angles: Floats) -> Floats:
        work = blocks(len(rows), _BLOCK) or [slice(0)]
        return np.concatenate([*parallel_map(lambda b: self._points(rows[b], angles[b]), work)])

    def are_covered(self, rows: Indices, angles: Floats) -> Mask:
        arcs, covered = self._chosen[rows], self._arcs.mixed[self._chosen[rows]]
        if covered.any():
            _, found, shown = self._arcs.look(arcs[covered], angles[covered])
            covered[covered] = found & ~shown
        # Past an end that was shortened, a third cell has been seen.
        (low, high), (early, late) = self._arcs.angles[arcs].T, self._arcs.ends[arcs].T < 0
        return covered | early & (angles < low) | late & (angles > high)

    def nodes(self) -> tuple[Indices, Floats]:
        low, high = self._arcs.angles[self._chosen].T
        names = np.full(len(self._arcs.walls), -1)
        names[self._chosen] = np.arange(len(low))
        surveyed, angles = self._arcs.survey[:2]
        surveyed = names[surveyed]
        taken = surveyed >= 0
        counts = np.ceil((high - low) / _WIDEST).astype(int).clip(1)
        counts[surveyed[taken]] = 1
        rows, place = spread(counts + 1)
        even = np.where(
            place < counts[rows], low[rows] + (high - low)[rows] * place / counts[rows], high[rows]
        )
        rows, angles = np.r_[rows, surveyed[taken]], np.r_[even, angles[taken]]
        order = np.lexsort((angles, rows))
        return rows[order], angles[order]

    def _points(self, rows: Indices, angles: Floats) -> Floats:
        arcs, fans = self._chosen[rows], self._arcs.fans
        walls = self._arcs.walls[arcs]
        x, found = self._arcs.points(arcs, angles)
        if (mixed := found & self._arcs.mixed[arcs]).any():
            found[mixed] = self._arcs.are_shown(arcs[mixed], x[mixed])
        return _picture(
            self._lens, x, found, fans.centres[walls], _rows(fans.flats.charts.origins, walls)
        )


def _picture(lens: Lens, x: Floats, found: Mask, centres: Any, origins: Floats | None) -> Floats:
    """The y of points that were reached from `centres`, or NaN."""
    x = np.where(found[:, None], x, np.nan)
    if isinstance(lens.surface, SliceSurface):
        x, centres = lens.surface.project(x), lens.surface.project(centres)
    return lens.picture(x, ROUNDING * (np.abs(x) + np.abs(centres)), origins)


def _rows(array: Floats | None, rows: Indices) -> Any:
    return None if array is None else array[rows]
