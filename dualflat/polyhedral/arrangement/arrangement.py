"""The `Arrangement` class: its input, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.polyhedral.arrangement.cells import Cells, list_cells
from dualflat.polyhedral.arrangement.integers import Row, essential, pivot_columns
from dualflat.polyhedral.arrangement.interior import interior_points
from dualflat.polyhedral.arrangement.rays import find_rays
from dualflat.polyhedral.arrangement.reading import read_hyperplanes
from dualflat.polyhedral.arrangement.whitney import most_cells, whitney_numbers
from dualflat.polyhedral.bits import Bits, unpack
from dualflat.runtime.errors import MOST_BYTES
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import primitive

if TYPE_CHECKING:
    import sympy

_FRACTION_BYTES = 150


class Arrangement:
    """The hyperplanes ``normals @ x == offsets``, and the open cells between them.

    Every result is exact. Hyperplanes may be parallel, repeated or concurrent. Iterating streams
    the rows of `signs`.

    Parameters
    ----------
    normals : array_like, shape (n, d)
        Integers of any size, fractions or floats. A column of floats that all print with at most
        12 significant digits counts as those decimals, and any other as its binary values.
    offsets : array_like, shape (n,), optional
        Zero by default. A zero normal needs a non-zero offset, and then cuts nothing.

    Attributes
    ----------
    normals, offsets : ndarray
        The input as exact fractions, read-only.
    dim : int
        The dimension d of the space.

    Examples
    --------
    >>> triangle = dualflat.Arrangement([[1, 0], [0, 1], [1, 1]], [0, 0, 1])
    >>> triangle.count(), triangle.count_bounded()
    (7, 1)
    >>> next(iter(triangle))
    array([-1, -1, -1], dtype=int8)
    """

    def __init__(self, normals: ArrayLike, offsets: ArrayLike | None = None) -> None:
        self.normals, self.offsets = read_hyperplanes(normals, offsets)
        self.dim: int = self.normals.shape[1]
        self._rows = [primitive(row) for row in np.c_[self.normals, -self.offsets].tolist()]
        self._numbers: list[int] | None = None

    def __repr__(self) -> str:
        return f"<Arrangement of {len(self._rows)} hyperplanes in {self.dim} dimensions>"

    @property
    def rank(self) -> int:
        """The dimension that the normals span."""
        return len(pivot_columns([row[:-1] for row in self._rows]))

    def count(self) -> int:
        """The number of cells. They are not listed, and memory does not grow with their number.

        Examples
        --------
        >>> dualflat.Arrangement(np.eye(70)).count() == 2**70
        True
        """
        return sum(self._whitney_numbers())

    def count_bounded(self) -> int:
        """The number of bounded cells, which is zero unless the normals span the space.

        Examples
        --------
        >>> dualflat.Arrangement([[1], [1], [1]], [0, 0.1, 0.2]).count_bounded()
        2
        """
        numbers = self._whitney_numbers()
        return abs(sum(numbers[::2]) - sum(numbers[1::2])) if len(numbers) > self.dim else 0

    def characteristic_polynomial(self) -> sympy.Poly:
        """The characteristic polynomial χ(t), of degree d. There are ``abs(χ(-1))`` cells.

        Examples
        --------
        >>> braid = dualflat.Arrangement([[1, -1, 0], [1, 0, -1], [0, 1, -1]])
        >>> braid.characteristic_polynomial().as_expr().factor()
        t*(t - 2)*(t - 1)
        """
        import sympy

        terms = {(self.dim - i,): (-1) ** i * b for i, b in enumerate(self._whitney_numbers())}
        return sympy.Poly.from_dict(terms, sympy.Symbol("t"))

    def signs(self) -> NDArray[np.int8]:
        """The sign of ``normals @ x - offsets`` in each cell.

        Returns
        -------
        ndarray of int8, shape (cells, n)
            Rows of +1 and −1, in lexicographic order.

        Raises
        ------
        MemoryError
            If the array would pass 2 GB. Iterate over the arrangement instead.

        Examples
        --------
        >>> dualflat.Arrangement([[1], [1]], [0, 1]).signs()
        array([[-1, -1],
               [ 1, -1],
               [ 1,  1]], dtype=int8)
        """
        self._check_room(len(self._rows))
        return self._signs(np.concatenate([block.positive for block in self._cells(self._rays())]))

    def __iter__(self) -> Iterator[NDArray[np.int8]]:
        for block in self._cells(self._rays()):
            yield from self._signs(block.positive)

    def points(self) -> NDArray[Any]:
        """A point strictly inside each cell, in the order of `signs`.

        Returns
        -------
        ndarray of fractions.Fraction, shape (cells, d)
            Exact points. ``.astype(float)`` rounds them, which can leave a very thin cell.

        Examples
        --------
        >>> dualflat.Arrangement([[1], [1]], [0, 1]).points().astype(float).ravel()
        array([-1. ,  0.5,  2. ])
        """
        self._check_room(_FRACTION_BYTES * self.dim)
        rays = self._rays()
        return interior_points(self._cone(), rays, self._cells(rays))

    def _whitney_numbers(self) -> list[int]:
        if self._numbers is None:
            self._numbers = whitney_numbers(self._rows)
        return self._numbers

    def _cone(self) -> list[Row]:
        """The rows, and last the hyperplane at infinity if the cells are not cones already."""
        if self._rows and not self.offsets.any():
            return self._rows
        return [*self._rows, (0,) * self.dim + (1,)]

    def _rays(self) -> Bits:
        cone = self._cone()
        rays = find_rays(essential(cone))
        if len(cone) == len(self._rows):
            return rays
        word, bit = divmod(len(self._rows), 64)
        return rays[rays[:, 0, word] & np.uint64(1 << bit) == 0]

    def _cells(self, rays: Bits) -> Iterator[Cells]:
        total = self.count() if self._numbers else None
        with progress("Listing cells", total, unit=" cells", unit_scale=True) as bar:
            for block in list_cells(rays, self._most_cells()):
                bar.update(len(block.positive))
                yield block

    def _signs(self, positive: Bits) -> NDArray[np.int8]:
        signs = unpack(positive, len(self._rows))
        signs += signs
        signs -= 1
        return signs

    def _most_cells(self) -> int:
        if self.offsets.any():
            return most_cells(len(self._rows) + 1, self.rank + 1) // 2
        return most_cells(len(self._rows), self.rank)

    def _check_room(self, bytes_a_cell: int) -> None:
        room = MOST_BYTES // max(bytes_a_cell, 1)
        if self._most_cells() > room < sum(self._numbers or whitney_numbers(self._rows, room)):
            raise MemoryError(
                f"there are more than {room:,} cells, too many for {MOST_BYTES >> 30} GB; "
                "iterate over the arrangement to stream their signs, or count() them"
            )
