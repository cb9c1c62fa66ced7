"""The arcs of a planar weighted diagram.

Each bisector bounds a convex set, so the angle round a point of that set is its parameter. The
edges of its face cross that set's boundary in turn outward and inward, and an arc runs from each
crossing of the one sort to the next of the other. The envelope says which is which.
"""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.tables import dot, joined, spread
from dualflat.diagrams.weighted.descent import descend
from dualflat.diagrams.weighted.faces import Faces, places
from dualflat.diagrams.weighted.fans import TILT, Shots, centred
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.pairing import TURN, Stops, paired
from dualflat.diagrams.weighted.probes import are_shown
from dualflat.diagrams.weighted.roots import LOOSE
from dualflat.diagrams.weighted.vertices import Vertices
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

_SURVEY = 32  # Angles in a turn at which a bisector that may leave the domain is looked for.
_NEAR_END, _NEARER_END = 2.0**-10, 2.0**-24


class Arcs:
    """The arcs, each counter-clockwise round the heavier of its two cells.

    One whose bisector is not `enclosed` can leave the domain on its way, and so be several or none.

    Attributes
    ----------
    walls : (a,) array
        The bisector of each, as a row of ``fans.flats.cells``.
    angles : (a, 2) array
    ends : (a, 2) array
        The points of `vertices` at both ends, or −1.
    """

    def __init__(self, faces: Faces, vertices: Vertices) -> None:
        self._faces, self._cut, self.vertices, pairs = faces, faces.cut, vertices, faces.of_size(2)
        flats = Flats(faces.cut.corners.surface, pairs)
        self.fans, self.enclosed = centred(flats, *descend(flats)), faces.are_enclosed(pairs)
        stops = self._stops(pairs)
        self._bare = np.bincount(stops.walls, minlength=len(pairs)) == 0
        self.walls, self.angles, self.ends = paired(self._completed(stops), self._are_arcs)

    def shoot(self, walls: Indices, angles: Floats, accuracy: float = 2.0**-16) -> Shots:
        """The points of bisectors at some angles."""
        return self._shoot(walls, _headings(angles), accuracy)

    def _shoot(self, walls: Indices, headings: Floats, accuracy: float = 2.0**-16) -> Shots:
        return self.fans.shoot(walls, self.fans.aim(walls, headings), accuracy)

    def count(self) -> int:
        """How many arcs there are. Each is closed, or ends at vertices, the edge or infinity."""
        exposed = np.flatnonzero(~self.enclosed[self.walls])
        rows, _, ways = self.survey(self.walls[exposed], self.angles[exposed], self.ends[exposed])
        there = self._shoot(self.walls[exposed[rows]], ways).kinds() != LOOSE
        each, ending = np.arange(len(exposed)), (self.ends[exposed] >= 0).T
        bare = self._bare[self.walls[exposed]]
        ending[:, bare] = there[np.searchsorted(rows, each[bare])]
        rows, there = np.r_[each, rows, each], np.r_[ending[0], there, ending[1]]
        order = np.argsort(rows, kind="stable")
        rows, there = rows[order], there[order]
        leaves = rows[1:][(rows[1:] == rows[:-1]) & (there[1:] != there[:-1])]
        real = np.append(self.vertices.genuine, False)[self.ends]
        tips = np.bincount(
            self.walls[np.r_[exposed[leaves], np.nonzero(real)[0]]], minlength=len(self.enclosed)
        )
        return int(np.maximum((tips + 1) // 2, 1).sum())

    def survey(
        self, walls: Indices, spans: Floats, ends: Indices
    ) -> tuple[Indices, Floats, Floats]:
        """In order: rows of `spans` (k, 2), and angles all over them and at their landmarks.

        Then the same as headings, since a landmark can be narrower than an angle's rounding.
        """
        low, widths = spans[:, 0], spans[:, 1] - spans[:, 0]
        counts = np.maximum(np.ceil(widths * _SURVEY / TURN), 4).astype(int)
        rows, place = spread(counts + 1)
        even = _NEAR_END + (1 - 2 * _NEAR_END) * (place / counts[rows]) ** (1 + TILT)
        # Toward a buried vertex, a curve may surface only within a tiny share of its angles.
        buried, side = np.nonzero(np.append(self.vertices.buried, False)[ends])
        rows, shares = np.append(rows, buried), np.append(even, np.abs(side - _NEARER_END))
        owners, headings = self.fans.landmarks(walls)
        marks = low[owners] + (np.arctan2(*headings.T[::-1]) - low[owners]) % TURN
        within = (low[owners] < marks) & (marks < spans[owners, 1])
        angles = low[rows] + widths[rows] * shares
        headings = np.vstack([_headings(angles), headings[within]])
        angles = np.append(angles, marks[within])
        order = np.lexsort((angles, rows := np.append(rows, owners[within])))
        return rows[order], angles[order], headings[order]

    def _stops(self, pairs: Indices) -> Stops:
        """The crossings on each bisector, but for the loose ones of straight walls."""
        cut, flats = self._cut, self.fans.flats
        right, left = cut.passages.cells.ravel(), np.roll(cut.passages.cells, -1, axis=1).ravel()
        walls = places(pairs, np.column_stack([np.minimum(left, right), np.maximum(left, right)]))
        crossings = cut.passages.crossings.repeat(3)
        points, straight = self.vertices.of_crossing[crossings], flats.rows[:, -2] == 0
        kept = (walls >= 0) & ((points >= 0) | ~np.append(straight, True)[walls])
        kept[kept] = ~self._cancel(walls[kept], crossings[kept], points[kept])
        walls, points = walls[kept], points[kept]
        starts, angles = left[kept] == flats.cells[walls, 0], self._angles(walls, crossings[kept])

        return Stops(walls, angles, starts, points)

    def _completed(self, stops: Stops) -> Stops:
        """A straight wall ends, and a bare curve starts and ends, on the far side of its centre."""
        balance = np.bincount(stops.walls, 2 * stops.starts - 1, len(self._bare))
        bare = np.flatnonzero(self._bare)
        walls = np.r_[np.flatnonzero(balance), bare, bare]
        rates = dot(self.fans.axes[walls], self.fans.slopes[walls, None])
        angles = np.nan_to_num(np.arctan2(-rates[:, 1], -rates[:, 0]) % TURN)
        starts = np.r_[balance[balance != 0] < 0, np.repeat([False, True], len(bare))]
        return joined([stops, Stops(walls, angles, starts, np.full(len(walls), -1))])

    def _cancel(self, walls: Indices, crossings: Indices, points: Indices) -> Mask:
        """Which stops are at a corner where their face only touches the surface from above."""
        found = np.zeros(len(walls), bool)
        if len(rows := np.flatnonzero(self._cut.at_corner[crossings] >= 0)):
            keys = walls[rows] * len(self.vertices.genuine) + points[rows]
            _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
            found[rows] = counts[groups] == 2
        return found

    @np.errstate(all="ignore")
    def _angles(self, walls: Indices, crossings: Indices) -> Floats:
        charts, x = self.fans.flats.charts, self._cut.crossings.x.take(crossings, axis=0)
        if charts.origins is not None:
            params = charts.space.convert(self._cut.crossings.x, "eta", "params")
            shifts = self._cut.crossings.origins.take(crossings, axis=0) - charts.shifts(walls)
            x = charts.space.convert(params.take(crossings, axis=0) + shifts, "params", "eta")
        offsets, axes = x - self.fans.centres[walls], self.fans.axes.take(walls, axis=0)
        offsets, axes = map(charts.surface.project_steps, (offsets, axes))
        # Cramer's rule, less the determinant, which is positive.
        (a, b), (c, d) = axes.transpose(1, 2, 0)
        along, across = offsets[:, 0] * d - offsets[:, 1] * c, a * offsets[:, 1] - b * offsets[:, 0]
        return np.nan_to_num(np.arctan2(across, along) % TURN)

    def _are_arcs(self, walls: Indices, spans: Floats, guesses: Mask) -> Mask:
        """Whether the diagram shows wide gaps (k, 2). Without a point there, the guess stands."""
        guesses |= self._bare[walls]
        if not len(open_rows := np.flatnonzero(~self._bare[walls])):
            return guesses
        inner = (spans + np.diff(spans, axis=1) / 64 * [1, -1])[open_rows]
        rows, _, headings = self.survey(walls[open_rows], inner, np.full(inner.shape, -1))
        rows = open_rows[rows]
        shots = self._shoot(walls[rows], headings)
        asked = np.flatnonzero(shots.kinds() != LOOSE)
        asked = asked[np.lexsort((~shots.ends.found[asked], rows[asked]))]
        rows, firsts = np.unique(rows[asked], return_index=True)
        faces = self._faces
        rivals = faces.rivals(faces.with_corners(faces.of_size(2)[walls[rows]]).corners)
        guesses[rows] = are_shown(self.fans.flats, walls[rows], shots.x[asked[firsts]], rivals)
        return guesses


def _headings(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])
