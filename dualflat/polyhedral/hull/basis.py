"""Which dimensions the slopes of a lift span."""

from __future__ import annotations

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.hull.table import Table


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
