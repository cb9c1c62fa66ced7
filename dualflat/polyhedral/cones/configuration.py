"""Exact points, reduced to what their partitions depend on."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, fmpq
from numpy.typing import NDArray

from dualflat.polyhedral.cones.exact import (
    ImpreciseError,
    Numbers,
    eliminate,
    pivot,
    settle,
    sign,
    signs,
)

Source = Callable[[int], Any]

LONGEST = 1.0625  # No barycentric coordinate is larger than this.
_SPREAD = 128  # Past so many points, a random order is as good as a careful one.


class Configuration:
    """Distinct points in barycentric coordinates, on a large simplex of some of them.

    These coordinates do not change under affine maps, drop the dimensions that the points do not
    span, and are at most about 1, so rounding them is harmless whatever the offset and the scales.

    Parameters
    ----------
    source : callable
        Maps a precision in bits to an (n, d) table of `fmpq`, or of `arb` balls that precise.

    Attributes
    ----------
    rows : ndarray of shape (size,)
        The first row of the table that holds each distinct point.
    point_of_row : ndarray of shape (n,)
        The distinct point that each row holds.
    simplex : list of int
        The points that are the corners of the simplex: one more than the affine rank.
    coordinates : ndarray of shape (size, rank + 1)
        The coordinates, rounded to floats of the right sign.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._exact: dict[int, Numbers] = {}
        settle(self._reduce)

    def __len__(self) -> int:
        return len(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_exact": {}}  # Balls do not pickle.

    @property
    def rank(self) -> int:
        """The dimension of the flat that the points span."""
        return len(self.simplex) - 1

    def exact(self, bits: int) -> Numbers:
        """The coordinates as rationals, or as balls. Call this from within `settle`."""
        if bits not in self._exact:
            matrix = self._homogeneous(bits)[self.rows].T
            _, spanning = eliminate(matrix[:, self.simplex].T)
            if len(spanning) < len(self.simplex):
                raise ImpreciseError
            matrix = matrix[spanning]
            for row, corner in enumerate(self.simplex):
                pivot(matrix, row, corner)
            self._exact[bits] = matrix.T
        return self._exact[bits]

    def sweep_order(self) -> NDArray[np.intp]:
        """The points in lexicographic order, which puts each outside the hull of those before."""

        def order(bits: int) -> list[int]:
            points = self.exact(bits)

            def compare(a: int, b: int) -> int:
                return next(filter(None, map(sign, points[a] - points[b])), 0)

            return sorted(range(len(self)), key=functools.cmp_to_key(compare))

        return np.array(settle(order))

    def spread_order(self) -> NDArray[np.intp]:
        """The simplex, and then each time the point that is farthest from those before."""
        order: list[int] = []
        distance = np.full(len(self), np.inf)
        for step in range(min(len(self), max(_SPREAD, self.rank + 1))):
            point = self.simplex[step] if step <= self.rank else int(np.argmax(distance))
            order.append(point)
            squares = np.square(self.coordinates - self.coordinates[point]).sum(axis=1)
            np.minimum(distance, squares, out=distance)
            distance[point] = -1
        rest = np.random.default_rng(0).permutation(np.flatnonzero(distance >= 0))
        return np.concatenate([order, rest])

    def _homogeneous(self, bits: int) -> Numbers:
        table = np.array(self._source(bits), dtype=object)
        kind = fmpq if all(isinstance(x, fmpq) for x in table.flat) else arb
        return np.frompyfunc(kind, 1, 1)(np.insert(table, 0, 1, axis=1))

    def _reduce(self, bits: int) -> None:
        table = self._homogeneous(bits)
        seen: dict[tuple[Any, ...], int] = {}
        first = [seen.setdefault(tuple(map(_key, row)), i) for i, row in enumerate(table.tolist())]
        self.rows, self.point_of_row = np.unique(first, return_inverse=True)
        table = table[self.rows]
        matrix, self.simplex = eliminate(table.T)
        while True:  # Each swap enlarges the simplex by the factor that it pivots on.
            row, point = np.unravel_index(np.argmax(np.abs(matrix)), matrix.shape)
            if not abs(float(matrix[row, point])) > LONGEST:
                break
            pivot(matrix, int(row), int(point))
            self.simplex[row] = int(point)
        self._exact = {bits: matrix.T}
        self.coordinates = _rounded(matrix.T)


def _key(number: Any) -> tuple[Any, Any]:
    return (number.p, number.q) if isinstance(number, fmpq) else number.mid().man_exp()


def _rounded(numbers: Numbers) -> NDArray[np.float64]:
    if isinstance(numbers[0, 0], arb):
        signs(np.frompyfunc(lambda x: x - x.mid(), 1, 1)(numbers))  # Insist on narrow balls.
    magnitudes = np.maximum(np.abs(numbers.astype(float)), np.finfo(float).tiny)
    return np.ascontiguousarray(signs(numbers) * magnitudes)
