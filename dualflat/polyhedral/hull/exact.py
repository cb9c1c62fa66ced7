"""Signs of determinants on a lift's fixed-point rows: the last word on what is a tie.

Python has long integers for them. Kernels lack those, and work on digits in base 2**24.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_mat
from numpy.typing import NDArray

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.hull.memory import scratch
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import popcount
from dualflat.runtime.threads import blocks

MISSING = 2  # In place of a sign: a kernel has too few digits to tell.
MOST_COMPILED_COLUMNS = 9  # The digits of all 2**columns minors are kept.

_ABSENT, _WANTED = -1, -2
_DIGIT = 24
_HALF = 1 << (_DIGIT - 1)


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

    def keep(self, ids: Iterable[int]) -> None:
        """Have those rows at hand. Computing many together is far quicker than one by one."""
        new = [i for i in ids if i not in self._known]
        for part in (new[block] for block in blocks(len(new), 4096)):
            self._known.update(zip(part, self.compute(np.array(part)).tolist(), strict=True))

    def integers(self, ids: Sequence[int]) -> list[list[int]]:
        """The same rows as lists, which are kept."""
        self.keep(ids)
        return [self._known[i] for i in ids]

    def sign(self, ids: Sequence[int]) -> int:
        """The sign of the determinant of rows ``ids[1:]`` less row ``ids[0]``, leading columns."""
        if not (size := len(ids) - 1):
            return 1
        if not all(map(self._known.__contains__, ids)):
            run = 128 if len(self.rows) < 4096 else 16  # A walk soon wants the rows nearby.
            starts = {i - i % run for i in ids if i not in self._known}
            self.keep(i for at in starts for i in range(at, min(at + run, len(self.rows))))
        base, *others = map(self._known.__getitem__, ids)
        columns = [[row[c] - base[c] for row in others] for c in range(size)]
        if not (value := _determinant(columns)):
            return 0
        widths = [max(4, max(column), -min(column)).bit_length() for column in columns]
        if value.bit_length() <= noise(sum(widths), min(widths), size):
            return 0
        return 1 if value > 0 else -1


def _determinant(matrix: list[list[int]]) -> int:
    """Those of the plane take less time than handing them to FLINT."""
    match matrix:
        case [a, b], [c, d]:
            return a * d - b * c
        case [a, b, c], [d, e, f], [g, h, i]:
            return a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)
    return int(fmpz_mat(matrix).det())


@kernel
def noise(total_width: int, least_width: int, size: int) -> int:
    """Bits in a bound on a determinant's error: each of size·size! terms has one factor wrong."""
    return total_width - least_width + 2 + size + int((size + 1) * math.log2(size))


class Digits(NamedTuple):
    """Some of the fixed-point rows, and room for one thread to work in."""

    slots: NDArray[np.int32]  # (n,) where a row is in `rows`; or _ABSENT, or _WANTED
    rows: NDArray[np.int32]  # (n, columns, length), least significant digit first
    entry: NDArray[np.int64]  # (length,) one difference of two rows
    minors: NDArray[np.int64]  # (2**columns, columns * length + 2), by their set of columns
    lengths: NDArray[np.int64]  # (2**columns,) the digits in use in each minor
    widths: NDArray[np.int64]  # (columns,) the bits of the largest entry in each column


class DigitRows:
    """The digits of those rows that kernels have asked for."""

    def __init__(self, exact: ExactRows) -> None:
        self._exact, self._loaded, self._requests = exact, 0, 0
        length = (exact.lift.bits + 4) // _DIGIT + 1
        self._slots = np.full(len(exact.rows), _ABSENT, np.int32)
        self._rows = scratch((len(exact.rows), len(exact.columns), length), np.int32)

    def digits(self) -> Digits:
        """The form that kernels read, with room of its own for one call."""
        _, columns, length = self._rows.shape
        shapes = length, (2**columns, columns * length + 2), 2**columns, columns
        return Digits(self._slots, self._rows, *(np.zeros(shape, np.int64) for shape in shapes))

    def load(self) -> None:
        """Supply what kernels have asked for; everything, once they have asked often."""
        self._requests += 1
        often = self._requests > min(len(self._slots) // 256, 64)
        ids = np.flatnonzero(self._slots <= (_ABSENT if often else _WANTED))
        length = self._rows.shape[2]
        for new in (ids[block] for block in blocks(len(ids), 4096)):
            # Only differences of rows are used, so a common offset can make every entry positive.
            entries = self._exact.compute(new) + (1 << (_DIGIT * length - 2))
            raw = b"".join([entry.to_bytes(3 * length, "little") for entry in entries.flat])
            # Overlapping words of four bytes, one every three.
            words: Any = np.ndarray(len(raw) // 3, "<i4", raw + b"\0", strides=(3,))
            self._slots[new] = places = np.arange(self._loaded, self._loaded + len(new))
            self._rows[places] = (words & (1 << _DIGIT) - 1).reshape(len(new), -1, length)
            self._loaded += len(new)


@kernel(_nrt=False)
def digit_sign(exact: Any, ids: Indices, size: int) -> int:
    """`ExactRows.sign`, by minors one row at a time; or MISSING. `exact` is `Digits` or None."""
    if exact is None:  # Numba then compiles nothing further.
        return MISSING
    if not _are_loaded(exact, ids, size):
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
    if _bit_length(minors[full], lengths[full]) <= noise(total, least, size):
        return 0
    return 1 if minors[full, lengths[full] - 1] > 0 else -1


@kernel(_nrt=False)
def _are_loaded(exact: Digits, ids: Indices, size: int) -> bool:
    loaded = True
    for i in range(size + 1):
        if exact.slots[ids[i]] < 0:
            exact.slots[ids[i]], loaded = _WANTED, False
    return loaded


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
