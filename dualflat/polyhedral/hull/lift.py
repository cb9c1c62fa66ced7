"""Rows of real numbers, known roughly as floats and as closely as needed on demand."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from dualflat.polyhedral.hull.fine import Fine
from dualflat.polyhedral.hull.memory import gather, scratch
from dualflat.polyhedral.hull.ordering import CROWD, spatial_order
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

ROUNDING = 2.0**-52  # Twice the unit roundoff, which also covers the rounding of a bound itself.
UNDERFLOW = 2.0**-1000

INFINITE = -1  # As a row: the point straight above everything, which closes a lower hull.

LEAST_BITS = 200


class Lift:
    """The coefficients of n affine functions ``f(x) = slope @ x - height``, one a row.

    Floats settle most signs. The rest are settled on the true coefficients, not on their rounding.

    Parameters
    ----------
    values, errors : (n, d + 1) arrays
        Slopes and then the height, each within its error of the true value.
    balls : callable
        ``balls(rows, bits)`` gives those rows as a table of `flint.arb`, computed with `bits` bits.
    keys : (n, k) array, optional
        The exact data behind each row. Rows with equal keys are one function.
    layout : callable, optional
        Gives (n, d) coordinates in which rows with adjacent cells lie close. It only saves time.
    fine : callable, optional
        ``fine(rows)`` gives those rows as a list of `Fine` columns. It only saves time, too.
    """

    def __init__(
        self,
        values: Floats,
        errors: Floats,
        balls: Callable[[Indices, int], Any],
        keys: Floats | None = None,
        layout: Callable[[], Floats] | None = None,
        fine: Callable[[Indices], list[Fine]] | None = None,
    ) -> None:
        self.values, self.errors, self.balls, self.fine = values, errors, balls, fine
        self.keys, self.layout = keys, layout or partial(np.delete, values, -1, axis=1)

    def __len__(self) -> int:
        return len(self.values)

    def negated(self) -> Lift:
        """The negatives of the functions, whose upper envelope is the lower one of these."""
        balls = partial(_negated, self.balls)
        fine = self.fine and partial(_negated_columns, self.fine)
        negated = Lift(-self.values, self.errors, balls, self.keys, self.layout, fine)
        negated.bits = self.bits
        return negated

    def allow_for(self, terms: Floats) -> None:
        """Raise `bits` so that these terms of the heights break ties, however small they are."""
        least, most = _extremes(terms[:, None])[2, 0], self._extremes[3, -1]
        self.bits += max(0, _bits_between(least, most))

    def in_spatial_order(self, rows: Indices) -> Indices:
        """Increasing rows, rearranged so that those with close cells come close together."""
        if len(rows) <= CROWD:
            return rows
        layout = self.layout()
        if len(rows) == len(self):
            return spatial_order(layout)
        return rows[spatial_order(gather(layout, rows))]

    @cached_property
    def distinct(self) -> Indices:
        """The rows whose key no earlier row has, in order."""
        if self.keys is None:
            return np.arange(len(self), dtype=np.int32)
        hashes = _row_hashes(self.keys)
        hashes.sort()
        if (hashes[1:] != hashes[:-1]).all():
            return np.arange(len(self), dtype=np.int32)
        order = np.lexsort(self.keys.T)
        ordered = self.keys[order]
        return np.sort(order[np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]])

    @cached_property
    def first_equal(self) -> Indices:
        """At the index of each `distinct` row, the first row with the same true values."""
        rows, labels = self.distinct, np.arange(len(self))
        for values, errors in zip(self.values.T, self.errors.T, strict=True):
            rows = rows[_overlapping(values[rows], errors[rows])]
            if not len(rows):
                return labels
        first: dict[tuple[int, ...], int] = {}
        for row, entries in zip(rows, self.integers(rows), strict=True):
            # Drop the uncertain last bits, cutting far from where round numbers fall.
            labels[row] = first.setdefault(tuple(e + 2**64 // 3 >> 64 for e in entries), row)
        return labels

    @cached_property
    def bits(self) -> int:
        """The precision at which a sign that is still undecided counts as a tie.

        It grows with the range of magnitudes in a column, twice over as heights are like squares,
        or once for each slope, as a volume can be small in every direction.
        Rows that share nearly all their digits can agree to a high order, and need more. So do
        keys that vary too faintly to show, beside other keys or beside a constant height.
        """
        tables = [self._extremes, *([] if self.keys is None else [_extremes(self.keys)])]
        lows, highs, leasts, mosts = np.concatenate(tables, axis=1).tolist()
        spreads = [_bits_between(*sizes) for sizes in zip(leasts, mosts, strict=True)]
        shared = [_bits_between(b - a, b) for a, b in zip(lows, highs, strict=True)]
        dim = self.values.shape[1] - 1
        spread = max(2 * max(spreads), min(dim, len(self)) * max(spreads[:dim], default=0))
        ranges = [b - a for a, b in zip(lows[dim + 1 :], highs[dim + 1 :], strict=True)]
        constant = max(1, mosts[dim]) if lows[dim] == highs[dim] != 0 else 0
        unit = max([constant, *mosts[dim + 1 :]])
        faint = max((_bits_between(size, unit) for size in ranges), default=0)
        return spread + max(LEAST_BITS, 9 * max(shared), 5 * faint)

    @cached_property
    def shifts(self) -> list[int]:
        """For each column, the power of two that scales it to integers of `bits` bits."""
        lows, highs = self._extremes[:2]
        sizes = np.max([highs, -lows, _extremes(self.errors)[1]], axis=0).tolist()
        if any(0 < size < 1e-140 for size in sizes):  # Then another column may have underflowed.
            balls = np.asarray(self.balls(np.arange(len(self)), 64), dtype=object)
            tops = [max(ball.abs_upper() for ball in column).man_exp() for column in balls.T]
            return [self.bits - 1 - int(power) - size.bit_length() for size, power in tops]
        return [self.bits - 1 - math.frexp(size)[1] for size in sizes]

    @cached_property
    def _extremes(self) -> Floats:
        return _extremes(self.values)

    def integers(self, rows: Indices, extra_bits: int = 64) -> Any:
        """Rows in fixed point, as an array of ints within 2 of the true values times 2**shifts."""
        if extra_bits > 64 * self.bits:
            raise ArithmeticError(f"row {rows[0]} of the lift has no finite value")
        bits = self.bits + extra_bits
        balls = np.asarray(self.balls(rows, bits), dtype=object)
        with precision(bits):
            # Widened by ½, a tight ball holds one integer, unless it lies halfway between two.
            # It cannot do so again, since the next try moves it by another amount.
            scaled = balls * [arb(2) ** shift for shift in self.shifts] + arb(1 / extra_bits, 0.5)
        whole = map(arb.unique_fmpz, scaled.flat)
        found = np.array([x if x is None else int(x) for x in whole], object).reshape(balls.shape)
        if (vague := np.equal(found, None).any(axis=1)).any():  # type: ignore[call-overload]
            found[vague] = self.integers(rows[vague], 4 * extra_bits)
        return found


def rounded(balls: Any) -> tuple[Floats, Floats]:
    """An array of balls as floats and their errors."""
    values = balls.astype(float)
    radii = np.frompyfunc(lambda ball: ball.rad(), 1, 1)(balls).astype(float)
    return values, 2 * radii + ROUNDING * np.abs(values)


def _negated(balls: Callable[[Indices, int], Any], rows: Indices, bits: int) -> Any:
    with precision(bits):
        return -np.asarray(balls(rows, bits))


def _negated_columns(fine: Callable[[Indices], list[Fine]], rows: Indices) -> list[Fine]:
    return [-column for column in fine(rows)]


def _overlapping(values: Floats, errors: Floats) -> Mask:
    """Which intervals may meet another."""
    reach = errors + ROUNDING * np.abs(values)
    order = np.argsort(values - reach)
    meets = (values - reach)[order[1:]] <= np.maximum.accumulate((values + reach)[order[:-1]])
    found = np.zeros(len(values), bool)
    found[order[1:][meets]] = found[order[:-1][meets]] = True
    return found


def _extremes(table: Floats) -> Floats:
    """For each column: its least and greatest entry, and finite magnitude above zero."""
    parts = []
    for block in blocks(len(table), 1 << 14):
        columns = table[block].T.copy()
        sizes = np.abs(columns)
        least, most = sizes.min(axis=1), sizes.max(axis=1)
        if not (least.min() > 0 and most.max() < np.inf):
            least = sizes.min(axis=1, where=sizes > 0, initial=np.inf)
            most = sizes.max(axis=1, where=sizes < np.inf, initial=0)
        parts.append([columns.min(axis=1), columns.max(axis=1), least, most])
    return np.where([[True], [False]] * 2, np.min(parts, axis=0), np.max(parts, axis=0))


def _bits_between(small: float, large: float) -> int:
    """The difference of their binary exponents, or 0 unless `small` is positive and finite."""
    return math.frexp(large)[1] - math.frexp(small)[1] if 0 < small < math.inf else 0


def _row_hashes(keys: Floats) -> NDArray[np.uint64]:
    hashes = scratch(keys.shape[:1], np.uint64)
    for block in blocks(len(keys), 1 << 15):
        part = hashes[block]
        for column in keys[block].T:
            part ^= (column + 0.0).view(np.uint64)  # Adding zero turns −0.0 into 0.0.
            part ^= part >> np.uint64(31)
            part *= np.uint64(0x9E3779B97F4A7C15)
    return hashes
