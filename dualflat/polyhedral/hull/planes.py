"""The hyperplanes through many simplices at once, with error bounds."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from flint import arb_mat

from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, UNDERFLOW, Floats, Indices
from dualflat.runtime.rationals import midpoints
from dualflat.runtime.threads import blocks

MOST_EXPANDED = 8  # With more columns, inverses cost less than all the minors.
_MOST_EXPANDED_BALLS = 6  # The same for FLINT's determinants.


@np.errstate(all="ignore")
def rough_signs(values: Floats, errors: Floats, questions: Indices) -> Indices:
    """The side of the plane through each question's other rows that its last is on; 0 in doubt."""
    normals, radii = planes_through(values, errors, questions[:, :-1])
    ends = np.array([np.maximum(questions[:, 0], questions[:, -2]), questions[:, -1]])
    (offsets,), (doubts,) = differences(values, errors, ends)
    bound = (np.abs(offsets) + doubts) * radii + doubts * np.abs(normals)
    return certain_signs((normals * offsets).sum(axis=0), bound.sum(axis=0))


def certain_signs(values: Floats, radii: Floats) -> Indices:
    """The signs of balls, with 0 for one that may hold zero, or in which a term overflowed."""
    bound = np.where(np.isinf(values), np.inf, 1.001 * radii + UNDERFLOW)
    return (values > bound).view(np.int8) - (values < -bound).view(np.int8)


