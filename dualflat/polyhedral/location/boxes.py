"""Sheared boxes around runs of points, so that skewed or curved data costs nothing extra."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.lift import ROUNDING, Floats
from dualflat.polyhedral.location.products import Problem
from dualflat.runtime.compiler import kernel

Integers = NDArray[np.int64]

SHEARED = 6  # Only so many leading coordinates shear the others.
_SAMPLE = 32
_RELATIVE = 64 * ROUNDING  # What a point's error exceeds this by is added to its box.


class Box(NamedTuple):
    """Holds points ``centre + shear @ (u - middle)`` with ``abs(u - middle) <= half``."""

    centre: Floats
    shear: Floats  # (d, SHEARED): what lies below the diagonal of a unit triangular matrix.
    middle: Floats
    half: Floats
    reach: Floats  # Bounds the size of each coordinate.
    blur: Floats  # Bounds the error of each coordinate.


class Batch(NamedTuple):
    """The points, one a column, kept so that every part is a run of columns."""

    x: Floats
    u: Floats
    names: Integers
    moves: Integers
    spare: Floats
    floor: Floats  # (d,) the part of the points' errors that is not relative.


@kernel(_nrt=False)
def fill_batch(batch: Batch, problem: Problem) -> None:
    """Copy the points in."""
    for k in range(len(batch.x)):
        floor = 0.0
        for i in range(len(batch.names)):
            batch.x[k, i], batch.names[i] = problem.points[i, k], i
            floor = max(floor, problem.point_errors[i, k] - _RELATIVE * abs(batch.x[k, i]))
        batch.floor[k] = floor


@kernel(_nrt=False)
def fit_shear(batch: Batch, start: int, stop: int, box: Box) -> None:
    """Regress each coordinate of a sample on those before it. Any shear at all would be valid."""
    step, u = (stop - start) // _SAMPLE + 1, batch.u
    size = (stop - start + step - 1) // step
    for k in range(len(u)):
        total = 0.0
        for i in range(size):
            total += batch.x[k, start + i * step]
        box.centre[k] = total / size
        for i in range(size):
            u[k, i] = batch.x[k, start + i * step] - box.centre[k]
        for j in range(min(k, SHEARED)):
            product = square = residue = 0.0
            for i in range(size):
                product, square = product + u[k, i] * u[j, i], square + u[j, i] ** 2
                residue += u[k, i] ** 2
            # A weak correlation is noise, and shearing by it would only widen the box.
            usable = square > 0 and product / square * product > residue / 3
            box.shear[k, j] = product / square if usable else 0.0
            for i in range(size):
                u[k, i] -= box.shear[k, j] * u[j, i]


@kernel(_nrt=False)
def fit_sides(batch: Batch, start: int, stop: int, box: Box) -> None:
    """Find each point's u, and centre the box on their range."""
    dim = len(batch.u)
    for k in range(dim):
        u, x, centre = batch.u[k, start:stop], batch.x[k, start:stop], box.centre[k]
        for i in range(len(u)):
            u[i] = x[i] - centre
        box.reach[k] = abs(centre)
        for j in range(min(k, SHEARED)):
            earlier, shear = batch.u[j, start:stop], box.shear[k, j]
            for i in range(len(u)):
                u[i] -= shear * earlier[i]
            box.centre[k] += shear * box.middle[j]
            box.reach[k] += abs(shear) * (abs(box.middle[j]) + box.half[j])
        low = high = u[0]
        for i in range(len(u)):
            low, high = min(low, u[i]), max(high, u[i])
        box.middle[k], box.half[k] = high / 2 + low / 2, high / 2 - low / 2
        box.centre[k] += box.middle[k]
        box.reach[k] += max(high, -low)
        box.blur[k] = batch.floor[k] + (_RELATIVE + 8 * dim * ROUNDING) * box.reach[k]


@kernel(_nrt=False)
def split(batch: Batch, start: int, stop: int, axis: int) -> int:
    """Put the points below the sample's mean first, without a branch, and say where they end."""
    u, moves = batch.u[axis, start:stop], batch.moves
    left, right = 0, len(u) - 1
    for i in range(len(u)):
        moves[np.uint64(left)] = moves[np.uint64(right)] = i
        left, right = left + (u[i] < 0), right - (not u[i] < 0)
    if 0 < left < len(u):
        for k in range(len(batch.x)):
            _permute(batch.x[k, start:stop], moves, batch.spare)
        _permute(batch.names[start:stop], moves, batch.spare)
    return start + left


@kernel(_nrt=False, forceinline=True)
def _permute(row: Floats | Integers, moves: Integers, spare: Floats) -> None:
    for i in range(len(row)):
        spare[i] = row[np.uint64(moves[i])]
    for i in range(len(row)):
        row[i] = spare[i]
