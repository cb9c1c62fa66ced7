"""Coordinates of an envelope's vertices and rays: by floats where they are good, else exactly."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.polyhedral.hull.exact import ExactRows
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices
from dualflat.polyhedral.hull.mesh import Sketch
from dualflat.polyhedral.hull.planes import cache_blocks, cofactors, planes_through
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.rationals import midpoints, precision
from dualflat.runtime.threads import blocks

_GOOD_ENOUGH = 2.0**-34
_LARGEST = np.finfo(float).max

_ball = np.frompyfunc(arb, 2, 1)
# A coordinate that may be zero should round to zero.
_centred = np.frompyfunc(lambda ball: arb(ball) if ball != 0 else arb(0, ball.abs_upper()), 1, 1)


def rough_corners(table: Table, simplices: Indices) -> tuple[Floats, Floats]:
    """Homogeneous corners, (x, 1) or (direction, 0), and error bounds that may be infinite."""
    corners, errors = np.empty((2, *simplices.shape))
    for block in cache_blocks(len(simplices), table.width):
        _, normals, radii = planes_through(table.values, table.errors, simplices[block])
        found = _from_normals(normals, radii, simplices[block])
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


def close_corners(table: Table, simplices: Indices) -> tuple[Floats, Floats]:
    """The same, with every coordinate good to ten digits of its own or of a typical one."""
    corners, errors = rough_corners(table, simplices)
    sample = np.abs(corners[:: max(1, len(corners) // 256)])
    sample = sample[sample[:, -1] == 1]
    typical = np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else 0.0
    vague = errors > _GOOD_ENOUGH * (np.abs(corners) + typical * corners[:, -1:])
    rows = np.unique(np.flatnonzero(vague) // table.width)
    for chosen in (rows[block] for block in blocks(len(rows), 4096)):
        found = corner_balls(table.exact, simplices[chosen]).astype(float)
        corners[chosen] = np.clip(found, -_LARGEST, _LARGEST)
        errors[chosen, :-1] = ROUNDING * np.abs(corners[chosen, :-1])
    return corners, errors


def corner_balls(exact: ExactRows, simplices: Indices) -> Any:
    """Homogeneous corners as an array of balls, from the cofactors of the fixed-point rows."""
    width, finite = simplices.shape[1], (simplices != INFINITE).all(axis=1)
    used, places = np.unique(simplices, return_inverse=True)
    integers = np.array(exact.integers(used[used != INFINITE].tolist()), object).reshape(-1, width)
    with precision(exact.lift.bits + 64):
        rows = _ball(integers, 2) * [arb(2) ** -shift for shift in exact.shifts]
        # Moving INFINITE to the end changes the sign, and its side is the vertical direction.
        places = np.take_along_axis(places, order := _infinite_last(simplices), axis=1)
        places -= len(used) - len(rows)
        sides = rows[places[:, 1:]] - rows[places[:, :1]]
        sides[~finite, -1:] = [arb(0)] * (width - 1) + [arb(1)]
        normals = _centred(cofactors(sides.transpose(1, 2, 0)).T)
        scales = -normals[:, -1]
        longest = np.abs(midpoints(normals[~finite, :-1])).max(axis=1, initial=0)
        scales[~finite] = longest * -((-1) ** (width - 1 - order[~finite, -1]))
        normals[:, :-1] /= scales[:, None]
    normals[:, -1] = _ball(finite.astype(int), 0)
    return normals


def _infinite_last(simplices: Indices) -> Indices:
    return np.argsort(simplices == INFINITE, axis=1, kind="stable")
