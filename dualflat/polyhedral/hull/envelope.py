"""The upper envelope of affine functions, as a subdivision of their domain into cells."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from dualflat.polyhedral.hull import corners, faces
from dualflat.polyhedral.hull.exact import ExactRows
from dualflat.polyhedral.hull.lift import INFINITE, Floats, Indices, Lift, Mask
from dualflat.polyhedral.hull.mesh import Mesh, Triangulation, bends
from dualflat.polyhedral.hull.size import check_rank
from dualflat.polyhedral.hull.table import Table
from dualflat.polyhedral.hull.triangulation import affine_basis, triangulate
from dualflat.runtime.threads import blocks


class Envelope:
    """Where each function of a lift is the largest. Nothing is built until it is asked for.

    The envelope is dual to the lower hull of the lift. A facet of that hull is a *corner*: a vertex
    of the envelope, or a ray if it is vertical. Every face is the convex hull of its vertices, plus
    the cone of its rays, plus the span of `lineality`. The structure is exact for the true lift.
    """

    def __init__(self, lift: Lift) -> None:
        self.lift = lift
        self.dim = lift.values.shape[1] - 1

    def __getstate__(self) -> dict[str, Any]:
        """Balls do not pickle."""
        return {name: x for name, x in vars(self).items() if name != "lineality"}

    @property
    def rank(self) -> int:
        """The dimension of the affine span of the slopes."""
        return len(self._span[1])

    @cached_property
    def lineality(self) -> Any:
        """(dim − rank, dim + 1) balls: (direction, 0) along which all functions change alike."""
        basis, axes = self._span
        lines = np.full((self.dim - self.rank, self.dim + 1), arb(0))
        for line, axis in zip(lines, sorted(set(range(self.dim)) - set(axes)), strict=True):
            # This column is an affine function of the others; its slope is a corner too.
            exact = ExactRows(self.lift, np.array(basis), [*axes, axis])
            line[axes] = corners.corner_balls(exact, np.arange(len(basis))[None])[0, :-1]
            line[axis] = arb(-1)
        return lines

    @property
    def simplices(self) -> Indices:
        """(m, rank + 1): the rows of each positively oriented simplex of the hull, or INFINITE."""
        return self._hull.mesh.simplices

    @property
    def adjacent(self) -> Indices:
        """(m, rank + 1): the simplex opposite each vertex."""
        return self._hull.mesh.adjacent

    @cached_property
    def corner_of(self) -> Indices:
        """(m,): the corner of each simplex. Coplanar simplices share one."""
        return _merge_coplanar(self._hull)

    @cached_property
    def hidden(self) -> Indices:
        """The rows that have no cell of full dimension. Of equal rows, the first has the cell."""
        absent = np.ones(len(self.lift) + 1, bool)
        absent[self.simplices] = False
        return np.flatnonzero(absent[:-1])

    def rough_corners(self, simplices: Indices) -> tuple[Floats, Floats]:
        """Some simplices' corners, (x, 1) or (direction, 0), and bounds on their errors."""
        x, errors = corners.rough_corners(self._table, self.simplices[simplices])
        return self._widen(x), self._widen(errors)

    @property
    def is_sketched(self) -> bool:
        """Whether `sketch` costs next to nothing."""
        return self._hull.sketch is not None

    def sketch(self, simplices: Indices) -> tuple[Floats, Floats]:
        """`rough_corners`, with bounds that may be looser, though not beyond six digits."""
        if (sketch := self._hull.sketch) is None:
            return self.rough_corners(simplices)
        x, errors = corners.sketched_corners(self._table, sketch, self.simplices, simplices)
        return self._widen(x), self._widen(errors)

    def corner_balls(self, chosen: Indices) -> Any:
        """Some corners as `flint.arb` balls, at the precision of the lift."""
        simplices = self.simplices[self.examples[chosen]]
        return self._widen(corners.corner_balls(self._table.exact, simplices), arb(0))

    @cached_property
    def examples(self) -> Indices:
        """(corners,): one simplex of each corner."""
        if self._hull.flat is None:
            return self.corner_of
        return np.unique(self.corner_of, return_index=True)[1]

    def faces(self, codimension: int) -> faces.Faces:
        """The faces on which ``codimension + 1`` independent functions tie; 0 gives the cells."""
        return faces.true_faces(self.simplices, self.corner_of, codimension + 1, len(self.lift))

    def is_convex(self) -> bool:
        """Test again, exactly, that the hull is upright and convex at every ridge."""
        (mesh, flat, _), everyone = self._hull, np.arange(len(self.simplices))
        expected = 1 if flat is None else ~flat | (mesh.adjacent < everyone[:, None])
        volumes = self._table.signs(mesh.simplices[(mesh.simplices != INFINITE).all(axis=1)])
        return bool((bends(self._table, mesh, everyone) == expected).all() and (volumes > 0).all())

    def along_line(self, chosen: Mask) -> tuple[Indices, Indices]:
        """On a line, a run of `chosen` vertices from left to right, after the cells around them."""
        if self.rank == 0 or not chosen.any():
            return np.zeros(0, int), np.zeros(0, int)
        # Each simplex is (left, right), and its neighbour opposite the left cell comes next.
        here = int(np.argmax(self.simplices[:, 0] == INFINITE))
        following = self.adjacent[:, 0].tolist()
        order = np.array([here := following[here] for _ in following])
        order = order[chosen[order]]
        return np.append(self.simplices[order, 0], self.simplices[order[-1], 1]).astype(int), order

    def pairs(self, without: Indices | None = None) -> Indices:
        """(p, 2): the rows i < j whose cells share a wall, in order, but for those `without`."""
        without = np.zeros((0, 2), int) if without is None else without
        if self._hull.flat is not None and self.rank > 2:
            walls = self.faces(1).rows.indices.reshape(-1, 2)
            return faces.simplex_pairs(walls, None, without, len(self.lift))
        return faces.simplex_pairs(self.simplices, self._hull.flat, without, len(self.lift))

    @cached_property
    def _span(self) -> tuple[list[int], list[int]]:
        lift = self.lift
        check_rank(lift.values if self.dim <= 2 else lift.values[lift.distinct])
        return affine_basis(lift, lift.distinct)

    @cached_property
    def _hull(self) -> Triangulation:
        lift, (basis, axes) = self.lift, self._span
        if not axes:
            return _lowest_row(lift)
        hull = triangulate(lift, lift.distinct, basis, axes)
        # A row inside a face of the hull has a cell of lower dimension, which is no cell.
        if hull.flat is not None and (rows := _true_vertices(hull)) is not None:
            return triangulate(lift, rows, affine_basis(lift, rows)[0], axes)
        return hull

    @cached_property
    def _table(self) -> Table:
        return Table(self.lift, None, [*self._span[1], self.dim])

    def _widen(self, rows: Any, zero: Any = 0.0) -> Any:
        """Put zeros on the axes that the hull left out."""
        if self.rank == self.dim:
            return rows
        wide = np.full((len(rows), self.dim + 1), zero)
        wide[:, [*self._span[1], self.dim]] = rows
        return wide


