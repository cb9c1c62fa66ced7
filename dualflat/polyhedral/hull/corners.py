"""Coordinates of an envelope's vertices and rays: by floats where they are good, else exactly."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from dualflat.polyhedral.hull.exact import ExactRows, determinant
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.polyhedral.hull.planes import cache_blocks, planes_through
from dualflat.polyhedral.hull.predicates import INFINITE, Table
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import parallel_for

_GOOD_ENOUGH = 2.0**-34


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
    for index in np.unique(np.flatnonzero(vague) // table.width):
        corners[index] = exact_corner(table.exact, simplices[index])
        errors[index, :-1] = ROUNDING * np.abs(corners[index, :-1])
    return corners, errors


def exact_corner(exact: ExactRows, simplex: Indices) -> list[float]:
    """A homogeneous corner, correctly rounded but for overflow."""
    parts, scale = _cofactors(exact, simplex)
    limit = Fraction(np.finfo(float).max)
    return [float(max(-limit, min(value / scale, limit))) for value, _ in parts]


def corner_balls(exact: ExactRows, simplex: Indices) -> list[Any]:
    """A homogeneous corner as balls at the lift's precision."""
    parts, scale = _cofactors(exact, simplex)
    with precision(exact.lift.bits):
        balls = [_ball(value) + _ball(radius) * arb(0, 1) for value, radius in parts]
        if parts[-1][0]:
            return [*(ball / balls[-1] for ball in balls[:-1]), arb(1)]
        return [*(ball / _ball(scale) for ball in balls[:-1]), arb(0)]


def _cofactors(exact: ExactRows, simplex: Indices) -> tuple[list[tuple[Fraction, Fraction]], Any]:
    """A positive multiple of the corner, as values and radii, and what to divide it by."""
    ids = simplex.tolist()
    width, vertical = len(ids), INFINITE in ids
    # Moving INFINITE to the end leaves minors of the slopes alone.
    sign = (-1) ** (width - ids.index(INFINITE)) if vertical else 1
    base, *others = exact.integers([i for i in ids if i != INFINITE])
    columns = range(width - vertical)
    parts = [(Fraction(0), Fraction(0))] * width
    for skipped in columns:
        kept = [c for c in columns if c != skipped]
        value, noise = determinant([[row[c] - base[c] for c in kept] for row in others])
        parity = sign * (-1) ** (width - skipped) if skipped < width - 1 else 1
        unit = Fraction(2) ** exact.lift.shifts[exact.columns[skipped]]
        value = value if value.bit_length() > noise else 0
        parts[skipped] = parity * value * unit, 2 ** (noise + 1) * unit if kept else Fraction(0)
    return parts, parts[-1][0] or max(abs(value) for value, _ in parts)


def _ball(value: Fraction) -> Any:
    return arb(value.numerator) / value.denominator
