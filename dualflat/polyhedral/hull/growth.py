"""Drive the insertion kernels: in rounds, in short calls, with the digits and room they ask for."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.insertion import DEAD, FULL, NEXT, USED, Work, insert_rows
from dualflat.polyhedral.hull.lift import INFINITE, Indices, Mask
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.polyhedral.hull.ordering import in_rounds
from dualflat.polyhedral.hull.planar import RELATIVE, Share, Sheet, insert_planar
from dualflat.polyhedral.hull.predicates import Table
from dualflat.polyhedral.hull.size import check_size, simplices_per_row
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import parallel_map

SHARE = 1 << 16  # About how many rows one thread takes at a time.


def grow(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> Mesh:
    """Insert rows into a mesh of any dimension, and mark in `tied` those that meet a tie."""
    if not len(rows):
        return mesh
    dim, rows = table.width - 1, in_rounds(rows)[0]
    per_row = min(simplices_per_row(dim), len(table) / 4)
    # However few the rows, their walks cross the mesh: on a line, all of it.
    walks = len(table) ** (1 / dim) * len(rows) ** (1 - 1 / dim)
    insert = table.bind(insert_rows, len(rows) * 6 * per_row + walks)
    work = _work(mesh, len(mesh.simplices) + 2 * len(table), tied, 0)
    step = max(1, int(1e5 / per_row / dim**2))
    with _progress(len(rows)) as bar:
        while (done := int(work.state[NEXT])) < len(rows):
            status = insert(work, rows, min(done + step, len(rows)))
            if status == MISSING:
                table.exact.load_wanted()
            elif status == FULL:
                mesh = _alive(work, work.state[USED])
                check_size(len(mesh.simplices), len(table), dim)
                work = _work(mesh, 2 * len(work.simplices), tied, work.state[NEXT])
            bar.update(work.state[NEXT] - done)
    return _alive(work, work.state[USED])


def grow_planar(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> Mesh:
    """The same in the plane, where large rounds are shared out among threads."""
    if not len(rows):
        return mesh
    order, ends = in_rounds(rows)
    capacity = len(mesh.simplices) + 2 * len(rows)
    links = np.full(len(tied), -1, np.int32)
    links[INFINITE] = np.argmin(mesh.simplices) // 3
    floors = tuple(table.excess_errors(RELATIVE).tolist())
    work = Sheet(*_room(mesh, capacity), links, tied, order, np.ones(len(rows), bool), floors)
    insert = table.bind(insert_planar, 3 * len(rows))

    def share(low: int, high: int, last: int) -> Share:
        sides = 2 * (high - low) + 4
        scratch = np.empty(sides, np.int32), np.empty((sides, 4), np.int32)
        return Share(low, high, *scratch, np.array([last], np.int32))

    def insert_own(span: tuple[int, int]) -> int:
        insert(work, share(int(order[span[0]]), int(order[span[1] - 1]) + 1, -1), *span)
        return span[1] - span[0]

    whole, start = share(INFINITE, len(table), 0), 0
    with _progress(len(rows)) as bar:
        for stop in ends:
            cuts = np.linspace(start, stop, 2 * round((stop - start) / SHARE / 2) + 1).astype(int)
            for count in parallel_map(insert_own, itertools.pairwise(cuts.tolist())):
                bar.update(count)
            if work.adjacent[whole.last[0], 0] == DEAD:  # A share has removed it.
                whole.last[0] = links[INFINITE]
            while start < stop:
                end = min(start + 2 * SHARE, stop)
                if (start := insert(work, whole, start, end)) < end:
                    table.exact.load_wanted()
    return _alive(work, capacity)


def _progress(total: int) -> Any:
    return progress("Building the hull", total, unit=" sites")


def _room(mesh: Mesh, capacity: int) -> tuple[Any, Any, Any]:
    """Simplices, their neighbours and their marks, with the mesh at the front."""
    used, width = mesh.simplices.shape
    simplices, adjacent = (np.zeros((capacity, width), np.int32) for _ in range(2))
    simplices[:used], adjacent[:used] = mesh
    return simplices, adjacent, np.zeros(capacity, np.int32)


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
