"""Signs of determinants on a lift's fixed-point rows, where floats cannot tell.

Python's side uses FLINT's integers. Compiled code has none, so it multiplies digits in base 2**24.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_mat
from numpy.typing import NDArray

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.runtime.compiler import before_compiling, kernel
from dualflat.runtime.intrinsics import popcount
from dualflat.runtime.threads import blocks

MISSING = 2  # In place of a sign: compiled code lacks the digits of some row.
MOST_COMPILED_COLUMNS = 9  # The digits of all 2**columns minors are kept.

_DIGIT = 24
_HALF = 1 << (_DIGIT - 1)


class Digits(NamedTuple):
    """What compiled code knows of the fixed-point rows, and room to work in."""

    slots: NDArray[np.int32]  # (n,) where a row is in `rows`, or −1
    rows: NDArray[np.int32]  # (loaded, columns, length), least significant digit first
    entry: NDArray[np.int64]  # (length,) one difference of two rows
    minors: NDArray[np.int64]  # (2**columns, columns * length + 1), by their set of columns
    lengths: NDArray[np.int64]  # (2**columns,) the digits in use in each minor
    widths: NDArray[np.int64]  # (columns,) the bits of the largest entry in each column
    wanted: NDArray[np.int32]  # (columns + 1,) the rows of the last question that was MISSING


class ExactRows:
    """Chosen rows and columns of a lift in fixed point, each computed when first needed."""

    def __init__(self, lift: Lift, rows: Indices, columns: Sequence[int]) -> None:
        self.lift, self.rows, self.columns = lift, rows, list(columns)
        self._known: dict[int, list[int]] = {}
        self._slots = np.full(len(rows), -1, np.int32)
        self._digits = np.empty((0, len(columns), 1), np.int32)
        self._wanted = np.zeros(len(columns) + 1, np.int32)
        self._loaded = self._requests = 0

    @cached_property
    def shifts(self) -> list[int]:
        """The power of two by which each column is scaled."""
        return [self.lift.shifts[column] for column in self.columns]

    def integers(self, ids: Sequence[int]) -> list[list[int]]:
        """The rows at the positions `ids`."""
        if new := [i for i in ids if i not in self._known]:
            self._known.update(zip(new, self._compute(np.array(new)).tolist(), strict=True))
        return [self._known[i] for i in ids]

    def sign(self, ids: Sequence[int]) -> int:
        """The sign of the determinant of rows ``ids[1:]`` less row ``ids[0]``, leading columns."""
        base, *others = self.integers(ids)
        if not (columns := [[row[c] - base[c] for row in others] for c in range(len(others))]):
            return 1
        widths = [max(4, max(column), -min(column)).bit_length() for column in columns]
        value, noise = int(fmpz_mat(columns).det()), _noise(sum(widths), min(widths), len(columns))
        return 0 if value.bit_length() <= noise else 1 if value > 0 else -1

    def digits(self) -> Digits:
        """The form that compiled code reads, with room of its own for one call."""
        _, columns, length = self._digits.shape
        shapes = length, (2**columns, columns * length + 2), 2**columns, columns
        entry, minors, lengths, widths = (np.zeros(shape, np.int64) for shape in shapes)
        return Digits(self._slots, self._digits, entry, minors, lengths, widths, self._wanted)

    def load_wanted(self) -> None:
        """Supply what compiled code asked for; everything, once it has asked often."""
        self._requests += 1
        often = self._requests > len(self.rows) // 256
        self.load(np.arange(len(self.rows)) if often else self._wanted)

    def load(self, ids: Indices) -> None:
        """Supply compiled code with the rows at the positions `ids`."""
        ids = np.sort(ids[self._slots[ids] < 0])
        ids = ids[np.diff(ids, prepend=-1) > 0]
        length = (self.lift.bits + 4) // _DIGIT + 1
        if (needed := self._loaded + len(ids)) > len(self._digits):
            old = self._digits[: self._loaded]
            self._digits = np.empty((min(2 * needed, len(self.rows)), old.shape[1], length), "i4")
            self._digits[: self._loaded] = old
        for block in blocks(len(ids), 4096):
            new = ids[block]
            self._slots[new] = np.arange(self._loaded, self._loaded + len(new))
            self._digits[self._loaded :][: len(new)] = _to_digits(self._compute(new), length)
            self._loaded += len(new)

    def _compute(self, ids: Indices) -> Any:
        return self.lift.integers(self.rows[ids])[:, self.columns]


@kernel
def _noise(total_width: int, least_width: int, size: int) -> int:
    """Bits in a bound on a determinant's error: each of size·size! terms has one factor wrong."""
    return total_width - least_width + 2 + size + int((size + 1) * math.log2(size))


