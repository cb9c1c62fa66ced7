"""A triangulated lower hull as flat arrays, closed by one vertex at infinity, and its ridges."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING
from dualflat.polyhedral.hull.lift import INFINITE, Floats, Indices, Mask
from dualflat.polyhedral.hull.predicates import Oracle, side_of_plane, sign
from dualflat.polyhedral.hull.solver import Solver
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.compiler import kernel


class Mesh(NamedTuple):
    """Positively oriented simplices; ``adjacent[t, i]`` lies opposite ``simplices[t, i]``.

    A simplex with the vertex INFINITE is a vertical facet, over the boundary of the slopes' hull.
    """

    simplices: NDArray[np.int32]
    adjacent: NDArray[np.int32]


class Sketch(NamedTuple):
    """The planes of all simplices, loosely: the true normals are near ``normals / units``."""

    normals: Floats  # (d + 1, m)
    radii: Floats  # (m,) for every entry of `normals`
    units: Floats  # (d + 1,)


class Triangulation(NamedTuple):
    """An exact lower hull."""

    mesh: Mesh
    flat: Mask | None  # (m, d + 1): the sides between coplanar simplices.
    sketch: Sketch | None = None  # Left over from the check of Qhull's answer.


def first_mesh(table: Table, basis: Indices) -> Mesh:
    """One simplex and the vertical facets over its sides."""
    width = len(basis)
    simplices = np.tile(basis.astype(np.int32), (width + 1, 1))
    adjacent = np.tile(np.arange(width, dtype=np.int32), (width + 1, 1))
    np.fill_diagonal(simplices[:width], INFINITE)
    np.fill_diagonal(adjacent[:width], width)
    turned = slice(width) if table.signs(basis[None])[0] > 0 else slice(width, None)
    for part in (simplices, adjacent):
        part[turned, :2] = part[turned, 1::-1]
    return Mesh(simplices, adjacent)


def bends(table: Table, mesh: Mesh, chosen: Indices) -> NDArray[np.int8]:
    """For the chosen simplices, whether the hull is convex (1), flat or reflex at each side.

    Each ridge is tested from its lower-numbered simplex; the other gets 1.
    """
    found = np.ones((len(chosen), table.width), np.int8)
    which, slots = np.nonzero(mesh.adjacent[chosen] > chosen[:, None])
    near = mesh.simplices[chosen[which]]
    far = mesh.simplices[mesh.adjacent[chosen[which], slots]]
    apexes = (far - near).sum(axis=1, dtype=np.int32) + near[np.arange(len(near)), slots]
    found[which, slots] = table.signs(np.column_stack([near, apexes]))
    return found


def flat_ridges(table: Table, mesh: Mesh, tied: Mask) -> Mask | None:
    """The flat ridges of a hull built by insertion. Each has a row around it that met a tie."""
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
    solver = Solver(table, _bend, 2 * table.width * int(near.sum()))
    solver.complete(bent, lambda chosen: mesh.simplices[mesh.adjacent[chosen]], *mesh)
    return bent == 0


@kernel
def _bend(oracle: Oracle, bent: Any, start: int, stop: int, simplices: Any, adjacent: Any) -> None:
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
