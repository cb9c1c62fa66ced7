"""Choose how to build a lower hull, and finish what Qhull leaves undone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.insertion import DEAD, FREE, FULL, NEXT, USED, Work, insert_rows
from dualflat.polyhedral.hull.lift import Indices, Lift, Mask
from dualflat.polyhedral.hull.mesh import Mesh, bends, first_mesh
from dualflat.polyhedral.hull.ordering import in_rounds, spatial_order
from dualflat.polyhedral.hull.planar import insert_planar
from dualflat.polyhedral.hull.planes import planes_through
from dualflat.polyhedral.hull.predicates import INFINITE, Table
from dualflat.polyhedral.hull.qhull import checked_qhull
from dualflat.polyhedral.hull.size import check_reach, check_size, simplices_per_row
from dualflat.runtime.progress import progress

LARGE_PLANAR = 20_000
_FEW_TESTS = 100_000


class Triangulation(NamedTuple):
    """The exact lower hull of a table's rows."""

    table: Table
    mesh: Mesh
    flat: Mask | None  # (m, d + 1): ridges between coplanar simplices, from the lower-numbered.


def triangulate(lift: Lift, rows: Indices, basis: list[int], axes: list[int]) -> Triangulation:
    """The lower hull of some rows over the slope columns `axes`, which the rows `basis` span."""
    layout = lift.values[:, axes] if lift.layout is None else lift.layout()
    rows = rows[spatial_order(layout if len(rows) == len(lift) else layout[rows])]
    table = Table(lift, rows, [*axes, lift.values.shape[1] - 1])
    check_reach(table.values)
    built = None if len(axes) == 2 and len(rows) >= LARGE_PLANAR else by_qhull(table)
    if built is None:
        built = by_insertion(table, np.array([np.argmax(rows == row) for row in basis]))
    mesh, flat = built
    return Triangulation(table, mesh, flat if flat is not None and flat.any() else None)


def by_qhull(table: Table) -> tuple[Mesh, Mask | None] | None:
    """Qhull's hull with the rows that it lost put back, or None if it fails the check."""
    if (checked := checked_qhull(table)) is None:
        return None
    mesh, flat = checked
    lost = _not_clearly_above(table, mesh, _absent(table, mesh))
    if not len(lost):
        return mesh, flat
    tied = np.zeros(len(table) + 1, bool)
    tied[mesh.simplices[flat.any(axis=1)]] = tied[mesh.apexes(*np.nonzero(flat))] = True
    return _insert(table, mesh, lost, tied)


def by_insertion(table: Table, basis: Indices) -> tuple[Mesh, Mask | None]:
    """The hull by exact insertion alone."""
    others = np.delete(np.arange(len(table), dtype=np.int32), basis)
    return _insert(table, first_mesh(table, basis), others, np.zeros(len(table) + 1, bool))


def _absent(table: Table, mesh: Mesh) -> Indices:
    present = np.zeros(len(table) + 1, bool)
    present[mesh.simplices] = True
    return np.flatnonzero(~present[:-1])


def _not_clearly_above(table: Table, mesh: Mesh, rows: Indices) -> Indices:
    """Drop the rows that floats show above every plane, if trying all pairs is quick."""
    count = len(mesh.simplices)
    if not 0 < len(rows) * count <= _FEW_TESTS:
        return rows
    planes = planes_through(table.values, table.errors, mesh.simplices)
    planes = planes.take(np.tile(np.arange(count), len(rows)))
    sides = planes.sides(table.values, table.errors, rows.repeat(count))
    return rows[(sides <= 0).reshape(-1, count).any(axis=1)]


def _insert(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> tuple[Mesh, Mask | None]:
    dim, rows = table.width - 1, in_rounds(rows)
    per_row = min(simplices_per_row(dim), len(table))
    insert = table.bind(insert_planar if dim == 2 else insert_rows, len(rows) * 6 * per_row)
    work = _room(mesh, len(mesh.simplices) + 2 * len(table), tied)
    step = max(1, int(4e5 / per_row / dim**2))
    with progress("Building the hull", len(rows), unit=" sites") as bar:
        while (done := work.state[NEXT]) < len(rows):
            status = insert(work, rows, min(done + step, len(rows)))
            if status == MISSING:
                table.exact.load_wanted()
            elif status == FULL:
                work = _enlarged(work)
            bar.update(work.state[NEXT] - done)
    mesh = _compact(work)
    return mesh, _flat_ridges(table, mesh, tied)


def _room(mesh: Mesh, capacity: int, tied: Mask) -> Work:
    used, width = mesh.simplices.shape
    simplices, adjacent = (np.empty((capacity, width), np.int32) for _ in range(2))
    simplices[:used], adjacent[:used] = mesh
    marks, cavity, free = (np.zeros(capacity, np.int32) for _ in range(3))
    rim, links = np.zeros((capacity, 4), np.int32), np.zeros(len(tied), np.int32)
    work = Work(simplices, adjacent, marks, cavity, rim, free, links, tied, np.zeros(5, np.int64))
    work.state[USED] = used
    return work


def _enlarged(work: Work) -> Work:
    mesh = _compact(work)
    check_size(len(mesh.simplices), len(work.tied) - 1, mesh.simplices.shape[1] - 1)
    larger = _room(mesh, 2 * len(work.simplices), work.tied)
    larger.state[NEXT] = work.state[NEXT]
    return larger


def _compact(work: Work) -> Mesh:
    simplices, adjacent = work.simplices[: work.state[USED]], work.adjacent[: work.state[USED]]
    if not work.state[FREE]:
        return Mesh(simplices, adjacent)
    alive = adjacent[:, 0] != DEAD
    return Mesh(simplices[alive], (np.cumsum(alive, dtype=np.int32) - 1)[adjacent[alive]])


def _flat_ridges(table: Table, mesh: Mesh, tied: Mask) -> Mask | None:
    """Of the rows around a flat ridge, one met a tie when it was inserted: look only there."""
    tied[INFINITE] = False
    if not tied.any():
        return None
    near = tied[mesh.simplices].any(axis=1)
    near[mesh.adjacent[near]] = True
    flat = np.zeros(mesh.simplices.shape, bool)
    if near.any():
        flat[near] = bends(table, mesh, np.flatnonzero(near)) == 0
    return flat
