"""The hyperplanes through many simplices at once, with error bounds."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, UNDERFLOW, Floats, Indices
from dualflat.runtime.threads import blocks

_MOST_EXPANDED = 8  # With more columns, inverses cost less than all the minors.


class Planes(NamedTuple):
    """One plane a column: ``normals @ (row - values[bases])`` has the determinant's sign."""

    bases: Indices  # (m,)
    normals: Floats  # (d + 1, m)
    radii: Floats  # (d + 1, m)

    @property
    def volumes(self) -> tuple[Floats, Floats]:
        """Positive multiples of the signed volumes of finite simplices, and their errors."""
        return self.normals[-1], self.radii[-1]

    def take(self, columns: Indices) -> Planes:
        """Some of the planes."""
        return Planes._make(part.take(columns, axis=-1) for part in self)

    def sides(self, values: Floats, errors: Floats, rows: Indices) -> Indices:
        """The side of each plane on which its entry of `rows` lies, or 0 if floats can't tell."""
        with np.errstate(all="ignore"):
            offsets, doubts = _differences(values, errors, rows, self.bases)
            total = (self.normals * offsets).sum(axis=0)
            bound = _product_radii(offsets, doubts, self.normals, self.radii).sum(axis=0)
            return certain_signs(total, bound)


def certain_signs(values: Floats, radii: Floats) -> Indices:
    """The signs of balls, with 0 for one that may hold zero."""
    bound = 1.001 * radii + UNDERFLOW
    return (values > bound).view(np.int8) - (values < -bound).view(np.int8)


def cache_blocks(count: int, width: int) -> list[slice]:
    """Blocks of simplices whose minors fit in the cache."""
    return blocks(count, 2**16 >> width if width <= _MOST_EXPANDED else 2**17 // width**2)


def planes_through(values: Floats, errors: Floats, simplices: Indices) -> Planes:
    """The planes through (m, d + 1) simplices, vertical for those with an INFINITE vertex."""
    count, width = simplices.shape
    swapped = simplices[:, 0] == INFINITE
    bases = np.where(swapped, simplices[:, min(1, width - 1)], simplices[:, 0])
    others = simplices[:, 1:].T.copy()
    others[:1, swapped] = INFINITE
    with np.errstate(all="ignore"):
        sides = [_differences(values, errors, rows, bases) for rows in others]
        normals, radii = (_by_minors if width <= _MOST_EXPANDED else _by_inverse)(sides, count)
    normals[:, swapped] *= -1
    return Planes(bases, normals, radii)


def _by_minors(sides: list[tuple[Floats, Floats]], count: int) -> tuple[Floats, Floats]:
    minors, radii = np.ones((1, count)), np.zeros((1, count))
    for size, (entries, doubts) in enumerate(sides, 1):
        minors, radii = _next_minors(entries, doubts, minors, radii, size)
    # The last minors each lack one column, the last one first.
    minors[1::2] *= -1
    return minors[::-1], radii[::-1]


def _by_inverse(sides: list[tuple[Floats, Floats]], count: int) -> tuple[Floats, Floats]:
    """Square each matrix with an arbitrary row; the last column of the inverse is the normal."""
    width = len(sides) + 1
    matrices, doubts = np.zeros((2, count, width, width))
    matrices[:, :-1], doubts[:, :-1] = np.transpose(sides, (1, 3, 0, 2))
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


def _differences(
    values: Floats, errors: Floats, rows: Indices, bases: Indices
) -> tuple[Floats, Floats]:
    """Rows less bases, one a column, with radii that also cover the sums they will enter."""
    offsets = (values.take(rows, axis=0) - values.take(bases, axis=0)).T.copy()
    doubts = (errors.take(rows, axis=0) + errors.take(bases, axis=0)).T.copy()
    if len(upward := np.flatnonzero(rows == INFINITE)):
        offsets[:, upward] = doubts[:, upward] = 0.0
        offsets[-1, upward] = 1.0
    doubts += ROUNDING * len(offsets) * np.abs(offsets)
    return offsets, doubts


def _product_radii(left: Floats, left_radii: Floats, right: Floats, right_radii: Floats) -> Floats:
    return (np.abs(left) + left_radii) * right_radii + left_radii * np.abs(right)


def _next_minors(
    entries: Floats, doubts: Floats, minors: Floats, radii: Floats, size: int
) -> tuple[Floats, Floats]:
    """All minors of `size` rows, from the last row and the minors of the rows before it."""
    columns, smaller = expansion(len(entries), size)
    total = np.zeros((columns.shape[1], entries.shape[1]))
    bound = total + UNDERFLOW
    for term in range(size):
        entry, minor = entries[columns[term]], minors[smaller[term]]
        bound += _product_radii(entry, doubts[columns[term]], minor, radii[smaller[term]])
        (np.add if (size - term) % 2 else np.subtract)(total, entry * minor, out=total)
    return total, bound


@functools.cache
def expansion(width: int, size: int) -> tuple[Indices, Indices]:
    """For each term and each set of `size` columns: its column, and the set of the others."""
    places = {s: i for i, s in enumerate(itertools.combinations(range(width), size - 1))}
    sets = list(itertools.combinations(range(width), size))
    smaller = [[places[s[:term] + s[term + 1 :]] for s in sets] for term in range(size)]
    return np.array(sets).T.copy(), np.array(smaller)