def cache_blocks(count: int, width: int) -> list[slice]:
    """Blocks of simplices whose minors fit in the cache."""
    return blocks(count, 2**15 >> width if width <= MOST_EXPANDED else 2**17 // width**2)


@np.errstate(all="ignore")
def planes_through(values: Floats, errors: Floats, simplices: Indices) -> tuple[Floats, Floats]:
    """The normals of (m, d + 1) simplices, one a column, and their radii.

    The last entry is a positive multiple of the signed volume, or 0 with an INFINITE vertex.
    """
    rows = simplices.T.copy()
    if len(swapped := (rows[0] == INFINITE).nonzero()[0]):
        rows[:2, swapped] = rows[1::-1, swapped]
    normals, radii = normals_to(*differences(values, errors, rows))
    normals[:, swapped] *= -1
    return normals, radii


def differences(values: Floats, errors: Floats, rows: Indices) -> tuple[Floats, Floats]:
    """The rows (k + 1, m) less the first, as (k, d + 1, m), with radii that cover later sums."""
    points, doubts = (part.take(rows, axis=0).transpose(0, 2, 1) for part in (values, errors))
    offsets = np.subtract(points[1:], points[0], order="C")
    doubts = np.add(doubts[1:], doubts[0], order="C")
    slots, upward = (rows[1:] == INFINITE).nonzero()
    if len(upward):
        offsets[slots, :, upward] = doubts[slots, :, upward] = 0.0
        offsets[slots, -1, upward] = 1.0
    doubts += ROUNDING * values.shape[1] * np.abs(offsets)
    return offsets, doubts


def cofactors(sides: Any) -> Any:
    """Those of a last row under each of m matrices (d, d + 1, m), of floats or of balls."""
    last, width, count = sides.shape
    if sides.dtype == object and width > _MOST_EXPANDED_BALLS:
        return np.array([*map(_by_elimination, sides.transpose(2, 0, 1))]).reshape(-1, width).T
    minors = sides[0] if last > 1 else np.ones((1, count), sides.dtype)
    for size in range(min(2, last) or 1, last + 1):
        minors = wedge(sides[size - 1], minors, size)
    return minors


def _by_elimination(matrix: Any) -> list[Any]:
    """The `cofactors` of one matrix of balls. If the last is not zero, the rest solve a system."""
    square, size = arb_mat(matrix[:, :-1].tolist()), len(matrix)
    if (last := square.det()) != 0:
        solution = square.solve(arb_mat(matrix[:, -1:].tolist()), nonstop=True, algorithm="lu")
        return [*(solution * -last).entries(), last]
    return [_determinant(np.delete(matrix.T, j, 0)) * (-1) ** (j + size) for j in range(size + 1)]


def _determinant(matrix: Any) -> Any:
    """Elimination barely bounds one that may be zero. Then balance it, and avoid division."""
    if (value := arb_mat(matrix.tolist()).det()) != 0:
        return value
    factor = (-1) ** len(matrix)
    for _ in range(2):
        units = np.where((sizes := midpoints(np.abs(matrix).sum(axis=0))) > 0, sizes, 1)
        matrix, factor = (matrix / units).T, factor * units.prod()
    return arb_mat(matrix.tolist()).charpoly()[0] * factor


def wedge(row: Any, minors: Any, size: int) -> Any:
    """The minors of `size` rows, from the last row and the minors of the others."""
    return _next_minors(np.concatenate([row, -row]), minors, len(row), size)


def normals_to(sides: Floats, doubts: Floats) -> tuple[Floats, Floats]:
    """Positive multiples of the `cofactors` of matrices of balls, and their radii."""
    last, width, count = sides.shape
    if width > MOST_EXPANDED:
        return _by_inverse(sides, doubts)
    minors, radii = (sides[0], doubts[0]) if last > 1 else np.eye(2, 1)[..., None].repeat(count, 2)
    for size in range(min(2, last) or 1, last + 1):
        row, doubt = sides[size - 1], doubts[size - 1]
        radii = _next_minors(np.abs(row) + doubt, radii, width, size) + UNDERFLOW
        radii += _next_minors(doubt, np.abs(minors), width, size)
        minors = wedge(row, minors, size)
    return minors, radii


def _next_minors(row: Any, minors: Any, width: int, size: int) -> Any:
    """Minors of `size` rows, from the last row followed by its negative, and the smaller minors.

    Without that negative, every term counts as positive.
    """
    columns, signed, smaller = _expansion(width, size)
    entries = row.take(columns if len(row) == width else signed, axis=0)
    return np.einsum("tsm,tsm->sm", entries, minors.take(smaller, axis=0))


@functools.cache
def _expansion(width: int, size: int) -> tuple[Indices, Indices, Indices]:
    """For each term and set of `size` columns: its column, that signed, and the other columns."""
    places = {s: i for i, s in enumerate(itertools.combinations(range(width), size - 1))}
    sets = list(itertools.combinations(range(width), size))
    negative = np.add.outer(np.arange(size) + size - 1, np.zeros(len(sets), int))
    if size == width - 1:  # Set j is to lack column j, and to have the sign of its cofactor.
        sets.reverse()
        negative += np.arange(width) + size
    smaller = [[places[s[:term] + s[term + 1 :]] for s in sets] for term in range(size)]
    columns = np.array(sets).T.copy()
    return columns, columns + width * (negative % 2), np.array(smaller)


def _by_inverse(sides: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Square each matrix with an arbitrary row; the last column of the inverse is the normal."""
    _, width, count = sides.shape
    matrices, doubts = np.zeros((2, count, width, width))
    matrices[:, :-1], doubts[:, :-1] = sides.transpose(2, 0, 1), radii.transpose(2, 0, 1)
    units = np.abs(matrices).max(axis=1, keepdims=True) + UNDERFLOW
    matrices, doubts = matrices / units, doubts / units
    matrices[:, -1] = np.random.default_rng(0).normal(size=width)
    doubts += width * ROUNDING * np.abs(matrices)
    signs = np.nan_to_num(np.linalg.slogdet(matrices).sign)
    inverses = np.linalg.inv(np.where(signs[:, None, None], matrices, np.eye(width)))
    # The true matrix times the inverse differs from the identity by at most this, entrywise.
    residuals = np.abs(np.eye(width) - matrices @ inverses) + doubts @ np.abs(inverses)
    size = residuals.sum(axis=2).max(axis=1, keepdims=True)
    slip = residuals[:, :, -1] + 2 * size * residuals[:, :, -1].max(axis=1, keepdims=True)
    radii = np.einsum("mij,mj->mi", np.abs(inverses), slip)
    radii[~(size[:, 0] < 1e-3) | (signs == 0)] = np.inf
    return (inverses[:, :, -1] / units[:, 0]).T * signs, (radii / units[:, 0]).T
