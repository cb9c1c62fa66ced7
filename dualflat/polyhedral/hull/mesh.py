"""A triangulated lower hull as flat arrays, closed by one vertex at infinity."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.lift import INFINITE, Floats, Indices, Mask
from dualflat.polyhedral.hull.table import Table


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