def _merge_coplanar(hull: Triangulation) -> Indices:
    count = len(hull.mesh.simplices)
    if hull.flat is None:
        return np.arange(count, dtype=np.int32)
    links = np.array([np.nonzero(hull.flat)[0], hull.mesh.adjacent[hull.flat]], np.int32)
    leaders = faces.components(links, count)
    return (np.cumsum(leaders == np.arange(count), dtype=np.int32) - 1).take(leaders)


def _true_vertices(hull: Triangulation) -> Indices | None:
    """The rows at which the hull has a true vertex, or None if it has one at all of its rows."""
    simplices, flat = hull.mesh.simplices, hull.flat
    if simplices.shape[1] == 3 and flat is not None:  # It takes three edges that are not flat.
        edges = np.zeros(simplices.max() + 2, np.int32)
        for block in blocks(len(simplices), 1 << 15):
            np.add.at(edges, simplices[block][~flat[block][:, [1, 2, 0]]], np.int32(1))
        rows = np.flatnonzero(edges[:-1] >= 3)
        return None if 2 * len(rows) - 2 == len(simplices) else rows
    corner_of = _merge_coplanar(hull)
    found = faces.subsets(simplices, corner_of, 1)
    genuine = faces.are_genuine(found, simplices, corner_of)
    return None if genuine.all() else found.members[genuine, 0]


def _lowest_row(lift: Lift) -> Triangulation:
    """The hull of rows that all have one slope."""
    table = Table(lift, lift.distinct, [lift.values.shape[1] - 1])
    lowest = 0
    for row in range(1, len(table)):
        if table.exact.sign([lowest, row]) < 0:
            lowest = row
    mesh = Mesh(np.array([[table.rows[lowest]]], np.int32), np.zeros((1, 1), np.int32))
    return Triangulation(mesh, None)
