"""Which ridges are flat, in a hull that was built by insertion."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.digits import MISSING
from dualflat.polyhedral.hull.lift import INFINITE, Mask
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.polyhedral.hull.predicates import Oracle, sign
from dualflat.polyhedral.hull.shortcuts import side_of_plane
from dualflat.polyhedral.hull.solver import Solver
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.compiler import kernel


def flat_ridges(table: Table, mesh: Mesh, tied: Mask) -> Mask | None:
    """Of the rows around a flat ridge, one met a tie when it was inserted: look only there."""
    tied[INFINITE] = False
    if not tied.any():
        return None
    near = np.logical_or.reduce([tied.take(column) for column in mesh.simplices.T])
    near |= np.logical_or.reduce([near.take(column) for column in mesh.adjacent.T])
    # Each ridge is tested from its lower-numbered simplex.
    asked = mesh.adjacent > np.arange(len(near), dtype=np.int32)[:, None]
    asked &= near[:, None]
    bent = asked.view(np.int8)
    bent += 1  # MISSING or convex.
    Solver(table, _bend, 2 * table.width * int(near.sum())).complete(bent, *mesh)
    return bent == 0


@kernel
def _bend(
    oracle: Oracle,
    bent: NDArray[np.int8],
    start: int,
    stop: int,
    simplices: NDArray[np.int32],
    adjacent: NDArray[np.int32],
) -> None:
    """Fill in what is MISSING for some simplices."""
    for near in range(start, stop):
        for slot in range(simplices.shape[1]):
            if bent[near, slot] == MISSING:
                _test_ridge(oracle, bent, simplices, adjacent, near, slot)


@kernel(_nrt=False, forceinline=True)
def _test_ridge(
    oracle: Oracle, bent: Any, simplices: Any, adjacent: Any, near: int, slot: int
) -> None:
    """A flat one is marked on its far side too."""
    width, ids = simplices.shape[1], oracle.ids
    far, back, least = adjacent[near, slot], 0, 0
    for i in range(width):
        ids[i], least = simplices[near, i], min(least, simplices[near, i])
        back = i if adjacent[far, i] == near else back
    ids[width], found = simplices[far, back], 0
    if width == 3 and min(least, ids[3]) != INFINITE:
        found = side_of_plane(oracle, ids[0], ids[1], ids[2], ids[3])
    bent[near, slot] = found = found or sign(oracle, width)
    if found == 0:
        bent[far, back] = 0
