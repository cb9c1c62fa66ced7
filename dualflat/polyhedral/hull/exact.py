"""Signs of determinants on a lift's fixed-point rows: the last word on what is a tie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpz_mat

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.runtime.compiler import kernel

_RUN = 16  # So many rows cost little more than one, and a walk soon wants the next.


class ExactRows:
    """Chosen rows and columns of a lift in fixed point, each computed when first needed."""

    def __init__(self, lift: Lift, rows: Indices, columns: Sequence[int]) -> None:
        self.lift, self.rows, self.columns = lift, rows, list(columns)
        self._known: dict[int, list[int]] = {}

    @cached_property
    def shifts(self) -> list[int]:
        """The power of two by which each column is scaled."""
        return [self.lift.shifts[column] for column in self.columns]

    def compute(self, ids: Indices) -> Any:
        """The rows at the positions `ids`, as an array of ints that is not kept."""
        return self.lift.integers(self.rows[ids])[:, self.columns]

    def integers(self, ids: Sequence[int]) -> list[list[int]]:
        """The same as lists, which are."""
        if new := [i for i in ids if i not in self._known]:
            self._known.update(zip(new, self.compute(np.array(new)).tolist(), strict=True))
        return [self._known[i] for i in ids]

    def sign(self, ids: Sequence[int]) -> int:
        """The sign of the determinant of rows ``ids[1:]`` less row ``ids[0]``, leading columns."""
        if len(ids) == 1:
            return 1
        for start in {i - i % _RUN for i in ids if i not in self._known}:
            self.integers(range(start, min(start + _RUN, len(self.rows))))
        base, *others = map(self._known.__getitem__, ids)
        columns = [[row[c] - base[c] for row in others] for c in range(len(others))]
        widths = [max(4, max(column), -min(column)).bit_length() for column in columns]
        value = int(fmpz_mat(columns).det())
        if value.bit_length() <= noise(sum(widths), min(widths), len(columns)):
            return 0
        return 1 if value > 0 else -1


@kernel
def noise(total_width: int, least_width: int, size: int) -> int:
    """Bits in a bound on a determinant's error: each of size·size! terms has one factor wrong."""
    return total_width - least_width + 2 + size + int((size + 1) * math.log2(size))
