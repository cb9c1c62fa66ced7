"""Coordinates of an envelope's vertices and rays: by floats where they are good, else exactly."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.polyhedral.hull.exact import ExactRows, determinant
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices
from dualflat.polyhedral.hull.planes import cache_blocks, planes_through
from dualflat.polyhedral.hull.predicates import Table
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, parallel_for

_GOOD_ENOUGH = 2.0**-34
_LARGEST = np.finfo(float).max


def rough_corners(table: Table, simplices: Indices) -> tuple[Floats, Floats]:
    """Homogeneous corners, (x, 1) or (direction, 0), and error bounds that may be infinite."""
    corners, errors = np.empty((2, *simplices.shape))

    def fill(block: slice) -> None:
        _, normals, radii = planes_through(table.values, table.errors, simplices[block])
        finite = np.minimum.reduce([*simplices[block].T]) != INFINITE
        with np.errstate(all="ignore"):
            scale = np.where(finite, normals[-1], np.abs(normals[:-1]).max(axis=0, initial=0))
            doubt = np.where(finite, radii[-1], radii[:-1].max(axis=0, initial=0))
            points = -normals[:-1] / scale
            bounds = (radii[:-1] + np.abs(points) * (doubt + ROUNDING * scale)) / (scale - doubt)
        known = (scale > 2 * doubt) & np.isfinite(bounds).all(axis=0)
        corners[block, :-1] = np.where(known, points, 0.0).T
        errors[block, :-1] = np.where(known, 1.001 * bounds, np.inf).T
        corners[block, -1], errors[block, -1] = finite, 0.0

    parallel_for(fill, cache_blocks(len(simplices), table.width))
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
    exact.integers(np.unique(simplices[simplices != INFINITE]).tolist())  # Quicker all at once.
    found = [_corner(exact, ids) for ids in simplices.tolist()]
    return np.array(found, dtype=object).reshape(simplices.shape)


def _corner(exact: ExactRows, ids: list[int]) -> list[Any]:
    width, vertical = len(ids), INFINITE in ids
    # Moving INFINITE to the end leaves minors of the slopes alone.
    sign = (-1) ** (width - 1 - ids.index(INFINITE)) if vertical else 1
    base, *others = exact.integers([i for i in ids if i != INFINITE])
    columns = [[row[c] - base[c] for row in others] for c in range(width - vertical)]
    with precision(exact.lift.bits):
        parts = []
        for c in range(len(columns)):
            value, noise = determinant(columns[:c] + columns[c + 1 :])
            ball = arb(value if value.bit_length() > noise else 0, 2 << noise if others else 0)
            parts.append(sign * (-1) ** (width - c) * ball * arb(2) ** exact.shifts[c])
        scale = max(abs(part.mid()) for part in parts) if vertical else -parts.pop()
        return [*(part / scale for part in parts), arb(0 if vertical else 1)]
