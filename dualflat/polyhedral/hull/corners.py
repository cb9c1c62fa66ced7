"""Coordinates of an envelope's vertices and rays, in floats with error bounds or in balls."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.polyhedral.hull.exact import ExactRows
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices
from dualflat.polyhedral.hull.mesh import Sketch
from dualflat.polyhedral.hull.planes import cache_blocks, cofactors, planes_through
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.rationals import balls_around, midpoints, precision

# A coordinate that may be zero should round to zero.
_centred = np.frompyfunc(lambda ball: arb(ball) if ball != 0 else arb(0, ball.abs_upper()), 1, 1)


def rough_corners(table: Table, simplices: Indices) -> tuple[Floats, Floats]:
    """Homogeneous corners, (x, 1) or (direction, 0), and error bounds that may be infinite."""
    corners, errors = np.empty((2, *simplices.shape))
    for block in cache_blocks(len(simplices), table.width):
        planes = planes_through(table.values, table.errors, simplices[block])
        found = _from_normals(*planes, simplices[block])
        corners[block], errors[block] = found[0].T, found[1].T
    return corners, errors


@np.errstate(all="ignore")
def sketched_corners(
    table: Table, sketch: Sketch, simplices: Indices, chosen: Indices
) -> tuple[Floats, Floats]:
    """The same for the `chosen` simplices, from a sketch wherever that gives six digits."""
    normals, radii = sketch.normals.take(chosen, axis=1), sketch.radii.take(chosen)
    simplices, units = simplices.take(chosen, axis=0), sketch.units[:, None]
    corners, errors = _from_normals(normals / units, radii / units, simplices)
    sizes = np.where(corners[-1], np.abs(normals[-1]), np.abs(normals).max(axis=0))
    if len(vague := np.flatnonzero(~(radii < 1e-6 * sizes))):
        corners.T[vague], errors.T[vague] = rough_corners(table, simplices[vague])
    return corners.T, errors.T


@np.errstate(all="ignore")
def _from_normals(normals: Floats, radii: Floats, simplices: Indices) -> tuple[Floats, Floats]:
    """Corners and their errors, one a column."""
    scale, doubt = normals[-1].copy(), radii[-1].copy()
    if len(rays := np.flatnonzero(simplices.ravel() == INFINITE) // len(normals)):
        scale[rays] = np.abs(normals[:-1, rays]).max(axis=0)
        doubt[rays] = radii[:-1, rays].max(axis=0)
    corners = normals / -scale
    errors = (radii + np.abs(corners) * (doubt + ROUNDING * scale)) * (1.001 / (scale - doubt))
    if len(unknown := np.flatnonzero(~((scale > 2 * doubt) & (errors.sum(axis=0) < np.inf)))):
        corners[:, unknown], errors[:, unknown] = 0.0, np.inf
    corners[-1], errors[-1], corners[-1, rays] = 1.0, 0.0, 0.0
    return corners, errors


def corner_balls(exact: ExactRows, simplices: Indices) -> Any:
    """Homogeneous corners as an array of balls, from the cofactors of the fixed-point rows."""
    width, finite = simplices.shape[1], (simplices != INFINITE).all(axis=1)
    used = np.unique(simplices[simplices != INFINITE])
    integers = np.array(exact.integers(used.tolist()), object).reshape(-1, width)
    places = np.where(simplices == INFINITE, INFINITE, used.searchsorted(simplices))
    if (swapped := places[:, 0] == INFINITE).any():
        places[swapped, :2] = places[swapped, 1::-1]
    with precision(exact.lift.bits + 64):
        rows = balls_around(integers, 2) * [arb(2) ** -shift for shift in exact.shifts]
        sides = rows[places[:, 1:]] - rows[places[:, :1]]
        sides[places[:, 1:] == INFINITE] = [arb(0)] * (width - 1) + [arb(1)]
        normals = _centred(cofactors(sides.transpose(1, 2, 0)).T)
        scales = normals[:, -1].copy()
        scales[~finite] = np.abs(midpoints(normals[~finite, :-1])).max(axis=1, initial=0)
        normals[:, :-1] /= np.where(swapped, scales, -scales)[:, None]
    normals[:, -1] = balls_around(finite.astype(int), 0)
    return normals
