"""Which ridges are flat, in a hull that was built by insertion."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.digits import MISSING
from dualflat.polyhedral.hull.lift import INFINITE, Mask
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.polyhedral.hull.predicates import Oracle, sign
from dualflat.polyhedral.hull.shortcuts import side_of_plane
from dualflat.polyhedral.hull.table import Solver, Table
from dualflat.runtime.compiler import kernel


def flat_ridges(table: Table, mesh: Mesh, tied: Mask) -> Mask | None:
    """Of the rows around a flat ridge, one met a tie when it was inserted: look only there."""
    tied[INFINITE] = False
    if not (count := np.count_nonzero(tied)):
        return None
    bent = np.full(mesh.simplices.shape, MISSING, np.int8)
    # Any ridge at such a row, or facing it, is in question, and the search itself takes time.
    questions = min(4 * table.width * count / len(table) + 0.2, 8) * len(bent)
    Solver(table, _bend, questions).complete(bent, *mesh, tied)
    return bent == 0


@kernel
def _bend(
    oracle: Oracle,
    bent: NDArray[np.int8],
    start: int,
    stop: int,
    simplices: NDArray[np.int32],
    adjacent: NDArray[np.int32],
    tied: Mask,
) -> None:
    """Fill in what is MISSING of some rows of `mesh.bends`."""
    width, ids = simplices.shape[1], oracle.ids
    for near in range(start, stop):
        for slot in range(width):
            if bent[near, slot] != MISSING:
                continue
            far, found = adjacent[near, slot], 1
            if far > near:
                apex, suspect = np.int64(simplices[near, slot]), False
                for i in range(width):
                    ids[i] = simplices[near, i]
                    apex += simplices[far, i] - ids[i]
                    suspect |= tied[ids[i]]
                ids[width] = apex
                if (suspect or tied[apex]) and not (
                    width == 3 and side_of_plane(oracle, ids[0], ids[1], ids[2], ids[3])
                ):
                    found = sign(oracle, width)
            bent[near, slot] = found