def _to_digits(rows: Any, length: int) -> NDArray[np.int32]:
    # Only differences of rows are used, so a common offset can make every entry positive.
    offset = 1 << (_DIGIT * length - 2)
    raw = b"".join([entry.to_bytes(3 * length, "little") for entry in (rows + offset).flat])
    # Overlapping words of four bytes, one every three.
    words: Any = np.ndarray(len(raw) // 3, "<i4", raw + b"\0", strides=(3,))
    return (words & (1 << _DIGIT) - 1).reshape(len(rows), -1, length)


def exact_sign(exact: Any, ids: Indices, size: int) -> int:
    """`ExactRows.sign` of ``ids[:size + 1]``. Compiled, it takes `Digits` and may be MISSING."""
    return exact.sign(ids[: size + 1].tolist())


@kernel(_nrt=False)
def digit_sign(exact: Any, ids: Indices, size: int) -> int:
    """Expand the determinant by minors, one row at a time."""
    for i in range(size + 1):
        if exact.slots[ids[i]] < 0:
            for j in range(len(exact.wanted)):
                exact.wanted[j] = ids[min(j, size)]
            return MISSING
    minors, lengths, widths = exact.minors, exact.lengths, exact.widths
    full = (1 << size) - 1
    for subset in range(full + 1):
        for place in range(lengths[subset]):
            minors[subset, place] = 0
        lengths[subset] = 0
    minors[0, 0] = lengths[0] = 1
    for row in range(size):
        for column in range(size):
            length = _difference(exact, ids[row + 1], ids[0], column)
            widths[column] = max(widths[column] if row else 3, _bit_length(exact.entry, length))
            _spread_entry(exact, length, row, column, full)
        for subset in range(full + 1):
            if popcount(np.uint64(subset)) == row + 1:
                lengths[subset] = _carry(minors[subset], lengths[subset])
    total, least = 0, widths[0]
    for column in range(size):
        total, least = total + widths[column], min(least, widths[column])
    if _bit_length(minors[full], lengths[full]) <= _noise(total, least, size):
        return 0
    return 1 if minors[full, lengths[full] - 1] > 0 else -1


@kernel(_nrt=False)
def _difference(exact: Digits, first: int, second: int, column: int) -> int:
    left, right = exact.rows[exact.slots[first], column], exact.rows[exact.slots[second], column]
    for place in range(len(left)):
        exact.entry[place] = left[place] - right[place]
    return _carry(exact.entry, len(left))


@kernel(_nrt=False)
def _spread_entry(exact: Digits, length: int, row: int, column: int, full: int) -> None:
    """Add the entry times each minor of the rows above into the minor with this column too."""
    for subset in range(full + 1):
        if popcount(np.uint64(subset)) != row or subset >> column & 1 or length == 0:
            continue
        wider, used = subset | 1 << column, exact.lengths[subset]
        parity = 1 - 2 * (popcount(np.uint64(subset >> column)) & 1)
        source = exact.minors[subset]
        for place in range(length):
            factor = parity * exact.entry[place]
            if factor != 0:
                target = exact.minors[wider, place:]
                for k in range(used):
                    target[k] += factor * source[k]
        exact.lengths[wider] = max(exact.lengths[wider], length + used + 1)


@kernel(_nrt=False)
def _carry(number: NDArray[np.int64], length: int) -> int:
    """Bring digits into [−2**23, 2**23), so the top one has the sign, and return their number."""
    carry = used = 0
    for place in range(length):
        total = number[place] + carry
        carry = (total + _HALF) >> _DIGIT
        number[place] = total - (carry << _DIGIT)
        if number[place] != 0:
            used = place + 1
    return used


@kernel(_nrt=False)
def _bit_length(number: NDArray[np.int64], length: int) -> int:
    """The bits of a carried number, or one more."""
    return _DIGIT * (length - 1) + math.frexp(float(number[length - 1]))[1] if length else 0


def _register() -> None:
    from numba.extending import overload

    options: Any = {"_nrt": False}
    overload(exact_sign, jit_options=options)(
        lambda exact, ids, size: lambda exact, ids, size: digit_sign(exact, ids, size)
    )


before_compiling(_register)
