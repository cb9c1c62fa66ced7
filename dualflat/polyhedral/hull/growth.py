"""Drive the insertion kernels: in rounds, in short calls, with the digits and room they ask for."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.insertion import DEAD, FULL, NEXT, USED, Work, insert_rows
from dualflat.polyhedral.hull.lift import INFINITE, Indices, Mask
from dualflat.polyhedral.hull.memory import scratch
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.polyhedral.hull.ordering import in_rounds
from dualflat.polyhedral.hull.planar import Share, Sheet, insert_planar
from dualflat.polyhedral.hull.size import check_size, simplices_per_row
from dualflat.polyhedral.hull.solver import Solver
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import parallel_map

LARGE_PLANAR = 4096  # From so many rows on, planar insertion is always compiled.
_STRAY = 30  # An uncompiled row among compiled ones costs so many questions, with its integers.
SHARE = 1 << 16  # About how many rows one thread takes at a time.


def grow(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> Mesh:
    """Insert rows into a mesh of any dimension, and mark in `tied` those that meet a tie."""
    if not len(rows):
        return mesh
    dim, rows = table.width - 1, in_rounds(rows)[0]
    per_row = min(simplices_per_row(dim), len(table) / 4)
    # However few the rows, their walks cross the mesh: on a line, all of it.
    walks = len(table) ** (1 / dim) * len(rows) ** (1 - 1 / dim)
    solver = Solver(table, insert_rows, len(rows) * 6 * per_row + walks)
    work = _work(mesh, len(mesh.simplices) + 2 * len(table), tied, 0)
    step = max(1, int(1e5 / per_row / dim**2))
    with _progress(len(rows)) as bar:
        while (done := int(work.state[NEXT])) < len(rows):
            status = solver.quickly(work, rows, min(done + step, len(rows)))
            if status == MISSING and not solver.improve(_STRAY + 6 * per_row):
                status = solver.surely(work, rows, int(work.state[NEXT]) + 1)
            if status == FULL:
                mesh = _alive(work, work.state[USED])
                check_size(len(mesh.simplices), len(table), dim)
                work = _work(mesh, 2 * len(work.simplices), tied, work.state[NEXT])
            bar.update(work.state[NEXT] - done)
    return _alive(work, work.state[USED])


def grow_planar(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> Mesh:
    """The same in the plane, where large rounds are shared out among threads."""
    if not len(rows):
        return mesh
    sheet = _PlanarGrowth(table, mesh, rows, tied)
    with _progress(len(rows)) as bar:
        for start, stop in itertools.pairwise([0, *sheet.ends]):
            if len(rows) >= LARGE_PLANAR:
                left = sheet.sweep(start, stop, bar.update)
                while left and sheet.solver.sharpen(left * _STRAY, len(rows) / stop):
                    left = sheet.sweep(start, stop, int)
                # A row that is in doubt among a sample of a grid is seldom so in the whole grid.
                if left < stop / 4 and stop < len(rows):
                    continue
            sheet.finish(stop)
    return _alive(sheet.work, len(sheet.work.simplices))


class _PlanarGrowth:
    def __init__(self, table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> None:
        order, self.ends = in_rounds(rows)
        links = scratch(tied.shape, np.int32)
        links[:] = -1
        links[INFINITE] = np.argmin(mesh.simplices) // 3
        room = _room(mesh, len(mesh.simplices) + 2 * len(rows))
        self.work = Sheet(*room, links, tied, order, np.ones(len(rows), bool))
        self.solver = Solver(table, insert_planar, 12 * len(rows), hasty=len(rows) >= LARGE_PLANAR)
        self.whole = _share(INFINITE, len(table), 0)

    def sweep(self, start: int, stop: int, count: Callable[[int], Any]) -> int:
        """Insert a round but for the rows in doubt, and say how many up to `stop` are left."""
        work = self.work

        def insert_own(span: tuple[int, int]) -> int:
            own = _share(int(work.rows[span[0]]), int(work.rows[span[1] - 1]) + 1, -1)
            return self.solver.quickly(work, own, *span, False) - span[0]

        shares = 2 * round((stop - start) / SHARE / 2 + 0.4)
        cuts = np.linspace(start, stop, shares + 1).astype(int).tolist()
        for done in parallel_map(insert_own, itertools.pairwise(cuts)):
            count(done)
        if work.adjacent[self.whole.last[0], 0] == DEAD:  # A share has removed it.
            self.whole.last[0] = work.links[INFINITE]
        for first in range(0, stop, 2 * SHARE):
            self.solver.quickly(work, self.whole, first, min(first + 2 * SHARE, stop), False)
        return int(np.count_nonzero(work.pending[:stop]))

    def finish(self, stop: int) -> None:
        """Insert all that is pending before `stop`, in order, whatever that takes."""
        start = 0
        while start < stop:
            end = min(start + 2 * SHARE, stop)
            start = self.solver.quickly(self.work, self.whole, start, end, True)
            if start < end and not self.solver.improve(_STRAY):
                start = self.solver.surely(self.work, self.whole, start, start + 1, True)


def _share(low: int, high: int, last: int) -> Share:
    sides = 2 * (high - low) + 4
    cavity, rim = np.empty(sides, np.int32), np.empty((sides, 4), np.int32)
    return Share(low, high, cavity, rim, np.array([last], np.int32))


def _progress(total: int) -> Any:
    return progress("Building the hull", total, unit=" sites")


def _room(mesh: Mesh, capacity: int) -> tuple[Any, Any, Any]:
    """Simplices, their neighbours and their marks, with the mesh at the front."""
    used, width = mesh.simplices.shape
    simplices, adjacent = (np.zeros((capacity, width), np.int32) for _ in range(2))
    simplices[:used], adjacent[:used] = mesh
    return simplices, adjacent, scratch((capacity,), np.int32)


def _work(mesh: Mesh, capacity: int, tied: Mask, done: int) -> Work:
    cavity, free = np.empty((2, capacity), np.int32)
    rim, state = np.empty((capacity, 2), np.int32), np.zeros(5, np.int64)
    state[NEXT], state[USED] = done, len(mesh.simplices)
    return Work(*_room(mesh, capacity), cavity, rim, free, tied, state)


def _alive(work: Work | Sheet, used: int) -> Mesh:
    simplices, adjacent = work.simplices[:used], work.adjacent[:used]
    if (alive := adjacent[:, 0] != DEAD).all():
        return Mesh(simplices, adjacent)
    renumbered = np.cumsum(alive, dtype=np.int32) - 1
    return Mesh(simplices.compress(alive, axis=0), renumbered[adjacent.compress(alive, axis=0)])
