"""Find what the slopes span, choose how to build their hull, and finish what Qhull leaves."""

from __future__ import annotations

import numpy as np

from dualflat.polyhedral.hull import growth
from dualflat.polyhedral.hull.lift import INFINITE, Indices, Lift, Mask
from dualflat.polyhedral.hull.memory import gather
from dualflat.polyhedral.hull.mesh import Mesh, Triangulation, first_mesh, flat_ridges
from dualflat.polyhedral.hull.proof import proved
from dualflat.polyhedral.hull.qhull import proposals
from dualflat.polyhedral.hull.size import check_reach
from dualflat.polyhedral.hull.table import Table

_FEW_TESTS = 1 << 21


def affine_basis(lift: Lift, distinct: Indices) -> tuple[list[int], list[int]]:
    """Rows whose slopes span all slopes affinely, and one fewer columns that tell them apart."""
    dim = lift.values.shape[1] - 1
    if (spanning := _clear_basis(lift, distinct)) is not None:
        return spanning, list(range(dim))
    basis = [int(distinct[0])]
    axes: list[int] = []
    # A few rows from all over nearly always hold an answer.
    few = distinct[1:][:: -max(1, len(distinct) // (dim + 16))]
    for axis in range(dim):
        if len(basis) == len(distinct):
            break
        for candidates in (few[:1], few, distinct):
            table = Table(lift, np.r_[basis, candidates], [*axes, axis])
            questions = np.tile(np.arange(len(basis) + 1), (len(candidates), 1))
            questions[:, -1] += np.arange(len(candidates))
            if (signs := table.signs(questions)).any():
                basis.append(int(candidates[np.argmax(signs != 0)]))
                axes.append(axis)
                few = few[few != basis[-1]]
                break
    return basis, axes


@np.errstate(all="ignore")
def _clear_basis(lift: Lift, distinct: Indices) -> list[int] | None:
    """Some d + 1 rows, picked unevenly so as to suit grids too, if floats show that they span."""
    dim = lift.values.shape[1] - 1
    if not (step := len(distinct) // (dim + 1)):
        return None
    rows = distinct[[k * step + k * k * 7919 % step for k in range(dim + 1)]]
    sides = lift.values[rows[1:], :-1] - lift.values[rows[0], :-1]
    units = np.abs(sides).max(axis=0)
    doubt = 2 * dim * (lift.errors[rows, :-1] / units).max() + 1e-9
    spans = doubt < 1 and np.linalg.svd(sides / units, compute_uv=False)[-1] > doubt
    return rows.tolist() if spans else None


def triangulate(lift: Lift, rows: Indices, basis: list[int], axes: list[int]) -> Triangulation:
    """The lower hull of some rows over the slope columns `axes`, which the rows `basis` span."""
    rows = lift.in_spatial_order(rows)
    table = Table(lift, rows, [*axes, lift.values.shape[1] - 1])
    check_reach(table.values)
    large_planar = len(axes) == 2 and len(rows) - 3 >= growth.LARGE_PLANAR
    built = None if large_planar or len(rows) == len(basis) else by_qhull(table)
    if built is None:
        built = by_insertion(table, np.array([np.argmax(rows == row) for row in basis]))
    mesh, flat, sketch = built
    if len(_absent(table, mesh)):
        rows = lift.first_equal[rows]
    gather(np.append(rows, INFINITE).astype(np.int32), mesh.simplices, out=mesh.simplices)
    return Triangulation(mesh, flat if flat is not None and flat.any() else None, sketch)


def by_qhull(table: Table) -> Triangulation | None:
    """Qhull's hull with the rows that it lost put back, or None if it fails the check."""
    for proposal in proposals(table.values):
        if proposal is not None and (checked := proved(table, proposal)) is not None:
            break
    else:
        return None
    mesh, flat, _ = checked
    lost = _not_clearly_above(table, checked, _absent(table, mesh))
    if not len(lost):
        return checked
    tied = np.zeros(len(table) + 1, bool)
    if flat is not None:
        tied[mesh.simplices[flat.any(axis=1)]] = True
    return _insert(table, mesh, lost, tied)


def by_insertion(table: Table, basis: Indices) -> Triangulation:
    """The hull by exact insertion alone."""
    others = np.delete(np.arange(len(table), dtype=np.int32), basis)
    return _insert(table, first_mesh(table, basis), others, np.zeros(len(table) + 1, bool))


def _absent(table: Table, mesh: Mesh) -> Indices:
    if table.width == 3 and len(mesh.simplices) == 2 * len(table) - 2:  # By Euler's relation.
        return np.zeros(0, np.intp)
    present = np.zeros(len(table) + 1, bool)
    present.put(mesh.simplices, True)
    return np.flatnonzero(~present[:-1])


@np.errstate(all="ignore")
def _not_clearly_above(table: Table, hull: Triangulation, rows: Indices) -> Indices:
    """Drop the rows that the sketch shows above every plane, if trying all pairs is quick."""
    if hull.sketch is None or not 0 < len(rows) * len(hull.mesh.simplices) <= _FEW_TESTS:
        return rows
    normals, radii, units = hull.sketch
    points = (table.values - table.values[0]) / units
    levels = (points[hull.mesh.simplices.max(axis=1)].T * normals).sum(axis=0)
    return rows[~(points[rows] @ normals > levels + 2 * (table.width + 1) * radii).all(axis=1)]


def _insert(table: Table, mesh: Mesh, rows: Indices, tied: Mask) -> Triangulation:
    grow = growth.grow_planar if table.width == 3 else growth.grow
    mesh = grow(table, mesh, rows, tied)
    return Triangulation(mesh, flat_ridges(table, mesh, tied))
